"""The range of each joint."""

from typing import override

import numpy as np

from posec.model.kinematics import Kinematics
from posec.model.robot import Robot
from posec.safety.limits import ROUNDING, Constraint, Limit, Situation
from posec.safety.limits.brakes import Brakes
from posec.schema import Array

MARGIN = 0.05  # rad past the limit, at which the arm is stopped


class PositionLimit(Limit):
    def __init__(self, robot: Robot, slowed: float) -> None:
        super().__init__(robot, slowed)
        self.lower, self.upper = np.array(self.limits.lower), np.array(self.limits.upper)
        self._brakes = Brakes(robot)

    def outermost(self, angles: Array, duration: float) -> Array:
        """A joint that has only overshot is sent back to its limit. One that is farther out may stay, or move in."""
        inside = np.clip(angles, self.lower, self.upper)
        travel = self.slowed * np.array(self.limits.speed or np.inf) * duration - 2 * ROUNDING
        reach = np.minimum(MARGIN, travel)
        return np.where(np.abs(angles - inside) <= reach, inside, angles)

    @override
    def targets(self, near: Array, arms: Situation) -> Constraint:
        outermost = self.outermost(arms.angles, arms.duration) if arms.outermost is None else arms.outermost
        return Constraint(np.minimum(self.lower, outermost) + ROUNDING, np.maximum(self.upper, outermost) - ROUNDING)

    @override
    def torques(self, near: Array, arms: Situation) -> Constraint:
        soon = arms.angles + arms.velocities * (self.robot.period + self.robot.longest_delay)
        rates = self._brakes.rates
        slowest, fastest = rates * np.minimum(self.lower - soon, 0), rates * np.maximum(self.upper - soon, 0)
        low, high, *_ = self._brakes.keep_speed(arms.velocities, slowest, fastest)
        late = (arms.velocities < slowest) | (arms.velocities > fastest)
        slowing = late * self._brakes.slowing * arms.velocities
        return Constraint(low - slowing, high - slowing)

    @override
    def excess(self, kinematics: Kinematics, angles: Array, velocities: Array) -> Array:
        return np.maximum(self.lower - angles, angles - self.upper) / MARGIN

    @override
    def breaches(self) -> list[str]:
        return [f"{joint} passed its position limit" for joint in self.robot.joints]
