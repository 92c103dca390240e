"""Runs episodes of the calibrated mixture, and stands in for a guard that dies."""

import time
from collections.abc import Callable, Iterator
from typing import override

import numpy as np
from rclpy.task import Future
from std_srvs.srv import Trigger

from posec.calibration import Calibration
from posec.episode import Episode
from posec.errors import CalibrationError, PosecError
from posec.policy import Policy
from posec.preflight import Finding, Preflight
from posec.safety.outputs import TICK
from posec.safety.stand_in import StandIn
from posec_msgs.msg import EpisodeResult
from posec_ros.command_topics import Commander
from posec_ros.messages import follow_calibration
from posec_ros.mover import Mover
from posec_ros.node import run


class PolicyNode(Mover):
    def __init__(self) -> None:
        super().__init__("policy_node")
        self._policy: Policy | None = None
        self._episode: Episode | None = None
        self._why_not = "the arm is not calibrated. Send a calibrate goal first"
        self._stand_in, self._commander = StandIn(self.settings.guard(self.bundle, self.space)), Commander(self)
        self._results = self.create_publisher(EpisodeResult, "episode_result", 10)
        self._reset_scene = self.create_client(Trigger, "sim/reset_scene")
        follow_calibration(self, self._on_calibration)
        self.serve_later(Trigger, "start", self._on_start)

    @override
    def points(self) -> list[str]:
        return [point for point in self.robot.layout.points if point != "hand" or self.settings.tracker == "always"]

    @override
    def findings(self, preflight: Preflight) -> Iterator[Finding]:
        assert self._policy
        external = self.settings.driver != "sim"
        # A simulator lays the object out only once the arm is home.
        scene = self.robot.layout.points[1:] if external and not self._reset_scene.service_is_ready() else ["goal"]
        return preflight.findings(time.monotonic(), scene, self._policy.controller.kinematics, external)

    @override
    def needs_joints(self) -> bool:
        guard_is_busy = self.guard.moving or (self.guard.wanted and not self.guard_lost())
        return super().needs_joints() or guard_is_busy or self._stand_in.active

    @override
    def on_state(self) -> None:
        super().on_state()
        self._stand_in.guard.on_state(time.monotonic(), self.joints.filter.state)
        self._stand_by()

    @override
    def after_step(self) -> None:
        if self._episode:
            self.activity = self._episode.phase
            self._episode.after_step()

    @override
    def on_tick(self) -> None:
        now = time.monotonic()
        if self.ticker.held_up():
            self.guard_heard = now
            self._stand_in.guard.thaw(now)
        elif self.guard.moving and self.guard_lost():
            self._stand_in.take_over(now, np.array(self.guard.command) if self.guard.command else None)
            self._stand_by()
            # A guard that was only late must stop as well.
            self.release(self.guard.lease, "guard_node's heartbeat was late")
            self.get_logger().error("guard_node is dead or frozen: sending the safe command")
            self.end(CalibrationError("STOPPED", "guard_node is dead or frozen"))
            self.guard.moving, self.guard_heard = False, -np.inf
        self._stand_by()
        super().on_tick()

    @override
    def wind_down(self) -> bool:
        return super().wind_down() and not self.guard.moving and not self._stand_in.active

    @override
    def on_shutdown(self) -> None:
        while self._stand_in.active:
            self._stand_in.guard.retire()
            self._stand_by()
            time.sleep(TICK)
        self._commander.flush()

    def _stand_by(self) -> None:
        self._commander.send(self._stand_in.command(time.monotonic()))

    def _on_calibration(self, calibration: Calibration | None, why_not: str) -> None:
        self.end(PosecError(why_not or "a new calibration arrived"))
        self._policy = Policy(self.bundle, calibration, self.settings.speed, self.space) if calibration else None
        self._why_not, self.activity = why_not, "ready" if calibration else "not calibrated"
        self._stand_in.guard.set_arm_estimate(calibration.arm(self.bundle) if calibration else None)
        if self._policy:
            self.poses.set_arm_estimate(self._policy.controller.kinematics, self._policy.calibration.frame)

    def _on_start(self) -> Future:
        """The reply comes once the arm is ours, or with the reason why it is not."""
        reply = Future()

        def answer(error: object) -> None:
            reply.set_result(Trigger.Response(success=not error, message=str(error or "started")))

        if self._policy is None or self.move:
            answer("an episode is under way" if self.move else self._why_not)
        else:
            self.take_ticket()
            episode = self._episode = Episode(self._policy, self.sensed, "hand" in self.points(), self._ask_for_scene)
            move = self.begin(episode.steps(), self._policy.calibration.arm(self.bundle).tolist())
            move.began.add_done_callback(lambda began: answer(began.result()))
            move.ended.add_done_callback(lambda ended: self._on_end(episode, ended.result()) if move.lease else None)
        return reply

    def _ask_for_scene(self) -> Callable[[], bool]:
        if not self._reset_scene.service_is_ready():
            return lambda: True
        return self._reset_scene.call_async(Trigger.Request()).done

    def _on_end(self, episode: Episode, error: PosecError | None) -> None:
        result = EpisodeResult(**episode.result(error)._asdict())
        if getattr(error, "code", None) == "ARM_CHANGED":
            result.code, self._policy, self._why_not = EpisodeResult.ARM_CHANGED, None, str(error)
        elif error:
            result.code = EpisodeResult.STOPPED
        self.activity = "ready" if self._policy else "not calibrated"
        self._results.publish(result)


def main() -> None:
    run(PolicyNode)
