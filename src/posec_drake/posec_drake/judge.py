"""One cell, calibrated and run through the guard as the nodes would run it, but without a clock."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from posec.bundle import Bundle
from posec.calibration import Calibration
from posec.calibration.keeper import refuse_computed
from posec.calibration.probing import Procedure
from posec.calibration.recorder import Recorder
from posec.calibration.stated import Stated
from posec.control.modes import Step
from posec.episode import Episode
from posec.errors import CalibrationError, PosecError
from posec.policy import Policy
from posec.safety.clearance import Space
from posec.safety.guard import Guard
from posec.schema import Array
from posec.sensing.joints import JointState
from posec.sensing.poses import Sensed
from posec_drake.cell import Cell
from posec_drake.setups import draw_setup

STATE_PERIOD = 0.02  # s: the slowest joint states that POSEC takes
_REST = 0.3  # s between two moves
_POSE_TIMEOUT = 0.5  # s


class Verdict(NamedTuple):
    """`message` is why the cell was refused, was stopped, or missed its goal."""

    success: bool
    message: str


class Run:
    """`stated` replaces what the operator has measured. `watch` is called after each joint state."""

    def __init__(
        self,
        bundle: Bundle,
        condition: str,
        seed: int | list[int],
        speed: float = 1,
        obstacles: Mapping[str, Any] | None = None,
        **stated: object,
    ) -> None:
        rng, self.bundle, self._speed = np.random.default_rng(seed), bundle, speed
        self.cell = Cell(bundle, draw_setup(bundle, condition, rng), rng)
        self._stated = Stated.parse(dict(self.cell.setup.ruler) | stated, "stated")
        self._sensed, self._recorder = Sensed(bundle.robot), Recorder(bundle, speed, self._stated)
        self._space = Space(bundle.robot, obstacles)
        self._guard = Guard(bundle.robot, speed, max_load=bundle.manifest.trust.max_load, space=self._space)
        self.watch: Callable[[], object] = lambda: None
        self._wait(_POSE_TIMEOUT)

    def calibrate(self) -> Calibration:
        """Raises CalibrationError with any refusal or stop."""
        recorder = self._recorder = Recorder(self.bundle, self._speed, self._stated)
        procedure = Procedure(self.bundle, self._sensed, recorder, homes=False, external=True, space=self._space)
        for move in procedure.moves():
            self._move(move.steps, move.arm, ["hand"] * self._stated.tracks_hand)
        recorder.on = False
        return refuse_computed(self.bundle, Calibration.from_samples(self.bundle, recorder.recording()))

    def episode(self, calibration: Calibration) -> Verdict:
        """From the start pose, with a new layout."""
        robot, cell, tracked = self.bundle.robot, self.cell, self._stated.tracks_hand
        cell.place_arm(robot.start)
        cell.lay_out()
        self._wait(_POSE_TIMEOUT)
        episode = Episode(Policy(self.bundle, calibration, self._speed, self._space), self._sensed, tracked)
        try:
            self._move(
                episode.steps(), calibration.arm(self.bundle), robot.layout.points[not tracked :], episode.after_step
            )
        except PosecError as error:
            return Verdict(False, str(error))
        miss = cell.miss()
        return (
            Verdict(True, "") if miss < robot.config.task.radius else Verdict(False, f"missed by {miss * 100:.1f} cm")
        )

    def _move(
        self, steps: Iterator[Step], arm: Array | None, points: list[str], after_step: Callable[[], None] = lambda: None
    ) -> None:
        guard, sensed, due = self._guard, self._sensed, 0.0
        guard.set_arm_estimate(arm)
        guard.begin()
        try:
            while guard.moving:
                if silent := [point for point in points if sensed.age(point) > _POSE_TIMEOUT]:
                    raise CalibrationError("NO_DATA", f"the {silent[0]} fell silent")
                if sensed.time > due - STATE_PERIOD / 2:
                    if (step := next(steps, None)) is None:
                        return
                    guard.on_request(step.command.copy())
                    due = sensed.time + step.duration
                    after_step()
                self._tick()
            raise CalibrationError(guard.stops[()].code, guard.stops[()].reason)
        finally:
            guard.stop(sensed.time)
            self._wait(_REST)

    def _wait(self, seconds: float) -> None:
        for _ in range(round(seconds / STATE_PERIOD)):
            self._tick()

    def _tick(self) -> None:
        cell, sensed, guard = self.cell, self._sensed, self._guard
        if guard.has_state:
            self._recorder.add_state(guard.state, cell.time, sensed.efforts)
            if guard.busy and (step := guard.command(cell.time)):
                points = [step.command] if step.origin is None else [step.origin, step.command]
                cell.command(np.array([0, step.duration][-len(points) :]), np.array(points))
        for pose in cell.advance(STATE_PERIOD):
            sensed.position(pose.point)[:], sensed.pose_times[pose.point] = pose.position, pose.stamp
            self._recorder.add_pose(pose.stamp, pose.stamp, pose.position, pose.point)
        angles, velocities, sensed.efforts[:] = cell.joints()
        sensed.take_joints(state := JointState(cell.time, angles, velocities, STATE_PERIOD))
        guard.on_state(cell.time, state)
        self.watch()
