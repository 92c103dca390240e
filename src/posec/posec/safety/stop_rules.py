"""Signs in the measured state that arms (...) must be stopped. Each rule watches one move."""

from abc import ABC, abstractmethod
from collections import deque
from typing import NamedTuple, override

import numpy as np

from posec.control.modes import mode_of
from posec.control.motion import WRONG_GRAVITY
from posec.safety import SafetyFilter
from posec.schema import Array
from posec.sensing.joints import JointState

STALL_MOTION = 0.002  # rad
_STALL_TIME = 0.5  # s
_LIFT_TIME = 1.0  # s
_LIFT = 0.01  # rad along the gravity torque

type Row = tuple[int, ...]


class Stop(NamedTuple):
    """`code` names a constant of Calibrate.action."""

    reason: str
    code: str = "STOPPED"


STALLED = Stop(
    "the arm does not move as commanded: its controller is inactive, or the robot has stopped itself or is blocked. "
    "See `ros2 control list_controllers`",
    "NO_MOTION",
)


class StopRule(ABC):
    def note(self, asked: Array, sent: Array, state: JointState) -> None:  # noqa: B027
        """Called with each request, what the filter made of it, and the state at which it went out."""

    @abstractmethod
    def check(self, state: JointState) -> np.ndarray:
        """Which arms must stop."""

    @abstractmethod
    def stop(self, row: Row) -> Stop:
        """Why one of them must."""


class PastLimit(StopRule):
    def __init__(self, limits: SafetyFilter, state: JointState) -> None:
        self._limits, self._bears_gravity = limits, mode_of(limits.robot).bears_gravity
        # An arm that starts outside a limit may come back in, but go no farther out.
        self._allowed = self._excess = limits.excess(state.angles, np.zeros_like(state.angles))
        self._asked_for_torque: np.ndarray | None = None

    @override
    def note(self, asked: Array, sent: Array, state: JointState) -> None:
        self._asked_for_torque = asked.any(-1) | (self._asked_for_torque is not None and self._asked_for_torque)

    @override
    def check(self, state: JointState) -> np.ndarray:
        excess = self._limits.excess(state.angles, state.velocities)
        self._allowed = np.minimum(self._allowed, excess)
        self._excess = excess - self._allowed
        return (self._excess > 1).any(-1)

    @override
    def stop(self, row: Row) -> Stop:
        if self._bears_gravity and self._asked_for_torque is not None and not self._asked_for_torque[row]:
            return Stop(WRONG_GRAVITY, "GRAVITY")
        return Stop(self._limits.breaches[self._excess[row].argmax()])


class Stall(StopRule):
    def __init__(self, limits: SafetyFilter, state: JointState, servo_gain: Array) -> None:
        self._mode, self._kinematics, self._servo_gain = mode_of(limits.robot), limits.kinematics, servo_gain
        self._sent: deque[Array] = deque(maxlen=2)
        self._anchor, self._since = state.angles, np.array(state.time)

    @override
    def note(self, asked: Array, sent: Array, state: JointState) -> None:
        self._sent.append(sent)

    @override
    def check(self, state: JointState) -> np.ndarray:
        stuck = (np.abs(state.angles - self._anchor).max(-1) <= STALL_MOTION) & bool(self._sent)
        if stuck.any():
            # Commands that swing to and fro around a pose take no arm anywhere, so the last two must also agree.
            for command in self._sent[-1], np.mean(self._sent, axis=0):
                stuck = stuck & self._mode.should_move(command, state.angles, self._kinematics, self._servo_gain)
        self._anchor = np.where(stuck[..., None], self._anchor, state.angles)
        self._since = np.where(stuck, self._since, state.time)
        return state.time - self._since > _STALL_TIME

    @override
    def stop(self, row: Row) -> Stop:
        return STALLED


class LiftWatch:
    """Notices an arm that rises in the first moments after gravity torque is added."""

    def __init__(self, state: JointState) -> None:
        self._first = state

    def rises(self, state: JointState, gravity: Array) -> bool:
        risen = (state.angles - self._first.angles) @ gravity > _LIFT * np.linalg.norm(gravity)
        return bool(risen and state.time - self._first.time <= _LIFT_TIME)
