"""The cell behind the topics of a ros2_control driver and of a tracker, whose frame is not on TF."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from posec_drake.cell import Cell, Pose
from posec_drake.setups import draw_setup
from posec_ros.node import PosecNode, run

FRAME = "tracker"
_PERIOD = 0.01  # s between joint states
_MOST_BEHIND = 5  # periods


class DrakeNode(PosecNode):
    """The cell is drawn from `condition` with `arm_seed`, but has the lengths that the cell file states."""

    def __init__(self) -> None:
        super().__init__("drake_node")
        settings, rng = self.settings, np.random.default_rng(self.settings.arm_seed)
        setup = draw_setup(self.bundle, settings.condition, rng)
        stated: dict[str, Any] = settings.stated.lengths
        if settings.object_offset:
            stated["object_marker"] = tuple(np.negative(settings.object_offset))
        setup = replace(setup, **stated)
        self._cell, self._began = Cell(self.bundle, setup, rng), time.time()
        self._states = self.create_publisher(JointState, settings.joint_states_topic, 10)
        self._poses = {
            point: self.create_publisher(PoseStamped, getattr(settings, f"{point}_topic"), 10)
            for point in self.robot.layout.points
        }
        self.create_subscription(JointTrajectory, settings.command_topic, self._on_command, 1)
        self.create_service(Trigger, "sim/reset_scene", self._lay_out)
        self.create_service(Trigger, "sim/judge", self._judge)
        self.get_logger().info(
            f"the tool is {setup.tool_length:.3f} m long, and the table at {setup.table_height:.3f} m"
        )
        self.every(_PERIOD, self._step)

    def _on_command(self, message: JointTrajectory) -> None:
        order = [message.joint_names.index(name) for name in self.settings.joint_names]
        times = [point.time_from_start.sec + point.time_from_start.nanosec * 1e-9 for point in message.points]
        self._cell.command(np.array(times), np.array([point.positions for point in message.points])[:, order])

    def _lay_out(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._cell.lay_out()
        response.success = True
        return response

    def _judge(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        miss = self._cell.miss()
        response.success, response.message = miss < self.robot.config.task.radius, f"{miss * 100:.1f} cm from the goal"
        return response

    def _step(self) -> None:
        cell = self._cell
        # After a long hold-up, time slips instead of racing to catch up.
        self._began = max(self._began, time.time() - cell.time - _MOST_BEHIND * _PERIOD)
        if (periods := round((time.time() - self._began - cell.time) / _PERIOD)) < 1:
            return
        poses, (angles, velocities, efforts) = cell.advance(periods * _PERIOD), cell.joints()
        state = JointState(name=self.settings.joint_names, position=angles, velocity=velocities, effort=efforts)
        state.header.stamp = Time(seconds=self._began + cell.time).to_msg()
        self._states.publish(state)
        for pose in poses:
            self._poses[pose.point].publish(self._message(pose))

    def _message(self, pose: Pose) -> PoseStamped:
        message = PoseStamped()
        message.header.stamp, message.header.frame_id = Time(seconds=self._began + pose.stamp).to_msg(), FRAME
        position, turn = message.pose.position, message.pose.orientation
        position.x, position.y, position.z = pose.position.tolist()
        turn.w, turn.x, turn.y, turn.z = pose.orientation.ToQuaternion().wxyz().tolist()
        return message


def main() -> None:
    run(DrakeNode)
