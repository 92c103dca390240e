"""How an arm under torques is slowed down before a limit, by damping that the control rate leaves stable."""

import numpy as np

from posec.model.robot import Robot
from posec.safety.limits import Constraint
from posec.schema import Array

_CREEP = 0.1  # rad/s
_QUICKEST_APPROACH = 2.5  # 1/s
_OUTSTRETCHED = 2.0  # times the inertia at the start pose


class Brakes:
    """`rates` (n,) is each joint's allowed speed for each radian left to a limit: no more than damping can stop.

    That speed falls as the limit nears, and damping the excess alone would lag behind it. `slowing` (n,) is the damping
    that makes up for this.
    """

    def __init__(self, robot: Robot) -> None:
        least, heaviest = np.array(robot.least_inertia), _OUTSTRETCHED * np.array(robot.inertia)
        self._damping, self._gain = 0.8 * least / robot.period, 0.7 * least / robot.period
        self._friction = np.array(robot.friction) / 2
        self.rates = np.minimum(_QUICKEST_APPROACH, self._damping / heaviest)
        self.slowing = self.rates * heaviest

    def along(self, rows: Array, motion: Array, excess: Array) -> Array:
        """The force that takes the `excess` off a `motion`. Each of `rows` is the joint motion for a unit of it."""
        return -(rows**2 @ self._damping) * excess - (rows**2 @ self.slowing) * motion

    def keep_speed(self, velocities: Array, slowest: Array, fastest: Array) -> Constraint:
        """Each joint keeps the torque that would not take it past an allowed speed, and any excess speed is damped."""
        # Friction takes some of the torque. None is allowed for at a standstill, or the joint would creep on.
        low, high = (
            self._gain * (end - velocities) + self._friction * (end / _CREEP).clip(-1, 1) for end in (slowest, fastest)
        )
        braking = self._damping * (velocities - velocities.clip(slowest, fastest))
        return Constraint(np.minimum(low, 0) - braking, np.maximum(high, 0) - braking)
