"""An operator for demonstrations: calibrates, runs episodes, prints what happened, and exits.

The exit status is 0 if every episode succeeded. It never starts the arm again after a stop,
except to recalibrate a simulated arm that has changed.
"""

import time
from collections.abc import Callable
from typing import Any

from rclpy.action import ActionClient
from rclpy.task import Future
from std_srvs.srv import Trigger

from posec.errors import PosecError
from posec.report.describe import describe_calibration
from posec_msgs.action import Calibrate
from posec_msgs.msg import ArmParameters, EpisodeResult, GuardState, Heartbeat
from posec_ros.messages import from_message
from posec_ros.node import LATCHED, SENSOR, PosecNode, run

_PATIENCE = 30.0  # s
_SILENCE = 3.0  # s
_MOST_CHANGES = 3  # in a row


class AutostartNode(PosecNode):
    def __init__(self) -> None:
        super().__init__("autostart_node")
        self._truth: dict[str, float] = {}
        self._states: dict[str, str] = {}
        self._results: list[EpisodeResult] = []
        self._waiting: tuple[Callable[[], object], float, Future] | None = None
        self._calibrate = ActionClient(self, Calibrate, "calibrate")
        self._start, self._stop = (self.create_client(Trigger, name) for name in ("start", "stop"))
        self.create_subscription(EpisodeResult, "episode_result", lambda result: self._results.append(result), 10)
        self.create_subscription(Heartbeat, "heartbeat", self._on_heartbeat, SENSOR)
        if self.settings.driver == "sim":
            self.create_subscription(ArmParameters, "sim/true_parameters", self._on_truth, LATCHED)
        self.create_subscription(GuardState, "guard/state", self._on_guard, SENSOR)
        self._guard, self._stops = GuardState(), 0
        self._heard: dict[str, float] = {}
        self._task: Any = None
        self.every(0.05, self._poll)

    def _on_truth(self, truth: ArmParameters) -> None:
        self._truth = dict(zip(truth.names, truth.values, strict=True))

    def _on_heartbeat(self, beat: Heartbeat) -> None:
        self._states[beat.node], self._heard[beat.node] = beat.state, time.monotonic()

    def _on_guard(self, state: GuardState) -> None:
        self._guard, self._heard["guard_node"] = state, time.monotonic()
        # A stop can come while our own request is on its way, and then seems older than that request.
        if state.lease and state.stops > self._stops and self.exit_status is None:
            self._stop.call_async(Trigger.Request())

    def _heed_stop(self) -> None:
        if self._guard.stops > self._stops:
            raise PosecError(f"stopped: {self._guard.fault}")

    def _fail(self, reason: object) -> None:
        if self.exit_status is None:
            self.get_logger().error(str(reason))
            self.exit_status = 1

    def _poll(self) -> None:
        for name, heard in self._heard.items():
            if time.monotonic() - heard > _SILENCE:
                self._fail(f"{name} is dead or frozen")
        self._task = self._task or self.executor.create_task(self._operate)
        if self._waiting:
            condition, deadline, future = self._waiting
            if condition() or time.monotonic() > deadline:
                self._waiting = None
                future.set_result(bool(condition()))

    async def _until(self, condition: Callable[[], object], failure: str, patience: float = _PATIENCE) -> None:
        self._waiting = condition, time.monotonic() + patience, (future := Future())
        if not await future:
            raise PosecError(failure)

    async def _operate(self) -> None:
        try:
            await self._until(self._calibrate.server_is_ready, "calibration_node did not start")
            await self._until(
                lambda: self._start.service_is_ready() and "policy_node" in self._states, "policy_node did not start"
            )
            await self._until(lambda: "guard_node" in self._heard, "guard_node did not start")
            await self._until(lambda: self._truth or self.settings.driver != "sim", "sim_node did not start")
            await self._run_calibration()
            successes = done = changes = 0
            while done < self.settings.episodes or not self.settings.episodes:
                result = await self._run_episode()
                changes = changes + 1 if result.code == EpisodeResult.ARM_CHANGED else 0
                if 0 < changes <= _MOST_CHANGES and self.settings.driver == "sim":
                    self._stops += 1
                    print(f"Stopped: {result.message}", flush=True)
                    await self._run_calibration()
                    continue
                if result.code != EpisodeResult.FINISHED:
                    raise PosecError(f"episode {done + 1} was stopped: {result.message}")
                successes, done = successes + result.success, done + 1
                reached = f"success, {result.distance * 100:.1f} cm from the goal"
                print(f"Episode {done}: {reached if result.success else f'FAILURE, {result.message}'}", flush=True)
            print(f"{successes} of {done} episodes succeeded", flush=True)
            self.exit_status = int(successes < done)
        except PosecError as error:
            self._fail(error)

    async def _run_calibration(self) -> None:
        self._heed_stop()
        # Both would take the goal, and rclpy crashes at the second answer.
        if self.count_services(self.resolve_service_name("calibrate/_action/send_goal")) > 1:
            raise PosecError("another run's calibration_node is in this namespace. Give each run its own")
        print(f"Calibrating with {len(self.bundle.manifest.probes)} probes...", flush=True)
        goal = await self._calibrate.send_goal_async(Calibrate.Goal())
        if not goal.accepted:
            raise PosecError("the calibrate goal was rejected: another is under way")
        result = (await goal.get_result_async()).result
        if result.error_code:
            raise PosecError(f"calibration failed: {result.message}")
        print(describe_calibration(self.bundle, from_message(result.calibration), self._truth), flush=True)
        self._states.clear()
        await self._until(
            lambda: self._states.get("policy_node") == "ready", "policy_node did not take the calibration"
        )

    async def _run_episode(self) -> EpisodeResult:
        self._heed_stop()
        self._results.clear()
        reply = await self._start.call_async(Trigger.Request())
        if not reply.success:
            raise PosecError(f"start was refused: {reply.message}")
        await self._until(lambda: self._results, "", float("inf"))
        return self._results[0]


def main() -> None:
    run(AutostartNode)
