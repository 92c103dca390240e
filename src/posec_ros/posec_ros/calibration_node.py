"""Serves the `calibrate` action, and publishes the latched `calibration`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle

from posec.calibration import Calibration
from posec.describe import caveats
from posec.errors import CalibrationError, PosecError
from posec.motion import Step, check_gravity, go_home, probe
from posec.plausibility import check_arm
from posec_msgs import msg
from posec_msgs.action import Calibrate
from posec_ros.messages import to_message
from posec_ros.mover import Move, Mover
from posec_ros.node import LATCHED, run
from posec_ros.recorder import Recorder
from posec_ros.store import Store


class CalibrationNode(Mover):
    def __init__(self) -> None:
        super().__init__("calibration_node")
        self._store = Store(self)
        self._recording: Recorder | None = None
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

    def check_scene(self) -> None:
        check_arm(self.robot, self.sensed.observation)

    def on_state(self) -> None:
        self._heed_cancel()
        super().on_state()
        if self._recording:
            self._recording.states.append(
                [self.sensed.time, self.joints.stamp, *self.joints.angles, *self.joints.velocities]
            )

    def on_pose(self, point: str, stamp: float) -> None:
        if self._recording:
            self._recording.poses.append([self.now(), stamp, *self.poses.positions[point]])

    def on_tick(self) -> None:
        self._heed_cancel()
        super().on_tick()

    def _heed_cancel(self) -> None:
        if self._goal and self._goal.is_cancel_requested:
            self.end(CalibrationError("CANCELED", "the calibration was canceled"))

    def _on_goal(self, _: Calibrate.Goal) -> GoalResponse:
        if self._busy:
            self.get_logger().warning("rejected a goal: a calibration is under way")
            return GoalResponse.REJECT
        self._busy = True
        return GoalResponse.ACCEPT

    async def _execute(self, goal: ServerGoalHandle) -> Calibrate.Result:
        self._goal, before = goal, self.activity
        try:
            calibration = await self._measure(goal)
        except PosecError as error:
            code, self.activity = getattr(error, "code", "NO_DATA"), before
            self.get_logger().error(f"calibration failed ({code}): {error}")
            if code in ("POOR_FIT", "OUT_OF_FAMILY"):
                self._withdraw(str(error))
            (goal.canceled if goal.is_cancel_requested else goal.abort)()
            return Calibrate.Result(error_code=getattr(Calibrate.Result, code), message=str(error))
        finally:
            self._goal, self._recording, self._busy = None, None, False
        message = self._publish(calibration)
        try:
            note = f"saved as {self._store.save(calibration)}"
        except OSError as error:
            note = f"could not be saved in {self._store.folder}: {error.strerror}"
        note = ". ".join([note, *caveats(self.bundle, calibration)])
        self.get_logger().info(f"calibrated, and {note}")
        goal.succeed()
        return Calibrate.Result(message=note, calibration=message)

    async def _measure(self, goal: ServerGoalHandle, first: Move | None = None) -> Calibration:
        move = self.begin(self._steps(goal, recorder := Recorder()))
        if first:
            move.stops = first.stops  # so that a stop between the two still counts
        if error := await move.ended:
            raise error
        try:
            return Calibration.from_samples(self.bundle, recorder.samples(self.settings.speed))
        except CalibrationError as refusal:
            # A late command that we cannot see looks like friction. It seldom happens twice.
            if first or refusal.code != "OUT_OF_FAMILY" or self.robot.family.geometric.all():
                raise
            self.get_logger().warning(f"probing once more, to confirm: {refusal}")
        return await self._measure(goal, move)

    def _steps(self, goal: ServerGoalHandle, recorder: Recorder) -> Iterator[Step]:
        robot, sensed, speed = self.robot, self.sensed, self.settings.speed
        probes = np.array(self.bundle.manifest.probes)

        def report(phase: str, done: int) -> None:
            self.activity = phase
            goal.publish_feedback(Calibrate.Feedback(phase=phase, probes_done=done, probe_count=len(probes)))

        report("homing", 0)
        yield from check_gravity(robot, sensed)
        yield from go_home(robot, sensed, speed)
        yield from check_gravity(robot, sensed)
        self._recording, each = recorder, robot.steps(robot.config.probes.duration / speed)
        for index, step in enumerate(probe(robot, probes, sensed, speed)):
            if index % each == 0:
                report("probing", index // each)
            recorder.steps.append(sensed.time)
            yield step
        recorder.states.append([sensed.time, self.joints.stamp, *self.joints.angles, *self.joints.velocities])
        recorder.steps.append(sensed.time)
        self._recording = None
        report("returning", len(probes))
        yield from go_home(robot, sensed, speed)

    def _publish(self, calibration: Calibration) -> msg.Calibration:
        self.activity, message = "calibrated", to_message(calibration)
        self._published.publish(message)
        return message

    def _reload(self) -> None:
        named = self.settings.calibration_file
        unknown_arm = self.settings.driver == "sim" and self.settings.arm_seed is None
        if not named and unknown_arm:
            return
        if path := Path(named).expanduser() if named else self._store.latest():
            try:
                calibration = Calibration.load(path)
                calibration.arm(self.bundle)
                slowed = calibration.samples and calibration.samples.speed < self.settings.speed == 1
                if slowed and not named and not self.robot.family.geometric.all():
                    raise PosecError("it was made with slowed probes, which measure only geometry. Calibrate again")
            except PosecError as error:
                if named:
                    raise
                self.get_logger().error(f"the saved calibration is not used: {error}")
            else:
                self._publish(calibration)
                self.get_logger().info(
                    ". ".join([f"loaded the calibration {path}", *caveats(self.bundle, calibration)])
                )

    def _on_episode(self, result: msg.EpisodeResult) -> None:
        if result.code == msg.EpisodeResult.ARM_CHANGED:
            self._withdraw(result.message)

    def _withdraw(self, reason: str) -> None:
        self.activity = "not calibrated"
        self._published.publish(msg.Calibration(bundle_id=self.bundle.id, bundle_name=self.bundle.name))
        try:
            self._store.withdraw(reason)
        except OSError as error:
            self.get_logger().error(f"cannot mark the saved calibration as withdrawn: {error}")


def main() -> None:
    run(CalibrationNode)
