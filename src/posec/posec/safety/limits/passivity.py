"""A stopped arm is only ever slowed down."""

from typing import override

import numpy as np

from posec.safety.limits import Constraint, Limit, Situation
from posec.schema import Array


class PassivityLimit(Limit):
    """No torque acts along its joint's motion. The workspace limit would else drive some joints to brake the hand."""

    @override
    def torques(self, near: Array, arms: Situation) -> Constraint | None:
        if arms.braking is None or not arms.braking.any():
            return None
        free = ~arms.braking[..., None]
        low, high = (
            np.where(free | (arms.velocities > 0), -np.inf, 0),
            np.where(free | (arms.velocities < 0), np.inf, 0),
        )
        return Constraint(low, high)
