"""Which of a bag's topics hold the joint states and the marker's poses."""

from collections.abc import Collection
from itertools import islice
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection

from posec.calibration.readers.request import NoPoses, Request
from posec.errors import PosecError, unknown

TF = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_JOINT_STATES = ("sensor_msgs/msg/JointState",)
_POSES = (
    *(f"geometry_msgs/msg/{kind}Stamped" for kind in ("Pose", "PoseWithCovariance", "Transform", "Point")),
    "nav_msgs/msg/Odometry",
)
_USUAL_JOINTS, _USUAL_POSES = "joint_states", "end_effector_pose"
_TF_GLANCE = 5000  # messages in which the frames are looked for, if none is stated


def find_joints(bag: AnyReader, request: Request) -> list[Connection]:
    topics = _topics(bag, _JOINT_STATES)
    if not topics:
        raise PosecError(f"it has no topic of joint states. {_contents(bag)}")
    return topics[_choose(topics, "joint_states_topic", request.joint_states_topic, _USUAL_JOINTS)]


def find_poses(bag: AnyReader, request: Request) -> tuple[list[Connection], str]:
    """The connections and, on TF, the marker's frame."""
    topics, tf = _topics(bag, _POSES), _topics(bag, TF)
    moving = next((found for name, found in tf.items() if not name.endswith("tf_static")), [])
    if request.hand_frame is None and topics:
        return topics[_choose(topics, "hand_topic", request.hand_topic, _USUAL_POSES)], ""
    if not moving or (request.hand_frame is None and request.hand_topic):
        wanted = request.hand_frame or request.hand_topic or "the marker"
        raise NoPoses(f"it has no topic with poses of {wanted}. {_contents(bag)}")
    if request.hand_frame is None:
        frames = _parents(bag, moving, _TF_GLANCE).keys() - request.model_links
        if not frames:
            raise NoPoses(f"it has no topic of poses, and TF has only the model's own links. {_contents(bag)}")
        return moving, _choose(frames, "hand_frame", None, "")
    # A frame that is fixed to a tracked one is only another marker on the same hand.
    fixed = _parents(bag, next((found for name, found in tf.items() if name.endswith("tf_static")), []), _TF_GLANCE)
    frame = request.hand_frame.lstrip("/")
    while frame in fixed:
        frame = fixed.pop(frame)
    if not any(frame.encode() in raw and frame in _children(bag, c, raw) for c, _, raw in bag.messages(moving)):
        raise PosecError(f"hand_frame: {unknown('frame', frame, sorted(_parents(bag, moving, _TF_GLANCE)))}")
    return moving, frame


def pose_of(message: Any) -> list[float]:
    """The position and the quaternion. A point has four zeros for that."""
    if hasattr(message, "point"):
        return [message.point.x, message.point.y, message.point.z, 0, 0, 0, 0]
    if hasattr(message, "transform"):
        p, q = message.transform.translation, message.transform.rotation
    else:
        pose = getattr(message.pose, "pose", message.pose)
        p, q = pose.position, pose.orientation
    return [p.x, p.y, p.z, q.x, q.y, q.z, q.w]


def _topics(bag: AnyReader, kinds: Collection[str]) -> dict[str, list[Connection]]:
    return {name: info.connections for name, info in bag.topics.items() if info.msgtype in kinds and info.msgcount}


def _contents(bag: AnyReader) -> str:
    return f"Its topics are: {', '.join(name for name, info in bag.topics.items() if info.msgcount) or 'none'}"


def _choose(names: Collection[str], key: str, stated: str | None, usual: str) -> str:
    """A name that is not absolute may be in any namespace."""
    wanted = stated or usual
    matching = [name for name in names if name.strip("/") == wanted.strip("/")] if stated or len(names) > 1 else []
    matching = matching or [name for name in names if name.endswith(f"/{wanted}")]
    if stated and not matching:
        raise PosecError(f"{key}: {unknown('topic', stated, sorted(names))}")
    if len(matching := matching or list(names)) > 1:
        raise PosecError(f"it could be {' or '.join(sorted(matching))}. Choose with `{key}` in the cell file")
    return matching[0]


def _children(bag: AnyReader, connection: Connection, raw: bytes) -> dict[str, str]:
    message: Any = bag.deserialize(raw, connection.msgtype)
    return {each.child_frame_id.lstrip("/"): each.header.frame_id.lstrip("/") for each in message.transforms}


def _parents(bag: AnyReader, connections: list[Connection], count: int) -> dict[str, str]:
    messages = islice(bag.messages(connections), count) if connections else ()
    return {child: parent for c, _, raw in messages for child, parent in _children(bag, c, raw).items()}
