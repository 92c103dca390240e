"""The only node that commands the driver.

A node may move the arm while it holds a lease. Every stop ends the lease, and only an operator's
goal or `start` asks for another, so a stop stays in force whatever recovers afterwards.
"""

import secrets
import time

import numpy as np
from std_srvs.srv import Trigger

from posec.calibration import Calibration
from posec.motion import Step
from posec.schema import Array
from posec.supervision import LiftWatch, Supervisor
from posec_msgs.msg import Command, GuardState, Heartbeat
from posec_msgs.srv import Acquire
from posec_ros.commander import Commander
from posec_ros.diagnostics import Diagnostics
from posec_ros.graph import still_discovering, topic_problem
from posec_ros.joint_reader import JointReader
from posec_ros.messages import follow_calibration
from posec_ros.node import IDLE_TIMEOUT, LINGER, SENSOR, TICK, PosecNode, Ticker, run

_DISCOVERY_TIME = 1.0  # s for rival publishers to show
_REQUEST_SLACK = 0.1  # s
_SECOND_GUARD = "a second guard_node runs in this namespace. Stop it, or use another namespace"


class GuardNode(PosecNode):
    def __init__(self) -> None:
        super().__init__("guard_node")
        self.joints = JointReader(self, self._on_state)
        self.commander = Commander(self, self.joints)
        self.state = GuardState(instance=secrets.randbits(62), simulated=self.settings.driver == "sim")
        self._lift = LiftWatch()
        self._barred = ""
        self._peers = dict.fromkeys(("calibration_node", "policy_node"), (-np.inf, ""))
        self._born = self._listened = time.monotonic()
        self._due = self._checked = self._beat = 0.0
        self._backed_up = self._other_guard = self._asked = -np.inf
        self._clock_moved = (0.0, 0.0)
        self._jumps = 0
        self._arm: Array | None = None
        self._supervisor: Supervisor | None = None
        self._topic_problem: str | None = "the guard is still starting"
        self._states = self.create_publisher(GuardState, "guard/state", 1)
        self._diagnostics = Diagnostics(self)
        self.create_subscription(Command, "requested_command", self._on_request, 10)
        self.create_subscription(Heartbeat, "heartbeat", self._on_heartbeat, SENSOR)
        self.create_subscription(GuardState, "guard/state", self._on_guard, SENSOR)
        self.create_service(Acquire, "guard/acquire", self._on_acquire)
        self.create_service(Trigger, "stop", self._on_stop)
        follow_calibration(self, self._on_calibration)
        self._ticker = Ticker(self, self._watch)
        self.every(0.5, self._report)

    def stop(self, fault: str, code: str = "STOPPED") -> None:
        """End the lease and brake. Without a `fault`, this is the ordinary end of a move."""
        state = self.state
        if state.lease:
            self.commander.stop(after_freeze=self._ticker.held_up())
        state.lease, state.owner = 0, ""
        if fault:
            state.stops += 1
            state.fault, state.code = fault, code
        self._publish_state()
        if fault:
            self.get_logger().warning(f"stopped: {fault}")

    def _on_acquire(self, request: Acquire.Request, response: Acquire.Response) -> Acquire.Response:
        state, now = self.state, time.monotonic()
        refusals = [
            self._barred,
            state.lease and f"{state.owner} is moving the arm",
            request.stops != state.stops and f"the arm was stopped meanwhile: {state.fault}",
            request.bundle_id != self.bundle.id and f"{request.node} and the guard have different bundles",
            now - self._other_guard < IDLE_TIMEOUT and _SECOND_GUARD,
            self.joints.problem(),
            topic_problem(self),
            self._silent_peer(IDLE_TIMEOUT),
            now - self._backed_up > IDLE_TIMEOUT and "policy_node hears no joint states, so cannot stand in for us",
        ]
        response.message = next(filter(None, refusals), "")
        if not response.message:
            # Random, so that a lease from before a restart of the guard is worthless.
            state.lease = response.lease = secrets.randbits(62) + 1
            state.owner, state.fault, state.code = request.node, "", ""
            # An idle node's heartbeat is slow, and quickens only now.
            self._peers = {name: (now, text) for name, (_, text) in self._peers.items()}
            self._believe()
            self._due, self._jumps = self.now() + 0.5, self.joints.jumps
            self._publish_state()
        return response

    def _on_request(self, request: Command) -> None:
        # After a freeze, old requests are waiting, and may come before the timer does.
        self._check_inputs()
        if not self.state.lease or request.lease != self.state.lease:
            return
        if request.release:
            return self.stop(request.fault)
        values, joints = np.frombuffer(request.values), self.joints
        if values.shape != joints.angles.shape or not np.isfinite(values).all() or not 0 < request.duration <= 1:
            return self.stop(f"{self.state.owner} asked for an impossible command")
        command = self.commander.filter(values, joints.angles, joints.velocities)
        self.commander.braking, self.commander.holding = False, False
        self.commander.send(Step(command, self.robot.period))
        self._due = self.now() + request.duration + _REQUEST_SLACK
        if self._supervisor:
            self._supervisor.note(values, command)

    def _on_state(self) -> None:
        commander, joints = self.commander, self.joints
        if commander.adds_gravity and self._topic_problem and not self.state.moving:
            return
        if commander.adds_gravity and self._lift.rises(joints.arrived, joints.angles, commander.gravity):
            self._barred = "the arm rose when we added gravity, so its driver adds that too. Set `gravity` to driver"
            commander.adds_gravity = False
            commander.stop()
            self.stop(self._barred, "GRAVITY")
        commander.update(new_state=True)
        if self.state.lease and self._supervisor and joints.arrived - self._checked > 0.004:
            self._checked = joints.arrived
            if fault := self._supervisor.check(joints.sensed.time, joints.angles, joints.velocities):
                self.stop(*fault)

    def _on_heartbeat(self, message: Heartbeat) -> None:
        self._peers[message.node] = time.monotonic(), message.state
        if message.node == "policy_node" and message.hears_joints:
            self._backed_up = time.monotonic()
        if message.wants_arm and not self.state.moving and time.monotonic() - self._born > _DISCOVERY_TIME:
            self._listened = self._asked = time.monotonic()
            self.joints.listen(True)
            self._publish_state()

    def _on_guard(self, state: GuardState) -> None:
        if state.instance != self.state.instance:
            self._other_guard = time.monotonic()
            if self.state.lease:
                self.stop(_SECOND_GUARD)

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if not self.state.moving and not self._topic_problem:
            # A torque may still be on from a run whose nodes all died at once.
            self.commander.let_go()
        self.stop("stop was called")
        response.success, response.message = True, "stopped. Send a calibrate goal or call start to go on"
        return response

    def _on_calibration(self, calibration: Calibration | None, _: str) -> None:
        self._arm = calibration.arm(self.bundle) if calibration else None
        self._believe()

    def _believe(self) -> None:
        # An arm that is calibrated again may have a new tool.
        self.commander.believe(None if self.state.owner == "calibration_node" else self._arm)
        if self.state.lease:
            self._supervisor = Supervisor(self.commander.filter, self.joints.angles)

    def _check_inputs(self) -> None:
        if not self.state.lease:
            return
        if (now := self.now()) != self._clock_moved[0]:
            self._clock_moved = now, time.monotonic()
        if self._ticker.held_up():
            self.stop("the guard itself was held up")
        elif self.joints.jumps != self._jumps:
            self.stop("the clock jumped back")
        elif problem := self.joints.problem():
            self.stop(problem, "NO_DATA")
        elif time.monotonic() - self._clock_moved[1] > self.settings.state_timeout:
            self.stop("/clock stands still", "NO_DATA")
        elif problem := self._silent_peer(self.settings.heartbeat_timeout):
            self.stop(problem)
        elif now > self._due:
            self.stop(f"{self.state.owner} sent no request in time")

    def _silent_peer(self, timeout: float) -> str | None:
        oldest = time.monotonic() - timeout
        return next((f"{name} is dead or frozen" for name, (heard, _) in self._peers.items() if heard < oldest), None)

    def _watch(self) -> None:
        self._check_inputs()
        now = time.monotonic()
        self._listened = now if self.state.moving or self.commander.adds_gravity else self._listened
        self.joints.listen(now - self._listened < LINGER)
        self.commander.update(new_state=False)
        if now - self._beat > 1.5 * TICK and now - self._born > _DISCOVERY_TIME:
            self._publish_state()

    def _publish_state(self) -> None:
        self._beat, self.state.moving = time.monotonic(), bool(self.state.lease or self.commander.braking)
        self.state.wanted = self._beat - self._asked < 5 * TICK
        backed_up = self._beat - self._backed_up < self.settings.heartbeat_timeout and not self._silent_peer(
            IDLE_TIMEOUT
        )
        self.state.connected = (
            self.state.wanted and backed_up and not (self.joints.problem() or still_discovering(self))
        )
        self._states.publish(self.state)
        self._ticker.pace(self.state.moving)

    def _report(self) -> None:
        state, self._topic_problem = self.state, topic_problem(self)
        if self._topic_problem and state.lease:
            self.stop(self._topic_problem)
        trouble = self._barred or state.fault or self._topic_problem
        if not (trouble or self.count_publishers(self.joints.topic)):
            trouble = f"nothing publishes {self.joints.topic}"
        facts = {
            name: text if time.monotonic() - heard < 1 else "silent" for name, (heard, text) in self._peers.items()
        }
        if state.moving:
            facts["joint state rate"] = f"{1 / self.joints.sensed.interval:.0f} Hz"
        self._diagnostics.publish(trouble, f"{state.owner} has the arm" if state.lease else "ready", facts)

    def wind_down(self) -> bool:
        self._barred = "the guard is shutting down"
        if self.state.lease:
            self.stop(self._barred)
        return not self.commander.braking

    def last_word(self) -> None:
        if self.state.lease:
            self.stop("the guard failed")
        if self.commander.braking or (self.commander.adds_gravity and self.joints.count and not self._topic_problem):
            self.commander.let_go()
        self._publish_state()
        self.commander.flush()


def main() -> None:
    run(GuardNode)
