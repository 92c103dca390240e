"""`posec train`: the fast recipe, from a configuration to a measured bundle."""

import inspect
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from tensorboard.summary import Writer
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import posec
from posec.bundle import Bundle, refuse_occupied
from posec.manifest import ARM_FILE, ESTIMATOR_FILE, SOURCE_FILE, Manifest, PolicyFile, Trust
from posec_sim.cell import Cell, find_config, load_cell
from posec_sim.evaluation import Trial
from posec_sim.tasks import task_class
from posec_training.base_policies import LOCALITIES, measure_importance, own_policies, spread_arms, tune_locality
from posec_training.estimator_fit import fit_network, fit_trust
from posec_training.export import export_base_policies
from posec_training.parent import Parent, train_parent
from posec_training.probe_search import ProbeScore, parameter_costs, search_probes
from posec_training.workspace import Arrays, Workspace

SMOKE = {
    "steps": 10_000,
    "batch_arms": 32,
    "updates": 2,
    "mixture_arms": 8,
    "probe_candidates": 16,
    "estimator_arms": 64,
    "evaluation_arms": 4,
    "evaluation_episodes": 1,
}
_PARENT_SETTINGS = {"steps", "batch_arms", "updates", "width", "discount", "polish"}
_BAR = "{desc:<22}{percentage:3.0f}%|{bar:20}| {elapsed}, {remaining} left{postfix}"


def train(task: str | Path, out: Path, smoke: bool = False, seed: int = 0, work: Path | None = None) -> Bundle:
    """Finished stages are kept in `work`, and reused by any run that would compute the same."""
    cell = load_cell(task).with_settings(training=SMOKE if smoke else {})
    refuse_occupied(out)
    own = own_policies(cell.robot, find_config(task).parent)
    with threadpool_limits(1):
        bundle = Recipe(cell, seed, Workspace(work or out.parent / "posec_work")).run(*own)
    bundle.save(out)
    return bundle


