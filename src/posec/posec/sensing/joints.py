"""A driver's joint states, less what cannot be true. It has no clock: each sample comes with its times."""

from collections import deque
from typing import NamedTuple

import numpy as np

from posec.model.robot import Robot
from posec.schema import Array

USUAL_INTERVAL = 0.01  # s between joint states, until it has been measured
JUMPED_BACK = "the clock jumped back"
_STAMP_JUMP = 0.25  # s by which a stamp may go back without harm
_DIFFERENCE_TIME = 0.008  # s: a shorter difference would be mostly noise
_TIMING_SLACK = 0.01  # s by which a sample may be older or newer than it seems
_ANGLE_SLACK = 0.01  # rad
_TOP_SPEED = 30.0  # rad/s, for an arm with no speed limit
_TOP_SPEED_FACTOR = 3  # times the speed limit
_VELOCITY_SLACK = 0.5  # rad/s
_TOP_ACCELERATION = 50.0  # rad/s²
_COMPARISON_TIME = 0.1  # s over which reported velocities are summed and compared with the angles
_CLEAR_MOTION = 0.005  # rad
_FORGETTING_TIME = 1.0  # s of silence, after which a continuous joint is taken to be within a turn of its start


class Time(NamedTuple):
    """Watchdogs run on the `steady` clock. `control` is the same, unless time is simulated."""

    steady: float
    control: float


class JointState(NamedTuple):
    """Angles and velocities (..., n) at a control `time`, and the usual seconds from one state to the next."""

    time: float
    angles: Array
    velocities: Array
    interval: float = USUAL_INTERVAL


def joints_between(known: Array, angles: Array, velocities: Array, times: Array) -> tuple[Array, Array]:
    """Angles and velocities (..., K, n) at `times` (..., K), from the cubic through those at the `known` times."""
    times = np.broadcast_to(times, (*angles.shape[:-2], times.shape[-1])).clip(known[0], known[-1])
    index = (np.searchsorted(known, times, side="right") - 1).clip(0, len(known) - 2)[..., None]
    span = known[index + 1] - known[index]
    s = (times[..., None] - known[index]) / span
    q0, q1, v0, v1 = (
        np.take_along_axis(values, index + ahead, axis=-2) for values in (angles, velocities) for ahead in (0, 1)
    )
    slope = (q1 - q0) / span
    square, cube = 3 * slope - 2 * v0 - v1, v0 + v1 - 2 * slope
    return q0 + span * s * (v0 + s * (square + s * cube)), v0 + s * (2 * square + 3 * s * cube)


def _contradicts(moved: Array, summed: Array) -> np.ndarray:
    """Whether velocities that add up to `summed` are far from explaining that the joints `moved`, both (..., n)."""
    largest = np.maximum(np.abs(moved), np.abs(summed)).max(-1)
    return np.abs(moved - summed).max(-1) > 0.6 * largest + _CLEAR_MOTION


