"""How quickly a torque may change."""

from typing import override

from posec.safety.limits import Constraint, Limit, Situation
from posec.schema import Array


class TorqueRateLimit(Limit):
    @override
    def torques(self, near: Array, arms: Situation) -> Constraint | None:
        if arms.previous is None or self.limits.torque_rate is None:
            return None
        before, most = arms.previous - arms.gravity, self.limits.torque_rate * arms.elapsed
        return Constraint(before - most, before + most)
