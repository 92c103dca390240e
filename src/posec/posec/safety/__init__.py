"""A bundle's limits, enforced in the same way in training, in `Policy` and in the guard."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from posec.control.modes import mode_of
from posec.model.kinematics import Kinematics
from posec.model.robot import Robot
from posec.safety.clearance import Clearance, Space
from posec.safety.limits import ROUNDING, Limit, Situation
from posec.safety.limits.acceleration import AccelerationLimit
from posec.safety.limits.body import BodyLimit
from posec.safety.limits.passivity import PassivityLimit
from posec.safety.limits.position import PositionLimit
from posec.safety.limits.speed import SpeedLimit
from posec.safety.limits.torque import TorqueLimit
from posec.safety.limits.torque_rate import TorqueRateLimit
from posec.safety.limits.workspace import WorkspaceLimit
from posec.safety.solver import nearest
from posec.schema import Array

# The workspace and the body are not linear in the joints, so a target is solved for until it hardly changes.
_MOST_PASSES = 3
_SETTLED = 0.002  # rad


class SafetyFilter:
    """Bends commands (..., n) to the limits. `slowed` is the share of the speed limits that is in force.

    With a `clearance` for the same arms, it also keeps their bodies clear.
    """

    def __init__(
        self, robot: Robot, kinematics: Kinematics, slowed: float = 1, clearance: Clearance | None = None
    ) -> None:
        self.robot, self.kinematics, stated = robot, kinematics, robot.config.limits
        self._position = PositionLimit(robot, slowed) if stated.lower else None
        self._speed = SpeedLimit(robot, slowed) if stated.speed else None
        knows_walls = bool(clearance and clearance.space.stated)
        self.workspace = WorkspaceLimit(robot, slowed, kinematics, knows_walls) if stated.workspace else None
        self.body = BodyLimit(robot, slowed, clearance) if clearance else None
        # In their order of rank, for bounds that conflict.
        limits = [
            TorqueLimit(robot, slowed),
            stated.torque_rate and TorqueRateLimit(robot, slowed),
            PassivityLimit(robot, slowed),
            self._position,
            self._speed,
            stated.acceleration and AccelerationLimit(robot, slowed),
            self.workspace,
            self.body,
        ]
        self.limits = [limit for limit in limits if isinstance(limit, Limit)]
        sends = mode_of(robot).sends
        self._constraints = [getattr(limit, sends) for limit in self.limits]
        self._shortens = self.limits if sends == "targets" else []
        # A torque is changed least where it does most, on the lightest joints.
        self._weights = np.ones(len(robot.joints)) if self._shortens else 1 / np.array(robot.least_inertia)

    @classmethod
    def within(cls, space: Space, arms: Array | None, slowed: float = 1) -> Self:
        """For what calibration found, (..., P), or with None for any arm of the family."""
        robot, clearance = space.robot, space.clearance(arms)
        return cls(
            robot, clearance.kinematics if clearance else robot.chain.of(robot.family.assumed(arms)), slowed, clearance
        )

    def __call__(
        self, command: Array, angles: Array, velocities: Array, duration: float = 0, **situation: Any
    ) -> Array:
        """By default, for one control period. The keywords are those of `Situation`."""
        arms = Situation(self.kinematics, angles, velocities, duration or self.robot.period, **situation)
        for limit in self._shortens:
            command = limit.shorten(command, arms)
        safe = command
        for _ in range(_MOST_PASSES if self._shortens else 1):
            constraints = [found for give in self._constraints if (found := give(safe, arms))]
            near, safe = safe, nearest(command, constraints, self._weights)
            if np.abs(safe - near).max() < _SETTLED:
                break
        return safe

    @cached_property
    def breaches(self) -> list[str]:
        return [breach for limit in self.limits for breach in limit.breaches()]

    def outermost(self, angles: Array, before: Array | None = None) -> Array:
        """The pose that targets may go as far out as. It follows an arm that comes back in, and never goes out."""
        if self._position is None:
            return angles
        if before is None:
            return self._position.outermost(angles, self.robot.period)
        return np.clip(before, np.minimum(self._position.lower, angles), np.maximum(self._position.upper, angles))

    def reachable(self, targets: Array, angles: Array, duration: float) -> np.ndarray:
        """Whether filtered targets keep the speed limit too. They do not when a joint is too far past its range."""
        assert self._speed
        return (np.abs(targets - angles) <= self._speed.speed * duration - ROUNDING / 2).all(-1)

    def excess(self, angles: Array, velocities: Array) -> Array:
        """How far measured arms are past each of `breaches`, in margins. Above 1, they are stopped."""
        return np.concatenate([each.excess(self.kinematics, angles, velocities) for each in self.limits], -1).clip(0)
