"""Positions of hand, object and goal, from topics or TF, in the frame of the arm's base."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped

from posec.errors import PosecError
from posec.model.kinematics import Kinematics
from posec.sensing.poses import PoseFilter, Sensed
from posec_ros.frames import Frames
from posec_ros.messages import seconds
from posec_ros.node import SENSOR, PosecNode


class PoseReader:
    """Keeps the `points` of `sensed` up to date. `on_pose` gets each new point's name and stamp."""

    def __init__(
        self,
        node: PosecNode,
        sensed: Sensed,
        points: Iterable[str],
        on_pose: Callable[[str, float], object] = lambda *_: None,
    ) -> None:
        self._node, self._sensed, self._on_pose, settings = node, sensed, on_pose, node.settings
        self.filters: dict[str, PoseFilter] = {}
        self._on_tf: dict[str, str] = {}
        self._topics: dict[str, str] = {}
        self._subscriptions: list[Any] = []
        # TF can be busy, so it is only listened to once a pose needs it.
        self._frames: Frames | None = None
        for point in points:
            if point == "goal" and settings.goal is not None:
                self.filters[point] = PoseFilter(sensed, point, "the goal parameter", math.inf)
                self.filters[point].update(node.time(), 0, settings.goal)
                sensed.position(point)[:] = settings.goal
                continue
            if frame := getattr(settings, f"{point}_frame"):
                self._on_tf[point], source = frame.lstrip("/"), f"frame {frame!r} on /tf"
            else:
                self._topics[point] = getattr(settings, f"{point}_topic")
                source = node.resolve_topic_name(self._topics[point])
            self.filters[point] = PoseFilter(sensed, point, source, settings.pose_timeout)
        self._listening = False
        self.place_fixed_frames()

    def set_arm_estimate(self, kinematics: Kinematics) -> None:
        """Add the tracker's error to the goal parameter, since that error is taken out of every position."""
        if goal := self._node.settings.goal:
            self._sensed.position("goal")[:] = kinematics.to_tracker(np.array(goal))

    def listen(self, on: bool) -> None:
        self._listening = on
        if on and not self._subscriptions:
            self._subscriptions = [
                self._node.create_subscription(PoseStamped, topic, partial(self._receive, point), SENSOR)
                for point, topic in self._topics.items()
            ]
        while self._subscriptions and not on:
            self._node.destroy_subscription(self._subscriptions.pop())
        if self._frames:
            self._frames.listen(on)

    def place_fixed_frames(self) -> None:
        """A frame that is fixed to the base never comes on /tf, so it is looked up when it is wanted."""
        for point, frame in self._on_tf.items():
            if self._tf().carrier(frame) is None:
                self._place(point, frame, (0, 0, 0), 0)

    def problem(self, points: Iterable[str]) -> str | None:
        """Why one of `points` cannot be used now, if one cannot."""
        self.place_fixed_frames()
        now = self._node.time().steady
        return next(filter(None, (self.filters[point].problem(now) for point in points)), None)

    def _tf(self) -> Frames:
        if self._frames is None:
            self._frames = Frames(self._node, self._receive_frames)
            self._frames.listen(self._listening)
        return self._frames

    def _receive(self, point: str, message: PoseStamped) -> None:
        p = message.pose.position
        self._place(point, message.header.frame_id.lstrip("/"), (p.x, p.y, p.z), seconds(message.header.stamp))

    def _receive_frames(self, stamps: dict[str, float]) -> None:
        for point, frame in self._on_tf.items():
            if (carrier := self._tf().carrier(frame)) in stamps:
                self._place(point, frame, (0, 0, 0), stamps[carrier])

    def _place(self, point: str, frame: str, position: Any, stamp: float) -> None:
        try:
            if frame not in ("", self._node.settings.base_frame):
                position = self._tf().to_base(frame, np.array(position))
        except PosecError as error:
            self.filters[point].refuse(error)
            return
        if self.filters[point].update(self._node.time(), stamp, position):
            self._on_pose(point, stamp)
