"""The latest transform of each frame on TF. Cameras and arm bases stand still, so no history is kept."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from posec.errors import PosecError
from posec.kinematics import skew
from posec.schema import Array
from posec_ros.node import PosecNode


class Frames:
    """`on_frames` gets the header of each transform in a message, by its frame."""

    def __init__(self, node: PosecNode, on_frames: Callable[[dict[str, Any]], object]) -> None:
        self._node, self._on_frames = node, on_frames
        self._parents: dict[str, tuple[Any, float]] = {}
        moving = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
        static = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(TFMessage, "/tf", lambda message: self._receive(message, time.monotonic()), moving)
        node.create_subscription(TFMessage, "/tf_static", lambda message: self._receive(message, np.inf), static)

    def to_base(self, frame: str, point: Array) -> Array:
        base = self._node.settings.base_frame
        up, down = self._ancestry(frame), self._ancestry(base)
        shared = next((name for name in up if name in down), None)
        if shared is None:
            raise PosecError(f"TF has no recent transform from {frame!r} to the arm's base, {base!r}")
        pose = np.linalg.solve(self._pose(down[: down.index(shared)]), self._pose(up[: up.index(shared)]))
        return pose[:3, :3] @ point + pose[:3, 3]

    def _receive(self, message: TFMessage, arrived: float) -> None:
        for edge in message.transforms:
            self._parents[edge.child_frame_id.lstrip("/")] = edge, arrived
        self._on_frames({edge.child_frame_id.lstrip("/"): edge.header for edge in message.transforms})

    def carrier(self, frame: str) -> str | None:
        """The frame itself or, if it is static, the moving one that it is fixed to. None if it is fixed to the base."""
        fixed = self._ancestry(self._node.settings.base_frame)
        for name in self._ancestry(frame):
            if name in fixed:
                return None
            if self._parents.get(name, (None, 0))[1] < np.inf:
                return name
        return frame

    def _ancestry(self, frame: str) -> list[str]:
        names, oldest = [frame], time.monotonic() - max(self._node.settings.pose_timeout, 2)
        while (entry := self._parents.get(names[-1])) and entry[1] > oldest and len(names) <= len(self._parents):
            names.append(entry[0].header.frame_id.lstrip("/"))
        return names

    def _pose(self, children: list[str]) -> Array:
        pose = np.eye(4)
        for child in children:
            transform = self._parents[child][0].transform
            q, t = transform.rotation, transform.translation
            if not abs(np.linalg.norm([q.x, q.y, q.z, q.w]) - 1) < 0.01:
                raise PosecError(f"the rotation of {child!r} on TF is not a unit quaternion")
            k, step = skew(np.array([q.x, q.y, q.z])), np.eye(4)
            step[:3, :3] += 2 * (q.w * k + k @ k)
            step[:3, 3] = t.x, t.y, t.z
            pose = step @ pose
        return pose
