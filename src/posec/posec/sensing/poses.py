"""A tracker's positions, less what cannot be true, and all that the sensors say at one moment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from posec.errors import PosecError
from posec.model.robot import Robot
from posec.schema import Array
from posec.sensing.joints import USUAL_INTERVAL, JointState, Time

_FARTHEST = 20.0  # m


@dataclass
class Sensed:
    """The latest observation, the control time of its joints and of each pose, and the usual time between states.

    `efforts` are the joints' torques, or NaN where the driver gives none.
    """

    robot: Robot
    time: float = 0
    interval: float = USUAL_INTERVAL
    pose_times: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        layout = self.robot.layout
        self.observation = np.full(layout.size, np.nan)
        self.angles, self.velocities = self.observation[layout.angles], self.observation[layout.velocities]
        self.efforts = np.full(len(self.robot.joints), np.nan)

    def take_joints(self, state: JointState) -> None:
        self.time, self.angles[:], self.velocities[:], self.interval = state

    def position(self, point: str) -> Array:
        return self.observation[self.robot.layout.terms[point]]

    def age(self, point: str) -> float:
        """How much older than the joints a pose is, which is for ever if none has come."""
        return self.time - self.pose_times.get(point, -math.inf)


class PoseFilter:
    """Keeps one point of `sensed` up to date. `source` names where it comes from, for messages."""

    def __init__(self, sensed: Sensed, point: str, source: str, timeout: float) -> None:
        self._sensed, self._point, self.source, self._timeout = sensed, point, source, timeout
        self.arrived, self.flaw = -math.inf, "is silent"
        self._last: tuple[float, ...] = ()

    def problem(self, now: float) -> str | None:
        """Why the position cannot be used at this steady time, if it cannot."""
        return None if now - self.arrived <= self._timeout else f"{self.source} {self.flaw}"

    def refuse(self, error: PosecError | str) -> bool:
        self.flaw = f"cannot be used: {error}"
        return False

    def update(self, now: Time, stamp: float, position: Sequence[float] | Array) -> bool:
        """Returns whether the position is a new measurement that can be used."""
        distance = math.hypot(*position)
        if not math.isfinite(distance):
            return self.refuse("it is not finite")
        if distance >= _FARTHEST:
            return self.refuse(f"it is {distance:.0f} m away. Is it in millimetres?")
        # A goal is stated, and may be said again. Anything else is measured, and only a new stamp makes it news.
        if stamp and (stamp, *position) == self._last and self._point != "goal":
            self.flaw = "repeats an old pose. Has the tracker lost its marker?"
            return False
        self._sensed.position(self._point)[:], self._sensed.pose_times[self._point] = position, now.control
        self.arrived, self._last, self.flaw = now.steady, (stamp, *position), "fell silent"
        return True
