"""Serves the `calibrate` action, and publishes the latched `calibration`."""

import os
from collections.abc import Iterator
from glob import escape
from pathlib import Path
from typing import override

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle

from posec.calibration import Calibration
from posec.calibration.keeper import Keeper
from posec.calibration.probing import Procedure
from posec.calibration.recorder import Recorder
from posec.calibration.store import Store
from posec.control.modes import mode_of
from posec.errors import CalibrationError, PosecError
from posec.model.parameters import Table
from posec.preflight import Finding, Preflight
from posec.report.describe import caveats
from posec_msgs import msg
from posec_msgs.action import Calibrate
from posec_ros.messages import to_message
from posec_ros.mover import Mover
from posec_ros.node import LATCHED, run


class CalibrationNode(Mover):
    def __init__(self) -> None:
        super().__init__("calibration_node")
        self._keeper = Keeper(self.bundle, self._store(), self.settings.driver != "sim", self.settings.stated)
        self._recorder = Recorder(self.bundle, self.settings.speed)
        self._goal: ServerGoalHandle | None = None
        self._busy = False
        self._published = self.create_publisher(msg.Calibration, "calibration", LATCHED)
        self.create_subscription(msg.EpisodeResult, "episode_result", self._on_episode, 10)
        self._reload()
        self._server = ActionServer(
            self,
            Calibrate,
            "calibrate",
            self._execute,
            goal_callback=self._on_goal,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    @override
    def optional_points(self) -> list[str]:
        """Object and goal show where the table is."""
        return self.robot.layout.points[1:] if self.robot.family.of_kind(Table).any() else []

    @override
    def findings(self, preflight: Preflight) -> Iterator[Finding]:
        if hand := preflight.hand():
            self._keeper.see_hand(*hand, self.poses.frame)
        return super().findings(preflight)

    @override
    def on_state(self) -> None:
        self._heed_cancel()
        super().on_state()
        self._recorder.add_state(self.joints.filter.state, self.joints.filter.stamp, self.sensed.efforts)

    @override
    def on_pose(self, point: str, stamp: float) -> None:
        super().on_pose(point, stamp)
        self._recorder.add_pose(self.sensed.pose_times[point], stamp, self.sensed.position(point), point)

    @override
    def on_tick(self) -> None:
        self._heed_cancel()
        super().on_tick()

    def _store(self) -> Store:
        settings, bundle = self.settings, self.bundle
        root = settings.calibration_folder or Path(os.environ.get("ROS_HOME", "~/.ros"), "posec")
        # A simulated arm's calibration must never reach a real arm, or another simulated one.
        arm, others = (
            (f"sim-{settings.arm_seed}", f"{escape(bundle.name)}-*") if settings.driver == "sim" else ("arm", "*")
        )
        return Store(
            Path(root, self.get_namespace().strip("/"), arm, f"{bundle.name}-{bundle.id}").expanduser(), others
        )

    def _heed_cancel(self) -> None:
        if self._goal and self._goal.is_cancel_requested:
            self.end(CalibrationError("CANCELED", "the calibration was canceled"))

    def _on_goal(self, _: Calibrate.Goal) -> GoalResponse:
        if self._busy:
            self.get_logger().warning("rejected a goal: a calibration is under way")
            return GoalResponse.REJECT
        self._busy = True
        self.take_ticket()
        return GoalResponse.ACCEPT

    async def _execute(self, goal: ServerGoalHandle) -> Calibrate.Result:
        self._goal, before = goal, self.activity
        try:
            calibration = await self._measure(goal)
        except PosecError as error:
            code, self.activity = getattr(error, "code", "NO_DATA"), before
            self.get_logger().error(f"calibration failed ({code}): {error}")
            if self._keeper.casts_doubt(code):
                self._withdraw(str(error))
            (goal.canceled if goal.is_cancel_requested else goal.abort)()
            return Calibrate.Result(error_code=getattr(Calibrate.Result, code), message=str(error))
        finally:
            self._goal, self._recorder.on, self._busy = None, False, False
        message = self._publish(calibration)
        note = ". ".join([self._keeper.adopt(calibration), *caveats(self.bundle, calibration)])
        self.get_logger().info(f"calibrated, and {note}")
        goal.succeed()
        return Calibrate.Result(message=note, calibration=message)

    async def _measure(self, goal: ServerGoalHandle, confirming: bool = False) -> Calibration:
        def report(phase: str, done: int) -> None:
            self.activity, count = phase, len(self.bundle.manifest.probes)
            goal.publish_feedback(Calibrate.Feedback(phase=phase, probes_done=done, probe_count=count))

        recorder = self._recorder = Recorder(self.bundle, self.settings.speed, self.settings.stated)
        external = self.settings.driver != "sim"
        procedure = Procedure(self.bundle, self.sensed, recorder, report, external=external, space=self.space)
        self.poses.searching = self.robot.finds_tracker
        for steps, arm in procedure.moves():
            if error := await self.begin(steps, () if arm is None else arm.tolist()).ended:
                raise error
        recorder.frame = self.poses.frame
        try:
            return self._keeper.fit(recorder.recording())
        except CalibrationError as refusal:
            # A late command that we cannot see looks like friction. It seldom happens twice.
            under_torques = mode_of(self.robot).sends == "torques" and self.robot.family.dynamic.any()
            if confirming or refusal.code != "OUT_OF_FAMILY" or not under_torques:
                raise
            self._keeper.note_refusal(refusal.code)
            self.get_logger().warning(f"probing once more, to confirm: {refusal}")
        return await self._measure(goal, confirming=True)

    def _publish(self, calibration: Calibration) -> msg.Calibration:
        self.activity, message = "calibrated", to_message(calibration)
        self._published.publish(message)
        return message

    def _reload(self) -> None:
        settings, path = self.settings, None
        if settings.calibration_file:
            self._keeper.load(path := Path(settings.calibration_file).expanduser())
        elif settings.driver != "sim" or settings.arm_seed is not None:
            try:
                path = self._keeper.load_newest()
            except PosecError as error:
                self.get_logger().error(f"the saved calibration is not used: {error}")
        if calibration := self._keeper.in_force:
            self._publish(calibration)
            self.get_logger().info(". ".join([f"loaded the calibration {path}", *caveats(self.bundle, calibration)]))

    def _on_episode(self, result: msg.EpisodeResult) -> None:
        if result.code == msg.EpisodeResult.ARM_CHANGED:
            self._withdraw(result.message)

    def _withdraw(self, reason: str) -> None:
        self.activity = "not calibrated"
        self._published.publish(msg.Calibration(bundle_id=self.bundle.id, bundle_name=self.bundle.name))
        if remark := self._keeper.withdraw(reason):
            self.get_logger().error(remark)


def main() -> None:
    run(CalibrationNode)
