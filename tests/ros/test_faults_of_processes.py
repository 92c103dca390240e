"""Processes that die, freeze, lag or restart. The numbers are those of the table in docs/safety.md."""

import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from action_msgs.msg import GoalStatus
from ament_index_python import get_package_prefix
from sensor_msgs.msg import JointState

from posec_msgs.action import Calibrate
from posec_msgs.msg import Command, GuardState
from posec_ros.messages import seconds
from tests.ros.rig import NODES, Rig, result, wait

BOTH_MODES = pytest.mark.parametrize("bundle", ["pusher", "fr3_pusher"])


@BOTH_MODES
def test_3_a_frozen_node_stops_the_arm_for_good(bundle):
    with Rig(bundle) as rig:
        rig.launch(calibration=True)
        for name in NODES:
            rig.set_moving()
            rig.processes[name].send_signal(signal.SIGSTOP)
            assert rig.safe_after(time.monotonic()) < 0.1, name
            assert rig.speed() < 0.05
            rig.processes[name].send_signal(signal.SIGCONT)
            woken = time.monotonic()
            wait(lambda: rig.results and rig.guard.fault and not rig.guard.moving)
            time.sleep(0.2)
            assert all(np.abs(state[2]).max() < 0.2 for state in rig.states if state[0] > woken), name
            assert rig.stays_idle(0.3)


@pytest.mark.parametrize(("bundle", "name"), [*(("pusher", name) for name in NODES), ("fr3_pusher", "guard_node")])
def test_3_a_killed_node_stops_the_arm(bundle, name):
    with Rig(bundle) as rig:
        rig.launch(calibration=True).set_moving()
        rig.processes[name].kill()
        assert rig.safe_after(time.monotonic()) < 0.1
        assert rig.speed() < 0.05


def test_3_the_guard_dying_during_probes_stops_the_arm():
    with Rig() as rig:
        outcome = rig.launch().send_goal().get_result_async()
        wait(lambda: rig.activity["calibration_node"] == "probing" and rig.speed() > 0.5)
        rig.processes["guard_node"].kill()
        assert rig.safe_after(time.monotonic()) < 0.1
        assert "guard_node" in result(outcome).result.message


@pytest.mark.parametrize(("bundle", "number"), [("pusher", signal.SIGINT), ("fr3_pusher", signal.SIGTERM)])
def test_4_a_signal_ends_with_a_safe_command(bundle, number):
    with Rig(bundle) as rig:
        rig.launch(calibration=True).set_moving()
        signalled = time.monotonic()
        for name in NODES:
            rig.processes[name].send_signal(number)
        assert [rig.processes[name].wait(5) for name in NODES] == [0, 0, 0]
        assert rig.safe_after(signalled) < 0.1
        assert rig.speed() < 0.05


def steps_of_an_episode(rig):
    """The arrival times of the policy's requests, which last a whole control period."""
    times = []
    rig.node.create_subscription(
        Command, "requested_command", lambda request: request.duration == 0.05 and times.append(time.monotonic()), 100
    )
    assert rig.launch(calibration=True).episode().success
    return times


@pytest.mark.parametrize("factor", [0.8, 2])
def test_6_control_follows_simulated_time(factor):
    with Rig(real_time_factor=factor) as rig:
        ticks = []
        rig.node.create_subscription(
            JointState, "joint_states", lambda state: ticks.append((time.monotonic(), seconds(state.header.stamp))), 100
        )
        times = steps_of_an_episode(rig)
        simulated = np.interp(times, *np.transpose(ticks))
        assert len(times) == 100
        assert simulated[-1] - simulated[0] == pytest.approx(4.95, rel=0.03)
        assert times[-1] - times[0] == pytest.approx(4.95 / factor, rel=0.1)


def test_10_idle_nodes_are_idle():
    with Rig() as rig:
        rig.launch(calibration=True)
        nodes = [psutil.Process(rig.processes[name].pid) for name in NODES]
        time.sleep(1.5)
        before = [sum(node.cpu_times()[:2]) for node in nodes]
        time.sleep(4)
        assert max(sum(node.cpu_times()[:2]) - used for node, used in zip(nodes, before, strict=True)) < 0.05 * 4
        assert max(node.memory_info().rss for node in nodes) < 200e6


def test_13_two_arms_in_two_namespaces(tmp_path):
    left, right = Rig(), Rig("fr3_pusher")
    with left, right:
        left.launch(calibration=True)
        right.launch(calibration=True).set_moving()
        assert not left.commands
        left.set_moving()
        assert right.call("stop").success
        assert wait(lambda: left.results)[0].success
        assert right.results[0].message == "stop was called"


def test_14_the_rate_holds_with_states_at_a_kilohertz():
    with Rig(state_rate=1000) as rig:
        periods = np.diff(steps_of_an_episode(rig))
        assert np.median(np.diff([state[0] for state in rig.states])) < 0.0015
        assert periods.mean() == pytest.approx(0.05, rel=0.02)


def test_15_goal_cancel_goal():
    with Rig() as rig:
        first = rig.launch().send_goal()
        wait(lambda: rig.activity["calibration_node"] == "probing" and rig.speed() > 0.5)
        assert not rig.send_goal().accepted
        assert not rig.call("start").success
        canceled = time.monotonic()
        first.cancel_goal_async()
        outcome = result(first.get_result_async())
        assert (outcome.status, outcome.result.error_code) == (GoalStatus.STATUS_CANCELED, Calibrate.Result.CANCELED)
        assert rig.safe_after(canceled) < 0.1
        assert rig.speed() < 0.05
        assert rig.calibrate().error_code == Calibrate.Result.NONE