class Recipe:
    """A stage's inputs are those of the stage before it, plus its own."""

    def __init__(self, cell: Cell, seed: int, workspace: Workspace) -> None:
        self.cell, self.robot, self.seed, self.workspace = cell, cell.robot, seed, workspace
        self.settings = cell.robot.config.training
        self._seconds: dict[str, dict[str, float]] = {}
        unused = {"config": {"name": True, "training": True, "probes": True, "arm": {"model", "frame"}}}
        self._inputs: list[Any] = [
            [
                posec.__version__,
                mujoco.__version__,
                seed,
                cell.arm_xml,
                inspect.getsource(task_class(self.robot.config)),
            ],
            self.robot.model_dump(exclude=unused),  # type: ignore[arg-type]
        ]

    def run(self, own: list[PolicyFile], own_files: dict[str, bytes]) -> Bundle:
        robot, settings, cell = self.robot, self.settings, self.cell
        inputs = settings.model_dump(include=_PARENT_SETTINGS)
        parent = Parent(robot, self._stage("parent policy", inputs, settings.steps, self._parent))
        bundle = self._draft(parent, own, own_files)

        def mixture(bar: tqdm, _: Path) -> Arrays:
            locality = tune_locality(bundle, self._stream(3), bar.update)
            return {
                "locality": np.array(locality),
                "costs": parameter_costs(bundle.updated(locality=locality), self._stream(4)),
            }

        inputs = {"policies": bundle.manifest.model_dump(include={"policies", "files"}), "arms": settings.mixture_arms}
        tuned = self._stage("mixture weights", inputs, len(LOCALITIES) + 2, mixture)

        def probing(bar: tqdm, _: Path) -> Arrays:
            return {
                "probes": search_probes(ProbeScore(cell, tuned["costs"], self._stream(5)), self._stream(6), bar.update)
            }

        inputs = robot.config.probes.model_dump() | {"candidates": settings.probe_candidates}
        probes = self._stage("probes", inputs, settings.probe_candidates, probing)["probes"]
        bundle = bundle.updated(locality=float(tuned["locality"]), probes=probes.tolist())

        def network(bar: tqdm, _: Path) -> Arrays:
            return {"graph": np.frombuffer(fit_network(cell, probes, self._stream(7), bar.update), np.uint8)}

        if not robot.family.geometric.all():
            graph = self._stage("estimator", settings.estimator_arms, 1.001, network)["graph"]
            bundle = Bundle.seal(bundle.manifest, bundle.files | {ESTIMATOR_FILE: graph.tobytes()})
        return self._measured(bundle, parent)

    def _parent(self, bar: tqdm, checkpoint: Path) -> Arrays:
        curves = Writer(str(self.workspace.folder / "curves" / f"{self.robot.config.name}-{checkpoint.stem}"))

        def report(steps: int, success: float, reward: float) -> None:
            bar.set_postfix_str(f"success {success:.0%}", refresh=False)
            bar.update(min(steps, self.settings.steps) - bar.n)
            curves.add_scalar("success", success, steps)
            curves.add_scalar("shaped_return", reward, steps)
            curves.flush()

        try:
            return train_parent(self.cell, self.seed, checkpoint, report)
        finally:
            curves.close()

    def _draft(self, parent: Parent, own: list[PolicyFile], own_files: dict[str, bytes]) -> Bundle:
        """A bundle with its base policies, whose other fields the later stages fill in."""
        robot, rng = self.robot, np.random.default_rng(self._stream(2))
        importance = measure_importance(parent, self.cell, self._stream(9))
        arms = spread_arms(robot.family, importance, self.settings.base_policies, rng)
        files = {"policies.onnx": export_base_policies(parent, arms, rng), ARM_FILE: self.cell.arm_xml.encode()}
        manifest = Manifest(
            robot=robot,
            probes=[[0] * len(robot.joints)],
            policies=[PolicyFile(file="policies.onnx", arms=arms.tolist()), *own],
            importance=importance.tolist(),
            locality=1,
            trust=Trust(deviation_scale=[1] * len(robot.family), max_residual=1),
        )
        return Bundle.seal(
            manifest, files | own_files | ({SOURCE_FILE: self.cell.urdf.encode()} if self.cell.urdf else {})
        )

    def _measured(self, bundle: Bundle, parent: Parent) -> Bundle:
        settings = self.settings

        def measure(bar: tqdm, _: Path) -> Arrays:
            trust, hidden = fit_trust(bundle, self._stream(8))
            bar.update()
            trial = Trial.draw(self.cell, settings.evaluation_arms, self.seed, until_reachable=True)
            ours, results = trial.run_bundle(bundle.updated(trust=trust), settings.evaluation_episodes)
            bar.update()
            oracle = trial.run(parent.oracle(trial.arms), trial.arms, settings.evaluation_episodes)
            gap, interval = trial.mean(oracle.success.astype(float) - ours.success)
            results["oracle"] = trial.summary(oracle) | {"lead": gap, "lead_interval": interval}
            results["unresolved_parameters"] = hidden
            return {"trust": np.array(trust.model_dump_json()), "results": np.array(json.dumps(results))}

        found = self._stage("evaluation", [settings.evaluation_arms, settings.evaluation_episodes], 3, measure)
        versions = {"posec": posec.__version__, "mujoco": mujoco.__version__}
        return bundle.updated(
            trust=Trust.model_validate_json(str(found["trust"])),
            results=json.loads(str(found["results"])),
            provenance={"recipe": "fast", "learner": "sac", "seed": self.seed, "seconds": self._seconds} | versions,
        )

    def _stage(self, name: str, inputs: object, total: float, compute: Callable[[tqdm, Path], Arrays]) -> Arrays:
        self._inputs.append(inputs)
        with tqdm(desc=name, total=total, bar_format=_BAR, mininterval=1) as bar:

            def timed(checkpoint: Path) -> Arrays:
                began = np.array([time.monotonic(), time.process_time()])
                return compute(bar, checkpoint) | {"seconds": np.array([time.monotonic(), time.process_time()]) - began}

            result = self.workspace.stage(name.split()[0], self._inputs, timed)
            bar.update(total - bar.n)
        self._seconds[name] = dict(zip(("wall", "cpu"), result["seconds"].round(1).tolist(), strict=True))
        return result

    def _stream(self, stage: int) -> np.random.SeedSequence:
        return np.random.SeedSequence([self.seed, stage])
