"""`posec compare`: POSEC and its rivals on the same arms and episodes, as figures that JSON can hold."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np

from posec.bundle import Bundle
from posec.calibration.weights import mixture_weights
from posec.choices import Part
from posec.errors import PosecError, unknown
from posec.files import rounded, write_new
from posec.model.parameters import Length, Tool
from posec.schema import Array
from posec_sim.cell import Cell, find_config, load_cell
from posec_sim.evaluation import Trial
from posec_sim.intervals import mean_over_arms, success_rate
from posec_training import paper
from posec_training.comparison.baselines import rivals, studies
from posec_training.comparison.report.page import write_report
from posec_training.pipeline import SMOKE, measure, unseen
from posec_training.recipe import fast
from posec_training.recipe.base_policies import own_policies
from posec_training.refinement import train_on_arm
from posec_training.spread import join
from posec_training.stages import Job, Stages, on_one_thread
from posec_training.workspace import Arrays, work_folder

RIVALS = ("randomised", "lstm", "adaptive", "nominal")
PARTS = get_args(Part)
# What is left out of the shipped tasks' comparison, to keep it within a few core-hours.
SUITE = {
    "pusher": (),
    "pusher_gym": ("untracked", "probes", "refinement"),
    "striker": ("untracked",),
    "thrower": ("untracked",),
    "pusher_16": ("untracked", "paper", "probes", "refinement"),
}
COUNTS = (1, 5, 10)
_TARGETS = 3  # arms on which refinement is studied


@on_one_thread
def compare(
    tasks: Sequence[str],
    out: Path,
    smoke: bool = False,
    seed: int = 0,
    work: Path | None = None,
    *,
    only: Sequence[str] = (),
    paper_arms: int = 3,
    ray: str | None = None,
) -> dict[str, Any]:
    """Writes comparison.json, report.html, its figures and our bundles into `out`."""
    for part in set(only) - set(PARTS):
        raise PosecError(f"--only: {unknown('part', part, PARTS)}")
    # Like its rivals, our method learns from nothing.
    settings = (SMOKE if smoke else {}) | {"shipped_parent": False}
    cells = {task: load_cell(task).with_settings(training=settings) for task in tasks or SUITE}
    names = [cell.robot.config.name for cell in cells.values()]
    if len(set(names)) < len(names):
        raise PosecError(f"two of the tasks have the same `name`: {', '.join(names)}")
    work = work_folder(out, work)
    figures, bundles = {}, []
    for task, cell in cells.items():
        print(cell.robot.config.name, flush=True)
        stages = Stages(cell, seed, work, on_cluster=join(ray))
        comparison = Comparison(stages, find_config(task).parent, 2 if smoke else paper_arms)
        bundles.append(comparison.bundle)
        figures[comparison.bundle.name] = comparison.run(only or set(PARTS) - set(SUITE.get(task, ())))
    for bundle in bundles:
        bundle.save(out / "bundles" / bundle.name)
    results = rounded({"seed": seed, "smoke": smoke, "tasks": figures})
    write_new(out / "comparison.json", json.dumps(results).encode() + b"\n")
    write_report(results, out)
    return results


class Comparison:
    """One task's. Our own bundle comes from the same stages as in `posec train`."""

    def __init__(self, stages: Stages, folder: Path, paper_arms: int) -> None:
        self.cell, self.seed, robot = stages.cell, stages.seed, stages.cell.robot
        # TRPO pushes a solid puck better without our shaping.
        reward = "reported" if robot.config.task.kind == "push" else "shaped"
        sizes = self.cell.training.paper.model_dump() | {"base_arms": paper_arms, "reward": reward}
        written = self.cell.with_settings(training={"paper": sizes})
        self._paper = Stages(
            paper.as_written(written), self.seed, stages.workspace.folder, on_cluster=stages.on_cluster
        )
        self.parent = fast.parent_policy(stages)
        self._after_parent, self._after_bundle = stages.branch(), stages
        draft = fast.make(stages, self.parent, *own_policies(self.cell, folder))
        self.bundle, self.ours = measure(stages, draft, self.parent)
        self.trial = unseen(self.cell, self.seed)

    def run(self, parts: Sequence[str] | set[str]) -> dict[str, Any]:
        bundle, ours, family = self.bundle, self.ours, self.cell.robot.family
        oracle = {"success": ours["oracle_success"], "returns": ours["oracle_returns"]}
        parent_cost = self._after_bundle.seconds["parent policy"]["cpu"]
        methods = {"posec": self._row(ours, _cost(self._after_bundle)), "oracle": self._row(oracle, parent_cost)}
        figures: dict[str, Any] = {"bundle": bundle.id, "methods": methods, "episodes": len(ours["success"])}
        for name, found in self._rivals(parts).items():
            methods[name] = self._row(found, found["seconds"][1] + parent_cost * ("randomised" not in name))
        if "uniform" in parts:
            (found,) = self._each("uniform", [], {"": partial(rivals.uniform, bundle, self.seed)})
            methods["uniform"] = self._row(found, parent_cost)
        if "paper" in parts:
            methods |= self._paper_rows()
            figures["paper_sizes"] = self._paper.cell.training.paper.model_dump()
        if "probes" in parts and family.of_kind(Length, Tool).any():
            figures["probe_counts"] = self._probe_counts()
        if "refinement" in parts:
            figures["refinement"] = self._refinement()
        arms = {"parameters": family.names[:2], "arms": self.trial.arms[:, :2].tolist()}
        return figures | arms | {"reachable": int(self.trial.reachable.sum()), "probes": _probe_poses(bundle)}

    def _rivals(self, parts: Sequence[str] | set[str]) -> dict[str, Arrays]:
        """They see the hand through the tracker at every step or, when untracked, never."""
        settings, jobs = self.cell.training, {}
        for suffix, tracked in {"": True, "_untracked": False}.items():
            cell = self.cell.with_settings(sensors={"track_hand": tracked})
            for name in RIVALS:
                if (name if tracked else "untracked") in parts:
                    jobs[name + suffix] = partial(getattr(rivals, name), cell, self.seed, self.parent.arrays)
        inputs = [settings.evaluation_arms, settings.evaluation_episodes]
        return dict(zip(jobs, self._after_parent.each("rivals", inputs, settings.steps, jobs), strict=True))

    def _paper_rows(self) -> dict[str, Any]:
        """Each of its base policies is also TRPO from scratch, on the arm that it was trained for."""
        stages, arms = self._paper, paper.base_arms(self._paper)
        policies = paper.base_policies(stages)
        theirs, found = measure(stages, paper.make(stages, policies))
        job = partial(studies.on_own_arms, self.bundle, policies, arms, self.seed)
        (scratch,) = self._each("scratch", theirs.id, {"": job})
        row = _row(scratch, scratch["ours"], stages.seconds["base policies"]["cpu"] / len(arms))
        return {"paper": self._row(found, _cost(stages)), "scratch": row | {"arms": len(arms)}}

    def _probe_counts(self) -> dict[str, Any]:
        jobs = {
            f"{count} {kind}": partial(studies.probe_count, self.bundle, count, kind == "learned", self.seed)
            for kind in ("learned", "random")
            for count in COUNTS
        }
        results = zip(jobs, self._each("counts of probes", [], jobs), strict=True)
        return {name: self._row(found, 0) | {"length_error": found["error"].item()} for name, found in results}

    def _refinement(self) -> dict[str, list]:
        """For each start, a curve on each target arm."""
        settings, arms = self.cell.training, self.trial.arms[self.trial.reachable][:_TARGETS]
        steps, rows, jobs = max(settings.steps // 10, 1000), max(settings.batch_arms // 2, 2), {}
        for index, arm in enumerate(arms):
            for start, weights in {"mixture": mixture_weights(self.bundle, arm), "scratch": None}.items():
                on_arm = self.bundle, np.tile(arm, (rows, 1)), weights, steps, self.seed + index
                jobs[f"{start} {index}"] = partial(train_on_arm, *on_arm, curve=True)
        curves = [found["curve"].tolist() for found in self._each("refinement", [], jobs, steps)]
        return {"mixture": curves[::2], "scratch": curves[1::2]}

    def _each(self, name: str, inputs: object, jobs: Mapping[str, Job], total: float = 1) -> list[Arrays]:
        return self._after_bundle.branch().each(name, inputs, total, jobs)

    def _row(self, found: Arrays, cost: float) -> dict[str, Any]:
        kept = self.trial.reachable
        row = _row({key: found[key][:, kept] for key in ("success", "returns")}, self.ours["success"][:, kept], cost)
        return row | {"return_all_arms": found["returns"].mean().item(), "by_arm": found["success"].mean(0).tolist()}


def _row(found: Arrays, ours: Array, cost: float) -> dict[str, Any]:
    """Each mean comes with its interval. `lead` is our success less theirs."""
    return {
        "success": success_rate(found["success"]),
        "return": mean_over_arms(found["returns"]),
        "lead": mean_over_arms(ours * 1.0 - found["success"]),
        "core_minutes": float(cost) / 60,
    }


def _cost(stages: Stages) -> float:
    return sum(each["cpu"] for name, each in stages.seconds.items() if name != "evaluation")


def _probe_poses(bundle: Bundle) -> dict[str, Any]:
    """The probes, and the middle arm's joints and hand in space: at the start, and after each."""
    robot, probes = bundle.robot, np.array(bundle.manifest.probes)
    angles = Trial(Cell.of(bundle), robot.family.center[None], 0).probe(probes).recording().angles[0]
    points = np.stack(robot.chain.of(robot.family.center).frames(angles), axis=1)[..., :3, 3]
    poses = points[:: robot.steps(robot.config.probes.duration)]
    return {"values": probes.tolist(), "joints": robot.joints, "poses": poses.tolist(), "path": points[:, -1].tolist()}
