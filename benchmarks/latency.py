"""From a joint state to the guarded command, beside a bare rclpy round trip, with states at 1 kHz.

The driver holds the start pose and shows a noisy velocity, from which each command can be traced to its state.
"""

import multiprocessing
import time
from typing import Any

import numpy as np
import rclpy
import typer
from geometry_msgs.msg import PoseStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.experimental import EventsExecutor
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

import posec
from benchmarks.report import report
from posec_ros.node import SENSOR
from posec_sim.env import ArmEnv
from tests.ros.rig import Rig, wait

EXECUTORS = {"default executor": SingleThreadedExecutor, "events executor": EventsExecutor}
STATES = 5000
# Out of reach, so that they change no command. The guard checks the whole body against them all the same.
OBSTACLES = {
    f"post{index}": {"shape": "cylinder", "position": [3, index / 4, 0], "radius": 0.05, "height": 2}
    for index in range(20)
}


def echo(domain: int, namespace: str, kind: str, every: int) -> None:
    """The bare peer: it answers every `every`th state."""
    rclpy.init(domain_id=domain, signal_handler_options=SignalHandlerOptions.NO)
    node, executor, never = rclpy.create_node("echo", namespace=namespace), EXECUTORS[kind](), Future()
    out = node.create_publisher(Float64MultiArray, "effort_controller/commands", 1)

    def answer(state: JointState) -> None:
        if state.effort[0] % every == 0:
            out.publish(Float64MultiArray(data=state.effort))

    node.create_subscription(JointState, "joint_states", answer, SENSOR)
    executor.add_node(node)
    while True:
        executor.spin_until_future_complete(never, timeout_sec=1)


class Driver:
    def __init__(self, rig: Rig, observations: np.ndarray) -> None:
        self.observations, self.sent, self.count = observations, np.zeros(STATES), 0
        self._names, layout = rig.bundle.robot.joints, rig.bundle.robot.layout
        self._states = rig.node.create_publisher(JointState, "joint_states", 10)
        self._poses: list[tuple[Any, PoseStamped]] = []
        for point in layout.points:
            pose = PoseStamped()
            pose.pose.position.x, pose.pose.position.y, pose.pose.position.z = observations[
                0, getattr(layout, point)
            ].tolist()
            self._poses.append(
                (rig.node.create_publisher(PoseStamped, getattr(rig.settings, f"{point}_topic"), 1), pose)
            )
        rig.node.create_timer(0.001, self._publish)
        rig.node.create_timer(1 / 30, lambda: [publisher.publish(pose) for publisher, pose in self._poses])

    def _publish(self) -> None:
        index = self.count = (self.count + 1) % STATES
        row = self.observations[index].tolist()
        state = JointState(name=self._names, position=row[:7], velocity=row[7:14], effort=[float(index)] * 7)
        self.sent[index] = time.monotonic()
        self._states.publish(state)


def delays(rig: Rig, driver: Driver, answers: np.ndarray, seconds: float) -> list[float]:
    """Round trips over `seconds`, for the commands that match one of `answers` (STATES, 7)."""
    rig.commands.clear()
    time.sleep(seconds)
    commands, sent = list(rig.commands), driver.sent.copy()
    gaps = [(np.abs(answers - values).max(-1), arrived) for arrived, values, _ in commands]
    return [arrived - sent[gap.argmin()] for gap, arrived in gaps if gap.min() < 1e-5 and arrived > sent[gap.argmin()]]


def main(rounds: int = 12) -> None:
    env = ArmEnv(arm_seed=7)
    policy, rng = posec.calibrate("pusher", env, seed=0, obstacles=OBSTACLES), np.random.default_rng(0)
    observations = np.tile(env.reset(seed=0)[0], (STATES, 1))
    observations[:, :14] += rng.uniform(-0.004, 0.004, (STATES, 14))
    found: dict[str, list[float]] = {name: [] for name in ("posec", *EXECUTORS)}
    rig = Rig(driver="external", watch_states=False, obstacles=OBSTACLES)
    driver, domain = Driver(rig, observations), rig.node.context.get_domain_id()
    with rig:
        for kind in EXECUTORS:
            peer = multiprocessing.get_context("spawn").Process(
                target=echo, args=(domain, rig.namespace, kind, 50), daemon=True
            )
            peer.start()
            rig.commands.clear()
            wait(lambda: rig.commands)
            for _ in range(rounds):
                found[kind] += delays(rig, driver, np.arange(STATES)[:, None] * np.ones(7), 4)
            peer.terminate()
            peer.join()
        torques = np.array([policy(row) for row in observations])
        rig.launch(policy.calibration)
        for _ in range(rounds):
            wait(lambda: rig.call("start").success, 40)
            wait(lambda: rig.activity["policy_node"] == "running")
            found["posec"] += delays(rig, driver, torques, 4)
            wait(lambda: rig.activity["policy_node"] == "ready")
    figures = {
        name: {"samples": len(v), "p50 ms": 1e3 * np.median(v), "p99 ms": 1e3 * np.quantile(v, 0.99)}
        for name, v in found.items()
    }
    ratios = {f"p99 over the {kind}'s": figures["posec"]["p99 ms"] / figures[kind]["p99 ms"] for kind in EXECUTORS}
    report("latency", {"bundle": rig.bundle.id} | figures | ratios)


if __name__ == "__main__":
    typer.run(main)
