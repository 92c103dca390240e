"""Judging a bundle on arms that it has never seen: calibrate each, then run its mixture."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from posec.bundle import Bundle
from posec.calibration import misfit, motionless, outside
from posec.config import MAX_EVALUATED_ARMS
from posec.control import Controller
from posec.errors import PosecError
from posec.estimator import Estimate, estimate
from posec.mixture import Mixture, weigh
from posec.motion import probe_commands
from posec.samples import Samples
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes, Outcome, near_start
from posec_sim.intervals import mean_over_arms, success_rate
from posec_sim.world import World

_LATE = 0.1  # the share of probe commands that miss a physics step
# Training draws from other streams, so no seed gives an arm that it has seen.
_EVALUATION_STREAM = 0xE7A1


def run_probes(
    episodes: Episodes, probes: Array, watch: Callable[[], object] | None = None, exactly: bool = False
) -> Samples:
    """Probe every arm. Unless `exactly`, it starts where being driven home left it, and some commands come late."""
    robot, world = episodes.robot, episodes.world
    observations = [episodes.reset(None if exactly else near_start(robot, world.rng, world.count), loaded=False)]
    delay = world.delay
    for command in probe_commands(robot, probes):
        world.delay = delay if exactly else delay + world.timestep * (world.rng.random(world.count) < _LATE)
        observations.append(episodes.step(np.broadcast_to(command, episodes.command.shape)))
        if watch:
            watch()
    return Samples.at_control_rate(robot, np.stack(observations, axis=1))


def mixture_controller(bundle: Bundle, arms: Array, weights: Array | None = None) -> Controller:
    return Controller(bundle.robot, arms, Mixture(bundle, weigh(bundle, arms) if weights is None else weights))


class Calibrated(NamedTuple):
    found: Estimate
    refused: np.ndarray
    samples: Samples


@dataclass
class Trial:
    """Unseen arms, on which every method meets the same episodes."""

    cell: Cell
    arms: Array
    seed: int

    def __post_init__(self) -> None:
        self.episodes = Episodes(World(self.cell, self.arms, self._stream(1)))
        self.reachable = self.cell.robot.family.reachable(self.arms)

    @classmethod
    def draw(cls, cell: Cell, count: int, seed: int, until_reachable: bool = False) -> "Trial":
        """`count` arms of the whole family or, with `until_reachable`, as many as hold `count` reachable ones."""
        if not 1 <= count <= MAX_EVALUATED_ARMS:
            raise PosecError(f"the number of arms must be from 1 to {MAX_EVALUATED_ARMS}, not {count}")
        family, rng = cell.robot.family, np.random.default_rng([_EVALUATION_STREAM, seed])
        arms = family.draw(rng, 30 * count + 300 if until_reachable else count)
        if until_reachable:
            arms = arms[: np.searchsorted(np.cumsum(family.reachable(arms)), count) + 1]
        return cls(cell, arms, seed)

    def probe(self, probes: Array, watch: Callable[[], object] | None = None) -> Samples:
        episodes = self.episodes
        episodes.world.seed(self._stream(2))
        episodes.tracker = True
        episodes.believe(self.cell.robot.family.center)
        return run_probes(episodes, probes, watch)

    def calibrate(self, bundle: Bundle, watch: Callable[[], object] | None = None) -> Calibrated:
        samples = self.probe(np.array(bundle.manifest.probes), watch)
        found = estimate(bundle, samples)
        refused = misfit(bundle, found) | outside(bundle, found).any(-1) | motionless(bundle, samples)
        return Calibrated(found, refused | self.episodes.stopped, samples)

    def run(
        self, policy: Callable[[Array], Array], believed: Array, count: int, watch: Callable[[], object] | None = None
    ) -> Outcome:
        """`count` episodes on each arm, with results (count, arms). The hand is tracked only if something needs it."""
        episodes = self.episodes
        episodes.world.seed(self._stream(3))
        episodes.tracker = self.cell.robot.config.sensors.track_hand
        episodes.believe(believed)
        return Outcome(*map(np.array, zip(*(episodes.run(policy, watch) for _ in range(count)), strict=True)))

    def run_bundle(
        self, bundle: Bundle, count: int, watch: Callable[[], object] | None = None
    ) -> tuple[Outcome, dict[str, Any]]:
        """Calibrate and run. A refused arm fails all its episodes."""
        family = bundle.robot.family
        found, refused, samples = self.calibrate(bundle, watch)
        believed = family.from_unit(found.unit)
        policy = mixture_controller(bundle, believed, weigh(bundle, believed, samples))
        outcome = self.run(policy, believed, count, watch)
        outcome = outcome._replace(success=outcome.success & ~refused)
        covered = np.abs(found.unit - family.to_unit(self.arms)) <= 1.96 * found.deviation
        return outcome, self.summary(outcome) | {
            "refused_arms": int(refused.sum()),
            "interval_coverage": float(covered.mean()),
            "parameter_rms_error": family.named(np.sqrt(((believed - self.arms) ** 2).mean(0))),
        }

    def summary(self, outcome: Outcome) -> dict[str, Any]:
        """Success and `mean_return` are over the reachable arms."""
        success, interval = success_rate(outcome.success[:, self.reachable])
        return {
            "success_rate": success,
            "success_interval": interval,
            "mean_return": self.mean(outcome.returns)[0],
            "mean_return_all_arms": float(outcome.returns.mean()),
            "arms": len(self.arms),
            "reachable_arms": int(self.reachable.sum()),
            "episodes": outcome.success[:, self.reachable].size,
            "stopped_episodes": int(outcome.stopped.sum()),
            "robot_faults": int(outcome.faulted.sum()),
        }

    def mean(self, values: np.ndarray) -> tuple[float | None, list[float] | None]:
        """Over the reachable arms."""
        return mean_over_arms(values[:, self.reachable])

    def _stream(self, purpose: int) -> np.random.SeedSequence:
        return np.random.SeedSequence([_EVALUATION_STREAM, self.seed, purpose])


def evaluate(bundle: Bundle, arms: int | None = None, episodes: int = 10, seed: int = 0) -> dict[str, Any]:
    """By default, on as many arms as hold 200 reachable ones."""
    trial = Trial.draw(Cell.of(bundle), 200 if arms is None else arms, seed, until_reachable=arms is None)
    return {"bundle": bundle.name, "seed": seed} | trial.run_bundle(bundle, episodes)[1]
