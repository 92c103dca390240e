"""The ways in which a driver may turn what it is sent into torque. Each gives the mean over every control step."""

from typing import NamedTuple, Self

import numpy as np

from posec.calibration.motion_steps import LONGEST_STEP, Steps
from posec.calibration.recording import Recording
from posec.calibration.step_noise import ALIKE
from posec.model.robot import Robot
from posec.schema import Array

_JITTER = 0.004  # s by which one torque may come sooner or later than the others
_FULL_TORQUE = 0.05  # rad of tracking error that a full action counts as
_SAMPLES_A_STEP = 4  # that a ripple needs to show
_RESTART_RIPPLE = 0.015  # of the joints' speed
# The arm's answer to a jump is too quick for the joint states, and so leaves the same error in every step.
_ALIKE_RESTARTS = 25.0  # steps
_RESTART_DELAY_DOUBT = 0.05


class _Path(NamedTuple):
    """Straight lines through `points` (K, n) at `times` (K,). It jumps where two times are the same."""

    times: Array
    points: Array

    @classmethod
    def of_lines(cls, starts: Array, ends: Array, origins: Array, targets: Array) -> Self:
        return cls(
            np.column_stack([starts, ends]).ravel(), np.stack([origins, targets], 1).reshape(2 * len(starts), -1)
        )

    def at(self, times: Array) -> Array:
        return np.stack([np.interp(times, self.times, joint) for joint in self.points.T], -1)

    def mean(self, spans: Array) -> Array:
        """From the start to the end of each of `spans` (S, 2)."""
        areas = np.diff(self.times)[:, None] * (self.points[1:] + self.points[:-1]) / 2
        sums = np.vstack([0 * areas[0], areas.cumsum(0)])
        last = (self.times.searchsorted(spans, "right") - 1).clip(0)
        sums = sums[last] + (spans - self.times[last])[..., None] * (self.points[last] + self.at(spans)) / 2
        return (sums[..., 1, :] - sums[..., 0, :]) / np.diff(spans)


class TorqueDriver:
    """A torque stays on until the next. Torques are over a `stiffness`, so that they compare with tracking errors."""

    jitter, alike, delay_doubt = _JITTER, ALIKE, 0.0

    def __init__(self, robot: Robot, steps: Steps, times: Array, torques: Array) -> None:
        self.stiffness, self._spans = robot.torque_scale / _FULL_TORQUE, steps.times[:, [0, -1]]
        torques = torques / self.stiffness
        self._path = _Path.of_lines(times, np.append(times[1:], times[-1] + robot.period), torques, torques)

    def asked(self, delay: float) -> Array:
        return self._path.mean(self._spans - delay)


class TargetDriver:
    """A PD law that follows a line to each target. One that `restarts` begins every line at the measured angles.

    If that one `smooths` its setpoint, as a robot's own servo does, each jump is in the setpoint's velocity too.
    """

    jitter = 0.0

    def __init__(self, robot: Robot, recording: Recording, steps: Steps, restarts: bool, smooths: bool) -> None:
        assert recording.sent
        (starts, targets), self._robot, self._steps, self.stiffness = recording.sent, robot, steps, robot.gains[0]
        self.alike, self.delay_doubt = (_ALIKE_RESTARTS, _RESTART_DELAY_DOUBT) if restarts else (ALIKE, 0.0)
        ends = np.minimum(starts + robot.period, np.append(starts[1:], np.inf))
        anew = restarts | (np.diff(starts, prepend=-np.inf)[:, None] >= LONGEST_STEP * robot.period)
        origins = np.where(anew, recording.joints_at(starts)[0], np.roll(targets, 1, axis=0))
        self._path = self._travel = _Path.of_lines(starts, ends, origins, targets)
        if not smooths:
            gone = (targets - origins).cumsum(0)
            self._travel = _Path.of_lines(starts, ends, gone - (targets - origins), gone)

    def asked(self, delay: float) -> Array:
        steps, (stiffness, damping) = self._steps, self._robot.gains
        spans = steps.times[:, [0, -1]] - delay
        change = np.diff(self._travel.at(spans), axis=1)[:, 0] - steps.moved
        return self._path.mean(spans) - steps.angles + damping / stiffness * change / self._robot.period


# `asked` is the mean torque (S, n) over the `stiffness`. `jitter` (s) is by how much one command may be late, `alike`
# is how many steps' errors count as one, and `delay_doubt` is the share of a fitted delay that may be wrong.
type Driver = TorqueDriver | TargetDriver


def possible_drivers(robot: Robot, recording: Recording, steps: Steps) -> list[Driver]:
    """Over whole steps, a driver that restarts looks like a softer and later one. Only its ripple gives it away."""
    if recording.torques is not None and recording.torque_times is not None:
        return [TorqueDriver(robot, steps, recording.torque_times, recording.torques)]
    ways = [(False, False), (True, False), (True, True)][: 3 if abs(ripple(robot, recording)) > _RESTART_RIPPLE else 1]
    return [TargetDriver(robot, recording, steps, restarts, smooths) for restarts, smooths in ways]


def ripple(robot: Robot, recording: Recording) -> float:
    """How much of the joints' speed comes and goes in step with the targets, if the joint states come often enough.

    It is positive where each target gives the arm a kick, as a slowed setpoint does when it leaps ahead. It is negative
    where the arm falls back, as it does when a setpoint starts again from the measured angles.
    """
    starts, times = recording.target_times, recording.joint_times
    if starts is None or np.median(np.diff(times)) > robot.period / _SAMPLES_A_STEP:
        return 0
    phases = np.arange(2 * _SAMPLES_A_STEP) / (2 * _SAMPLES_A_STEP)
    at = (starts[:, None] + phases * robot.period).ravel()
    speeds = recording.joints_at(at)[1].reshape(len(starts), len(phases), -1)
    mean, wave = speeds.mean(1), np.exp(2j * np.pi * phases) @ speeds / len(phases)
    along = (speeds * mean[:, None]).sum((0, 2))
    kicked = ((along - np.roll(along, 2)) ** 3).sum() > 0
    return float((1 if kicked else -1) * np.abs((wave * mean).sum()) / ((mean**2).sum() + 1e-9))
