"""Stage 4: the probes that leave the least costly error, found with ZOOpt."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from posec.bundle import Bundle
from posec.calibration.family_fit import UNINFORMED, Estimate, fit_family
from posec.calibration.probing import sweep_commands
from posec.calibration.recording import Recording
from posec.control.modes import mode_of
from posec.errors import PosecError
from posec.model.parameters import Gain, ServoGain, Table, Tool
from posec.model.robot import Robot
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes
from posec_sim.evaluation import mixture_controller, run_probes
from posec_sim.world import World
from posec_training.recipe.sracos import minimise
from posec_training.spread import spread

_ARMS = 24
_FITTED_ALONE = 4  # arms
_AT_ONCE = 4  # candidates, which a cluster can score side by side
_UNSAFE = 1e6  # above the score of any safe probes


def parameter_costs(bundle: Bundle, seed: np.random.SeedSequence) -> Array:
    """The share (P,) of lost return that an error in each parameter causes, from arms run with wrong beliefs."""
    robot, rng = bundle.robot, np.random.default_rng(seed)
    family, count = robot.family, Cell.of(bundle).training.mixture_arms
    arms = family.draw(rng, count, reachable=True)
    episodes = Episodes(World(Cell.of(bundle), arms, seed))
    wrong = np.eye(len(family))[np.arange(count) % len(family)]
    returns = []
    for error in (0, 0.5 * wrong * rng.choice([-1, 1], (count, 1))):
        estimates = family.from_unit(family.to_unit(arms) + error)
        episodes.world.seed(int(seed.generate_state(1)[0]))
        episodes.set_arm_estimate(estimates)
        returns.append(episodes.run(mixture_controller(bundle, estimates)).returns)
    lost = np.maximum((returns[0] - returns[1]) @ wrong / np.maximum(wrong.sum(0), 1), 1e-9)
    # Users also want to be told each parameter, so none is worth nothing.
    return 0.8 * lost / lost.sum() + 0.2 / len(family)


def scored_at_tip(robot: Robot) -> bool:
    """Where the tracker's pose is unknown, parameters trade off against each other, and only the tip's error counts."""
    return robot.finds_tracker and mode_of(robot).sends == "targets"


def estimate_geometry(robot: Robot, samples: Recording, iterations: int = 6) -> Estimate:
    if not robot.finds_tracker:
        return fit_family(robot, samples, iterations).estimate
    return Estimate.of_each(samples, lambda one: fit_family(robot, one, iterations).estimate)


def probe_bounds(robot: Robot) -> Array:
    """The largest value (k, n) of each probe."""
    return np.tile(mode_of(robot).largest_probe(), (robot.config.probes.count, 1))


class Clearance:
    """Runs probes on fixed arms, the family's extremes among them, under fixed noise, latency and delay."""

    def __init__(self, cell: Cell, seed: np.random.SeedSequence) -> None:
        self.robot, self._seed, family = cell.robot, int(seed.generate_state(1)[0]), cell.robot.family
        self.unit = unit = np.random.default_rng(seed).uniform(-1, 1, (_ARMS, len(family)))
        unit[: _ARMS // 2] = np.sign(unit[: _ARMS // 2])
        unit[0], unit[1] = 1, np.where(family.of_kind(Gain, ServoGain, Table, Tool), 1, -1)
        self.episodes = Episodes(World(cell, family.from_unit(unit), self._seed), stops=True)
        self.episodes.set_arm_estimate(None)

    def __call__(self, probes: Array) -> tuple[float, Recording]:
        """A penalty, which is zero if the arms keep their clearance and limits, and what was measured."""
        config, episodes = self.robot.config, self.episodes
        episodes.world.seed(self._seed)
        samples = run_probes(episodes, probes)
        frames = episodes.world.kinematics.frames(samples.angles.swapaxes(0, 1)[1:])
        lowest = min(frame[..., 2, 3].min() for frame in frames[len(frames) // 2 :])
        excess = max(config.task.table + config.probes.clearance - lowest, 0) + episodes.stopped.mean()
        return (_UNSAFE + excess if excess else 0), samples


class Score(Protocol):
    """Lower is better. It can be pickled."""

    robot: Robot
    clearance: Clearance

    def __call__(self, probes: Array) -> float: ...


class ProbeScore:
    """The error that probes leave at the tool's tip in the work area or, weighted by `costs`, in each parameter."""

    def __init__(self, cell: Cell, costs: Array, seed: np.random.SeedSequence) -> None:
        self._made_of = cell, costs, seed
        self.robot, self.costs, self.clearance, family = cell.robot, costs, Clearance(cell, seed), cell.robot.family
        # Damping and the like are judged by how much small changes in them alter the motion.
        self._dynamic = np.flatnonzero(family.dynamic & (not scored_at_tip(cell.robot)))
        nudged = np.vstack([np.zeros((1, len(family))), 0.3 * np.eye(len(family))[self._dynamic]])
        exact = cell.with_settings(control={"command_delay": (0, 0)}, sensors={"angle_noise": 0, "velocity_noise": 0})
        self._twins = Episodes(World(exact, family.from_unit(nudged), 0, threads=1), tracker=False)

    def __reduce__(self) -> tuple[Callable, tuple]:
        return ProbeScore, self._made_of

    def __call__(self, probes: Array) -> float:
        penalty, samples = self.clearance(probes)
        if penalty:
            return penalty
        if scored_at_tip(self.robot):
            return self._tip_error(samples)
        # Without the tracker's pose, each arm is fitted by itself, and a few must do.
        rows = slice(_FITTED_ALONE if self.robot.finds_tracker else None)
        found = estimate_geometry(self.robot, samples.of_arms(rows), iterations=3)
        # Half the error that was seen, and half the one that was expected: the first alone would fit this noise.
        variance = ((found.unit - self.clearance.unit[rows]) ** 2 + found.deviation**2).mean(0) / 2
        variance[self._dynamic] = self._dynamic_variance(probes)
        return float(self.costs @ np.log(variance + 1e-8) / 2)

    def _tip_error(self, samples: Recording) -> float:
        """For one arm in the middle of the family, which follows its sweep exactly."""
        robot, arm = self.robot, self.robot.family.center
        angles = samples.angles[-1]
        angles = np.vstack([angles, *([sweep_commands(robot, arm, angles[-1])] if robot.config.probes.sweep else [])])
        times, noise = np.arange(len(angles)) * robot.period, np.random.default_rng(0).normal(0, 1e-3, (len(angles), 3))
        hands, velocities = robot.chain.of(arm).tracked(angles) + noise, np.gradient(angles, times, axis=0)
        exact = Recording(joint_times=times, angles=angles, velocities=velocities, pose_times=times, hands=hands)
        return float(fit_family(robot, exact, iterations=2).estimate.tip_error)

    def _dynamic_variance(self, probes: Array) -> Array:
        if not self._dynamic.size:
            return np.zeros(0)
        robot = self.robot
        self._twins.world.seed(0)
        samples = run_probes(self._twins, probes, exactly=True)
        motion = np.hstack([samples.angles, samples.velocities]).reshape(len(samples.angles), -1)
        # What the fit can resolve is set by timing jitter, which grows with the motion.
        slopes = (motion[1:] - motion[0]) / 0.3 / mode_of(robot).motion_noise
        return np.linalg.inv(slopes @ slopes.T + np.eye(len(slopes)) / UNINFORMED**2).diagonal()


def search_probes(
    score: Score,
    budget: int,
    seed: np.random.SeedSequence,
    advance: Callable[[float], object],
    on_cluster: bool = False,
) -> Array:
    """With `probes.random`, the first random probes that are safe."""
    bounds, rng = probe_bounds(score.robot), np.random.default_rng(seed)

    def scores(points: Array) -> Array:
        advance(len(points))
        found = dict(spread([partial(score, point.reshape(bounds.shape) * bounds) for point in points], on_cluster))
        return np.array([[found[index]] for index in range(len(points))])

    if score.robot.config.probes.random:
        for probes in rng.uniform(-bounds, bounds, (budget, *bounds.shape)):
            if not score.clearance(probes)[0]:
                return probes
    else:
        # Gentle probes are likely to be safe, which gives the search a place to start.
        starts = list(rng.uniform(-1, 1, (4, bounds.size)) * [[0.6], [0.4], [0.2], [0.1]])
        best, value = minimise(scores, bounds.size, budget, seed, at_once=_AT_ONCE, starts=starts, changed=3)
        if value[0] < _UNSAFE:
            return best.reshape(bounds.shape) * bounds
    raise PosecError(
        "found no probes that stay clear of the table and inside the limits on every arm. "
        "Raise `arm.start`, or lower `probes.amplitude` or `probes.clearance`"
    )
