"""Moves that are not the policy's: going to the start pose, holding still, and checking gravity.

Each is a generator. Its driver refreshes a `Sensed`, takes the next `Step`, and comes back when that is over.
"""

from collections.abc import Callable, Iterator

import numpy as np

from posec.control.modes import HOME, SERVO_PERIOD, SMOOTH_PEAK, Step, mode_of, smooth
from posec.errors import CalibrationError
from posec.schema import Array
from posec.sensing.poses import Sensed

STILL = 0.03  # rad/s
WRONG_GRAVITY = (
    "the arm moves when no torque is asked for: gravity is compensated twice or not at all. "
    "Set `gravity` to driver if the driver adds it, and to posec if it does not"
)
_GENTLE = 0.2  # of the speed limits
_GENTLE_TOP_SPEED = 1.0  # rad/s
_SHORTEST_RAMP = 0.2  # s
_TIGHT_TIME = 1.0  # s
_SETTLE_TIME = 5.0  # s
_MOST_TRIM = 0.1  # rad
_LET_GO_TIME = 0.25  # s
_DRIFT = 0.06  # rad


def go_home(sensed: Sensed, speed: float = 1) -> Iterator[Step]:
    """Move gently, in a straight line in joint space, and end at rest at the start pose."""
    robot, began, origin = sensed.robot, sensed.time, sensed.angles.copy()
    peak = speed * np.minimum(_GENTLE * np.array(robot.config.limits.speed or np.inf), _GENTLE_TOP_SPEED)
    duration = max(SMOOTH_PEAK * (np.abs(robot.start - origin) / peak).max(), _SHORTEST_RAMP)
    mode, trim, previous = mode_of(robot), np.zeros_like(origin), began
    while True:
        elapsed, off = sensed.time - began, np.abs(robot.start - sensed.angles)
        # Use the tight tolerance until 1 s after the ramp, since a held arm only creeps.
        near = HOME / 4 if elapsed < duration + _TIGHT_TIME else HOME
        if off.max() < near and np.abs(sensed.velocities).max() < STILL:
            return
        if elapsed > duration + _SETTLE_TIME:
            raise CalibrationError(
                "NOT_HOME",
                f"the arm did not settle at its start pose: {robot.joints[off.argmax()]} is {off.max():.2f} rad away. "
                "Check that nothing blocks it, that the driver acts on our commands, and the `gravity` setting",
            )
        progress = smooth((elapsed + np.array([[0], [mode.servo_period]])) / duration)
        now, ahead = origin + (robot.start - origin) * progress
        # The integral takes up friction and an unknown load.
        trim = trim + (now - sensed.angles) * (sensed.time - previous) * (elapsed > duration)
        trim, previous = trim.clip(-_MOST_TRIM, _MOST_TRIM), sensed.time
        yield mode.follow(now, ahead, trim, sensed)


def hold(sensed: Sensed, angles: Array, seconds: float, done: Callable[[], object] = lambda: False) -> Iterator[Step]:
    """Stay at `angles` for `seconds`, or until `done`."""
    mode, until = mode_of(sensed.robot), sensed.time + seconds
    while not done() and sensed.time < until:
        yield mode.hold(angles, sensed)


def check_gravity(sensed: Sensed) -> Iterator[Step]:
    """In effort mode, let go for a moment: an arm whose weight is compensated once stays where it is."""
    if not mode_of(sensed.robot).bears_gravity:
        return
    began, origin = sensed.time, sensed.angles.copy()
    while sensed.time - began < _LET_GO_TIME:
        yield Step(np.zeros_like(origin), SERVO_PERIOD)
        if np.abs(sensed.angles - origin).max() > _DRIFT:
            raise CalibrationError("GRAVITY", WRONG_GRAVITY)
