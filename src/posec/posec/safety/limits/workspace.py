"""The box that the hand stays in. Its floor keeps the tool off the table."""

from typing import override

import numpy as np

from posec.model.kinematics import Kinematics, least_motion, matvec
from posec.model.robot import Robot
from posec.safety.limits import Constraint, Limit, Situation, approach, stable_damping
from posec.schema import Array

MARGIN = 0.02  # m outside the box, at which the arm is stopped
_LEVER = 0.03  # m: bending the hand's motion by this much is as bad as bending a joint's by a radian
_RETURN = 0.003  # m that a hand which is outside is sent back in at each step


class WorkspaceLimit(Limit):
    def __init__(self, robot: Robot, slowed: float) -> None:
        super().__init__(robot, slowed)
        self.low, self._high = np.array(self.limits.workspace).T
        rates, self._damping = approach(robot)
        self._rate = rates.min()

    def high(self, kinematics: Kinematics) -> Array:
        """The floor rises with the table, and the ceiling does not."""
        return kinematics.from_base(self._high)

    @override
    def targets(self, near: Array, arms: Situation) -> Constraint:
        hand, jacobian = arms.hand_and_jacobian
        # Half of the room that is left, since the arm lags.
        low, high = (
            np.minimum((self.low - hand) / 2, _RETURN),
            np.maximum((self.high(arms.kinematics) - hand) / 2, -_RETURN),
        )
        offset = matvec(jacobian, near) - (arms.kinematics.hand(near) - hand)
        return Constraint(low + offset, high + offset, jacobian, cost=_LEVER**-2)

    @override
    def torques(self, near: Array, arms: Situation) -> Constraint:
        """Along an axis on which the hand nears a wall too quickly, the force on it must brake."""
        hand, jacobian = arms.hand_and_jacobian
        motion = matvec(jacobian, arms.velocities)
        slowest = self._rate * np.minimum(self.low - hand, 0)
        fastest = self._rate * np.maximum(self.high(arms.kinematics) - hand, 0)
        excess = motion - np.clip(motion, slowest, fastest)
        # Each row is the joint motion that moves the hand along one axis, so its product with torques is a force.
        rows = least_motion(jacobian[..., None, :, :], np.eye(3))
        braking = -(rows**2 @ stable_damping(self.robot)) * excess - (rows**2 @ self._damping) * motion
        return Constraint(np.where(excess < 0, braking, -np.inf), np.where(excess > 0, braking, np.inf), rows)

    @override
    def excess(self, kinematics: Kinematics, angles: Array, velocities: Array) -> Array:
        hand = kinematics.hand(angles)
        return np.maximum(self.low - hand, hand - self.high(kinematics)) / MARGIN

    @override
    def breaches(self) -> list[str]:
        return [f"the hand left its workspace along {axis}" for axis in "xyz"]
