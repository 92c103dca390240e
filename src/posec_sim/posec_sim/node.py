"""A simulated arm behind the topics of a ros2_control driver, and a tracker. Like a driver, it has no timeout."""

import os
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from posec.errors import PosecError
from posec.model.parameters import Table, Tool
from posec.schema import Array
from posec_msgs.msg import ArmParameters, GuardState
from posec_ros.command_topics import command_topic_of
from posec_ros.node import LATCHED, SENSOR, PosecNode, run
from posec_sim.cell import Cell
from posec_sim.world import World

_POSE_PERIOD = 0.01  # s
_COPY_PERIOD = 1 / 30  # s
_MOST_BEHIND = 0.05  # s
_LISTEN_FIRST = 1.0  # s
_ROOM = 8.0  # m: a ball that missed would otherwise slide on for ever, until its pose is taken for millimetres


class SimNode(PosecNode):
    def __init__(self) -> None:
        super().__init__("sim_node")
        settings, robot, family = self.settings, self.robot, self.robot.family
        drawn = family.draw(np.random.default_rng(settings.arm_seed), 1, reachable=True)[0]
        self._period = 1 / settings.state_rate if settings.state_rate else robot.config.control.timestep
        self._substeps = int(np.ceil(self._period / robot.config.control.timestep - 1e-9))
        fixed_goal = settings.goal and [(value, value) for value in settings.goal]
        if fixed_goal and family.of_kind(Table).any():
            # A goal that is stated says nothing of the table, and lies on it.
            drawn[family.of_kind(Table)], fixed_goal[2] = robot.config.task.table, robot.config.task.goal[2]
        for key, kind in ("tool_length", Tool), ("table_height", Table):
            if key in settings.stated.lengths:
                drawn[family.of_kind(kind)] = settings.stated.lengths[key]
        if settings.tracker == "none":
            # The factory's kinematics are good, and nothing would find the tracker's error.
            drawn = np.where(family.geometric & ~family.physical, family.nominal, drawn)
        self.world = World(
            Cell.of(self.bundle).with_settings(task={"goal": fixed_goal}),
            family.arm(family.named(drawn) | settings.arm)[None],
            settings.arm_seed,
            timestep=self._period / self._substeps,
            compensated=settings.gravity == "driver",
            threads=1,
        )
        self.world.reset(None if settings.start_angles is None else np.array(settings.start_angles), loaded=False)
        self._names, self._commands = settings.joint_names, command_topic_of(robot, settings)
        # Without the driver's compensation, an arm stands on its brakes until the first command.
        self._braked = not self.world.scene.compensated
        self._fault = ""
        self._steps, self._posed, self._copied = 0, -np.inf, -np.inf
        self._viewer = self._open_viewer() if settings.viewer else None

        self._states = self.create_publisher(JointState, settings.joint_states_topic, 10)
        copied = self.bundle.manifest.cell_defaults.joint_states == settings.joint_states_topic != "joint_states"
        self._copy = self.create_publisher(JointState, "joint_states", 10) if copied else None
        self._poses = {
            p: self.create_publisher(PoseStamped, getattr(settings, f"{p}_topic"), 10) for p in robot.layout.points
        }
        self._clock_out = self.create_publisher(Clock, "/clock", 10) if settings.use_sim_time else None
        self._truth = self.create_publisher(ArmParameters, "sim/true_parameters", LATCHED)
        self.create_subscription(self._commands.type, settings.command_topic, self._on_command, 1)
        self.create_subscription(ArmParameters, "sim/set_parameters", self._on_parameters, 10)
        self._serve("sim/reset_scene", self.world.reset_scene)
        self._serve("sim/user_stop", lambda: self._halt("user stop"))
        self._serve("sim/recover", self._recover)
        self.create_subscription(GuardState, "guard/state", self._on_guard, SENSOR)
        self._wakes = time.monotonic() + _LISTEN_FIRST * (settings.driver == "sim")
        self.get_logger().info(f"simulating {self.bundle.name} with arm_seed {settings.arm_seed}")
        self._began: float | None = None
        self.every(self._period / settings.real_time_factor, self._step)

    def _serve(self, name: str, action: Any) -> None:
        def respond(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            action()
            response.success = True
            return response

        self.create_service(Trigger, name, respond)

    def _on_guard(self, state: GuardState) -> None:
        """Simulated poses and autostart's goal must not reach the nodes of a real arm."""
        if self.settings.driver == "sim" and not state.simulated and self.exit_status is None:
            self.get_logger().error("a real arm's nodes run in this namespace. Give the simulation another")
            self._wakes, self.exit_status = np.inf, 1

    def _on_command(self, message: Any) -> None:
        if self._fault:
            return
        try:
            step = self._commands.read(message)
        except PosecError as error:
            return self._halt(f"{error}, which deactivated the controller")
        if step:
            self.world.command(step.command[None], step.duration, step.origin)
            self._braked = False

    def _on_parameters(self, message: ArmParameters) -> None:
        family = self.robot.family
        try:
            changes = dict(zip(message.names, message.values, strict=True))
            self.world.set_arms(family.arm(family.named(self.world.arms[0]) | changes)[None])
        except ValueError as error:
            self.get_logger().error(str(error))
        self._publish_truth()

    def _publish_truth(self) -> None:
        self._truth.publish(ArmParameters(names=self.robot.family.names, values=self.world.arms[0].tolist()))

    def _halt(self, fault: str) -> None:
        self._fault, self._braked = fault, True
        self.world.command(self.world.scene.driver.at_rest(self.world.joints()[0]))
        self.get_logger().error(f"the robot stopped itself: {fault}. Call sim/recover")

    def _recover(self) -> None:
        self._fault, self._braked = "", not self.world.scene.compensated

    def _step(self) -> None:
        world, factor, now = self.world, self.settings.real_time_factor, time.monotonic()
        if now < self._wakes:
            return
        if not self._steps:
            self._publish_truth()
        due = self._steps * self._period / factor
        # After a long hold-up, time slips instead of racing to catch up.
        self._began = max(self._began or now - due, now - due - _MOST_BEHIND)
        count = round((now - self._began) * factor / self._period) - self._steps + 1
        if count < 1:
            return
        self._steps += count
        n, held = len(self._names), world.qpos.copy()
        world.advance(count * self._substeps)
        if np.abs(world.qpos[0, n : n + 2]).max(initial=0) > _ROOM:
            world.qvel[:, n:] = 0
        if self._braked:
            world.qpos[:, :n], world.qvel[:, :n] = held[:, :n], 0
        elif (broken := world.reflex()[0]).any():
            self._halt(f"joint_velocity_violation or joint_position_limits_violation on {self._names[broken.argmax()]}")
        self._publish(now)

    def _publish(self, now: float) -> None:
        world, lag = self.world, now - (self._began or now) - (self._steps - 1) * self._period
        stamp = Time(seconds=world.time if self._clock_out else time.time() - lag).to_msg()
        if self._clock_out:
            self._clock_out.publish(Clock(clock=stamp))
        if world.time - self._posed > _POSE_PERIOD - 1e-6:
            self._posed = world.time
            seen, new = world.tracked_object()
            for point, position in {
                "hand": world.tracked_hand(),
                "object": seen[new] - (self.settings.object_offset or 0) if new.any() else seen[:0],
                "goal": world.tracked_goal(),
            }.items():
                if len(position):
                    self._poses[point].publish(self._pose(stamp, position[0]))
        angles, velocities = world.joints()
        state = JointState(name=self._names, position=angles[0].tolist(), velocity=velocities[0].tolist())
        state.header.stamp = stamp
        # After a fault, franka_ros2's broadcaster falls silent, and its slow copy goes on.
        if not (self._fault and self._copy):
            self._states.publish(state)
        if world.time - self._copied > _COPY_PERIOD - self._period / 2:
            self._copied = world.time
            if self._copy:
                self._copy.publish(state)
            if self._viewer and not self._viewer.is_open():
                self.exit_status = 0

    def _pose(self, stamp: Any, position: Array) -> PoseStamped:
        pose = PoseStamped()
        pose.header.stamp, pose.header.frame_id = stamp, self.settings.base_frame
        pose.pose.position.x, pose.pose.position.y, pose.pose.position.z = position.tolist()
        return pose

    def _open_viewer(self) -> Any:
        if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise PosecError("viewer: there is no display. `posec evaluate --video` needs none")
        from posec_sim.rendering import Window

        return Window(self.world)

    def on_shutdown(self) -> None:
        if self._viewer:
            self._viewer.close()


def main() -> None:
    run(SimNode)
