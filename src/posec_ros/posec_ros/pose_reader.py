"""Positions of hand, object and goal, from topics or TF, all in one frame."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped

from posec.errors import PosecError
from posec.model.kinematics import Kinematics
from posec.model.transforms import from_quaternion, is_unit_quaternion
from posec.sensing.poses import PoseFilter, Sensed
from posec.sensing.scene import stated_goal
from posec_ros.frames import Frames
from posec_ros.messages import seconds
from posec_ros.node import SENSOR, PosecNode


class PoseReader:
    """Keeps the `points` of `sensed` up to date. `on_pose` gets each new point's name and stamp.

    Positions are in `frame`, or in the arm's base if that is empty. While the reader is `searching`, and TF does not
    link the hand's pose to the base, `frame` becomes the tracker's own.
    """

    def __init__(
        self,
        node: PosecNode,
        sensed: Sensed,
        points: Iterable[str],
        on_pose: Callable[[str, float], object] = lambda *_: None,
    ) -> None:
        self._node, self._sensed, self._on_pose, settings = node, sensed, on_pose, node.settings
        self.frame, self.searching = "", False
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

    def set_arm_estimate(self, kinematics: Kinematics, frame: str) -> None:
        """Take poses in a calibration's `frame`, and put the goal parameter where the tracker would see it."""
        self._use_frame(frame)
        if goal := self._node.settings.goal:
            self._sensed.position("goal")[:] = stated_goal(self._node.robot, kinematics, np.array(goal))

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
        """A fixed frame never comes on /tf, so it is looked up when it is wanted."""
        for point, frame in self._on_tf.items():
            if self._tf().carrier(frame, self._reference) is None:
                self._place(point, frame, self._offset(point), 0)

    def problem(self, points: Iterable[str]) -> str | None:
        """Why one of `points` cannot be used now, if one cannot."""
        self.place_fixed_frames()
        now = self._node.time().steady
        return next(filter(None, (self.filters[point].problem(now) for point in points)), None)

    @property
    def _reference(self) -> str:
        return self.frame or self._node.settings.base_frame

    def _offset(self, point: str) -> tuple[float, float, float]:
        return (point == "object" and self._node.settings.object_offset) or (0, 0, 0)

    def _use_frame(self, frame: str) -> None:
        if frame != self.frame:
            self.frame = frame
            for point in (*self._topics, *self._on_tf):
                self.filters[point].arrived = -math.inf

    def _tf(self) -> Frames:
        if self._frames is None:
            self._frames = Frames(self._node, self._receive_frames)
            self._frames.listen(self._listening)
        return self._frames

    def _receive(self, point: str, message: PoseStamped) -> None:
        p, q = message.pose.position, message.pose.orientation
        position: Any = p.x, p.y, p.z
        if any(offset := self._offset(point)):
            if not is_unit_quaternion(turn := np.array([q.x, q.y, q.z, q.w])):
                self.filters[point].refuse("object_offset needs its orientation, which is not a unit quaternion")
                return
            position = position + from_quaternion(turn) @ offset
        frame = message.header.frame_id.lstrip("/") or self._node.settings.base_frame
        self._place(point, frame, position, seconds(message.header.stamp))

    def _receive_frames(self, stamps: dict[str, float]) -> None:
        for point, frame in self._on_tf.items():
            if (carrier := self._tf().carrier(frame, self._reference)) in stamps:
                self._place(point, frame, self._offset(point), stamps[carrier])

    def _place(self, point: str, frame: str, position: Any, stamp: float) -> None:
        if self.searching and point == "hand":
            base = self._node.settings.base_frame
            linked = frame == base or self._tf().root(frame) == self._tf().root(base)
            self._use_frame("" if linked else self._tf().root(frame))
        try:
            if frame != self._reference:
                position = self._tf().carry(np.array(position), frame, self._reference)
        except PosecError as error:
            self.filters[point].refuse(error)
            return
        if self.filters[point].update(self._node.time(), stamp, position):
            self._on_pose(point, stamp)
