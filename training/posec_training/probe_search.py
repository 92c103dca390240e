"""Stage 4: the probes that leave the least costly error, found with ZOOpt."""

import contextlib
import io
from collections.abc import Callable

import numpy as np
from zoopt import Dimension, Objective, Opt, Parameter

from posec.bundle import Bundle
from posec.errors import PosecError
from posec.estimator import UNINFORMED, fit_geometry, motion_features
from posec.robot import Robot
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes
from posec_sim.evaluation import mixture_controller, run_probes
from posec_sim.world import World

_ARMS = 24
_UNSAFE = 100.0  # above the score of any safe probes


def parameter_costs(bundle: Bundle, seed: np.random.SeedSequence) -> Array:
    """The share (P,) of lost return that an error in each parameter causes, from arms run with wrong beliefs."""
    robot, rng = bundle.robot, np.random.default_rng(seed)
    family, count = robot.family, robot.config.training.mixture_arms
    arms = family.draw(rng, count, reachable=True)
    episodes = Episodes(World(Cell.of(bundle), arms, seed), tracker=False)
    wrong = np.eye(len(family))[np.arange(count) % len(family)]
    returns = []
    for error in (0, 0.5 * wrong * rng.choice([-1, 1], (count, 1))):
        believed = family.from_unit(family.to_unit(arms) + error)
        episodes.world.seed(int(seed.generate_state(1)[0]))
        episodes.believe(believed)
        returns.append(episodes.run(mixture_controller(bundle, believed)).returns)
    lost = np.maximum((returns[0] - returns[1]) @ wrong / np.maximum(wrong.sum(0), 1), 1e-9)
    # Users also want to be told each parameter, so none is worth nothing.
    return 0.8 * lost / lost.sum() + 0.2 / len(family)


def probe_bounds(robot: Robot) -> Array:
    """The largest value (k, n) of each probe."""
    probes = robot.config.probes
    if robot.effort:
        return np.tile(probes.amplitude * robot.torque_scale, (probes.count, 1))
    # A smooth move from one extreme to the other must stay under the speed limit.
    reach = np.array(robot.config.limits.speed) * probes.duration * 0.85 / 1.875 / 2
    return np.tile(np.minimum(probes.amplitude, reach), (probes.count, 1))


class ProbeScore:
    """Runs probes on fixed arms, the family's extremes among them, under fixed noise, latency and delay."""

    def __init__(self, cell: Cell, costs: Array, seed: np.random.SeedSequence) -> None:
        self.robot, self.costs, self._seed = cell.robot, costs, int(seed.generate_state(1)[0])
        family, rng = cell.robot.family, np.random.default_rng(seed)
        # Damping and the like are judged by how much small changes in them alter the motion.
        self._dynamic = np.flatnonzero(~family.geometric)
        unit = rng.uniform(-1, 1, (_ARMS, len(family)))
        unit[: _ARMS // 2] = np.sign(unit[: _ARMS // 2])
        unit[0], unit[1] = 1, np.where(family.of_kind("gain", "tool"), 1, -1)
        self._unit = unit
        nudged = np.vstack([np.zeros((1, len(family))), 0.3 * np.eye(len(family))[self._dynamic]])
        self.episodes = Episodes(World(cell, family.from_unit(unit), seed))
        exact = cell.with_settings(control={"command_delay": (0, 0)}, sensors={"angle_noise": 0, "velocity_noise": 0})
        self._twins = Episodes(World(exact, family.from_unit(nudged), seed, threads=1), tracker=False)

    def __call__(self, probes: Array) -> float:
        robot, episodes = self.robot, self.episodes
        episodes.world.seed(self._seed)
        lowest = [np.inf]
        samples = run_probes(episodes, probes, lambda: lowest.append(self._lowest()))
        intrusion = robot.config.task.table + robot.config.probes.clearance - min(lowest)
        if intrusion > 0 or episodes.stopped.any():
            return _UNSAFE + max(intrusion, 0) + episodes.stopped.mean()
        found = fit_geometry(robot, samples, iterations=3)
        # Half the error that was seen, and half the one that was expected: the first alone would fit this noise.
        variance = ((found.unit - self._unit) ** 2 + found.deviation**2).mean(0) / 2
        variance[self._dynamic] = self._dynamic_variance(probes)
        return float(self.costs @ np.log(variance + 1e-8) / 2)

    def _lowest(self) -> float:
        world, layout = self.episodes.world, self.robot.layout
        frames = world.kinematics.frames(self.episodes.observation[:, layout.angles])
        return min(frame[:, 2, 3].min() for frame in frames[len(frames) // 2 :])

    def _dynamic_variance(self, probes: Array) -> Array:
        if not self._dynamic.size:
            return np.zeros(0)
        robot = self.robot
        samples = run_probes(self._twins, probes, exactly=True)
        motion = motion_features(robot, samples, np.zeros((len(self._dynamic) + 1, len(robot.family))))
        # What the estimator can resolve is set by timing jitter, which grows with the motion.
        slopes = (motion[1:] - motion[0]) / 0.3 / (0.5 if robot.effort else 0.02)
        return np.linalg.inv(slopes @ slopes.T + np.eye(len(slopes)) / UNINFORMED**2).diagonal()


def search_probes(score: ProbeScore, seed: np.random.SeedSequence, advance: Callable[[], object]) -> Array:
    bounds, budget = probe_bounds(score.robot), score.robot.config.training.probe_candidates

    def objective(solution: object) -> float:
        advance()
        return score(np.reshape(solution.get_x(), bounds.shape) * bounds)  # type: ignore[attr-defined]

    space = Dimension(bounds.size, [[-1.0, 1.0]] * bounds.size, [True] * bounds.size)
    # Gentle probes are likely to be safe, which gives the search a place to start.
    starts = np.random.default_rng(seed).uniform(-1, 1, (4, bounds.size)) * [[0.6], [0.4], [0.2], [0.1]]
    # ZOOpt prints, reseeds NumPy's global generator, and ignores a seed of 0.
    with contextlib.redirect_stdout(io.StringIO()):
        settings = Parameter(
            budget=budget, init_samples=starts.tolist(), uncertain_bits=3, seed=int(seed.generate_state(1)[0]) | 1
        )
        best = Opt.min(Objective(objective, space), settings)
    if best.get_value() >= _UNSAFE:
        raise PosecError(
            "found no probes that stay clear of the table and inside the limits on every arm. "
            "Raise `arm.start`, or lower `probes.amplitude` or `probes.clearance`"
        )
    return np.reshape(best.get_x(), bounds.shape) * bounds
