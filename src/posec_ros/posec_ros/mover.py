"""A node that moves the arm through the guard, one stepper at a time."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from rclpy.task import Future

from posec.errors import CalibrationError, PosecError
from posec.motion import Step
from posec_msgs.msg import Command, GuardState, Heartbeat
from posec_msgs.srv import Acquire
from posec_ros.joint_reader import JointReader
from posec_ros.node import HEARTBEAT_PERIOD, SENSOR, PosecNode
from posec_ros.pose_reader import PoseReader

_PATIENCE = 3.0  # s for inputs to show up, once the operator has asked


@dataclass
class Move:
    steps: Iterator[Step]
    stops: int | None
    asked: float = field(default_factory=time.monotonic)
    ended: Future = field(default_factory=Future)
    requested: bool = False
    lease: int = 0
    due: float | None = None


class Mover(PosecNode):
    """Steps are taken when a joint state arrives, so that each command is made from a state that is new."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.activity = "not calibrated"
        self.move: Move | None = None
        self.guard, self.guard_heard = GuardState(), -float("inf")
        self.joints = JointReader(self, self.on_state)
        self.sensed = self.joints.sensed
        self.poses = PoseReader(self, self.sensed, self.points(), self.on_pose)
        self._jumps, self._born = 0, time.monotonic()
        self._requests = self.create_publisher(Command, "requested_command", 10)
        self._heartbeats = self.create_publisher(Heartbeat, "heartbeat", SENSOR)
        self._acquire = self.create_client(Acquire, "guard/acquire")
        self.create_subscription(GuardState, "guard/state", self._on_guard, SENSOR)
        self.every(HEARTBEAT_PERIOD, self.on_beat)

    def points(self) -> list[str]:
        """The poses that this node reads."""
        return ["hand"]

    def check_scene(self) -> None:
        """Raise PosecError if the measurements rule out a move."""

    def on_pose(self, point: str, stamp: float) -> None:
        pass

    def after_step(self) -> None:
        """Work that can wait until the request has gone out."""

    def begin(self, steps: Iterator[Step]) -> Future:
        """The future resolves to None, or to the error that prevented or ended the move."""
        self.move = Move(steps, None if self.guard_lost() else self.guard.stops)
        return self.move.ended

    def end(self, error: PosecError | None = None) -> None:
        move, self.move = self.move, None
        if move is None:
            return
        if move.lease:
            self._requests.publish(Command(lease=move.lease, release=True, fault=str(error or "")))
        move.ended.set_result(error)

    def guard_lost(self) -> bool:
        return time.monotonic() - self.guard_heard > self.settings.heartbeat_timeout

    def on_state(self) -> None:
        move, now = self.move, self.sensed.time
        # A little early, so that jitter cannot make a step wait for the state after the one that is meant.
        if (
            move is None
            or not move.lease
            or (move.due is not None and now < move.due - self.sensed.interval / 2)
        ):
            return
        try:
            self._check()
            step = next(move.steps, None)
        except PosecError as error:
            return self.end(error)
        if step is None:
            return self.end()
        self._requests.publish(
            Command(lease=move.lease, values=step.command.tolist(), duration=step.duration)
        )
        late = move.due is None or now > move.due + step.duration / 2
        move.due = (now if late else move.due or now) + step.duration
        try:
            self.after_step()
        except PosecError as error:
            self.end(error)

    def on_beat(self) -> None:
        self._heartbeats.publish(Heartbeat(node=self.get_name(), state=self.activity))
        if (move := self.move) is None:
            return
        try:
            if move.lease:
                self._check()
            else:
                self._ask(move)
        except PosecError as error:
            self.end(error)

    def wind_down(self) -> bool:
        # One more round after a move ends, for its result to go out.
        moving = self.move is not None
        self.end(CalibrationError("STOPPED", f"{self.get_name()} is shutting down"))
        return not moving

    def settled(self) -> bool:
        """Whether the node has run for long enough to have discovered its inputs."""
        return time.monotonic() - self._born > _PATIENCE

    def problem(self) -> str | None:
        lost = "guard_node is not running, or is frozen" if self.guard_lost() else None
        return self.joints.problem() or self.poses.problem(self.poses.positions) or lost

    def _check(self) -> None:
        if self.joints.jumps != self._jumps:
            raise CalibrationError("STOPPED", "the clock jumped back")
        if problem := self.problem():
            raise CalibrationError("STOPPED" if self.guard_lost() else "NO_DATA", problem)

    def _ask(self, move: Move) -> None:
        problem = self.problem()
        if problem or move.requested or self.guard.moving or not self._acquire.service_is_ready():
            if time.monotonic() - move.asked > _PATIENCE:
                raise CalibrationError(
                    "NO_DATA" if problem else "REFUSED", problem or "the guard does not give up the arm"
                )
            if self.guard.lease and not move.requested and not self.guard_lost():
                raise CalibrationError("REFUSED", f"{self.guard.owner} is moving the arm")
            return
        self.check_scene()
        move.requested = True
        request = Acquire.Request(node=self.get_name(), bundle_id=self.bundle.id, stops=move.stops or 0)
        self._acquire.call_async(request).add_done_callback(
            lambda reply: self._on_lease(move, reply.result())
        )

    def _on_lease(self, move: Move, reply: Acquire.Response) -> None:
        if move is not self.move:
            self._requests.publish(Command(lease=reply.lease, release=True))
        elif not reply.lease:
            self.end(CalibrationError("REFUSED", reply.message))
        else:
            move.lease, self._jumps = reply.lease, self.joints.jumps

    def _on_guard(self, state: GuardState) -> None:
        self.guard, self.guard_heard = state, time.monotonic()
        if (move := self.move) is None:
            return
        if move.stops is None:
            move.stops = state.stops
        elif state.stops != move.stops:
            self.end(CalibrationError(state.code or "STOPPED", state.fault or "guard_node restarted"))
