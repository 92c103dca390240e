"""The most torque at each joint."""

from typing import override

import numpy as np

from posec.model.robot import Robot
from posec.safety.limits import Constraint, Limit, Situation
from posec.schema import Array


class TorqueLimit(Limit):
    def __init__(self, robot: Robot, slowed: float) -> None:
        super().__init__(robot, slowed)
        # Rounded down, so that a torque is still inside as float32.
        rounded = np.array(self.limits.torque, np.float32)
        self._most = np.where(rounded > np.array(self.limits.torque), np.nextafter(rounded, 0), rounded).astype(float)

    @override
    def torques(self, near: Array, arms: Situation) -> Constraint:
        return Constraint(-self._most - arms.gravity, self._most - arms.gravity)
