"""The driver's command topic in each mode: its message, to and from a `Step`."""

from typing import Any

import numpy as np
from rclpy.duration import Duration
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from posec.cell_file import Settings
from posec.control.modes import Step, mode_of
from posec.errors import PosecError
from posec.model.robot import Robot
from posec_ros.messages import seconds
from posec_ros.node import PosecNode


class _Topic:
    def __init__(self, settings: Settings) -> None:
        self._ours, self._theirs = settings.joint_names, settings.controller_joints
        self._order = [self._ours.index(name) for name in self._theirs]

    def _step(self, names: list[str], values: Any, duration: float) -> Step | None:
        if sorted(names) != sorted(self._ours) or len(values) != len(names) or not np.isfinite(values).all():
            return None
        return Step(np.array([values[names.index(name)] for name in self._ours]), duration)


class EffortTopic(_Topic):
    type = Float64MultiArray

    def write(self, step: Step) -> Float64MultiArray:
        return Float64MultiArray(data=step.command[self._order].tolist())

    def read(self, message: Float64MultiArray) -> Step | None:
        """As ros2_control does: None for a message that it drops, and an error for one that it cannot bear."""
        if len(message.data) != len(self._theirs):
            raise PosecError(f"a command had {len(message.data)} values")
        return self._step(self._theirs, message.data, 0)


class TrajectoryTopic(_Topic):
    type = JointTrajectory

    def write(self, step: Step) -> JointTrajectory:
        points = [
            JointTrajectoryPoint(positions=at[self._order].tolist(), time_from_start=Duration(seconds=time).to_msg())
            for at, time in ((step.origin, 0), (step.command, step.duration))
            if at is not None
        ]
        # With a zero stamp the controller starts now, whatever its clock says.
        return JointTrajectory(joint_names=self._theirs, points=points)

    def read(self, message: JointTrajectory) -> Step | None:
        steps = [self._step(message.joint_names, p.positions, seconds(p.time_from_start)) for p in message.points]
        if not (steps and (first := steps[0]) and (last := steps[-1])):
            return None
        return last._replace(origin=first.command) if first.duration == 0 < last.duration else last


def command_topic_of(robot: Robot, settings: Settings) -> EffortTopic | TrajectoryTopic:
    return (EffortTopic if mode_of(robot).sends == "torques" else TrajectoryTopic)(settings)


class Commander:
    """Publishes what a guard gives."""

    def __init__(self, node: PosecNode) -> None:
        self._topic = command_topic_of(node.robot, node.settings)
        self._publisher = node.create_publisher(self._topic.type, node.settings.command_topic, 1)

    def send(self, step: Step | None) -> None:
        if step:
            self._publisher.publish(self._topic.write(step))

    def flush(self) -> None:
        self._publisher.wait_for_all_acked(Duration(seconds=0.2))