@pytest.mark.parametrize("gravity", ["driver", "posec"])
def test_16_an_idle_arm_stays_still_and_then_calibrates(effort_bundle, gravity):
    with Rig(effort_bundle, gravity=gravity, arm={"payload": 0}) as rig:
        rig.launch()
        time.sleep(1.5)
        assert np.ptp([state[1] for state in rig.states], axis=0).max() < 0.05
        rig.send_goal()
        wait(lambda: rig.activity["calibration_node"] == "probing")


@pytest.mark.parametrize(("ours", "drivers"), [("posec", "driver"), ("driver", "posec")])
def test_16_a_wrong_gravity_setting_is_caught_before_probing(effort_bundle, ours, drivers):
    with Rig(effort_bundle, gravity=ours) as rig:
        failure = rig.launch(gravity=drivers).calibrate()
        assert failure.error_code
        assert "`gravity`" in failure.message
        assert "probing" not in [each.phase for each in rig.feedback]


def test_19_restarted_nodes_get_the_calibration_and_wait():
    with Rig() as rig:
        rig.launch().calibrate()
        rig.wait_ready()
        rig.set_moving()
        for name in NODES:
            rig.processes[name].terminate()
        for name in NODES[::-1]:
            rig.processes[name].wait()
        rig.safe_after(rig.commands[0][0])
        count, rig.guard = len(rig.commands), None
        for name in NODES[:2]:
            rig.spawn(name)
        wait(lambda: rig.activity.get("calibration_node") == "calibrated")
        rig.spawn("policy_node")
        rig.wait_ready()
        time.sleep(0.5)
        assert len(rig.commands) == count
        rig.set_moving()


@BOTH_MODES
def test_a_robot_that_stopped_itself_stays_stopped_after_it_recovers(bundle):
    with Rig(bundle) as rig:
        rig.launch(calibration=True).set_moving()
        rig.call("sim/user_stop")
        assert not wait(lambda: rig.results, 2)[0].success
        wait(lambda: not rig.guard.moving)
        rig.call("sim/recover")
        assert rig.stays_idle()
        assert rig.speed() < 0.05
        rig.set_moving()


def test_the_guard_limits_what_its_lease_holder_asks_for_and_ignores_others():
    with Rig() as rig:
        requests = rig.node.create_publisher(Command, "requested_command", 1)
        rig.launch(calibration=True)
        requests.publish(Command(lease=1, values=[1.0] * 7, duration=0.05))
        assert rig.stays_idle(0.2)
        rig.set_moving()
        requests.publish(Command(lease=rig.guard.lease, values=[50.0] * 7, duration=0.05))
        wait(lambda: any((command[1] == 2).all() for command in rig.commands))
        requests.publish(Command(lease=rig.guard.lease, values=[float("nan")] * 7, duration=0.05))
        assert "impossible command" in wait(lambda: rig.results)[0].message
        assert np.abs([command[1] for command in rig.commands]).max() == 2


def test_no_lease_without_a_stand_in_and_no_autostart_after_a_stop():
    with Rig() as rig:
        rig.launch().call("stop")
        assert rig.spawn("autostart_node").wait(30) == 1
        assert "[" + rig.namespace[1:] + ".autostart_node]: stopped: stop was called" in rig.logs()
        rig.processes["policy_node"].kill()
        assert "policy_node is dead" in rig.calibrate().message
        assert not any(command[1].any() for command in rig.commands)


def test_a11_a_stop_is_not_lost_on_a_goal_that_waits_for_a_guard_which_is_starting():
    with Rig() as rig:
        for name in ("sim_node", "calibration_node"):
            rig.spawn(name)
        outcome = rig.send_goal().get_result_async()
        rig.spawn("guard_node")
        assert rig.call("stop").success
        # The goal cannot have the arm without this node, so it cannot come before the stop.
        rig.spawn("policy_node")
        assert result(outcome).result.message == "stop was called"
        assert not any(command[1].any() for command in rig.commands)


def test_a15_no_node_outlives_its_launcher():
    with Rig() as rig:
        program = Path(get_package_prefix("posec_ros"), "lib", "posec_ros", "guard_node")
        # Like `ros2 launch`, this launcher leaves its child alone when it is terminated.
        script = "import subprocess, sys; subprocess.run(sys.argv[1:])"
        line = [sys.executable, "-c", script, program, "--ros-args", "--remap", f"__ns:={rig.namespace}"]
        with subprocess.Popen(line) as launcher:
            wait(lambda: rig.guard)
            (guard,) = psutil.Process(launcher.pid).children()
            launcher.terminate()
        try:
            wait(lambda: not guard.is_running() or guard.status() == psutil.STATUS_ZOMBIE, 5)
        finally:
            with suppress(psutil.NoSuchProcess):
                guard.kill()


def test_a_second_guard_stops_the_arm():
    with Rig() as rig:
        rig.launch(calibration=True).set_moving()
        states = rig.node.create_publisher(GuardState, "guard/state", 1)
        rig.node.create_timer(0.05, lambda: states.publish(GuardState(instance=1, simulated=True)))
        assert not wait(lambda: rig.results)[0].success
        wait(lambda: "second guard_node" in rig.logs())
        rig.safe_after(rig.commands[0][0])


def test_the_stall_meter_sees_a_stall(stall_meter):
    stall_meter.sleepers[0].send_signal(signal.SIGSTOP)
    time.sleep(0.1)
    stall_meter.sleepers[0].send_signal(signal.SIGCONT)
    assert stall_meter.longest() > 0.08
