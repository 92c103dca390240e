"""The box that the hand stays in. Its floor keeps the tool off the table."""

from typing import override

import numpy as np

from posec.model.kinematics import Kinematics, least_motion, matvec
from posec.model.robot import Robot
from posec.safety.limits import Constraint, Limit, Situation, least_widening
from posec.safety.limits.brakes import Brakes
from posec.schema import Array

MARGIN = 0.02  # m outside the box, at which the arm is stopped
_LEVER = 0.03  # m: bending the hand's motion by this much is as bad as bending a joint's by a radian
_OPEN = 100.0  # m
_NEARLY_HOME = 0.05  # rad


class WorkspaceLimit(Limit):
    """`low` and `high` (..., 3) are the box in force. The floor rises with the table, and the ceiling does not."""

    def __init__(self, robot: Robot, slowed: float, kinematics: Kinematics, knows_walls: bool = False) -> None:
        super().__init__(robot, slowed)
        low, high = np.array(self.limits.workspace).T
        self.stated = self.low, self.high = low, kinematics.from_base(high)
        self._kinematics, self._brakes, self._knows_walls = kinematics, Brakes(robot), knows_walls
        self._rate = self._brakes.rates.min()

    def box_from(self, angles: Array) -> tuple[Array, Array]:
        """A hand that begins well outside may go as far out as it began, since its way home may not be straight.

        Where the cell's obstacles are known, they alone bound that way, with the floor.
        """
        hand, (low, high) = self._kinematics.hand(angles), self.stated
        below, above = hand < low - MARGIN / 2, hand > high + MARGIN / 2
        opened = _OPEN * self._knows_walls * (below[..., :2].any(-1) | above.any(-1))[..., None]
        return np.where(below, hand, low) - opened * [1, 1, 0], np.where(above, hand, high) + opened

    @override
    def begin(self, angles: Array) -> None:
        self.low, self.high = self.box_from(angles)

    @override
    def follow(self, angles: Array) -> None:
        """The stated box is in force again once the arm has been home."""
        home = np.abs(angles - self.robot.start).max(-1, keepdims=True) < _NEARLY_HOME
        if home.any():
            self.low, self.high = np.where(home, self.stated[0], self.low), np.where(home, self.stated[1], self.high)

    @override
    def targets(self, near: Array, arms: Situation) -> Constraint:
        hand, jacobian = arms.hand_and_jacobian
        # Half of the room that is left, since the arm lags.
        up, down = (least_widening(gaps, gaps / 2) for gaps in (hand - self.low, self.high - hand))
        offset = matvec(jacobian, near) - (arms.kinematics.hand(near) - hand)
        return Constraint(offset + up, offset - down, jacobian, cost=_LEVER**-2)

    @override
    def torques(self, near: Array, arms: Situation) -> Constraint:
        """Along an axis on which the hand nears a wall too quickly, the force on it must brake."""
        hand, jacobian = arms.hand_and_jacobian
        motion = matvec(jacobian, arms.velocities)
        slowest, fastest = self._rate * np.minimum(self.low - hand, 0), self._rate * np.maximum(self.high - hand, 0)
        excess = motion - np.clip(motion, slowest, fastest)
        # Each row is the joint motion that moves the hand along one axis, so its product with torques is a force.
        rows = least_motion(jacobian[..., None, :, :], np.broadcast_to(np.eye(3), (*hand.shape, 3)))
        braking = self._brakes.along(rows, motion, excess)
        return Constraint(np.where(excess < 0, braking, -np.inf), np.where(excess > 0, braking, np.inf), rows)

    @override
    def excess(self, kinematics: Kinematics, angles: Array, velocities: Array) -> Array:
        hand = kinematics.hand(angles)
        return np.maximum(self.low - hand, hand - self.high) / MARGIN

    @override
    def breaches(self) -> list[str]:
        return [f"the hand left its workspace along {axis}" for axis in "xyz"]
