"""What every POSEC node shares: its parameters, its bundle, its clocks and an orderly exit."""

import gc
import inspect
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from ament_index_python import get_package_share_directory
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

import posec
from posec.cell_file import Settings
from posec.errors import PosecError
from posec.safety.clearance import Space
from posec.safety.outputs import TICK
from posec.sensing.joints import Time
from posec_ros import LAUNCHER

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# A best-effort subscription hears reliable publishers too.
SENSOR = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
# While the arm moves, nodes look at their inputs every TICK and send a heartbeat every second one.
BEAT, IDLE_TICK = 1.5 * TICK, 0.1  # s
# An idle node does not subscribe to the sensors, which at 1 kHz would cost it a fifth of a core.
LINGER = 1.0  # s of listening after a move, since another often follows
_NOT_FOR_NODES = ("qos_overrides.", "start_type_description_service", "fit.")
_LONGEST_EXIT = 3.0  # s


class PosecNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        given: dict[str, Any] = {}
        for key, parameter in self.get_parameters_by_prefix("").items():
            if key.startswith("arm."):
                given.setdefault("arm", {})[key.removeprefix("arm.")] = parameter.value
            elif key.startswith("obstacles."):
                name, _, part = key.removeprefix("obstacles.").partition(".")
                given.setdefault("obstacles", {}).setdefault(name, {})[part] = parameter.value
            elif not key.startswith(_NOT_FOR_NODES):
                given[key] = parameter.value
        settings = Settings.parse(given, "parameters")
        self.bundle = posec.load(settings.bundle)
        self.robot, self.settings = self.bundle.robot, settings.resolved(self.bundle)
        self.space = Space(self.robot, self.settings.obstacles)
        for key, value in self.settings.model_dump(
            mode="json", exclude={*given, "arm", "fit", "obstacles"}, exclude_none=True
        ).items():
            self.declare_parameter(key, value)
        refusal = SetParametersResult(successful=False, reason="POSEC reads its parameters once. Restart to change one")
        self.add_on_set_parameters_callback(lambda _: refusal)
        self.exit_status: int | None = None
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)

    def time(self) -> Time:
        steady = time.monotonic()
        return Time(steady, self.get_clock().now().nanoseconds * 1e-9 if self.settings.use_sim_time else steady)

    def every(self, seconds: float, callback: Callable[[], object]) -> Any:
        """A timer on the steady clock, which goes on when simulated time stops."""
        return self.create_timer(seconds, callback, clock=self._steady)

    def serve_later(self, kind: Any, name: str, callback: Callable[[], Future]) -> None:
        """A service that answers when the future resolves, since this executor cannot await a service callback."""
        service = self.create_service(kind, name, lambda *_: callback())
        send = service.send_response
        service.send_response = lambda reply, header: reply.add_done_callback(lambda _: send(reply.result(), header))

    def wind_down(self) -> bool:
        """Called again and again before the exit, while callbacks still run, until it returns True."""
        return True

    def on_shutdown(self) -> None:
        """Called once, last of all, even after a crash."""


class Ticker:
    """Calls `callback` quickly while `quick` is set, and slowly otherwise, so that an idle node costs little."""

    def __init__(self, node: PosecNode, callback: Callable[[], object]) -> None:
        self._callback, self._timeout, self._last = callback, node.settings.heartbeat_timeout, 0.0
        self._quick = node.every(TICK, self._tick)
        self._quick.cancel()
        node.every(IDLE_TICK, self._tick)

    def pace(self, quick: bool) -> None:
        if not quick:
            self._quick.cancel()
        elif self._quick.is_canceled():
            self._quick.reset()
            self._last = time.monotonic()

    def held_up(self) -> bool:
        """Whether this process has just been frozen, so that all it knows is old."""
        return not self._quick.is_canceled() and time.monotonic() - self._last > self._timeout

    def _tick(self) -> None:
        self._callback()
        self._last = time.monotonic()


def avoid_shared_memory() -> None:
    """See config/fastdds.xml for why. The variable alone does nothing when discovery is limited to localhost."""
    profile = Path(get_package_share_directory("posec_ros"), "config", "fastdds.xml")
    os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(profile))
    os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")


def run(make: Callable[[], PosecNode]) -> None:
    """Spin a node until it sets its `exit_status` or gets a signal, or the process that started it ends."""
    signalled = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signalled.append(True))
    avoid_shared_memory()
    # With rclpy's own handlers, the context would be gone before a last safe command could be sent.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = make()
    except PosecError as error:
        sys.exit(f"error: {error}")
    executor, finished, deadline = EventsExecutor(), Future(), None

    def poll() -> None:
        nonlocal deadline
        if signalled or node.exit_status is not None or os.getppid() != LAUNCHER:
            deadline = deadline or time.monotonic() + _LONGEST_EXIT
            if not finished.done() and (node.wind_down() or time.monotonic() > deadline):
                finished.set_result(None)

    node.every(0.04, poll)
    executor.add_node(node)
    # Logging inspects the stack. The first time, that searches every module and would delay a safe command.
    inspect.stack()
    # So would the module that NumPy imports for its first median, and a full collection.
    np.median([0.0])
    gc.freeze()
    try:
        while not finished.done():
            executor.spin_until_future_complete(finished, timeout_sec=1)
    finally:
        node.on_shutdown()
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()
    sys.exit(node.exit_status or 0)
