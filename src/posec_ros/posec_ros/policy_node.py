"""Runs episodes of the calibrated mixture, and stands in for a guard that dies."""

import time
from collections.abc import Iterator

import numpy as np
from rclpy.task import Future
from std_srvs.srv import Trigger

from posec.calibration import Calibration
from posec.errors import CalibrationError, PosecError
from posec.judge import Judge
from posec.monitor import Monitor
from posec.motion import SERVO_PERIOD, Step, brake, go_home
from posec.plausibility import check_arm, check_joints, check_task
from posec.policy import Policy
from posec.schema import Array
from posec_msgs.msg import EpisodeResult
from posec_ros.commander import Commander
from posec_ros.messages import follow_calibration
from posec_ros.mover import Mover
from posec_ros.node import run

_SCENE_TIME = 0.3  # s for the arm to settle, and the poses of a new scene to arrive
_DOUBT_TIME = 0.4  # s for which a gap must last, so that a wild pose withdraws no calibration


class PolicyNode(Mover):
    def __init__(self) -> None:
        super().__init__("policy_node")
        self._policy: Policy | None = None
        self._why_not = "the arm is not calibrated. Send a calibrate goal first"
        self._monitor: Monitor | None = None
        self._judge = Judge(self.robot)
        self._unchecked: tuple[Array, Array] | None = None
        self._backup = Commander(self, self.joints)
        self._results = self.create_publisher(EpisodeResult, "episode_result", 10)
        self._reset_scene = self.create_client(Trigger, "sim/reset_scene")
        follow_calibration(self, self._on_calibration)
        self.serve_later(Trigger, "start", self._on_start)

    def points(self) -> list[str]:
        return [point for point in self.robot.layout.points if point != "hand" or self.settings.tracker == "always"]

    def check_scene(self) -> None:
        if self.settings.tracker == "always":
            check_arm(self.robot, self.sensed.observation)
        else:
            check_joints(self.robot, self.joints.angles)

    def on_state(self) -> None:
        super().on_state()
        if self._backup.braking:
            self._backup.update(new_state=True)

    def after_step(self) -> None:
        if self._monitor and self._unchecked:
            (observation, command), self._unchecked = self._unchecked, None
            if self._monitor.update(observation, command, self.poses.age("hand")):
                raise _changed(self._monitor)

    def wind_down(self) -> bool:
        return super().wind_down() and not self.guard.moving and not self._backup.braking

    def last_word(self) -> None:
        if self._backup.braking:
            self._backup.let_go()
        self._backup.flush()

    def on_tick(self) -> None:
        if self.ticker.held_up():
            self.guard_heard = time.monotonic()
        elif self.guard.moving and self.guard_lost():
            self._backup.stop()
            # A guard that was only late must stop as well.
            self.release(self.guard.lease, "guard_node's heartbeat was late")
            self.get_logger().error("guard_node is dead or frozen: sending the safe command")
            self.end(CalibrationError("STOPPED", "guard_node is dead or frozen"))
            self.guard.moving, self.guard_heard = False, -np.inf
        elif self._backup.braking:
            self._backup.update(new_state=False)
        super().on_tick()

    def needs_joints(self) -> bool:
        return super().needs_joints() or self._guard_is_busy() or self._backup.braking

    def _guard_is_busy(self) -> bool:
        return self.guard.moving or (self.guard.wanted and not self.guard_lost())

    def _on_calibration(self, calibration: Calibration | None, why_not: str) -> None:
        self._policy = Policy(self.bundle, calibration, self.settings.speed) if calibration else None
        self._why_not = why_not
        self._backup.believe(calibration.arm(self.bundle) if calibration else None)
        self.end(PosecError(why_not or "a new calibration arrived"))
        self.activity = "ready" if calibration else "not calibrated"

    def _on_start(self) -> Future:
        """The reply comes once the arm is ours, or with the reason why it is not."""
        reply = Future()

        def answer(error: object) -> None:
            reply.set_result(Trigger.Response(success=not error, message=str(error or "started")))

        if self._policy is None or self.move:
            answer("an episode is under way" if self.move else self._why_not)
        else:
            move = self.begin(self._episode(self._policy))
            move.began.add_done_callback(lambda began: answer(began.result()))
            move.ended.add_done_callback(lambda ended: self._on_end(ended.result()) if move.lease else None)
        return reply

    def _episode(self, policy: Policy) -> Iterator[Step]:
        robot, sensed, speed, calibration = self.robot, self.sensed, self.settings.speed, policy.calibration
        self.activity, self._monitor, self._judge = "homing", None, Judge(robot)
        self.poses.believe(policy.controller.kinematics)
        monitor = Monitor(robot, self.bundle.manifest.trust, calibration.arm(self.bundle), calibration.pose_latency)
        yield from self._check_hand(monitor)
        yield from go_home(robot, sensed, speed)
        if self._reset_scene.service_is_ready():
            reply, until = self._reset_scene.call_async(Trigger.Request()), sensed.time + 5
            while not reply.done() and sensed.time < until:
                yield self._hold(robot.start)
        until = sensed.time + _SCENE_TIME
        while sensed.time < until:
            yield self._hold(robot.start)
        if not robot.effort and monitor.weigh(sensed.observation):
            raise _changed(monitor)
        check_task(robot, sensed.observation, policy.controller.kinematics)
        self.activity, self._monitor = "running", monitor
        for _ in range(robot.steps(robot.config.task.duration / speed)):
            if robot.config.task.judged != "end":
                self._judge.update(self._measured())
            command = policy(sensed.observation)
            self._unchecked = sensed.observation.copy(), command
            yield Step(command, robot.period)

    def _check_hand(self, monitor: Monitor) -> Iterator[Step]:
        """A longer tool could meet the table before an episode's monitor noticed it."""
        angles, until = self.joints.angles.copy(), self.sensed.time + _DOUBT_TIME
        while monitor.glance(self.sensed.observation, self.poses.age("hand")):
            if self.sensed.time > until:
                raise _changed(monitor)
            yield self._hold(angles)

    def _hold(self, angles: Array) -> Step:
        if not self.robot.effort:
            return Step(angles, self.robot.period)
        return brake(self.robot, self.joints.angles, self.joints.velocities, self.sensed.interval)._replace(
            duration=SERVO_PERIOD
        )

    def _measured(self) -> Array:
        observation = self.sensed.observation.copy()
        if self._policy and self.settings.tracker != "always":
            kinematics = self._policy.controller.kinematics
            observation[self.robot.layout.hand] = kinematics.to_tracker(kinematics.hand(self.joints.angles))
        return observation

    def _on_end(self, error: PosecError | None) -> None:
        self._judge.update(self._measured())
        result = EpisodeResult(distance=float(self._judge.miss), message=str(error or ""))
        result.success = not error and bool(self._judge.success())
        if getattr(error, "code", None) == "ARM_CHANGED":
            result.code, self._policy, self._why_not = EpisodeResult.ARM_CHANGED, None, str(error)
        elif error:
            result.code = EpisodeResult.STOPPED
        self.activity = "ready" if self._policy else "not calibrated"
        self._results.publish(result)


def _changed(monitor: Monitor) -> CalibrationError:
    return CalibrationError("ARM_CHANGED", f"the arm has changed: {monitor.describe()}. Calibrate again")


def main() -> None:
    run(PolicyNode)
