"""Positions of hand, object and goal, from topics or TF, in the frame of the arm's base."""

import math
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped

from posec.errors import PosecError
from posec.kinematics import Kinematics
from posec.motion import Sensed
from posec_ros.frames import Frames
from posec_ros.joint_reader import seconds
from posec_ros.node import SENSOR, PosecNode

_FARTHEST = 20.0  # m


class PoseReader:
    """Keeps the `points` of `sensed` up to date. `on_pose` gets each new point's name and stamp."""

    def __init__(
        self,
        node: PosecNode,
        sensed: Sensed,
        points: Iterable[str],
        on_pose: Callable[[str, float], object] = lambda *_: None,
    ) -> None:
        self._node, self._on_pose, settings = node, on_pose, node.settings
        self.positions = {point: sensed.observation[getattr(node.robot.layout, point)] for point in points}
        self.arrived = dict.fromkeys(self.positions, -math.inf)
        self.sources: dict[str, str] = {}
        self._flaws: dict[str, str] = {}
        self._on_tf: dict[str, str] = {}
        self._topics: dict[str, str] = {}
        self._subscriptions: list[Any] = []
        # TF can be busy, so it is only listened to once a pose needs it.
        self._frames: Frames | None = None
        for point in self.positions:
            if point == "goal" and settings.goal is not None:
                self.positions[point][:] = settings.goal
                self.arrived[point], self.sources[point] = math.inf, "the goal parameter"
            elif frame := getattr(settings, f"{point}_frame"):
                self._on_tf[frame], self.sources[point] = point, f"frame {frame!r} on /tf"
                self._tf()
            else:
                self._topics[point] = getattr(settings, f"{point}_topic")
                self.sources[point] = node.resolve_topic_name(self._topics[point])
        self.listen(True)

    def believe(self, kinematics: Kinematics) -> None:
        """Add the tracker's error to the goal parameter, since that error is taken out of every position."""
        if goal := self._node.settings.goal:
            self.positions["goal"][:] = kinematics.to_tracker(np.array(goal))

    def listen(self, on: bool) -> None:
        if on and not self._subscriptions:
            self._subscriptions = [
                self._node.create_subscription(PoseStamped, topic, partial(self._receive, point), SENSOR)
                for point, topic in self._topics.items()
            ]
        while self._subscriptions and not on:
            self._node.destroy_subscription(self._subscriptions.pop())

    def age(self, point: str) -> float:
        """Seconds since `point` last came, which is for ever if it is not read."""
        return time.monotonic() - self.arrived.get(point, -math.inf)

    def problem(self, points: Iterable[str]) -> str | None:
        """Why one of `points` cannot be used now, if one cannot."""
        for frame, point in self._on_tf.items():
            if self._tf().carrier(frame) is None:
                self._place(point, frame, (0, 0, 0), 0)
        for point in points:
            if self.age(point) > self._node.settings.pose_timeout:
                silent = "is silent" if self.arrived[point] < 0 else "fell silent"
                return f"{self.sources[point]} {self._flaws.get(point, silent)}"
        return None

    def _tf(self) -> Frames:
        self._frames = self._frames or Frames(self._node, self._receive_frames)
        return self._frames

    def _receive(self, point: str, message: PoseStamped) -> None:
        p = message.pose.position
        self._place(point, message.header.frame_id.lstrip("/"), (p.x, p.y, p.z), seconds(message.header.stamp))

    def _receive_frames(self, headers: dict[str, Any]) -> None:
        for frame, point in self._on_tf.items():
            if header := headers.get(self._tf().carrier(frame) or ""):
                self._place(point, frame, (0, 0, 0), seconds(header.stamp))

    def _place(self, point: str, frame: str, position: Any, stamp: float) -> None:
        try:
            if frame not in ("", self._node.settings.base_frame):
                position = self._tf().to_base(frame, np.array(position))
            distance = math.hypot(*position)
            if not distance < _FARTHEST:
                raise PosecError(
                    f"it is {distance:.0f} m away. Is it in millimetres?" if distance > 0 else "it is not finite"
                )
        except PosecError as error:
            self._flaws[point] = f"cannot be used: {error}"
            return
        self.positions[point][:], self.arrived[point] = position, time.monotonic()
        self._flaws.pop(point, None)
        self._on_pose(point, stamp)