class JointFilter:
    """One arm's. `state` is the last one that could be believed, and `jumps` counts breaks in time or in the angles.

    Freshness is judged by arrival, since stamps may be zero or from another computer's clock.
    """

    def __init__(self, robot: Robot, timeout: float, source: str = "the joint state") -> None:
        self._robot, self.timeout, self.source = robot, timeout, source
        self.state = JointState(0, *np.full((2, len(robot.joints)), np.nan))
        self.arrived, self.stamp, self.jumps, self.count = -np.inf, 0.0, 0, 0
        self.flaw, self.last_jump = "is silent", ""
        self.derives_velocities = False
        speed = robot.config.limits.speed
        self._top_speed = _TOP_SPEED_FACTOR * np.array(speed) if speed else _TOP_SPEED
        self._wraps = [i for i, link in enumerate(robot.links[:-1]) if link.range is None and not link.slides]
        self._doubted: tuple[Time, Array] | None = None
        # The time, the angles and the sum of the reported velocities, at a few recent samples.
        self._history: deque[tuple[float, Array, Array]] = deque()
        self._elapsed, self._summed = 0.0, np.zeros(len(robot.joints))
        self._derived, self._recent = np.zeros(len(robot.joints)), np.zeros((2, len(robot.joints)))

    def problem(self, now: float) -> str | None:
        """Why the state cannot be used at this steady time, if it cannot."""
        return None if now - self.arrived < self.timeout else f"{self.source} {self.flaw}"

    def update(self, now: Time, stamp: float, angles: Array, velocities: Array) -> bool:
        """Returns whether the sample became the `state`. Velocities that the driver does not give are NaN."""
        last, afresh = self.state, now.steady - self.arrived > _FORGETTING_TIME
        if not np.isfinite(angles).all():
            self.flaw = f"has no finite position for {self._robot.joints[np.isfinite(angles).argmin()]}"
            return False
        angles, passed = self._unwrapped(angles, self._robot.start if afresh else last.angles), now.control - last.time
        if stamp and stamp == self.stamp and (angles == last.angles).all():
            self.flaw = "repeats an old state"
            return False
        # Stamps are free of transport jitter, so they time the sample wherever they keep pace with our clock.
        stamped = stamp - self.stamp
        span = stamped if self.stamp and 0 < stamped < passed + _STAMP_JUMP else max(passed, 0)
        resumed = not self.count or now.steady - self.arrived > self.timeout
        jumped = not resumed and not self._within_reach(last.angles, angles, max(span, passed, last.interval))
        if (resumed or jumped) and not self._is_confirmed(now, angles):
            self.flaw = "has angles that jump about" if jumped else "comes too seldom" if self._doubted else self.flaw
            self._doubted = now, angles
            return False
        if (went_back := 0 < stamp < self.stamp - _STAMP_JUMP or passed < 0) or jumped:
            self.jumps += 1
            self.last_jump = JUMPED_BACK if went_back else "the joint angles jumped"
        if resumed or jumped:
            self._history.clear()
        velocities = self._believable(angles, velocities, span if self._history else 0)
        interval = last.interval + 0.05 * (passed - last.interval) * (0 < passed < self.timeout)
        self.state = JointState(now.control, angles, velocities, interval)
        self.arrived, self.stamp, self._doubted, self.flaw = now.steady, stamp, None, "fell silent"
        self.count += 1
        return True

    def _unwrapped(self, angles: Array, near: Array) -> Array:
        """Some drivers wrap a continuous joint to ±π."""
        angles = angles.copy()
        if wraps := self._wraps:
            angles[wraps] = near[wraps] + (angles[wraps] - near[wraps] + np.pi) % (2 * np.pi) - np.pi
        return angles

    def _is_confirmed(self, now: Time, angles: Array) -> bool:
        """After a jump or a pause, only a second sample can tell the truth from a wild value."""
        if self._doubted is None:
            return False
        then, before = self._doubted
        span = max(now.control - then.control, self.state.interval)
        return now.steady - then.steady <= self.timeout and self._within_reach(before, angles, span)

    def _within_reach(self, before: Array, angles: Array, span: float) -> bool:
        return bool((np.abs(angles - before) <= self._top_speed * (span + _TIMING_SLACK) + _ANGLE_SLACK).all())

    def _believable(self, angles: Array, reported: Array, span: float) -> Array:
        """The reported velocities, except where they are missing or the angles contradict them."""
        history, first = self._history, not self._history
        self._elapsed += span
        if first:
            self._derived = np.zeros_like(angles)
            history.append((self._elapsed, angles, self._summed))
        usable = np.isfinite(reported) & (reported != 0)
        slack = _VELOCITY_SLACK + _TOP_ACCELERATION * span
        reported = np.where(usable, reported, 0)
        then, before, _ = history[-1]
        if due := self._elapsed - then >= _DIFFERENCE_TIME:
            self._derived = (angles - before) / (self._elapsed - then)
        agreeing = np.abs(reported - self._derived) <= slack + np.abs(self._derived) / 2
        # The last two, since one wild angle spoils the difference on both of its sides.
        usable &= agreeing | (np.abs(reported - self._recent) <= slack).any(0) | first
        velocities = np.where(usable, reported, self._derived)
        self._recent = np.array([self._recent[1], velocities])
        self._summed = self._summed + reported * span
        if due:
            history.append((self._elapsed, angles, self._summed))
            self._compare()
        return self._derived if self.derives_velocities else velocities

    def _compare(self) -> None:
        """Velocities in the wrong unit, sign or order look fair in one sample, and show over several."""
        (then, before, earlier), (now, angles, summed) = self._history[0], self._history[-1]
        if now - then >= _COMPARISON_TIME:
            self._history.popleft()
            if _contradicts(angles - before, summed - earlier):
                self.derives_velocities = True
            elif np.abs(angles - before).max() > 4 * _CLEAR_MOTION:
                self.derives_velocities = False
