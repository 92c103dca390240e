"""Bags of a cell, in each of the three formats."""

import heapq

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

EPOCH = 1_800_000_000
_BATCH = 10_000


def write_bag(
    path,
    cell,
    seconds=12,
    rates=(100, 30),
    latency=0.04,
    clock=0,
    tf=False,
    other_tag="",
    topics=("/joint_states", "/end_effector_pose"),
):
    """The suffix of `path` picks the format. The tracker's clock is ahead by `clock`, or None if it stamps nothing."""
    old = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if old else Stores.ROS2_JAZZY)
    if old:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
    kinds = {name.rpartition("/")[2]: kind for name, kind in store.types.items()}

    def header(time, frame=""):
        stamp = store.types["builtin_interfaces/msg/Time"](
            *((0, 0) if time is None else divmod(round(time * 1e9) + EPOCH * 10**9, 10**9))
        )
        return kinds["Header"](*[0] * old, stamp, frame)

    def batches(rate):
        times = np.arange(round(seconds * rate)) / rate
        return np.split(times, range(_BATCH, len(times), _BATCH))

    def states():
        names = ["finger", *reversed(cell.joints)]
        for times in batches(rates[0]):
            for time, angles in zip(times.tolist(), np.pad(cell.path(times)[:, ::-1], [(0, 0), (1, 0)]), strict=True):
                yield time, 0, kinds["JointState"](header(time), names, angles, 0 * angles, 0 * angles)

    def poses():
        for times in batches(rates[1]):
            for time, row in zip(times.tolist(), cell.measure(cell.path(times - latency)).tolist(), strict=True):
                head, turn = (
                    header(None if clock is None else time + clock, "camera_frame"),
                    kinds["Quaternion"](*row[3:]),
                )
                if tf:
                    edge = kinds["TransformStamped"](
                        head, "tag_3", kinds["Transform"](kinds["Vector3"](*row[:3]), turn)
                    )
                    if other_tag:
                        yield time, 1, kinds["TFMessage"]([kinds["TransformStamped"](head, other_tag, edge.transform)])
                    yield time, 1, kinds["TFMessage"]([edge])
                else:
                    yield time, 1, kinds["PoseStamped"](head, kinds["Pose"](kinds["Point"](*row[:3]), turn))

    storage = rosbag2.StoragePlugin.MCAP if path.suffix == ".mcap" else rosbag2.StoragePlugin.SQLITE3
    path = path if old else path.with_suffix("")
    types = "sensor_msgs/msg/JointState", "tf2_msgs/msg/TFMessage" if tf else "geometry_msgs/msg/PoseStamped"
    serialize = store.serialize_ros1 if old else store.serialize_cdr
    with rosbag1.Writer(path) if old else rosbag2.Writer(path, version=9, storage_plugin=storage) as bag:
        names = topics[0], "/tf" if tf else topics[1]
        connections = [bag.add_connection(name, kind, typestore=store) for name, kind in zip(names, types, strict=True)]
        for time, stream, message in heapq.merge(states(), poses(), key=lambda each: each[0]):
            bag.write(connections[stream], EPOCH * 10**9 + round(time * 1e9), serialize(message, types[stream]))
    return path
