"""The latest transform of each frame on TF. Cameras and arm bases stand still, so no history is kept."""

import struct
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from posec.errors import PosecError
from posec.model.transforms import from_quaternion, is_unit_quaternion, transform
from posec.schema import Array
from posec_ros.node import PosecNode

_MOVING = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_LEAST_LIFETIME = 2.0  # s of a transform that is not static


class Edge(NamedTuple):
    """`values` are x, y, z, and then the quaternion's x, y, z, w."""

    parent: str
    stamp: float
    values: tuple[float, ...]
    arrived: float


def transforms(message: bytes, arrived: float) -> Iterator[tuple[str, Edge]]:
    """Each child frame of a TFMessage in CDR, with its edge.

    rclpy would build eight Python objects for each transform, and a busy /tf would then starve the heartbeats.
    """
    order, body, at = "<" if message[1] & 1 else ">", memoryview(message)[4:], 4
    for _ in range(*struct.unpack_from(order + "I", body)):
        seconds, nanoseconds, size = struct.unpack_from(order + "iII", body, at)
        parent, at = body[at + 12 : at + 11 + size], (at + 12 + size + 3) & ~3
        (size,) = struct.unpack_from(order + "I", body, at)
        child, at = body[at + 4 : at + 3 + size], (at + 4 + size + 7) & ~7
        values, at = struct.unpack_from(order + "7d", body, at), at + 56
        parent_name, child_name = str(parent, "utf-8", "replace"), str(child, "utf-8", "replace")
        yield child_name.lstrip("/"), Edge(parent_name.lstrip("/"), seconds + nanoseconds * 1e-9, values, arrived)


class Frames:
    """`on_frames` gets the stamp of each transform in a message, by its frame, if the message can matter."""

    def __init__(self, node: PosecNode, on_frames: Callable[[dict[str, float]], object]) -> None:
        self._node, self._on_frames = node, on_frames
        self._edges: dict[str, Edge] = {}
        # The frames that have been asked for, and their ancestors. No other transform is ever needed.
        self._needed: set[bytes] = set()
        self._moving: Any = None
        node.create_subscription(TFMessage, "/tf_static", self._receive_static, _STATIC, raw=True)

    def listen(self, on: bool) -> None:
        if on and not self._moving:
            self._moving = self._node.create_subscription(TFMessage, "/tf", self._receive, _MOVING, raw=True)
        elif self._moving and not on:
            self._node.destroy_subscription(self._moving)
            self._moving = None

    def root(self, frame: str) -> str:
        return self._ancestry(frame)[-1]

    def carry(self, point: Array, frame: str, reference: str) -> Array:
        """A point of `frame`, in the `reference` frame."""
        up, down = self._ancestry(frame), self._ancestry(reference)
        shared = next((name for name in up if name in down), None)
        if shared is None:
            what = (
                "the arm's base" if reference == self._node.settings.base_frame else "the frame of the hand's tracker"
            )
            raise PosecError(f"TF has no recent transform from {frame!r} to {what}, {reference!r}")
        pose = np.linalg.solve(self._pose(down[: down.index(shared)]), self._pose(up[: up.index(shared)]))
        return pose[:3, :3] @ point + pose[:3, 3]

    def carrier(self, frame: str, reference: str) -> str | None:
        """The frame itself or, if it is static, the moving one that it is fixed to. None if that is `reference`."""
        fixed = self._ancestry(reference)
        for name in self._ancestry(frame):
            if name in fixed:
                return None
            if name not in self._edges or self._edges[name].arrived < np.inf:
                return name
        return frame

    def _receive_static(self, message: bytes) -> None:
        self._edges.update(transforms(message, np.inf))

    def _receive(self, message: bytes) -> None:
        if any(name in message for name in self._needed):
            self._edges.update(edges := dict(transforms(message, time.monotonic())))
            self._on_frames({child: edge.stamp for child, edge in edges.items()})

    def _ancestry(self, frame: str) -> list[str]:
        names, oldest = [frame], time.monotonic() - max(self._node.settings.pose_timeout, _LEAST_LIFETIME)
        while (edge := self._edges.get(names[-1])) and edge.arrived > oldest and len(names) <= len(self._edges):
            names.append(edge.parent)
        self._needed.update(name.encode() + b"\0" for name in names)
        return names

    def _pose(self, children: list[str]) -> Array:
        pose = np.eye(4)
        for child in children:
            values = np.array(self._edges[child].values)
            if not is_unit_quaternion(values[3:]):
                raise PosecError(f"the rotation of {child!r} on TF is not a unit quaternion")
            pose = transform(values[:3], from_quaternion(values[3:])) @ pose
        return pose
