"""How quickly a joint's speed may change. It yields, since stopping harder is safer than passing another limit."""

from typing import override

import numpy as np

from posec.safety.limits import ROUNDING, Constraint, Limit, Situation
from posec.schema import Array


class AccelerationLimit(Limit):
    @override
    def shorten(self, targets: Array, arms: Situation) -> Array:
        coasting, most = self._coasting(arms)
        change = targets - coasting
        return coasting + change / np.maximum(1, np.abs(change).max(-1, keepdims=True) / most)

    @override
    def targets(self, near: Array, arms: Situation) -> Constraint:
        coasting, most = self._coasting(arms)
        low, high = coasting - most, coasting + most
        if arms.origin is not None:
            # Behind a lagging servo, the setpoint is ahead of the arm, and its own speed must not leap either.
            ahead = arms.origin - arms.angles
            low, high = np.clip(low + ahead, low, high), np.clip(high + ahead, low, high)
        return Constraint(low, high, yields=True)

    def _coasting(self, arms: Situation) -> tuple[Array, float]:
        """Where the joints would get to at their present speed, and how far from that a target may lie."""
        assert self.limits.acceleration
        return arms.angles + arms.velocities * arms.duration, self.limits.acceleration * arms.duration**2 - ROUNDING
