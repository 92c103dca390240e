"""The driver's command topic, and the safe command."""

import time

import numpy as np
from rclpy.duration import Duration
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from posec.motion import STILL, STOP_TIME, Step, brake, servo_gains
from posec.safety import SafetyFilter
from posec.schema import Array
from posec_ros.graph import command_type
from posec_ros.joint_reader import JointReader
from posec_ros.node import PosecNode

_STILL_TIME = 0.1  # s
_BACKLOG_TIME = 0.03  # s
_GIVE = 0.05  # rad


class Commander:
    """Publishes in the driver's terms. Call `update` on each joint state, and on a timer for when those stop."""

    def __init__(self, node: PosecNode, joints: JointReader) -> None:
        self._robot, self._joints = node.robot, joints
        self._speed = node.settings.speed
        self.believe(None)
        self.adds_gravity = node.settings.gravity == "posec" and node.robot.effort
        self.braking, self.holding = False, True
        self._anchor: Array | None = None
        self._names = node.settings.controller_joints
        self._order = np.array([joints.names.index(name) for name in self._names])
        self._asked: Array = np.zeros(len(self._order))
        self._sent = self._asked
        self._sent_at = self._moving_at = self._blind_until = -np.inf
        self._owed = self._slewing = False
        self._publisher = node.create_publisher(command_type(node), node.settings.command_topic, 1)

    def believe(self, arm: Array | None) -> None:
        """Before calibration, the longest tool is assumed, so that no tool can reach the table."""
        family = self._robot.family
        arm = family.from_unit(family.of_kind("tool") * 1.0) if arm is None else arm
        self.filter = SafetyFilter(self._robot, self._robot.chain.of(arm), self._speed)

    def gravity(self) -> np.ndarray:
        return self.filter.kinematics.gravity_torque(self._joints.angles, np.array(self._robot.gravity))

    def send(self, step: Step, gradually: bool = True) -> None:
        now = time.monotonic()
        if self._robot.effort:
            self._asked = step.command
            torques = step.command + self.gravity() if self.adds_gravity and self._joints.count else step.command
            elapsed = min(now - self._sent_at, self._joints.sensed.interval) if gradually else np.inf
            self._sent = self.filter.slew(torques, self._sent, elapsed)
            self._slewing = (
                bool(self.filter.torque_rate) and (self._sent != self.filter.slew(torques, torques, 1)).any()
            )
            self._publisher.publish(Float64MultiArray(data=self._sent[self._order].tolist()))
        else:
            targets = self.filter.bound(step.command, self._joints.angles)[self._order].tolist()
            point = JointTrajectoryPoint(positions=targets, time_from_start=Duration(seconds=step.duration).to_msg())
            # With a zero stamp the controller starts now, whatever its clock says.
            self._publisher.publish(JointTrajectory(joint_names=self._names, points=[point]))
        self._sent_at = now

    def stop(self, after_freeze: bool = False) -> None:
        """Begin the safe command. After a freeze, braking waits until the old states that piled up have been read."""
        if self.braking:
            return
        # A target made from old angles would be a move of its own. The driver already holds our last one.
        too_old = time.monotonic() - self._joints.arrived > STOP_TIME
        if after_freeze or too_old or (self._robot.effort and self._joints.problem()):
            self.let_go()
        else:
            self._brake()
        self.braking, self._owed = True, after_freeze
        self._moving_at = self._blind_until = time.monotonic() + _BACKLOG_TIME * after_freeze

    def update(self, new_state: bool) -> None:
        joints, now = self._joints, time.monotonic()
        if now < self._blind_until:
            return
        if self.braking:
            if np.abs(joints.velocities).max() > STILL:
                self._moving_at = now
            if now - self._moving_at > _STILL_TIME or joints.problem():
                self.let_go()
            elif new_state and (self._robot.effort or self._owed):
                self._brake()
                self._owed = False
        elif self.adds_gravity and self._anchor is not None and joints.problem():
            self.let_go()
        elif new_state and (self._slewing or (self.adds_gravity and now - self._sent_at > 0.004)):
            self.send(Step(self._hold() if self.holding else self._asked, 0))

    def let_go(self) -> None:
        """End the safe command. A braking torque that stayed on would drive the arm backwards."""
        self.braking, self.holding, self._anchor = False, True, None
        if self._robot.effort:
            self.send(Step(np.zeros(len(self._order)), 0), gradually=False)

    def flush(self) -> None:
        self._publisher.wait_for_all_acked(Duration(seconds=0.2))

    def _hold(self) -> Array:
        """Our gravity model is never exact. A weak spring makes up for that, and gives way to a push."""
        joints = self._joints
        anchor = joints.angles if self._anchor is None else self._anchor
        self._anchor = np.clip(anchor, joints.angles - _GIVE, joints.angles + _GIVE)
        stiffness, damping = servo_gains(self._robot, joints.sensed.interval)
        return stiffness * (self._anchor - joints.angles) - damping * joints.velocities

    def _brake(self) -> None:
        self.send(brake(self._robot, self._joints.angles, self._joints.velocities, self._joints.sensed.interval))
