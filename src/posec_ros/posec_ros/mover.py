"""A node that moves the arm through the guard, one stepper at a time."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from rclpy.task import Future

from posec.control.modes import Step
from posec.errors import CalibrationError, PosecError
from posec.preflight import JOINTS, Finding, Preflight
from posec.safety.arbiter import IDLE_TIMEOUT, Ticket
from posec_msgs.msg import Command, GuardState, Heartbeat
from posec_msgs.srv import Acquire
from posec_ros.graph import simulation_may_ask
from posec_ros.joint_reader import JointReader
from posec_ros.node import BEAT, LINGER, SENSOR, PosecNode, Ticker
from posec_ros.pose_reader import PoseReader

# DDS repeats a missed announcement only every 3 s.
_PATIENCE = 3.5  # s for inputs to show up, once the operator has asked
_DISCOVERY_TIME = 8.0  # s after starting
_ANSWER_TIME = 1.0  # s


@dataclass
class Move:
    """`began` and `ended` resolve to None, or to the error that prevented or ended the move."""

    steps: Iterator[Step]
    ticket: Ticket
    preflight: Preflight
    deadline: float
    arm: Sequence[float]
    began: Future = field(default_factory=Future)
    ended: Future = field(default_factory=Future)
    requested: bool = False
    lease: int = 0
    due: float | None = None


class Mover(PosecNode):
    """Steps are taken when a joint state arrives, so that each command is made from a state that is new."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.activity = "not calibrated"
        self.bundle.open_graphs()
        self.move: Move | None = None
        self.ticket: Ticket | None = None
        self.guard, self.guard_heard = GuardState(), -float("inf")
        self.joints = JointReader(self, self.on_state)
        self.sensed = self.joints.sensed
        self.poses = PoseReader(self, self.sensed, [*self.points(), *self.optional_points()], self.on_pose)
        self._jumps, self._born = 0, time.monotonic()
        self._beat = self._needed_joints = self._needed_poses = 0.0
        self._requests = self.create_publisher(Command, "requested_command", 10)
        self._heartbeats = self.create_publisher(Heartbeat, "heartbeat", SENSOR)
        self._acquire = self.create_client(Acquire, "guard/acquire")
        self.create_subscription(GuardState, "guard/state", self._on_guard, SENSOR)
        self.ticker = Ticker(self, self.on_tick)

    def points(self) -> list[str]:
        """The poses without which this node moves nothing."""
        return ["hand"] * (self.settings.tracker != "none")

    def optional_points(self) -> list[str]:
        return []

    def needs_joints(self) -> bool:
        return self.move is not None

    def findings(self, preflight: Preflight) -> Iterator[Finding]:
        """Any problem among these refuses the move."""
        kinematics = self.robot.chain.of(np.array(self.move.arm)) if self.move and self.move.arm else None
        return preflight.findings(time.monotonic(), (), kinematics, self.settings.driver != "sim")

    def on_pose(self, point: str, stamp: float) -> None:
        if self.move and not self.move.requested:
            self.move.preflight.note(point, self.sensed.pose_times[point])

    def after_step(self) -> None:
        """Work that can wait until the request has gone out."""

    def take_ticket(self) -> None:
        """Call the moment that an operator asks. Any stop from now on ends the moves that they asked for."""
        self.ticket = Ticket(time.monotonic())
        if not self.guard_lost():
            self._is_void(self.ticket)

    def begin(self, steps: Iterator[Step], arm: Sequence[float] = ()) -> Move:
        """`arm` holds the parameters of the calibration that the move rests on, if it does."""
        assert self.ticket
        deadline = max(time.monotonic() + _PATIENCE, self._born + _DISCOVERY_TIME)
        poses = {point: self.poses.filters[point] for point in self.points()}
        preflight = Preflight(self.sensed, self.joints.filter, poses, bool(self.space.stated))
        self.move = Move(steps, self.ticket, preflight, deadline, arm)
        self.ticker.pace(True)
        return self.move

    def end(self, error: PosecError | None = None) -> None:
        move, self.move = self.move, None
        if move is None:
            return
        if move.lease:
            self.release(move.lease, str(error or ""))
        else:
            move.began.set_result(error)
        move.ended.set_result(error)

    def release(self, lease: int, fault: str = "") -> None:
        self._requests.publish(Command(lease=lease, release=True, fault=fault))

    def guard_lost(self) -> bool:
        return time.monotonic() - self.guard_heard > (
            self.settings.heartbeat_timeout if self.guard.moving else IDLE_TIMEOUT
        )

    def on_state(self) -> None:
        move, now = self.move, self.sensed.time
        if move and not move.requested:
            move.preflight.note(JOINTS, now)
        # A little early, so that jitter cannot make a step wait for the state after the one that is meant.
        if move is None or not move.lease or (move.due is not None and now < move.due - self.sensed.interval / 2):
            return
        try:
            self._check()
            if (step := next(move.steps, None)) is None:
                return self.end()
            self._requests.publish(Command(lease=move.lease, values=step.command.tolist(), duration=step.duration))
            on_time = move.due is not None and now < move.due + step.duration / 2
            move.due = (move.due if move.due and on_time else now) + step.duration
            self.after_step()
        except PosecError as error:
            self.end(error)

    def on_tick(self) -> None:
        now, move = time.monotonic(), self.move
        if now - self._beat > BEAT:
            self._beat = now
            self._heartbeats.publish(
                Heartbeat(
                    node=self.get_name(),
                    state=self.activity,
                    wants_arm=move is not None,
                    hears_joints=not self.joints.filter.problem(now),
                )
            )
        self._needed_joints = now if self.needs_joints() else self._needed_joints
        self._needed_poses = now if move else self._needed_poses
        self.joints.listen(now - self._needed_joints < LINGER)
        self.poses.listen(now - self._needed_poses < LINGER)
        self.ticker.pace(self.needs_joints() or (self.guard.moving and not self.guard_lost()))
        try:
            if move and move.lease:
                self._check()
            elif move:
                self._ask(move)
        except PosecError as error:
            self.end(error)

    def wind_down(self) -> bool:
        # One more round after a move ends, for its result to go out.
        moving, reason = self.move is not None, f"{self.get_name()} is shutting down"
        self.end(CalibrationError("STOPPED", reason))
        if self.guard.lease:
            # Sooner than the guard would miss our heartbeat.
            self.release(self.guard.lease, reason)
        return not moving

    def _check(self) -> None:
        if self.move and self.move.lease and self.joints.filter.jumps != self._jumps:
            raise CalibrationError("STOPPED", self.joints.filter.last_jump)
        if problem := self.joints.filter.problem(time.monotonic()) or self.poses.problem(self.points()):
            raise CalibrationError("NO_DATA", problem)
        if self.guard_lost():
            raise CalibrationError("STOPPED", "guard_node is not running, or is frozen")

    def _ask(self, move: Move) -> None:
        """Ask the guard for the arm, once all is ready or the wait is over."""
        patient = time.monotonic() < move.deadline
        if move.requested or not self._acquire.service_is_ready() or move.ticket.stops is None:
            if time.monotonic() > move.deadline + _ANSWER_TIME:
                self._check()
                raise CalibrationError("REFUSED", "guard_node does not answer")
            return
        if patient and (
            self.guard_lost() or (not self.guard.lease and (self.guard.moving or not self.guard.connected))
        ):
            return
        if self.settings.driver != "sim" and simulation_may_ask(self):
            raise CalibrationError("REFUSED", "a real arm's nodes run in this namespace. Give the simulation another")
        self.poses.place_fixed_frames()
        if problems := [finding for finding in self.findings(move.preflight) if finding.problem]:
            if patient and any(finding.may_pass for finding in problems):
                return
            raise CalibrationError("NO_DATA", f"the preflight failed on {problems[0].subject}: {problems[0].problem}")
        move.requested, self.poses.searching = True, False
        request = Acquire.Request(node=self.get_name(), bundle_id=self.bundle.id, stops=move.ticket.stops, arm=move.arm)
        self._acquire.call_async(request).add_done_callback(lambda reply: self._on_lease(move, reply.result()))

    def _on_lease(self, move: Move, reply: Acquire.Response) -> None:
        if move is not self.move:
            self.release(reply.lease)
        elif not reply.lease:
            self.end(CalibrationError("REFUSED", reply.message))
        else:
            move.lease, self._jumps = reply.lease, self.joints.filter.jumps
            move.began.set_result(None)

    def _on_guard(self, state: GuardState) -> None:
        self.guard, self.guard_heard = state, time.monotonic()
        if state.moving or state.wanted:
            self.ticker.pace(True)
        if self.ticket and self._is_void(self.ticket):
            self.end(CalibrationError(state.code or "STOPPED", state.fault or "guard_node restarted"))

    def _is_void(self, ticket: Ticket) -> bool:
        return ticket.is_void(self.guard_heard, self.guard.instance, self.guard.stops, self.guard.since_stop)
