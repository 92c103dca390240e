"""One episode on one arm, from the checks before it to its result. It has no clock: its driver takes each step."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from posec.control.judge import Judge
from posec.control.modes import Step, mode_of
from posec.control.motion import check_gravity, hold
from posec.errors import CalibrationError, PosecError
from posec.homing import go_home
from posec.monitor import Monitor
from posec.policy import Policy
from posec.schema import Array
from posec.sensing.poses import Sensed
from posec.sensing.scene import SceneCheck, check_task

_RESET_TIME = 5.0  # s for a simulator to lay a new scene out
_SCENE_TIME = 0.3  # s for the arm to settle, and the poses of a new scene to arrive
_DOUBT_TIME = 0.4  # s for which a gap must last, so that a wild pose withdraws no calibration


class Result(NamedTuple):
    """`message` is the reason for any failure."""

    success: bool
    distance: float
    message: str


class Episode:
    """`reset_scene` asks a simulator for a new scene, and returns a test of whether that is there yet."""

    def __init__(
        self,
        policy: Policy,
        sensed: Sensed,
        tracks_hand: bool = True,
        reset_scene: Callable[[], Callable[[], bool]] | None = None,
    ) -> None:
        self._controller, self._sensed, self._robot = policy.controller, sensed, sensed.robot
        self._tracks_hand, self._reset_scene, self._limits = tracks_hand, reset_scene, policy.limits
        bundle, calibration = policy.bundle, policy.calibration
        self._latency = max(calibration.pose_latency, 0)
        arm, trust = calibration.arm(bundle), bundle.manifest.trust
        # One for the check before homing, and one for the episode, since each needs an unbroken history.
        self._first_monitor, self._monitor = (
            Monitor(self._robot, trust, arm, calibration.pose_latency, limits=policy.limits) for _ in range(2)
        )
        self._scene, self._judge = SceneCheck(self._robot, self._controller.kinematics), Judge(self._robot)
        self._unchecked: tuple[Array, Array, float, float] | None = None
        self.phase = "homing"

    def steps(self) -> Iterator[Step]:
        robot, sensed, controller = self._robot, self._sensed, self._controller
        if self._tracks_hand:
            yield from self._check_hand()
        yield from check_gravity(sensed)
        yield from go_home(sensed, self._limits, controller.speed)
        if self._reset_scene:
            yield from hold(sensed, robot.start, _RESET_TIME, self._reset_scene())
        yield from hold(sensed, robot.start, _SCENE_TIME + self._latency)
        if self._monitor.check_payload(sensed.observation):
            raise _alarm(self._monitor)
        check_task(robot, sensed.observation, controller.kinematics, robot.layout.points)
        self.phase = "running"
        for _ in range(robot.steps(robot.config.task.duration / controller.speed)):
            observation = self._scene.update(sensed.observation)
            if self._scene.lost:
                raise CalibrationError("NO_DATA", self._scene.describe())
            if robot.config.task.judged != "end":
                self._judge.update(self._placed(observation))
            command = controller(observation)
            self._unchecked = observation, command, sensed.age("hand") if self._tracks_hand else np.inf, sensed.time
            yield Step(command, robot.period)

    def after_step(self) -> None:
        """Call once each step has gone out, so that the monitor does not delay it."""
        unchecked, self._unchecked = self._unchecked, None
        if unchecked and self._monitor.update(*unchecked):
            raise _alarm(self._monitor)

    def result(self, error: PosecError | None) -> Result:
        """`error` is what ended the episode early, if anything did."""
        observation = self._sensed.observation
        self._judge.update(self._placed(self._scene.update(observation) if self.phase == "running" else observation))
        success = not error and bool(self._judge.success())
        return Result(success, float(self._judge.miss), "" if success else str(error or self._judge.describe_miss()))

    def _check_hand(self) -> Iterator[Step]:
        """A longer tool could meet the table before the episode's monitor noticed it."""
        sensed, monitor, mode = self._sensed, self._first_monitor, mode_of(self._robot)
        angles, until = sensed.angles.copy(), sensed.time + _DOUBT_TIME + self._latency
        while monitor.check_hand_before_moving(sensed.observation, sensed.age("hand"), sensed.time):
            if sensed.time > until:
                raise _alarm(monitor)
            yield mode.hold(angles, sensed)

    def _placed(self, observation: Array) -> Array:
        """In the task's frame, and with the tool's tip for the hand."""
        points = self._controller.observer.view(observation, self._tracks_hand).points
        return np.concatenate([observation[: self._robot.layout.hand.start], *points])


def _alarm(monitor: Monitor) -> CalibrationError:
    if np.isnan(monitor.hand_gap):
        return CalibrationError("NO_DATA", f"{monitor.describe()}, so its calibration cannot be checked")
    if monitor.new_latency() is not None:
        return CalibrationError("NO_DATA", f"{monitor.describe()}. Mend the tracker, or calibrate again")
    return CalibrationError("ARM_CHANGED", f"the arm has changed: {monitor.describe()}. Calibrate again")
