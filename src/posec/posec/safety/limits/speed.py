"""The top speed of each joint, which the cell's `speed` lowers."""

from typing import override

import numpy as np

from posec.model.kinematics import Kinematics
from posec.model.robot import Robot
from posec.safety.limits import ROUNDING, Constraint, Limit, Situation
from posec.safety.limits.brakes import Brakes
from posec.schema import Array

MARGIN = 0.3  # of the limit in force, past which the arm is stopped
_LEAST_MARGIN = 0.1  # rad/s: a slow joint sticks and slips by this much


class SpeedLimit(Limit):
    def __init__(self, robot: Robot, slowed: float) -> None:
        super().__init__(robot, slowed)
        full = np.array(self.limits.speed)
        self.speed, self._brakes = slowed * full, Brakes(robot)
        least = (MARGIN * full).clip(max=_LEAST_MARGIN)
        self._margin = (MARGIN * self.speed).clip(least)

    @override
    def shorten(self, targets: Array, arms: Situation) -> Array:
        step = targets - arms.angles
        return arms.angles + step / np.maximum(1, np.abs(step / (self.speed * arms.duration)).max(-1, keepdims=True))

    @override
    def targets(self, near: Array, arms: Situation) -> Constraint:
        reach = self.speed * arms.duration - ROUNDING
        low, high = arms.angles - reach, arms.angles + reach
        if arms.origin is None:
            return Constraint(low, high)
        # A stiff servo goes as fast as its setpoint, which on a reversal has farther to go than the arm.
        return Constraint(np.clip(arms.origin - reach, low, high), np.clip(arms.origin + reach, low, high))

    @override
    def torques(self, near: Array, arms: Situation) -> Constraint:
        return self._brakes.keep_speed(arms.velocities, -self.speed, self.speed)

    @override
    def excess(self, kinematics: Kinematics, angles: Array, velocities: Array) -> Array:
        return (np.abs(velocities) - self.speed) / self._margin

    @override
    def breaches(self) -> list[str]:
        return [f"{joint} passed its speed limit" for joint in self.robot.joints]
