"""Gymnasium's Pusher behind a few lines of rclpy, with switches for the ways in which real drivers misbehave."""

import time

import mujoco
import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from tests.gym_pusher import gym_pusher

JOINTS = ["shoulder_pan", "shoulder_lift", "upper_arm_roll", "elbow_flex", "forearm_roll", "wrist_flex", "wrist_roll"]
BODIES = {"end_effector_pose": "tips_arm", "object_pose": "object", "goal_pose": "goal"}


class OutsideDriver:
    def __init__(self, node, lengths, qos=10, seed=0):
        self.env = gym_pusher(*lengths).unwrapped
        self.env.reset(seed=seed)
        self.silent, self.stuck, self.clock = set(), False, time.time
        self.repeated, self._last = set(), {}
        self.bend_state, self.bend_pose = lambda state: [state], lambda pose: pose
        self._out = {topic: node.create_publisher(PoseStamped, topic, qos) for topic in BODIES}
        self._out["joint_states"] = node.create_publisher(JointState, "joint_states", qos)
        node.create_subscription(Float64MultiArray, "effort_controller/commands", self._command, 1)
        self.reset_service = node.create_service(Trigger, "sim/reset_scene", self._reset_scene)
        node.create_timer(0.01, self.step)

    def _command(self, message):
        self.env.data.ctrl[:] = message.data

    def _reset_scene(self, _, response):
        data = self.env.data
        arm = data.qpos[:7].copy(), data.qvel[:7].copy(), data.ctrl.copy()
        self.env.reset()
        data.qpos[:7], data.qvel[:7], data.ctrl[:] = arm
        return response

    def step(self):
        model, data, stamp = self.env.model, self.env.data, Time(seconds=self.clock()).to_msg()
        if self.stuck:
            data.qvel[:] = 0
            mujoco.mj_forward(model, data)
        else:
            mujoco.mj_step(model, data)
        messages = []
        for topic, body in BODIES.items():
            pose = PoseStamped()
            pose.header.stamp, pose.header.frame_id = stamp, "world"
            pose.pose.position.x, pose.pose.position.y, pose.pose.position.z = data.body(body).xpos.tolist()
            messages.append((topic, self.bend_pose(pose)))
        state = JointState(name=JOINTS, position=data.qpos[:7].tolist(), velocity=data.qvel[:7].tolist())
        state.header.stamp = stamp
        for topic, message in [*messages, *(("joint_states", part) for part in self.bend_state(state))]:
            if topic not in self.silent:
                self._last[topic] = self._last[topic] if topic in self.repeated else message
                self._out[topic].publish(self._last[topic])

    def observation(self):
        data = self.env.data
        return np.concatenate([data.qpos[:7], data.qvel[:7], *(data.body(body).xpos for body in BODIES.values())])
