"""The moves of a calibration. Like those in `control.motion`, they are generators of steps."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from posec.bundle import Bundle
from posec.calibration import first_estimate
from posec.calibration.acceptance import TOO_LOW, too_low
from posec.calibration.detours import TipError, suited_probes, suited_sweep
from posec.calibration.recorder import Recorder
from posec.calibration.recording import Detour
from posec.calibration.torque_probes import MiddleArm
from posec.calibration.touch import lowered, touch
from posec.control.modes import SMOOTH_PEAK, Step, mode_of, smooth
from posec.control.motion import check_gravity, hold
from posec.control.work_area import work_poses
from posec.errors import CalibrationError
from posec.homing import go_home
from posec.model.kinematics import length
from posec.model.parameters import ServoGain, Table, Tool
from posec.model.robot import Robot
from posec.safety import SafetyFilter
from posec.safety.clearance import Space
from posec.schema import Array
from posec.sensing.poses import Sensed

ECHO = (
    "the joint states only echo our commands, so nothing would show that the arm is blocked. "
    "Make the driver publish what it measures: for KUKA's, set `open_loop: false`"
)
_SWEEP_PACE = 0.65  # of the speed limits
_ROOM = 0.92  # of what the limits allow
_SWEEP_RAMP = 0.4  # s to gain that pace, and to lose it
_REST_TIME = 0.7  # s in which any filter of the commands has settled
_UNLIMITED_SPEED = 2.0  # rad/s, which stands in for speed limits that a bundle lacks
_EXACT = 1e-6  # rad


class Move(NamedTuple):
    """`arm` is what the guard is to take the arm for, or None for any arm of the family."""

    steps: Iterator[Step]
    arm: Array | None = None


def sweep_poses(robot: Robot, arms: Array) -> Array:
    """Angles (points, ..., n) across the work area, clear of the table and of an object on it."""
    thing = robot.config.task.object
    return work_poses(robot, robot.chain.of(arms), robot.config.probes.clearance + thing.height / 2 if thing else 0)


def sweep_commands(robot: Robot, arms: Array, angles: Array, speed: float = 1, poses: Array | None = None) -> Array:
    """Targets (T, ..., n) from `angles` down to the work area, and as far across it as the time allows."""
    poses = sweep_poses(robot, arms) if poses is None else poses
    path, duration = np.concatenate([angles[None], poses]), robot.config.probes.sweep
    legs = np.abs(np.diff(path, axis=0) / robot.config.limits.speed).max(-1) + 1e-9
    times = np.arange(1, robot.steps(duration / speed) + 1) * robot.period * speed
    pace = np.clip(np.minimum(times, duration - times) / _SWEEP_RAMP, 0, 1) * robot.period * speed
    # A target may be no more than a period's travel ahead of the arm, and its lag takes up some of that.
    lag = np.clip(robot.family.effects(arms).delay, 0, robot.longest_delay)
    top = np.minimum(_SWEEP_PACE, _ROOM / (1 + lag / robot.period))
    needed = legs.sum(0) / pace.sum()
    share = np.minimum(top, needed)
    gone = np.multiply.outer(pace.cumsum(), share)
    shares = ((gone[:, None] - (np.cumsum(legs, axis=0) - legs)) / legs).clip(0, 1)
    return angles + (shares[..., None] * np.diff(path, axis=0)).sum(1)


class Procedure:
    """Probes that are safe for every arm of the family, and then moves near the table that rest on a first fit.

    Its driver makes each of `moves`, with the arm at rest between them, and feeds the `recorder`. `report` gets each
    phase, and the number of probes done. Without `homes`, the arm is at its start pose and is left where it ends.
    Any driver but a simulator is `external`. `space` holds the cell's obstacles.
    """

    def __init__(
        self,
        bundle: Bundle,
        sensed: Sensed,
        recorder: Recorder,
        report: Callable[[str, int], object] = lambda *_: None,
        homes: bool = True,
        external: bool = False,
        space: Space | None = None,
    ) -> None:
        self._bundle, self._robot, self._sensed, self._recorder = bundle, bundle.robot, sensed, recorder
        self._report, self._homes, self._external, self._speed = report, homes, external, recorder.speed
        self._mode, self._count = mode_of(bundle.robot), len(bundle.manifest.probes)
        self._space = space or Space(bundle.robot)
        self._sent: Array | None = None
        # The waypoints that the bundle asks for, and those that the cell allows.
        self._wanted, self._taken = [bundle.robot.start], [bundle.robot.start]

    def moves(self) -> Iterator[Move]:
        own, limits = np.array(self._bundle.manifest.probes), self._limits(None)
        if self._mode.sends == "targets":
            probes = self._commands(self._suited(limits, own, self._mode.largest_probe()))
        else:
            probes = self._torques(limits, own)
        yield Move(self._probe(probes, limits))
        family, stated = self._robot.family, self._recorder.stated
        if not (self._sweeps or stated.touches):
            return
        found = first_estimate(self._bundle, self._recorder.recording())
        arm = family.safest(found.unit, found.deviation)
        if self._sweeps:
            own, limits = sweep_poses(self._robot, arm), self._limits(arm)
            self._note_route(own, poses := suited_sweep(limits, self._sensed.angles.copy(), own))
            yield Move(self._sweep(arm, poses, limits, last=not stated.touches), arm)
        if stated.touches:
            other = family.safest(found.unit, found.deviation, side=-1)
            depth = float((arm - other)[family.of_kind(Tool, Table)].sum())
            yield Move(
                self._touch(arm, float(other[family.of_kind(ServoGain)].prod()), depth),
                lowered(self._robot, arm, depth),
            )

    def _limits(self, arm: Array | None) -> SafetyFilter:
        return SafetyFilter.within(self._space, arm, self._speed)

    def _commands(self, probes: Array) -> list[Iterable[Array]]:
        return [*np.split(self._mode.probe_commands(probes, self._speed), len(probes))]

    def _torques(self, limits: SafetyFilter, own: Array) -> list[Iterable[Array]]:
        """Held torques may take an arm into an obstacle, and slowed ones are lost in friction.

        In either case it is guided to the poses at which they would have ended, or to clear ones.
        """
        # The paper's recipe reads its weights from what the torques themselves do.
        slowed, start = self._speed < 1 and self._bundle.manifest.regression is None, self._robot.start
        if not (slowed or self._space.stated):
            return self._commands(own)
        paths = (arm := MiddleArm(self._bundle)).forecast(own)
        collides = limits.body and (limits.body.clearance.at(paths)[..., : len(self._space.obstacles), :] < 0).any()
        if not (slowed or collides):
            return self._commands(own)
        self._refuse_for_regression()
        ends = paths.reshape(len(own), -1, *paths.shape[1:])[:, -1, 0] - start
        route = [start, *start + self._suited(limits, ends, np.abs(ends).max(0))]
        return [
            arm.follow(self._sensed, self._line(*leg, self._robot.config.probes.duration)) for leg in pairwise(route)
        ]

    def _suited(self, limits: SafetyFilter, own: Array, largest: Array) -> Array:
        probes = suited_probes(limits, own, largest, self._recorder.stated)
        if (probes != own).any():
            self._refuse_for_regression()
        self._note_route(self._robot.start + own, self._robot.start + probes)
        return probes

    def _refuse_for_regression(self) -> None:
        if self._bundle.manifest.regression is not None:
            raise CalibrationError("NO_PATH", f"{self._bundle.name} needs its own probes, and they would collide here")

    def _note_route(self, wanted: Array, taken: Array) -> None:
        self._wanted, self._taken = [*self._wanted, *wanted], [*self._taken, *taken]
        if replaced := sum(not np.array_equal(*pair) for pair in zip(self._wanted, self._taken, strict=True)):
            error = TipError(self._robot, self._recorder.stated)
            self._recorder.detour = Detour(
                replaced=replaced, moves=len(self._wanted) - 1, error=error(self._taken), usual=error(self._wanted)
            )

    @property
    def _sweeps(self) -> bool:
        return bool(self._robot.config.probes.sweep and self._recorder.stated.tracks_hand)

    def _probe(self, probes: list[Iterable[Array]], limits: SafetyFilter) -> Iterator[Step]:
        robot, sensed, speed = self._robot, self._sensed, self._speed
        if self._homes:
            self._report("homing", 0)
            yield from check_gravity(sensed)
            yield from go_home(sensed, limits, speed)
            yield from check_gravity(sensed)
        seen = []
        for index, commands in enumerate(probes):
            self._report("probing", index)
            for command in commands:
                seen.append(sensed.observation.copy())
                if too_low(robot, seen[0], np.array(seen[-3:])):
                    raise CalibrationError("TOO_LOW", TOO_LOW)
                yield (step := self._recorded(command, limits, probe=True))
        self._recorder.add_end(sensed.time)
        if self._external and self._mode.sends == "targets":
            yield from hold(sensed, step.command, _REST_TIME)
            if np.abs(sensed.angles - step.command).max() < _EXACT:
                raise CalibrationError("NO_DATA", ECHO)
        yield from self._finish(limits, last=not (self._sweeps or self._recorder.stated.touches))

    def _sweep(self, arm: Array, poses: Array, limits: SafetyFilter, last: bool) -> Iterator[Step]:
        self._report("probing", self._count)
        for command in sweep_commands(self._robot, arm, self._sensed.angles.copy(), self._speed, poses):
            yield self._recorded(command, limits)
        yield from self._finish(limits, last)

    def _touch(self, arm: Array, stiffest: float, depth: float) -> Iterator[Step]:
        """At the point of the sweep that is farthest from the object."""
        robot, sensed = self._robot, self._sensed
        self._report("touching", self._count)
        self._recorder.on = False
        limits, kinematics = self._limits(arm), robot.chain.of(arm)
        poses = suited_sweep(limits, robot.start, sweep_poses(robot, arm))
        away = length((kinematics.hand(poses) - kinematics.from_tracker(self._recorder.object()))[:, :2])
        here, there = np.abs(poses - sensed.angles).max(-1).argmin(), np.nan_to_num(away).argmax()
        for pose in poses[np.linspace(here, there, abs(there - here) + 1).round().astype(int)]:
            yield from (Step(target, robot.period) for target in self._line(sensed.angles.copy(), pose))
        self._recorder.touch = yield from touch(sensed, arm, stiffest, depth, self._speed)
        yield from self._finish(limits, last=True)

    def _line(self, origin: Array, pose: Array, least: float = 0) -> Array:
        """The angles (T, n) after each step of a smooth move, which takes at `least` so many seconds at full speed."""
        robot, speeds = self._robot, self._robot.config.limits.speed or _UNLIMITED_SPEED
        seconds = max(SMOOTH_PEAK * np.abs((pose - origin) / speeds).max() / _SWEEP_PACE, least) / self._speed
        steps = robot.steps(seconds) + 2
        return origin + (pose - origin) * smooth(np.arange(1, steps + 2) / steps)[:, None]

    def _recorded(self, command: Array, limits: SafetyFilter, probe: bool = False) -> Step:
        """The fit of the driver needs the commands that it really gets, so they are bent to the limits here."""
        sensed = self._sensed
        sent = self._sent = limits(command, sensed.angles, sensed.velocities, origin=self._sent)
        self._recorder.add_step(sensed.time, command if probe else None, sent)
        return Step(sent, self._robot.period)

    def _finish(self, limits: SafetyFilter, last: bool) -> Iterator[Step]:
        if last and self._homes:
            self._report("returning", self._count)
            for step in go_home(self._sensed, limits, self._speed):
                yield step
                # Only now, so that the state at the end of the last probe is still recorded.
                self._recorder.on = False
