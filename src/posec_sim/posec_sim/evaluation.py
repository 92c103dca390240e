"""Judging a bundle on arms that it has never seen: calibrate each, then run its mixture."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from posec.bundle import Bundle
from posec.calibration.acceptance import Rule, accuracy_rules, estimate_rules, recording_rules, too_low
from posec.calibration.estimate import estimate
from posec.calibration.family_fit import Estimate
from posec.calibration.probing import sweep_commands
from posec.calibration.recording import Recording
from posec.calibration.weights import mixture_weights
from posec.control.controller import Controller
from posec.control.mixture import Mixture
from posec.control.modes import mode_of
from posec.errors import PosecError
from posec.model.training_settings import MAX_EVALUATED_ARMS
from posec.monitor import Monitor
from posec.safety.stop_rules import Stop
from posec.schema import Array
from posec.sensing.scene import SceneCheck
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes, Outcome, near_start
from posec_sim.intervals import mean_over_arms, success_rate
from posec_sim.world import World

_LATE = 0.1  # the share of probe commands that miss a physics step
# Training draws from other streams, so no seed gives an arm that it has seen.
_EVALUATION_STREAM = 0xE7A1
_WORLD_STREAM, _PROBE_STREAM, _EPISODE_STREAM = 1, 2, 3


def run_probes(
    episodes: Episodes, probes: Array, watch: Callable[[], object] | None = None, exactly: bool = False
) -> Recording:
    return Probing(episodes, probes, watch, exactly).recording()


class Probing:
    """Probes every arm. Unless `exactly`, it starts where being driven home left it, and some commands come late."""

    def __init__(
        self, episodes: Episodes, probes: Array, watch: Callable[[], object] | None = None, exactly: bool = False
    ) -> None:
        self._episodes, self._watch, self._exactly = episodes, watch, exactly
        robot, world = episodes.robot, episodes.world
        start = None if exactly else near_start(robot, world.rng, world.count)
        self.observations, self._sent = [episodes.reset(start, loaded=False)], list[Array]()
        self._delay, self._commands = world.delay, mode_of(robot).probe_commands(probes)
        self.follow(self._commands)

    def follow(self, commands: Array) -> None:
        episodes, world = self._episodes, self._episodes.world
        for command in commands:
            late = 0 if self._exactly else world.timestep * (world.rng.random(world.count) < _LATE)
            world.delay = self._delay + late
            self.observations.append(episodes.step(np.broadcast_to(command, episodes.command.shape)))
            self._sent.append(episodes.command)
            if self._watch:
                self._watch()

    def recording(self) -> Recording:
        observations, sent = np.stack(self.observations, axis=1), np.stack(self._sent, axis=1)
        return Recording.at_control_rate(self._episodes.robot, observations, self._commands, sent)


def mixture_controller(bundle: Bundle, arms: Array, weights: Array | None = None) -> Controller:
    return Controller(
        bundle.robot, arms, Mixture(bundle, mixture_weights(bundle, arms) if weights is None else weights)
    )


class Calibrated(NamedTuple):
    """`refusals` holds the code with which each arm's calibration would fail, or an empty string."""

    found: Estimate
    refusals: np.ndarray
    recording: Recording

    @property
    def refused(self) -> np.ndarray:
        return self.refusals != ""


def _first_refusal(refusals: np.ndarray, rules: Iterable[Rule]) -> np.ndarray:
    for rule in rules:
        refusals = np.where((refusals == "") & rule.refuses, rule.code, refusals)
    return refusals


