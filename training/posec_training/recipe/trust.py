"""The last stage: the figures that tell when to believe a calibration, and which arms the policy can bear."""

from itertools import product

import numpy as np

from posec.bundle import Bundle
from posec.bundle.manifest import Trust
from posec.calibration.acceptance import DYNAMICS_BOUND
from posec.calibration.family_fit import UNINFORMED
from posec.calibration.weights import mixture_weights
from posec.monitor import Monitor
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes
from posec_sim.evaluation import Trial, mixture_controller
from posec_sim.world import World

_UNWATCHED = 10.0  # m
_LEAST_HAND_GAP = 0.012  # m
_UNMODELLED = 1.25  # by which the intervals of a fit with a model of the driver widen, for what no model has
_BEYOND = (1.25, 1.6, 2.5)  # in unit coordinates
_WORKS = 0.9  # of the episodes


def fit_trust(bundle: Bundle, seed: np.random.SeedSequence) -> tuple[Trust, list[str]]:
    """Calibrate and run new arms, and note how far good ones stray. Also lists the parameters that stay unknown."""
    robot, family, cell = bundle.robot, bundle.robot.family, Cell.of(bundle)
    count = cell.training.mixture_arms * (1 if robot.finds_tracker else 4)
    arms = family.draw(np.random.default_rng(seed), count)
    trial = Trial(cell, arms, int(seed.generate_state(1)[0]))
    found, _, samples = trial.calibrate(bundle)
    estimates = family.from_unit(found.unit)
    error = np.abs(family.errors(estimates, arms))
    scale = np.quantile(trial.interval_errors(found), 0.95, axis=0)
    # The simulator's arms differ only as the family says, so it must not narrow what the fits allow for the rest.
    scale = np.where(family.dynamic | robot.finds_tracker, _UNMODELLED * np.maximum(scale, 1), scale)
    # However good arms fit, no threshold is looser than the task can bear.
    noise, radius = max(float(np.quantile(found.residual, 0.99)), 1e-3), robot.config.task.radius
    max_residual, max_hand_gap = min(2.5 * noise, radius / 3), max(_LEAST_HAND_GAP, min(6 * noise, radius))
    if robot.config.sensors.track_hand:
        # Policies that follow the tracker do not rest on the fitted lengths, which short probes leave vague.
        max_residual, max_hand_gap = 2.5 * noise, _UNWATCHED
    tolerated, max_load = _tolerated(bundle, seed).tolist() if family.dynamic.any() else None, None
    if any(robot.gravity):
        weights, episodes = mixture_weights(bundle, estimates, samples), Episodes(trial.episodes.world)
        max_load = _most_load(bundle, episodes, estimates, weights, found.latency)
    trust = Trust(
        deviation_scale=(scale * bundle.manifest.trust.deviation_scale).tolist(),
        max_residual=max_residual,
        max_hand_gap=max_hand_gap,
        max_load=max_load,
        tolerated=tolerated,
    )
    hidden = np.sqrt((error**2).mean(0)) > 0.7 * UNINFORMED * family.unit_size(family.center)
    return trust, np.compress(hidden & ~family.minor, family.names).tolist()


def _tolerated(bundle: Bundle, seed: np.random.SeedSequence) -> Array:
    """How far (P, 2) each dynamic parameter may lie beyond its range while the policy still works."""
    family, cell = bundle.robot.family, Cell.of(bundle)
    bounds = np.tile([-DYNAMICS_BOUND, DYNAMICS_BOUND], (len(family), 1))
    if bundle.manifest.regression is not None:
        return bounds
    cases, each = list(product(np.flatnonzero(family.dynamic), (0, 1), _BEYOND)), cell.training.mixture_arms // 24 + 1
    unit = family.to_unit(family.draw(np.random.default_rng(seed), len(cases) * each, reachable=True))
    for rows, (column, side, beyond) in zip(unit.reshape(len(cases), each, -1), cases, strict=True):
        rows[:, column] = (2 * side - 1) * beyond
    arms = np.maximum(family.from_unit(unit), family.least_possible)
    episodes = Episodes(World(cell, arms, seed), stops=True)
    episodes.set_arm_estimate(arms)
    works = episodes.run(mixture_controller(bundle, arms)).success.reshape(-1, len(_BEYOND), each).mean(-1) >= _WORKS
    for (column, side, beyond), holds in zip(cases, np.cumprod(works, axis=1).ravel(), strict=True):
        if holds:
            bounds[column, side] = (2 * side - 1) * beyond
    return bounds


def _most_load(bundle: Bundle, episodes: Episodes, estimates: Array, weights: Array, latency: Array) -> float:
    policy = mixture_controller(bundle, estimates, weights)
    monitor, loads = Monitor(bundle.robot, bundle.manifest.trust, estimates, latency), []

    def watched(observation: Array) -> Array:
        command = policy(observation)
        monitor.update(observation, command)
        loads.append(monitor.load)
        return command

    episodes.set_arm_estimate(estimates)
    episodes.run(watched)
    # The very worst may be arms that were about to be stopped.
    return max(2.5 * float(np.sort(np.max(loads, axis=0))[-3:].min()), 0.5)
