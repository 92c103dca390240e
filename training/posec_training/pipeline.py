"""`posec train`: from a configuration to a measured bundle, by either recipe."""

import json
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

import posec
from posec.bundle import Bundle
from posec.bundle.manifest import Trust
from posec.errors import PosecError
from posec_sim.cell import Cell, find_config, load_cell
from posec_sim.evaluation import Trial
from posec_training import paper
from posec_training.learners import learner_class
from posec_training.learners.device import CPU, Torch
from posec_training.learners.learner import Watch
from posec_training.learners.off_policy import OffPolicy
from posec_training.recipe import fast
from posec_training.recipe.base_policies import own_policies
from posec_training.recipe.parent import Parent
from posec_training.recipe.trust import fit_trust
from posec_training.spread import join
from posec_training.stages import Stages, on_one_thread
from posec_training.streams import Stream
from posec_training.workspace import Arrays, work_folder

SMOKE = {
    "steps": 2000,
    "batch_arms": 32,
    "updates": 2,
    "mixture_arms": 8,
    "probe_candidates": 16,
    "evaluation_arms": 4,
    "evaluation_episodes": 1,
    "paper": {"base_arms": 2, "weight_arms": 2, "probe_arms": 2, "steps": 1000, "budget": 10},
}
_THOROUGH_SIZES = ("probe_candidates", "mixture_arms", "evaluation_arms", "evaluation_episodes")


@on_one_thread
def train(
    task: str | Path,
    out: Path,
    smoke: bool = False,
    seed: int = 0,
    work: Path | None = None,
    *,
    thorough: bool = False,
    recipe: str = "fast",
    device: str = "cpu",
    ray: str | None = None,
    **sections: dict[str, Any],
) -> Bundle:
    """Finished stages are kept in `work`. `sections` replace keys of the configuration, as in `probes={"count": 1}`."""
    cell = load_cell(task).with_settings(training=SMOKE if smoke else {}).with_settings(**sections)
    if thorough:
        cell = thorough_settings(cell)
    if cell.training.curriculum == "curious":
        # It also practises reaching, where nothing points from an object to a goal.
        cell = cell.with_settings(control={"frame": "base"})
    work = work_folder(out, work)
    own = own_policies(cell, find_config(task).parent)
    settings = cell.training
    if not issubclass(learner_class(settings.learner), OffPolicy) and device != "cpu":
        raise PosecError(f"--device {device} is for the learners that have a replay buffer, such as sac")
    if recipe == "paper":
        if own[0] or settings.curriculum or settings.learner not in ("sac", "trpo") or device != "cpu":
            raise PosecError("the paper's recipe is TRPO alone: it takes no learner, curriculum, own policies or GPU")
        cell = paper.as_written(cell)
    stages = Stages(cell, seed, work, CPU if device == "cpu" else Torch(device), join(ray))
    if recipe == "paper":
        bundle, _ = measure(stages, paper.make(stages, paper.base_policies(stages)))
    else:
        parent = fast.parent_policy(stages)
        bundle, _ = measure(stages, fast.make(stages, parent, *own), parent)
    bundle.save(out)
    return bundle


def thorough_settings(cell: Cell) -> Cell:
    doubled = {size: 2 * getattr(cell.training, size) for size in _THOROUGH_SIZES}
    return cell.with_settings(training=doubled | {"shipped_parent": False})


def unseen(cell: Cell, seed: int) -> Trial:
    return Trial.draw(cell, cell.training.evaluation_arms, seed, until_reachable=True)


def measure(stages: Stages, bundle: Bundle, parent: Parent | None = None) -> tuple[Bundle, Arrays]:
    """The last stage of both recipes: when to trust a calibration, and how the bundle does in each episode."""
    settings = stages.cell.training

    def job(watch: Watch) -> Arrays:
        trust, hidden = fit_trust(bundle, Stream.TRUST.of(stages.seed))
        watch.advance(1)
        trial = unseen(stages.cell, stages.seed)
        ours, results = trial.run_bundle(bundle.updated(trust=trust), settings.evaluation_episodes)
        watch.advance(1)
        arrays = {"trust": np.array(trust.model_dump_json()), "success": ours.success, "returns": ours.returns}
        if parent:
            oracle = trial.run(parent.controller(trial.arms), trial.arms, settings.evaluation_episodes)
            gap, interval = trial.mean(oracle.success.astype(float) - ours.success)
            results["oracle"] = trial.summary(oracle) | {"lead": gap, "lead_interval": interval}
            arrays |= {"oracle_success": oracle.success, "oracle_returns": oracle.returns}
        return arrays | {"results": np.array(json.dumps(results | {"unresolved_parameters": hidden}))}

    found = stages.one("evaluation", [settings.evaluation_arms, settings.evaluation_episodes], 3, job)
    made = {"recipe": "fast", "learner": settings.learner} if parent else {"recipe": "paper", "learner": "trpo"}
    if parent and parent.source:
        made["parent"] = parent.source
    versions = {"posec": posec.__version__, "mujoco": mujoco.__version__}
    bundle = bundle.updated(
        trust=Trust.model_validate_json(str(found["trust"])),
        results=json.loads(str(found["results"])),
        provenance=bundle.manifest.provenance
        | made
        | {"seed": stages.seed, "seconds": dict(stages.seconds)}
        | versions,
    )
    return bundle, found