@dataclass
class Trial:
    """Unseen arms, on which every method meets the same episodes."""

    cell: Cell
    arms: Array
    seed: int

    def __post_init__(self) -> None:
        self.episodes = Episodes(World(self.cell, self.arms, self._stream(_WORLD_STREAM)), stops=True)
        self.reachable = self.cell.robot.family.reachable(self.arms)

    @classmethod
    def draw(cls, cell: Cell, count: int, seed: int, until_reachable: bool = False) -> Self:
        """`count` arms of the whole family or, with `until_reachable`, as many as hold `count` reachable ones."""
        if not 1 <= count <= MAX_EVALUATED_ARMS:
            raise PosecError(f"the number of arms must be from 1 to {MAX_EVALUATED_ARMS}, not {count}")
        family, rng = cell.robot.family, np.random.default_rng([_EVALUATION_STREAM, seed])
        arms = family.draw(rng, 30 * count + 300 if until_reachable else count)
        if until_reachable:
            arms = arms[: np.searchsorted(np.cumsum(family.reachable(arms)), count) + 1]
        return cls(cell, arms, seed)

    def probe(self, probes: Array, watch: Callable[[], object] | None = None) -> Probing:
        episodes = self.episodes
        episodes.world.seed(self._stream(_PROBE_STREAM))
        episodes.tracker = True
        episodes.set_arm_estimate(None)
        return Probing(episodes, probes, watch)

    def calibrate(self, bundle: Bundle, watch: Callable[[], object] | None = None) -> Calibrated:
        robot, episodes = bundle.robot, self.episodes
        episodes.guard.max_load = bundle.manifest.trust.max_load or 0
        probing = self.probe(np.array(bundle.manifest.probes), watch)
        seen = np.stack(probing.observations[:-1], axis=1)
        refusals = np.where(too_low(robot, seen[:, 0], seen), "TOO_LOW", "")
        found, refusals, recording = self._fit(bundle, probing, refusals)
        if robot.config.probes.sweep:
            episodes.set_arm_estimate(arms := robot.family.safest(found.unit, found.deviation))
            episodes.guard.begin()
            probing.follow(sweep_commands(robot, arms, recording.angles[:, -1]))
            found, refusals, recording = self._fit(bundle, probing, refusals)
        return Calibrated(found, _first_refusal(refusals, accuracy_rules(bundle, found)), recording)

    def _fit(self, bundle: Bundle, probing: Probing, refusals: np.ndarray) -> Calibrated:
        found = estimate(bundle, recording := probing.recording())
        stops = [self.episodes.guard.stops.get((row,), Stop("")).code for row in range(len(self.arms))]
        refusals = np.where((refusals == "") & self.episodes.stopped, stops, refusals)
        rules = chain(recording_rules(bundle, recording), estimate_rules(bundle, found))
        return Calibrated(found, _first_refusal(refusals, rules), recording)

    def run(
        self,
        policy: Callable[[Array], Array],
        estimates: Array,
        count: int,
        watch: Callable[[], object] | None = None,
        monitor: Callable[[], Monitor] | None = None,
    ) -> Outcome:
        """`count` episodes on each arm, with results (count, arms). The hand is tracked only if something needs it."""
        episodes = self.episodes
        episodes.world.seed(self._stream(_EPISODE_STREAM))
        episodes.tracker = self.cell.robot.config.sensors.track_hand
        episodes.set_arm_estimate(estimates)
        outcomes = [episodes.run(self._watched(policy, monitor and monitor()), watch) for _ in range(count)]
        return Outcome(*map(np.array, zip(*outcomes, strict=True)))

    def _watched(self, policy: Callable[[Array], Array], monitor: Monitor | None) -> Callable[[Array], Array]:
        """`policy` for one episode, with the checks that the nodes make at each step."""
        episodes = self.episodes
        scene = SceneCheck(self.cell.robot, episodes.guard.filter.kinematics)

        def watched(observation: Array) -> Array:
            command = policy(observation := scene.update(observation))
            changed = monitor.update(observation, command) if monitor else False
            episodes.guard.stop(episodes.world.time, rows=scene.lost | changed)
            return command

        return watched

    def run_bundle(
        self, bundle: Bundle, count: int, watch: Callable[[], object] | None = None
    ) -> tuple[Outcome, dict[str, Any]]:
        """Calibrate and run. A refused arm fails all its episodes."""
        family = bundle.robot.family
        found, refusals, recording = self.calibrate(bundle, watch)
        refused = refusals != ""
        estimates = family.from_unit(found.unit)
        policy = mixture_controller(bundle, estimates, mixture_weights(bundle, estimates, recording))
        monitor = partial(Monitor, bundle.robot, bundle.manifest.trust, estimates, found.latency)
        outcome = self.run(policy, estimates, count, watch, monitor)
        outcome = outcome._replace(success=outcome.success & ~refused)
        rms = family.named(np.sqrt((family.errors(estimates, self.arms) ** 2).mean(0)))
        return outcome, self.summary(outcome) | {
            "refused_arms": int(refused.sum()),
            "interval_coverage": float((self.interval_errors(found) <= 1).mean()),
            "parameter_rms_error": {p.name: rms[p.name] for p in family.parameters if not p.behaviour.minor},
        }

    def interval_errors(self, found: Estimate) -> Array:
        """Each error (arms, P) over the half width of its 95% interval. Up to 1, that interval holds the truth."""
        family = self.cell.robot.family
        estimates = family.from_unit(found.unit)
        return np.abs(family.errors(estimates, self.arms)) / (1.96 * found.deviation * family.unit_size(estimates))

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
