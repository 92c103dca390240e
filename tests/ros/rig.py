"""Our real executables, and a node in this process that operates and watches them."""

import gc
import itertools
import os
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import rclpy
from rclpy.action import ActionClient
from rclpy.experimental import EventsExecutor
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

import posec
from posec.cell_file import Settings
from posec.control.modes import servo_gains
from posec_msgs.action import Calibrate
from posec_msgs.msg import EpisodeResult, GuardState, Heartbeat
from posec_ros import processes
from posec_ros.bringup import plan
from posec_ros.node import SENSOR, avoid_shared_memory
from posec_sim.env import ArmEnv

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)
avoid_shared_memory()
NODES = ("guard_node", "calibration_node", "policy_node")
_numbers = itertools.count()


def prioritise(pid, urgent=True):
    """Put running nodes before the tests beside them, as on a cell's own computer, if this user may."""
    policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK if urgent else os.SCHED_OTHER
    with suppress(PermissionError, ProcessLookupError, psutil.NoSuchProcess):
        for thread in psutil.Process(pid).threads():
            os.sched_setscheduler(thread.id, policy, os.sched_param(int(urgent)))


def start_demo(*arguments, folder):
    """`posec run`, once its nodes have started."""
    line, environment = ["posec", "run", *map(str, arguments)], os.environ | {"ROS_HOME": str(folder)}
    run = subprocess.Popen(
        line, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    next(line for line in run.stdout if "Calibrating" in line)
    for child in psutil.Process(run.pid).children():
        prioritise(child.pid)
    return run


def wait(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.002)
    return value


def result(future, seconds=60):
    wait(future.done, seconds)
    return future.result()


@cache
def calibration_of(bundle, arm_seed):
    return posec.calibrate(bundle, ArmEnv(task=bundle, arm_seed=arm_seed)).calibration


class Rig:
    """`commands` and `states` hold (arrival on the steady clock, values...). Use it in a `with`."""

    def __init__(self, bundle="pusher", watch_states=True, **parameters):
        self._scratch = tempfile.TemporaryDirectory()
        self.folder, self.bundle = Path(self._scratch.name), posec.load(bundle)
        self.namespace = f"/rig{os.getpid()}_{next(_numbers)}"
        defaults = {"arm_seed": 7, "autostart": False, "calibration_folder": str(self.folder)}
        self.plan = plan({"bundle": str(bundle), "namespace": self.namespace} | defaults | parameters)
        self.settings = Settings.parse(self.plan.parameters, "rig").resolved(self.bundle)
        self.effort = self.bundle.robot.config.control.mode == "effort"
        self.processes, self.commands, self.states, self.results, self.feedback = {}, [], [], [], []
        self.guard, self.activity, self._clients = None, {}, {}
        if not rclpy.ok():
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        self.node = node = rclpy.create_node("rig", namespace=self.namespace)
        kind = Float64MultiArray if self.effort else JointTrajectory
        node.create_subscription(kind, self.settings.command_topic, self._on_command, 100)
        if watch_states:
            node.create_subscription(JointState, self.settings.joint_states_topic, self._on_state, SENSOR)
        node.create_subscription(GuardState, "guard/state", lambda state: setattr(self, "guard", state), SENSOR)
        node.create_subscription(
            Heartbeat, "heartbeat", lambda beat: self.activity.update({beat.node: beat.state}), SENSOR
        )
        node.create_subscription(EpisodeResult, "episode_result", lambda each: self.results.append(each), 10)
        self._calibrate = ActionClient(node, Calibrate, "calibrate")
        self._executor, self._done = EventsExecutor(), Future()
        self._executor.add_node(node)
        self._thread = threading.Thread(target=self._spin)

    def __enter__(self):
        # A full collection would hold up a driver that runs in this process.
        gc.freeze()
        self._thread.start()
        return self

    def __exit__(self, *error):
        prioritise(os.getpid(), urgent=False)
        processes.finish(list(self.processes.values()))
        logs = self.logs()
        print(logs if error[0] else "", end="")
        self._done.set_result(None)
        self._thread.join()
        self._executor.shutdown()
        self._calibrate.destroy()
        self.node.destroy_node()
        self._scratch.cleanup()
        gc.unfreeze()
        assert "Traceback" not in logs, logs

    def _spin(self):
        while not self._done.done():
            self._executor.spin_until_future_complete(self._done, timeout_sec=0.1)

    def _on_command(self, message):
        if isinstance(message, Float64MultiArray):
            self.commands.append((time.monotonic(), np.array(message.data), 0))
        else:
            point = message.points[-1]
            self.commands.append((time.monotonic(), np.array(point.positions), point.time_from_start.nanosec * 1e-9))

    def _on_state(self, message):
        self.states.append((time.monotonic(), np.array(message.position), np.array(message.velocity)))

    def logs(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("*.log")))

    def spawn(self, name, **changes):
        changed = self.plan._replace(parameters=self.plan.parameters | changes)
        self.activity.pop(name, None)
        with (self.folder / f"{name}.log").open("a") as log:
            package = {"sim_node": "posec_sim", "drake_node": "posec_drake"}.get(name, "posec_ros")
            self.processes[name] = processes.start(package, name, changed, self.folder, stdout=log, stderr=log)
        return self.processes[name]

    def launch(self, calibration=None, **simulator):
        """Start all nodes. `calibration` is loaded in place of probing, and True makes one for the simulated arm."""
        if calibration is True:
            calibration = calibration_of(self.settings.bundle, self.settings.arm_seed)
        if calibration:
            calibration.save(self.folder / "given.json")
            self.plan.parameters["calibration_file"] = str(self.folder / "given.json")
        if self.settings.driver == "sim":
            self.spawn("sim_node", **simulator)
        for name in NODES:
            self.spawn(name)
        self.wait_ready("ready" if calibration else "not calibrated")
        return self

    def restart(self, name):
        """Start a node that has exited, and wait until it is heard."""
        self.spawn(name)
        self.guard = None
        wait(lambda: self.guard and (name == "guard_node" or name in self.activity))

    def wait_ready(self, state="ready"):
        wait(lambda: self.guard and self.activity.get("policy_node") == state and "calibration_node" in self.activity)
        if self.settings.driver == "sim":
            wait(lambda: self.states)
        for pid in (os.getpid(), *(process.pid for process in self.processes.values() if process.poll() is None)):
            prioritise(pid)

    def call(self, service):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(Trigger, service)
        wait(self._clients[service].service_is_ready)
        return self._ask(self._clients[service].call_async, Trigger.Request())

    def send_goal(self):
        wait(self._calibrate.server_is_ready)
        return self._ask(
            self._calibrate.send_goal_async, Calibrate.Goal(), lambda each: self.feedback.append(each.feedback)
        )

    def calibrate(self):
        return self._ask(self.send_goal().get_result_async).result

    def _ask(self, send, *arguments):
        # rclpy loses a reply that the executor's thread takes before another thread has noted the request.
        return result(result(self._executor.create_task(send, *arguments)), 120)

    def start(self):
        wait(lambda: self.activity["policy_node"] == "ready")
        self.results.clear()
        reply = self.call("start")
        assert reply.success, reply.message

    def episode(self):
        self.start()
        return wait(lambda: self.results, 120)[0]

    def set_moving(self):
        """Start an episode, and return once the policy has the arm under way."""
        self.start()
        wait(lambda: self.results or (self.activity["policy_node"] == "running" and self.speed() > 0.15))
        assert not self.results, self.results[0].message

    def speed(self):
        return np.abs(self.states[-1][2]).max()

    def commands_since(self, moment):
        return [command for command in self.commands if command[0] >= moment]

    def is_safe(self, command):
        """Zero or joint damping or, in position mode, a slow-down that ends near the arm."""
        arrived, values, duration = command
        recent = [state for state in self.states if arrived - 0.04 < state[0] <= arrived + 0.005] or self.states[-1:]
        if self.effort:
            limit, damping = self.bundle.robot.torque_scale, servo_gains(self.bundle.robot, 0)[1]
            brakes = (np.clip(-damping * state[2], -limit, limit) for state in recent)
            return not values.any() or any(np.allclose(values, brake, rtol=0.4, atol=1e-3) for brake in brakes)
        return duration > 1.5 * self.bundle.robot.period and np.abs(values - recent[-1][1]).max() < 0.2

    def safe_after(self, moment):
        """Seconds from `moment` to the safe command after which only safe ones came."""
        wait(lambda: time.monotonic() - max(self.commands[-1][0], moment) > 0.3, 5)
        safe = list(itertools.takewhile(self.is_safe, reversed(self.commands_since(moment))))
        assert safe, "the last command is not safe"
        assert not (self.effort and safe[0][1].any()), "a braking torque stays on"
        return safe[-1][0] - moment

    def stays_idle(self, seconds=0.6):
        began = time.monotonic()
        time.sleep(seconds)
        return not self.commands_since(began)
