"""The only node that commands the driver. It passes events to `posec.safety`, and publishes what that decides."""

import secrets
import time
from typing import override

import numpy as np
from std_srvs.srv import Trigger

from posec.calibration import Calibration
from posec.errors import CalibrationError
from posec.safety.arbiter import Arbiter
from posec.safety.outputs import TICK
from posec_msgs.msg import Command, GuardState, Heartbeat
from posec_msgs.srv import Acquire
from posec_ros.command_topics import Commander
from posec_ros.diagnostics import Diagnostics
from posec_ros.graph import still_discovering, topic_problem
from posec_ros.joint_reader import JointReader
from posec_ros.messages import follow_calibration
from posec_ros.node import BEAT, LINGER, SENSOR, PosecNode, Ticker, run
from posec_ros.speed_slider import SpeedSlider

_DISCOVERY_TIME = 1.0  # s for rival publishers to show
_WANTED_TIME = 0.05  # s since a node last said that it wants the arm
_REPORT_PERIOD = 0.5  # s


class GuardNode(PosecNode):
    def __init__(self) -> None:
        super().__init__("guard_node")
        self._joints, self._commander = JointReader(self, self._on_state), Commander(self)
        self._guard = self.settings.guard(self.bundle, self.space)
        self._arbiter = Arbiter(self._guard, self._joints.filter, self.bundle.id, self.settings.heartbeat_timeout)
        self._state = GuardState(instance=secrets.randbits(62), simulated=self.settings.driver == "sim")
        self._activities: dict[str, str] = {}
        self._born = time.monotonic()
        self._beat = self._asked = self._listened = -np.inf
        self._states = self.create_publisher(GuardState, "guard/state", 1)
        self._diagnostics, self._slider = Diagnostics(self), SpeedSlider(self)
        self.create_subscription(Command, "requested_command", self._on_request, 10)
        self.create_subscription(Heartbeat, "heartbeat", self._on_heartbeat, SENSOR)
        self.create_subscription(GuardState, "guard/state", self._on_guard, SENSOR)
        self.create_service(Acquire, "guard/acquire", self._on_acquire)
        self.create_service(Trigger, "stop", self._on_stop)
        follow_calibration(self, self._on_calibration)
        self._ticker = Ticker(self, self._on_tick)
        self.every(_REPORT_PERIOD, self._report)

    @override
    def wind_down(self) -> bool:
        self._arbiter.on_shutdown(self.time(), "the guard is shutting down")
        self._act()
        return not self._guard.busy

    @override
    def on_shutdown(self) -> None:
        self._arbiter.on_exit(self.time())
        self._act()
        while self._guard.busy:
            time.sleep(TICK)
            self._act()
        self._commander.flush()

    def _act(self) -> None:
        """After each event: first the driver's command, and then any news for the other nodes."""
        arbiter, state = self._arbiter, self._state
        self._commander.send(arbiter.command(self.time()))
        if (arbiter.lease, arbiter.stops, self._guard.busy) != (state.lease, state.stops, state.moving):
            stopped = arbiter.stops != state.stops
            self._publish_state()
            if stopped:
                self.get_logger().warning(f"stopped: {state.fault}")

    def _look_at_driver(self) -> None:
        self._arbiter.on_topics(self.time(), topic_problem(self) or self._slider.problem())

    def _on_acquire(self, request: Acquire.Request, response: Acquire.Response) -> Acquire.Response:
        self._look_at_driver()
        arm = np.array(request.arm) if request.arm else None
        try:
            response.lease = self._arbiter.acquire(self.time(), request.node, request.bundle_id, request.stops, arm)
        except CalibrationError as refusal:
            response.message = str(refusal)
        self._act()
        return response

    def _on_request(self, request: Command) -> None:
        if request.release:
            self._arbiter.on_release(self.time(), request.lease, request.fault)
        else:
            self._arbiter.on_request(self.time(), request.lease, np.array(request.values), request.duration)
        self._act()

    def _on_state(self) -> None:
        self._arbiter.on_state(self.time())
        self._act()

    def _on_heartbeat(self, message: Heartbeat) -> None:
        now, self._activities[message.node] = self.time(), message.state
        self._arbiter.on_heartbeat(now, message.node, message.hears_joints)
        self._act()
        if message.wants_arm and not self._guard.busy and now.steady - self._born > _DISCOVERY_TIME:
            self._listened = self._asked = now.steady
            self._joints.listen(True)
            self._publish_state()

    def _on_guard(self, state: GuardState) -> None:
        if state.instance != self._state.instance:
            self._arbiter.on_other_guard(self.time())
            self._act()

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._arbiter.on_stop(self.time())
        self._act()
        response.success, response.message = True, "stopped. Send a calibrate goal or call start to go on"
        return response

    def _on_calibration(self, calibration: Calibration | None, _: str) -> None:
        self._arbiter.on_calibration(calibration.arm(self.bundle) if calibration else None)

    def _on_tick(self) -> None:
        self._arbiter.on_tick(now := self.time())
        self._act()
        self._listened = now.steady if self._guard.busy or self._guard.adds_gravity else self._listened
        self._joints.listen(now.steady - self._listened < LINGER)
        if now.steady - self._beat > BEAT and now.steady - self._born > _DISCOVERY_TIME:
            self._publish_state()

    def _publish_state(self) -> None:
        now, arbiter, state, sent = self.time(), self._arbiter, self._state, self._guard.output.sent
        state.lease, state.owner, state.moving = arbiter.lease, arbiter.owner, self._guard.busy
        state.stops, state.since_stop = arbiter.stops, min(now.steady - arbiter.stopped_at, 1e9)
        state.fault, state.code = arbiter.fault or ("", "")
        state.wanted = now.steady - self._asked < _WANTED_TIME
        state.connected = state.wanted and arbiter.is_ready(now) and not still_discovering(self)
        state.command = [] if sent is None else sent.tolist()
        body = self._guard.filter.body if state.moving and self._guard.has_state else None
        nearest = body.nearest(self._guard.state.angles) if body else ("", "", 0)
        state.nearest_link, state.nearest_obstacle, state.clearance = *nearest[:2], float(nearest[2])
        self._states.publish(state)
        self._beat = now.steady
        self._ticker.pace(state.moving)

    def _report(self) -> None:
        arbiter = self._arbiter
        self._look_at_driver()
        self._act()
        trouble = arbiter.lockout_reason or self._state.fault or arbiter.topic_problem
        if not (trouble or self.count_publishers(self._joints.topic)):
            trouble = f"nothing publishes {self._joints.topic}"
        facts = {
            name: self._activities.get(name, "") if time.monotonic() - heard < 1 else "silent"
            for name, heard in arbiter.heard.items()
        }
        if self._guard.busy:
            facts["joint state rate"] = f"{1 / self._guard.state.interval:.0f} Hz"
        if (state := self._state).nearest_link:
            facts["clearance"] = f"{state.clearance * 100:.1f} cm from {state.nearest_link} to {state.nearest_obstacle}"
        self._diagnostics.publish(trouble, f"{arbiter.owner} has the arm" if arbiter.lease else "ready", facts)


def main() -> None:
    run(GuardNode)
