"""Moves that are not the policy's: holding still, and checking gravity.

Each is a generator. Its driver refreshes a `Sensed`, takes the next `Step`, and comes back when that is over.
"""

from collections.abc import Callable, Iterator

import numpy as np

from posec.control.modes import SERVO_PERIOD, Step, mode_of
from posec.errors import CalibrationError
from posec.schema import Array
from posec.sensing.poses import Sensed

STILL = 0.03  # rad/s
WRONG_GRAVITY = (
    "the arm moves when no torque is asked for: gravity is compensated twice or not at all. "
    "Set `gravity` to driver if the driver adds it, and to posec if it does not"
)
_LET_GO_TIME = 0.25  # s
_DRIFT = 0.06  # rad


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
