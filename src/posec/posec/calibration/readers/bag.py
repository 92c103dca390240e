"""ROS 1 and ROS 2 bags, in one pass and in bounded memory: only short stretches of a long bag are decoded."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

from posec.calibration.readers.bag_topics import TF, find_joints, find_poses, pose_of
from posec.calibration.readers.request import LONGEST_LATENCY, MOST_POSES, Request
from posec.calibration.readers.streams import recording_of
from posec.calibration.recording import Recording
from posec.errors import PosecError
from posec.schema import Array

_STRETCHES = 200  # each begins with a pose, and lasts `_STRETCH` at most
_STRETCH = 1.0  # s
_STATE_PERIOD = 0.0095  # s: joint states that come quicker are thinned
_MARGIN = LONGEST_LATENCY + 0.2  # s of joint states that are kept on each side of a pose

type Message = tuple[float, Connection, bytes]


def read_bag(path: Path, request: Request) -> tuple[Recording, str]:
    """The recording, and the frame that its poses are in."""
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as bag:
            joints = find_joints(bag, request)
            poses, child = find_poses(bag, request) if request.needs_poses else (joints, "")
            states, sightings = _select(bag, joints, poses, partial(_carries, bag, poses[0], child))
            states_rows = _states(bag, states, request.joints)
            pose_rows, frame = _poses(bag, sightings, child) if request.needs_poses else (states_rows[:, :5], "")
    except PosecError:
        raise
    # rosbags passes on whatever its parsers, its decompressors and SQLite raise for a damaged file.
    except Exception as error:
        raise PosecError(
            f"the bag is truncated or damaged ({error}). `ros2 bag reindex` or `mcap recover` may save what is left"
        ) from None
    if not request.needs_poses:
        return recording_of(request, states_rows[:, 2:], np.zeros((len(states_rows), 3))), ""
    if request.settings.orientation == []:
        pose_rows = pose_rows[:, :5]
    times = _times(states_rows, pose_rows, request.settings.use_stamps)
    return recording_of(request, states_rows[:, 2:], pose_rows[:, 2:], times), frame


def _carries(bag: AnyReader, connection: Connection, child: str, raw: bytes) -> bool:
    """The bytes alone rule most messages out, but one frame's name may be part of another's."""
    if not child or child.encode() not in raw:
        return not child
    message: Any = bag.deserialize(raw, connection.msgtype)
    return any(each.child_frame_id.lstrip("/") == child for each in message.transforms)


def _select(
    bag: AnyReader, joints: Sequence[Connection], poses: Sequence[Connection], may_be_ours: Callable[[bytes], bool]
) -> tuple[list[Message], list[Message]]:
    """Poses that are spread over the whole bag, and the joint states around them."""
    start, duration = bag.start_time, bag.duration * 1e-9
    period = duration / _STRETCHES
    spacing = min(period, _STRETCH) * _STRETCHES / MOST_POSES
    states: list[Message] = []
    sightings: list[Message] = []
    recent: deque[Message] = deque()
    joint_topic, pose_topic, began, posed = joints[0].topic, poses[0].topic, -np.inf, -np.inf
    # Joints may be split across messages, which then differ in size. None may crowd another out.
    last_of_size: dict[int, float] = {}
    for connection, nanoseconds, raw in bag.messages([*joints, *(each for each in poses if each not in joints)]):
        time, topic = (nanoseconds - start) * 1e-9, connection.topic
        if topic == joint_topic and time - last_of_size.get(len(raw), -np.inf) >= _STATE_PERIOD:
            last_of_size[len(raw)] = time
            (states if time - posed < _MARGIN else recent).append((time, connection, raw))
            while recent and time - recent[0][0] > _MARGIN:
                recent.popleft()
        if (
            topic == pose_topic
            and time - posed >= spacing
            and not _STRETCH < time - began < period
            and may_be_ours(raw)
        ):
            began, posed = time if time - began >= period else began, time
            sightings.append((time, connection, raw))
            states += recent
            recent.clear()
    return states or list(recent), sightings


def _stamp(header: Any) -> float:
    return header.stamp.sec + header.stamp.nanosec * 1e-9


def _states(bag: AnyReader, messages: list[Message], joints: list[str]) -> Array:
    """Rows of arrival, stamp and angles."""
    rows: list[list[float]] = []
    heard: dict[str, float] = {}
    offered: set[str] = set()
    for time, connection, raw in messages:
        message: Any = bag.deserialize(raw, connection.msgtype)
        heard.update(zip(message.name, message.position.tolist(), strict=False))
        if all(joint in heard for joint in joints):
            rows.append([time, _stamp(message.header), *(heard[joint] for joint in joints)])
            heard = {}
        elif not rows:
            offered.update(message.name)
    if not rows:
        raise PosecError(
            f"its joint states have no position for {', '.join(joint for joint in joints if joint not in heard)}. "
            f"They have: {', '.join(sorted(offered))}. If the driver has other names, give them as `joint_names`"
        )
    return np.array(rows)


def _poses(bag: AnyReader, messages: list[Message], child: str) -> tuple[Array, str]:
    """Rows of arrival, stamp, position and quaternion."""
    rows, frames = [], set()
    for time, connection, raw in messages:
        message: Any = bag.deserialize(raw, connection.msgtype)
        for each in message.transforms if connection.msgtype in TF else [message]:
            if not child or each.child_frame_id.lstrip("/") == child:
                rows.append([time, _stamp(each.header), *pose_of(each)])
                frames.add(each.header.frame_id.lstrip("/"))
    if len(frames) != 1:
        raise PosecError(
            f"its poses are in several frames: {', '.join(sorted(frames))}" if frames else "it has no poses"
        )
    return np.array(rows), frames.pop()


def _times(states: Array, poses: Array, use_stamps: bool) -> tuple[Array, Array]:
    """Stamps are free of transport jitter, so they are used unless a stream has none."""
    if not (use_stamps and all(np.diff(rows[:, 1]).any() and np.median(rows[:, 1]) for rows in (states, poses))):
        return states[:, 0], poses[:, 0]
    ahead = poses[:, 1] - poses[:, 0] - np.interp(poses[:, 0], states[:, 0], states[:, 1] - states[:, 0])
    if abs(apart := max(np.quantile(ahead, [0.05, 0.95]), key=abs)) > LONGEST_LATENCY:
        raise PosecError(
            f"the clocks disagree: the poses are stamped {abs(apart):,.1f} s {'later' if apart > 0 else 'earlier'} "
            "than joint states that arrived with them. Synchronise the computers or, to go by the times of arrival, "
            "set `fit.use_stamps` to false in the cell file"
        )
    return states[:, 1], poses[:, 1]
