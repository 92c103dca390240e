"""The paper's questions: which probes, how many, and what a target arm's own training adds. Each is a job."""

import numpy as np

from posec.bundle import Bundle
from posec.model.parameters import Length, Tool
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.evaluation import Trial, mixture_controller
from posec_training.learners.learner import Watch
from posec_training.pipeline import unseen
from posec_training.recipe.parent import Parent
from posec_training.recipe.probe_search import ProbeScore, estimate_geometry, probe_bounds, search_probes
from posec_training.streams import Stream
from posec_training.workspace import Arrays

_COPIES = 20  # of one arm in a batch


def probe_count(bundle: Bundle, count: int, learned: bool, seed: int, watch: Watch) -> Arrays:
    """The bundle's policies after other probes. Random ones are drawn anew for each arm, and no arm is refused."""
    cell = Cell.of(bundle).with_settings(probes={"count": count})
    robot, trial, stream = cell.robot, unseen(cell, seed), Stream.PROBE_STUDY.of(seed)
    settings, bounds = cell.training, probe_bounds(robot)[:, None]
    if learned:
        score = ProbeScore(cell, np.ones(len(robot.family)), stream)
        probes = search_probes(score, settings.probe_candidates, stream, watch.advance)
    else:
        probes = np.random.default_rng(stream).uniform(-bounds, bounds, (count, len(trial.arms), len(robot.joints)))
    estimates = robot.family.from_unit(estimate_geometry(robot, trial.probe(probes).recording()).unit)
    outcome = trial.run(mixture_controller(bundle, estimates), estimates, settings.evaluation_episodes)
    error = (estimates - trial.arms)[:, robot.family.of_kind(Length, Tool)]
    return {"success": outcome.success, "returns": outcome.returns, "error": np.sqrt((error**2).mean())}


def on_own_arms(bundle: Bundle, policies: list[Parent], arms: Array, seed: int, watch: Watch) -> Arrays:
    """Each policy on the arm that it was trained for, and the bundle in the same episodes. Results are (any, arms)."""
    settings, size = Cell.of(bundle).training, len(arms)
    copies = max(_COPIES * settings.evaluation_arms // 60, 1)
    cell, tiled = Cell.of(bundle), np.tile(arms, (copies, 1))
    controllers = [policy.controller(np.tile(arm, (copies, 1))) for policy, arm in zip(policies, arms, strict=True)]

    def own(observation: Array) -> Array:
        commands = [controller(observation[index::size]) for index, controller in enumerate(controllers)]
        return np.stack(commands, axis=1).reshape(len(observation), -1)

    tracked = Trial(cell.with_settings(sensors={"track_hand": True}), tiled, seed)
    theirs = tracked.run(own, tiled, settings.evaluation_episodes)
    ours = Trial(cell, tiled, seed).run_bundle(bundle, settings.evaluation_episodes)[0]
    results = {"success": theirs.success, "returns": theirs.returns, "ours": ours.success}
    return {name: values.reshape(-1, size) for name, values in results.items()}
