"""Who may move one arm: leases and watchdogs around its guard. Like the guard, it has no clock and no ROS.

A node may move the arm while it holds a lease. Every stop ends the lease, and only an operator's goal or `start`
asks for another, so a stop stays in force whatever recovers afterwards.
"""

import secrets

import numpy as np

from posec.control.modes import Step
from posec.errors import CalibrationError
from posec.safety.guard import Guard
from posec.safety.stop_rules import LiftWatch, Stop
from posec.schema import Array
from posec.sensing.joints import JUMPED_BACK, JointFilter, Time

IDLE_TIMEOUT = 0.5  # s of silence, after which an idle node counts as gone
CALIBRATOR, STAND_IN = "calibration_node", "policy_node"
_FIRST_REQUEST_TIME = 0.5  # s
_REQUEST_SLACK = 0.1  # s
_LOOK_AHEAD = 0.003  # s before a request is expected, from which the guard gets ready for it
_LONGEST_REQUEST = 1.0  # s
_SECOND_GUARD = "a second guard_node runs in this namespace. Stop it, or use another namespace"
_ROSE = "the arm rose when we added gravity, so its driver adds that too. Set `gravity` to driver"


class Arbiter:
    """Pass it each event, and then send what `command` gives. `fault` is why the arm is stopped, if it is."""

    def __init__(self, guard: Guard, joints: JointFilter, bundle_id: str, heartbeat_timeout: float) -> None:
        self.guard, self._joints, self._bundle_id, self._timeout = guard, joints, bundle_id, heartbeat_timeout
        self.lease, self.owner = 0, ""
        self.fault: Stop | None = None
        self.stops, self.stopped_at = 0, -np.inf
        self.lockout_reason = ""
        self.topic_problem: str | None = "the guard is still starting"
        self.heard = dict.fromkeys((CALIBRATOR, STAND_IN), -np.inf)
        self._backed_up = self._other_guard = -np.inf
        self._ticked = self._due = 0.0
        self._get_ready_at = np.inf
        self._clock_moved = Time(0, 0)
        self._jumps, self._exiting = 0, False
        self._lift: LiftWatch | None = None

    def acquire(self, now: Time, node: str, bundle_id: str, stops: int, arm: Array | None = None) -> int:
        """A new lease, for a request that was made after `stops` stops. Raises CalibrationError with any refusal.

        `arm` is what calibration found. A calibration gives none, since its arm may have a new tool.
        """
        self._watch(now)
        refusals = [
            self.lockout_reason,
            self.lease and f"{self.owner} is moving the arm",
            stops != self.stops
            and f"the arm was stopped meanwhile: {self.fault.reason if self.fault else 'ask again'}",
            bundle_id != self._bundle_id and f"{node} and the guard have different bundles",
            arm is not None
            and not (arm.shape == (len(self.guard.robot.family),) and np.isfinite(arm).all())
            and f"{node} gave an impossible arm",
            now.steady - self._other_guard < IDLE_TIMEOUT and _SECOND_GUARD,
            self._joints.problem(now.steady),
            not self.guard.is_fresh(now.steady) and "the guard was just held up",
            self.topic_problem,
            self._silent_peer(now, IDLE_TIMEOUT),
            now.steady - self._backed_up > IDLE_TIMEOUT
            and f"{STAND_IN} hears no joint states, so cannot stand in for us",
        ]
        if refusal := next(filter(None, refusals), None):
            raise CalibrationError("REFUSED", str(refusal))
        # Random, so that a lease from before a restart of the guard is worthless.
        self.lease, self.owner, self.fault = secrets.randbits(62) + 1, node, None
        # An idle node's heartbeat is slow, and quickens only now.
        self.heard = dict.fromkeys(self.heard, now.steady)
        self._due, self._jumps, self._clock_moved = now.control + _FIRST_REQUEST_TIME, self._joints.jumps, now
        self.guard.set_arm_estimate(arm)
        self.guard.begin()
        return self.lease

    def on_request(self, now: Time, lease: int, values: Array, duration: float) -> None:
        self._watch(now)
        if not self.lease or lease != self.lease:
            return
        if values.shape != self.guard.state.angles.shape or not np.isfinite(values).all():
            return self.stop(now, Stop(f"{self.owner} asked for an impossible command"))
        if not 0 < duration <= _LONGEST_REQUEST:
            return self.stop(now, Stop(f"{self.owner} asked for an impossible command: it lasts {duration:g} s"))
        self._due, self._get_ready_at = now.control + duration + _REQUEST_SLACK, now.control + duration - _LOOK_AHEAD
        # Nothing that a limit allows is this large, and its square stays finite.
        self.guard.on_request(values.clip(-1e9, 1e9))

    def on_release(self, now: Time, lease: int, fault: str = "") -> None:
        self._watch(now)
        if self.lease and lease == self.lease:
            self.stop(now, Stop(fault) if fault else None)

    def on_state(self, now: Time) -> None:
        """Call when the joint filter has a new state."""
        guard, state = self.guard, self._joints.state
        self._watch(now)
        if request_is_near := now.control > self._get_ready_at:
            self._get_ready_at = np.inf
        guard.on_state(now.steady, state, request_is_near)
        if guard.adds_gravity and not self._muted:
            self._lift = self._lift or LiftWatch(state)
            if self._lift.rises(state, np.asarray(guard.gravity_torque())):
                self.lockout_reason, guard.adds_gravity = _ROSE, False
                self.stop(now, Stop(_ROSE, "GRAVITY"))
                guard.take_over(now.steady, guard.output.sent)
        self._heed_guard(now)

    def on_tick(self, now: Time) -> None:
        self._watch(now)
        self._ticked = now.steady

    def on_heartbeat(self, now: Time, node: str, hears_joints: bool) -> None:
        self._watch(now)
        if node in self.heard:
            self.heard[node] = now.steady
        if node == STAND_IN and hears_joints:
            self._backed_up = now.steady

    def on_other_guard(self, now: Time) -> None:
        self._other_guard = now.steady
        if self.lease:
            self.stop(now, Stop(_SECOND_GUARD))

    def on_calibration(self, arm: Array | None) -> None:
        """An idle arm is held up by what the calibration in force found. A move brings its own estimate."""
        if not self.guard.busy:
            self.guard.set_arm_estimate(arm)

    def on_topics(self, now: Time, problem: str | None) -> None:
        """Call with why commands should not go out on the driver's topic, or None."""
        self.topic_problem = problem
        if problem and self.lease:
            self.stop(now, Stop(problem))

    def on_stop(self, now: Time) -> None:
        """An operator's stop."""
        self._notice_freeze(now)
        if not self.guard.busy and not self.topic_problem:
            # A torque may still be on from a run whose nodes all died at once.
            self.guard.output.let_go()
        self.stop(now, Stop("stop was called"))

    def on_shutdown(self, now: Time, reason: str) -> None:
        self.lockout_reason = reason
        if self.lease:
            self.stop(now, Stop(reason))

    def on_exit(self, now: Time) -> None:
        """The process is about to end, perhaps by a crash. Send what `command` gives until the guard is not busy."""
        self.on_shutdown(now, "the guard failed")
        self._exiting = True

    def stop(self, now: Time, why: Stop | None) -> None:
        """End the lease and brake. Without `why`, this is the ordinary end of a move."""
        self._notice_freeze(now)
        self.guard.stop(now.steady)
        self.lease, self.owner = 0, ""
        if why:
            self.fault, self.stops, self.stopped_at = why, self.stops + 1, now.steady

    def command(self, now: Time) -> Step | None:
        guard = self.guard
        self._watch(now)
        step = None if self._muted else guard.command(*now)
        if self._exiting and (guard.braking or (guard.adds_gravity and guard.output.sent is not None)):
            self._exiting = False
            guard.retire()
            step = guard.command(*now) or step
        self._heed_guard(now)
        return step

    def is_ready(self, now: Time) -> bool:
        """Whether the joint states flow, and the other nodes are there to take part in a move."""
        backed_up = now.steady - self._backed_up < self._timeout
        return backed_up and self.guard.is_fresh(now.steady) and not self._silent_peer(now, IDLE_TIMEOUT)

    @property
    def _muted(self) -> bool:
        """An idle guard sends no gravity torque on a topic that may not be ours."""
        return bool(self.topic_problem) and not self.guard.busy

    def _heed_guard(self, now: Time) -> None:
        if self.lease and not self.guard.moving:
            self.stop(now, self.guard.stops[()])

    def _notice_freeze(self, now: Time) -> bool:
        busy = self.guard.busy
        frozen = busy and now.steady - self._ticked > self._timeout
        if frozen:
            self.guard.thaw(now.steady)
        if frozen or not busy:
            self._ticked = now.steady
        return frozen

    def _watch(self, now: Time) -> None:
        """Runs before each event, since after a freeze any of them may come before the next tick."""
        frozen = self._notice_freeze(now)
        if not self.lease:
            return
        went_back = now.control < self._clock_moved.control
        if now.control != self._clock_moved.control:
            self._clock_moved = now
        if frozen:
            self.stop(now, Stop("the guard itself was held up"))
        elif went_back:
            self.stop(now, Stop(JUMPED_BACK))
        elif self._joints.jumps != self._jumps:
            self.stop(now, Stop(self._joints.last_jump))
        elif problem := self._joints.problem(now.steady):
            self.stop(now, Stop(problem, "NO_DATA"))
        elif now.steady - self._clock_moved.steady > self._joints.timeout:
            self.stop(now, Stop("/clock stands still", "NO_DATA"))
        elif problem := self._silent_peer(now, self._timeout):
            self.stop(now, Stop(problem))
        elif now.control > self._due:
            self.stop(now, Stop(f"{self.owner} sent no request in time"))

    def _silent_peer(self, now: Time, timeout: float) -> str | None:
        silent = (name for name, heard in self.heard.items() if now.steady - heard > timeout)
        return next((f"{name} is dead or frozen" for name in silent), None)


class Ticket:
    """An operator's request, in the node that took it. It is void once the guard has stopped the arm since."""

    def __init__(self, asked_at: float) -> None:
        self._asked_at = asked_at
        self._instance: int | None = None
        self.stops: int | None = None

    def is_void(self, heard_at: float, instance: int, stops: int, since_stop: float) -> bool:
        """Call with each state of the guard, whose last stop came `since_stop` seconds before it spoke."""
        if self._instance is None:
            self._instance = instance
        # Messages are late, so a stop can only seem newer than it is: one that seems to be from before the request is.
        if instance == self._instance and heard_at - since_stop < self._asked_at:
            self.stops = stops
        return (instance, stops) != (self._instance, self.stops)
