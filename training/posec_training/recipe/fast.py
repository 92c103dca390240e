"""The fast recipe: base policies from one parent, and weights from estimated parameters."""

import sys

import numpy as np
from tqdm import tqdm

from posec.bundle import Bundle
from posec.bundle.manifest import PolicyFile
from posec.model.training_settings import Learning
from posec.schema import Array
from posec_training.curricula import make_collector
from posec_training.learners import learner_class
from posec_training.learners.learner import Watch
from posec_training.recipe.base_policies import LOCALITIES, measure_importance, spread_arms, tune_locality
from posec_training.recipe.export import draft_bundle, export_base_policies
from posec_training.recipe.inheritance import GOOD_ENOUGH, inherit, inheritable
from posec_training.recipe.parent import Parent, train_parent
from posec_training.recipe.probe_search import ProbeScore, parameter_costs, scored_at_tip, search_probes
from posec_training.stages import Stages, own_source
from posec_training.streams import Stream
from posec_training.workspace import Arrays

PARENT_SETTINGS = {
    *Learning.model_fields,
    "batch_arms",
    "duration",
    "reward",
    "retries",
    "edges",
    "entropy",
    "curriculum",
}


def parent_policy(stages: Stages) -> Parent:
    """A shipped one if that does well enough on this arm, and else one that is learned."""
    cell, settings = stages.cell, stages.cell.training
    if shipped := inheritable(cell):
        seed = Stream.INHERITANCE.of(stages.seed)
        found = stages.one(
            "shipped parent", [shipped.id, settings.mixture_arms], 1, lambda _: inherit(cell, shipped, seed)
        )
        if found["success"] >= GOOD_ENOUGH:
            return Parent(cell.robot, found, shipped.name)
        tqdm.write(
            f"{shipped.name}'s parent succeeds in {found['success']:.1%} of episodes here, so a new one is learned",
            sys.stderr,
        )

    def job(watch: Watch) -> Arrays:
        return train_parent(make_collector(cell, stages.seed), stages.seed, watch, stages.device)

    inputs = [settings.model_dump(include=PARENT_SETTINGS, exclude_defaults=True), stages.device.name]
    inputs += own_source(learner_class(settings.learner))
    return Parent(cell.robot, stages.one("parent policy", inputs, settings.steps, job))


def make(stages: Stages, parent: Parent, own: list[PolicyFile], own_files: dict[str, bytes]) -> Bundle:
    cell, robot, settings = stages.cell, stages.cell.robot, stages.cell.training
    rng, importance = (
        np.random.default_rng(Stream.BASE_ARMS.of(stages.seed)),
        measure_importance(parent, cell, Stream.IMPORTANCE.of(stages.seed)),
    )
    arms = spread_arms(robot.family, importance, settings.base_policies, rng)
    draft = draft_bundle(cell, export_base_policies(parent, arms, rng), arms, importance, own, own_files)

    def mixture(watch: Watch) -> Arrays:
        locality = tune_locality(draft, Stream.LOCALITY.of(stages.seed), watch.advance)
        costs = np.zeros(len(robot.family))
        if not scored_at_tip(robot):
            costs = parameter_costs(draft.updated(locality=locality), Stream.PARAMETER_COSTS.of(stages.seed))
        return {"locality": np.array(locality), "costs": costs}

    inputs = [draft.manifest.model_dump(include={"policies", "files"}), settings.mixture_arms, LOCALITIES]
    tuned = stages.one("mixture weights", inputs, len(LOCALITIES) + 2, mixture)
    probes = learned_probes(stages, tuned["costs"])
    return draft.updated(locality=float(tuned["locality"]), probes=probes.tolist())


def learned_probes(stages: Stages, costs: Array) -> Array:
    config, budget = stages.cell.robot.config, stages.cell.training.probe_candidates

    def job(watch: Watch) -> Arrays:
        score = ProbeScore(stages.cell, costs, Stream.PROBE_SCORE.of(stages.seed))
        return {
            "probes": search_probes(
                score, budget, Stream.PROBE_SEARCH.of(stages.seed), watch.advance, stages.on_cluster
            )
        }

    return stages.one("probes", [config.probes.model_dump(), budget], budget, job)["probes"]
