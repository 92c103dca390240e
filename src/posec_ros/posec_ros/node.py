"""What every POSEC node shares: its parameters, its bundle, its clocks and an orderly exit."""

import gc
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

import rclpy
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidTopicNameException
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

import posec
from posec.errors import PosecError
from posec_ros.settings import Settings

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# A best-effort subscription hears reliable publishers too.
SENSOR = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
HEARTBEAT_PERIOD = 0.02
_ROS_OWN = ("qos_overrides.", "start_type_description_service")
_LONGEST_EXIT = 3.0  # s


class PosecNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        given: dict[str, Any] = {}
        for key, parameter in self.get_parameters_by_prefix("").items():
            if key.startswith("arm."):
                given.setdefault("arm", {})[key.removeprefix("arm.")] = parameter.value
            elif not key.startswith(_ROS_OWN):
                given[key] = parameter.value
        settings = Settings.parse(given, "parameters")
        self.bundle = posec.load(settings.bundle)
        self.robot, self.settings = self.bundle.robot, settings.resolved(self.bundle.robot)
        for key, value in self.settings.model_dump(
            mode="json", exclude={*given, "arm"}, exclude_none=True
        ).items():
            self.declare_parameter(key, value)
        refusal = SetParametersResult(
            successful=False, reason="POSEC reads its parameters once. Restart to change one"
        )
        self.add_on_set_parameters_callback(lambda _: refusal)
        self.exit_status: int | None = None
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)

    def now(self) -> float:
        """The time that control runs on. Unless time is simulated, it is one that cannot be set back."""
        return self.get_clock().now().nanoseconds * 1e-9 if self.settings.use_sim_time else time.monotonic()

    def every(self, seconds: float, callback: Callable[[], object]) -> Any:
        """A timer on the steady clock, which goes on when simulated time stops."""
        return self.create_timer(seconds, callback, clock=self._steady)

    def wind_down(self) -> bool:
        """Called again and again before the exit, while callbacks still run, until it returns True."""
        return True

    def last_word(self) -> None:
        """Called once, last of all, even after a crash."""


def run(make: Callable[[], PosecNode]) -> None:
    """Spin a node until it sets its `exit_status` or gets a signal."""
    signalled = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signalled.append(True))
    # With rclpy's own handlers, the context would be gone before a last safe command could be sent.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = make()
    except (PosecError, InvalidTopicNameException) as error:
        sys.exit(f"error: {error}")
    executor, finished, deadline = EventsExecutor(), Future(), None

    def poll() -> None:
        nonlocal deadline
        if signalled or node.exit_status is not None:
            deadline = deadline or time.monotonic() + _LONGEST_EXIT
            if not finished.done() and (node.wind_down() or time.monotonic() > deadline):
                finished.set_result(None)

    node.every(0.04, poll)
    executor.add_node(node)
    # A full collection would pause the node for longer than a heartbeat may be late.
    gc.freeze()
    try:
        while not finished.done():
            executor.spin_until_future_complete(finished, timeout_sec=1)
    finally:
        node.last_word()
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()
    sys.exit(node.exit_status or 0)
