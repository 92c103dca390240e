"""What rviz2 shows. It has frames and a description of its own, so it never competes with a driver's."""

from collections import deque
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Quaternion, TransformStamped, Vector3
from std_msgs.msg import ColorRGBA, Header, String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from posec.calibration import Calibration
from posec.model.shapes import Obstacle
from posec.model.solids import rotation_of
from posec.model.transforms import quaternion, transform
from posec.model.urdf import link_names, skeleton
from posec.schema import Array
from posec_msgs.msg import GuardState, Heartbeat
from posec_ros.bringup import frame_prefix
from posec_ros.joint_reader import JointReader
from posec_ros.messages import follow_calibration
from posec_ros.node import LATCHED, SENSOR, PosecNode, run
from posec_ros.pose_reader import PoseReader

_GREEN, _BLUE, _YELLOW, _RED, _WHITE = (
    (0.2, 0.9, 0.3),
    (0.3, 0.5, 1.0),
    (1.0, 0.75, 0.15),
    (0.9, 0.25, 0.2),
    (1.0, 1.0, 1.0),
)
_SHOWN_PLANE = (2.0, 2.0, 0.002)  # m


class ViewNode(PosecNode):
    def __init__(self) -> None:
        super().__init__("view_node")
        self._prefix = frame_prefix(self.get_namespace())
        self._links = link_names(self.robot, self._prefix)
        self._trail: deque[Array] = deque(maxlen=2000)
        self._states: dict[str, str] = {}
        self._guard = GuardState()
        self._obstacles = [self._obstacle(*each) for each in self.space.obstacles.items()]
        self._joints = JointReader(self, lambda: None)
        self._poses = PoseReader(self, self._joints.sensed, self.robot.layout.points, self._on_pose)
        self._joints.listen(True)
        self._poses.listen(True)
        self._description = self.create_publisher(String, "posec/robot_description", LATCHED)
        self._markers = self.create_publisher(MarkerArray, "posec/markers", 1)
        self._tf = self.create_publisher(TFMessage, "/tf", 10)
        self.create_subscription(Heartbeat, "heartbeat", self._on_heartbeat, SENSOR)
        self.create_subscription(GuardState, "guard/state", lambda state: setattr(self, "_guard", state), SENSOR)
        self._on_calibration(None, "")
        follow_calibration(self, self._on_calibration)
        self.every(0.05, self._draw)

    def _on_calibration(self, calibration: Calibration | None, _: str) -> None:
        arm = calibration.arm(self.bundle) if calibration else self.robot.family.center
        self._weights = calibration.weights if calibration else np.zeros(0)
        self._kinematics = self.robot.chain.of(arm)
        self._poses.set_arm_estimate(self._kinematics, calibration.frame if calibration else "")
        self._description.publish(String(data=skeleton(self.robot, arm, self._prefix)))

    def _on_heartbeat(self, beat: Heartbeat) -> None:
        if beat.state == "probing" and self._states.get(beat.node) != "probing":
            self._trail.clear()
        self._states[beat.node] = beat.state

    def _on_pose(self, point: str, _: float) -> None:
        if point == "hand" and "probing" in self._states.values():
            self._trail.append(self._joints.sensed.position(point).copy())

    def _draw(self) -> None:
        stamp, kinematics, task = self.get_clock().now().to_msg(), self._kinematics, self.robot.config.task
        base, rise = self._links[0], transform(kinematics.to_base(np.zeros(3)), np.eye(3))
        edges = [_edge(Header(stamp=stamp, frame_id=self.settings.base_frame), base, np.eye(4))]
        markers = [self._words(), self._bars(), self._marker("probe trail", Marker.LINE_STRIP, _GREEN, (0.004, 0, 0))]
        if len(self._trail) > 1:
            markers[-1].points = [_point(each) for each in self._in_base(np.array(self._trail)[::3])]
        if self._joints.filter.count:
            frames = rise @ kinematics.frames(self._joints.sensed.angles)
            edges += [
                _edge(Header(stamp=stamp, frame_id=base), *pair) for pair in zip(self._links[1:], frames, strict=True)
            ]
            markers.append(
                self._marker("predicted hand", Marker.SPHERE, _BLUE, (0.045,) * 3, frames[-1][:3, 3], alpha=0.5)
            )
        looks = {"hand": (Marker.SPHERE, _GREEN, (0.03,) * 3), "goal": (Marker.SPHERE, _RED, (2 * task.radius,) * 3)}
        if task.object:
            looks["goal"] = Marker.CYLINDER, _RED, (2 * task.radius + task.object.radius,) * 2 + (0.002,)
            looks["object"] = Marker.CYLINDER, _YELLOW, (2 * task.object.radius,) * 2 + (task.object.height,)
            if task.object.shape == "sphere":
                looks["object"] = Marker.SPHERE, _YELLOW, (2 * task.object.radius,) * 3
        for point in self._poses.filters:
            if not self._poses.problem([point]):
                position = self._in_base(self._joints.sensed.position(point))
                markers.append(self._marker(f"measured {point}", *looks[point], position))
        markers += self._obstacles
        self._tf.publish(TFMessage(transforms=edges))
        listed = (Marker.LINE_STRIP, Marker.LINE_LIST)
        self._markers.publish(MarkerArray(markers=[m for m in markers if m.points or m.type not in listed]))

    def _in_base(self, seen: Array) -> Array:
        return self._kinematics.to_base(self._kinematics.from_tracker(seen))

    def _obstacle(self, name: str, obstacle: Obstacle) -> Marker:
        kind, size = Marker.CUBE, obstacle.size or _SHOWN_PLANE
        if obstacle.radius and obstacle.height:
            kind, size = Marker.CYLINDER, (2 * obstacle.radius, 2 * obstacle.radius, obstacle.height)
        marker = self._marker(f"obstacle {name}", kind, _WHITE, size, obstacle.position, alpha=0.4)
        marker.pose.orientation = _quaternion(rotation_of(obstacle))
        return marker

    def _words(self) -> Marker:
        marker = self._marker(
            "state", Marker.TEXT_VIEW_FACING, _RED if self._guard.fault else _WHITE, (0.015, 0, 0.05), self._above(0.75)
        )
        lines = [f"{node.removesuffix('_node')}: {state}" for node, state in sorted(self._states.items())]
        marker.text = "\n".join([*lines, f"stopped: {self._guard.fault}" if self._guard.fault else "guard: ok"])
        return marker

    def _bars(self) -> Marker:
        """A bar for each base policy, as tall as its weight."""
        marker = self._marker("mixture weights", Marker.LINE_LIST, _BLUE, (0.004, 0, 0), self._above(0.45))
        for x, weight in zip(np.linspace(-0.3, 0.3, len(self._weights)), self._weights, strict=True):
            marker.points += [_point([x, 0, 0]), _point([x, 0, 0.003 + 0.2 * weight / self._weights.max()])]
        return marker

    def _above(self, height: float) -> Array:
        return np.add(self.robot.links[0].position, [0, 0, height])

    def _marker(
        self, name: str, kind: int, color: tuple, size: tuple, at: Any = (0, 0, 0), alpha: float = 1.0
    ) -> Marker:
        marker = Marker(
            ns=name,
            type=kind,
            scale=_point(size, Vector3),
            color=ColorRGBA(r=color[0], g=color[1], b=color[2], a=alpha),
        )
        marker.header.frame_id, marker.pose.position, marker.lifetime.sec = self._links[0], _point(at), 1
        return marker


def _point(values: Any, kind: type = Point) -> Any:
    x, y, z = map(float, values)
    return kind(x=x, y=y, z=z)


def _quaternion(rotation: Array) -> Quaternion:
    x, y, z, w = quaternion(rotation).tolist()
    return Quaternion(x=x, y=y, z=z, w=w)


def _edge(header: Header, child: str, pose: Array) -> TransformStamped:
    edge = TransformStamped(header=header, child_frame_id=child)
    edge.transform.translation, edge.transform.rotation = _point(pose[:3, 3], Vector3), _quaternion(pose[:3, :3])
    return edge


def main() -> None:
    run(ViewNode)
