"""Signs in the measured state that the arm must be stopped."""

from collections.abc import Callable

import numpy as np

from posec.motion import WRONG_GRAVITY
from posec.safety import SafetyFilter
from posec.schema import Array

_STALL_TIME = 0.5  # s
_STALL_MOTION = 0.002  # rad


class Supervisor:
    """Watches one move, which starts at `angles`."""

    def __init__(self, limits: SafetyFilter, angles: Array) -> None:
        self._limits, self._robot = limits, limits.robot
        self.command: Array | None = None
        self._asked_for_torque = False
        # An arm that starts outside a limit may come back in, but go no farther out.
        self._allowed = limits.excess(angles, np.zeros_like(angles))
        self._anchor, self._since = angles.copy(), np.inf

    def note(self, asked: Array, sent: Array) -> None:
        """Call with each request, and what the safety filter made of it."""
        self.command, self._asked_for_torque = sent, self._asked_for_torque or bool(asked.any())

    def check(self, time: float, angles: Array, velocities: Array) -> tuple[str, str] | None:
        """The reason to stop and its error code, if there is one."""
        excess = self._limits.excess(angles, velocities)
        self._allowed = np.minimum(self._allowed, excess)
        if (excess - self._allowed).max() > 1:
            if self._robot.effort and self.command is not None and not self._asked_for_torque:
                return WRONG_GRAVITY, "GRAVITY"
            return self._limits.describe(int((excess - self._allowed).argmax())), "STOPPED"
        if np.abs(angles - self._anchor).max() > _STALL_MOTION or not self._should_move(angles):
            self._anchor, self._since = angles.copy(), time
        if time - self._since > _STALL_TIME:
            return (
                "the arm does not move as commanded: the robot has stopped itself, is blocked, or ignores us",
                "NO_MOTION",
            )
        return None

    def _should_move(self, angles: Array) -> bool:
        robot = self._robot
        if self.command is None:
            return False
        if robot.effort:
            room = np.where(self.command > 0, robot.ranges[1] - angles, angles - robot.ranges[0])
            return bool(((np.abs(self.command) > 0.3 * robot.torque_scale + robot.friction) & (room > 0.05)).any())
        sticking = np.divide(robot.friction, robot.gains[0])
        return bool((np.abs(self.command - angles) > 0.006 + 2 * sticking).any())


class LiftWatch:
    """Notices an arm that rises in the first moments after gravity torque is added."""

    def __init__(self) -> None:
        self._first: tuple[float, Array] | None = None

    def rises(self, time: float, angles: Array, gravity: Callable[[], Array]) -> bool:
        self._first = self._first or (time, angles.copy())
        began, origin = self._first
        if time - began > 1:
            return False
        torques = gravity()
        return bool((angles - origin) @ torques > 0.01 * np.linalg.norm(torques))
