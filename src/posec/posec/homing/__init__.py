"""Going to the start pose, gently and along a path that was checked. Like every move, this is a generator of steps."""

from collections.abc import Generator, Iterator

import numpy as np

from posec.control.modes import HOME, Step, mode_of
from posec.control.motion import STILL, hold
from posec.errors import CalibrationError
from posec.homing.free_space import FreeSpace
from posec.homing.planner import Path, plan
from posec.safety import SafetyFilter
from posec.schema import Array
from posec.sensing.poses import Sensed

STRAY = 0.15  # rad from the path, at which the arm is stopped
_GENTLE = 0.2  # of the speed limits
_GENTLE_TOP_SPEED = 1.0  # rad/s
_RAMP = 0.6  # s to gain the gentle speed, and to lose it
_TIGHT_TIME = 1.0  # s
_SETTLE_TIME = 5.0  # s
_MOST_TRIM = 0.1  # rad
_SLOW, _STOPPING_TIME = 0.1, 2.0  # rad/s, and the seconds to get below that before a path is planned
_WORK_AT_ONCE = 250_000  # gaps, which take 3 to 6 ms
_PAUSE = 0.02  # s from one such piece to the next, which leaves a node time for its messages


def go_home(sensed: Sensed, limits: SafetyFilter, speed: float = 1) -> Iterator[Step]:
    """End at rest at the start pose. `limits` are the same as the guard's."""
    path = yield from _plan_at_rest(sensed, limits)
    yield from follow(sensed, path, speed)


def _plan_at_rest(sensed: Sensed, limits: SafetyFilter) -> Generator[Step, None, Path]:
    mode, start = mode_of(sensed.robot), sensed.robot.start
    if np.abs(sensed.angles - start).max() < HOME:
        return Path(np.array([sensed.angles, start]), np.zeros(1))
    yield from hold(sensed, sensed.angles.copy(), _STOPPING_TIME, lambda: np.abs(sensed.velocities).max() < _SLOW)
    origin = sensed.angles.copy()
    planning = plan(free := FreeSpace(limits, origin), origin)
    while True:
        try:
            next(planning)
        except StopIteration as done:
            return done.value
        if free.work > _WORK_AT_ONCE:
            free.work = 0
            yield mode.hold(origin, sensed)._replace(duration=_PAUSE)


def follow(sensed: Sensed, planned: Path, speed: float = 1) -> Iterator[Step]:
    robot, began, mode, path = sensed.robot, sensed.time, mode_of(sensed.robot), planned.waypoints
    peak = speed * np.minimum(_GENTLE * np.array(robot.config.limits.speed or np.inf), _GENTLE_TOP_SPEED)
    # When each waypoint would be passed, if the arm needed no time to gain speed.
    gentle = (np.abs(np.diff(path, axis=0)) / peak).max(-1)
    times = np.cumsum([0, *np.maximum(gentle, planned.seconds) + 1e-9])
    duration, trim, previous = times[-1] + _RAMP, np.zeros(len(robot.joints)), began
    marks = _along(path, times, np.linspace(0, times[-1], int(times[-1] * peak.max() / (STRAY / 10)) + 2))
    while True:
        elapsed, off = sensed.time - began, np.abs(robot.start - sensed.angles)
        # Use the tight tolerance until 1 s after the ramp, since a held arm only creeps.
        near = HOME / 4 if elapsed < duration + _TIGHT_TIME else HOME
        if off.max() < near and np.abs(sensed.velocities).max() < STILL:
            return
        if elapsed > duration + _SETTLE_TIME:
            raise _not_home(
                f"did not settle at its start pose: {robot.joints[off.argmax()]} is {off.max():.2f} rad away"
            )
        if (aside := np.abs(marks - sensed.angles)).max(-1).min() > STRAY:
            joint = robot.joints[aside[aside.max(-1).argmin()].argmax()]
            raise _not_home(f"left its path to the start pose: {joint} is more than {STRAY:g} rad from it")
        now, ahead = _along(path, times, _eased(elapsed + np.array([0, mode.servo_period]), times[-1]))
        # The integral takes up friction and an unknown load.
        trim = trim + (now - sensed.angles) * (sensed.time - previous) * (elapsed > duration)
        trim, previous = trim.clip(-_MOST_TRIM, _MOST_TRIM), sensed.time
        yield mode.follow(now, ahead, trim, sensed)


def _not_home(what: str) -> CalibrationError:
    advice = "Check that nothing blocks it, that the driver acts on our commands, and the `gravity` setting"
    return CalibrationError("NOT_HOME", f"the arm {what}. {advice}")


def _along(path: Array, times: Array, at: Array) -> Array:
    return np.column_stack([np.interp(at, times, joint) for joint in path.T])


def _eased(elapsed: Array, whole: float) -> Array:
    """The mean, over the last ramp time, of a clock that runs from 0 to `whole`: its pace rises and falls evenly."""
    area = [
        np.clip(each, 0, whole) ** 2 / 2 + whole * np.maximum(each - whole, 0) for each in (elapsed, elapsed - _RAMP)
    ]
    return (area[0] - area[1]) / _RAMP
