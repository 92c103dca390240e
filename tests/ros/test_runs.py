"""Whole runs, as users start them."""

import re
import signal
import time
from xml.etree.ElementTree import fromstring

import numpy as np
import psutil
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from posec_msgs.action import Calibrate
from posec_msgs.msg import ArmParameters, EpisodeResult
from posec_ros.node import LATCHED
from tests.ros.conftest import LENGTHS
from tests.ros.rig import Rig, start_demo, wait


def test_the_demo_calibrates_succeeds_and_exits(tmp_path):
    with start_demo("--arm-seed", 7, "--episodes", 1, folder=tmp_path) as run:
        output = run.stdout.read()
    assert run.returncode == 0, output
    for name in ("upper_arm_length", "forearm_length"):
        estimate, _, true = map(float, re.search(rf"{name} +(\S+) +(\S+) +(\S+)", output).groups())
        assert estimate == pytest.approx(true, abs=0.001)
    assert "Episode 1: success" in output


def test_a_failed_episode_gives_a_failing_status_and_its_reason(tmp_path):
    (tmp_path / "short.yaml").write_text("arm: {upper_arm_length: 0.21, forearm_length: 0.11}\nreal_time_factor: 2")
    with start_demo("--config", "short.yaml", "--arm-seed", 7, "--episodes", 1, folder=tmp_path) as run:
        assert "Episode 1: FAILURE, the object ended" in run.stdout.read()
    assert run.returncode == 1


def test_a_silent_driver_is_named(cli):
    run = cli("run", "--driver", "external", "--autostart")
    assert run.returncode == 1
    assert "/joint_states is silent" in run.stderr


def test_ctrl_c_leaves_no_process(tmp_path):
    with start_demo(folder=tmp_path) as run:
        time.sleep(2)
        children = psutil.Process(run.pid).children()
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.stdout.read()
    assert run.returncode == 130
    assert len(children) == 5
    assert not any(child.is_running() for child in children)


def test_an_outside_driver_waits_to_be_asked_and_then_succeeds(outside):
    with outside() as (rig, driver):
        driver.env.data.qpos[:7] = [0.5, 0.1, 0.3, -0.6, 0.2, -0.3, 0.4]
        rig.launch()
        assert "not calibrated" in rig.call("start").message
        assert rig.stays_idle()
        goal = rig.send_goal().get_result_async()
        wait(lambda: rig.activity["calibration_node"] == "probing")
        assert max(np.abs(state[2]).max() for state in rig.states if state[0] < time.monotonic() - 0.1) < 1.3
        wait(goal.done)
        assert goal.result().result.calibration.values == pytest.approx(LENGTHS, abs=0.001)
        assert [each.probes_done for each in rig.feedback] == [0, 0, 1, 2, 3, 4, 5]
        assert np.abs(driver.observation()[:7]).max() < 0.03
        rig.wait_ready()
        assert rig.episode().success


def test_the_fr3_pushes_to_a_goal_in_its_own_frame_and_can_be_calibrated_again():
    askew = {"tracker_offset_x": 0.019, "tracker_offset_y": 0.019} | {f"tracker_rotation_{a}": 0 for a in "xyz"}
    with Rig("fr3_pusher", arm=askew, goal=[0.5, 0, 0]) as rig:
        puck = []
        rig.node.create_subscription(PoseStamped, "object_pose", lambda pose: puck.append(pose.pose.position), 1)
        assert rig.launch().calibrate().error_code == Calibrate.Result.NONE
        rig.wait_ready()
        assert rig.episode().success
        assert np.hypot(puck[-1].x - 0.519, puck[-1].y - 0.019) < 0.015
        rig.send_goal()
        wait(lambda: rig.activity["calibration_node"] == "probing")
        assert "stopped itself" not in rig.logs()


def test_the_cell_files_obstacles_reach_the_guard_whose_state_names_them():
    post = {"shape": "cylinder", "position": [0.4, 0.3, 0.25], "radius": 0.02, "height": 0.5}
    start = [1.0, -0.15, 0, -2.1, 0, 1.95, 0.785]
    with Rig("fr3_pusher", obstacles={"post": post}, start_angles=start) as rig:
        rig.launch(calibration=True).start()
        wait(lambda: rig.guard.nearest_obstacle == "post" and rig.guard.nearest_link and rig.guard.clearance < 0.05)
        wait(lambda: rig.activity["policy_node"] == "running" or rig.results)
        assert not rig.results


@pytest.mark.parametrize("bundle", ["striker", "thrower"])
def test_the_papers_other_tasks_succeed_through_the_nodes(bundle):
    with Rig(bundle) as rig:
        assert rig.launch().calibrate().error_code == Calibrate.Result.NONE
        rig.wait_ready()
        assert rig.episode().success


def test_a_slow_first_run_is_slower():
    with Rig("fr3_pusher", speed=0.3) as rig:
        rig.launch(calibration=True).start()
        wait(lambda: rig.activity["policy_node"] == "running")
        time.sleep(1)
        shares = np.abs([state[2] for state in rig.states]) / rig.bundle.robot.config.limits.speed
    assert 0.1 < shares.max() < 0.45


def test_without_a_tracker_after_calibration_or_a_scene_reset(outside, outside_calibration):
    with outside(tracker="calibration") as (rig, driver):
        driver.silent.add("end_effector_pose")
        rig.node.destroy_service(driver.reset_service)
        assert rig.launch(outside_calibration).episode().success


def test_a_changed_arm_stops_within_a_second_and_is_recalibrated():
    with Rig(episodes=1) as rig:
        swap = rig.node.create_publisher(ArmParameters, "sim/set_parameters", 1)
        operator = rig.launch().spawn("autostart_node")
        wait(lambda: rig.activity["policy_node"] == "running", 30)
        changed = time.monotonic()
        swap.publish(ArmParameters(names=["forearm_length"], values=[0.4589 - 0.03]))
        assert wait(lambda: rig.results)[0].code == EpisodeResult.ARM_CHANGED
        assert time.monotonic() - changed < 1
        assert operator.wait(60) == 0
        assert re.findall(r"forearm_length +(0\.4\d)", rig.logs()) == ["0.45", "0.42"]
        assert len(list(rig.folder.rglob("*.withdrawn"))) == 1


def test_an_arm_outside_the_family_is_refused_with_the_reason():
    with Rig(arm={"forearm_length": 0.58, "upper_arm_length": 0.3}) as rig:
        refusal = rig.launch().calibrate()
        assert refusal.error_code == Calibrate.Result.OUT_OF_FAMILY
        assert re.search(r"forearm_length is 0.5[78]", refusal.message)
        assert not rig.call("start").success


def test_the_view_has_what_rviz_is_set_to_show():
    with Rig() as rig:
        seen = {}
        for kind, topic, qos in [
            (String, "posec/robot_description", LATCHED),
            (MarkerArray, "posec/markers", 1),
            (TFMessage, "/tf", 1),
            (DiagnosticArray, "/diagnostics", 1),
        ]:
            rig.node.create_subscription(kind, topic, lambda message: seen.update({type(message): message}), qos)
        rig.spawn("view_node")
        upper_arm = rig.launch().calibrate().calibration.values[0]
        time.sleep(0.7)
        urdf = fromstring(seen[String].data)
        assert float(urdf.find("joint[@name='elbow_flex']/origin").get("xyz").split()[0]) == pytest.approx(upper_arm)
        assert {link.get("name") for link in urdf.iter("link")} == {
            edge.child_frame_id for edge in seen[TFMessage].transforms
        }
        markers = {marker.ns: marker for marker in seen[MarkerArray].markers}
        assert {"measured object", "measured goal", "probe trail"} < markers.keys()
        assert markers["measured hand"].pose.position.x == pytest.approx(
            markers["predicted hand"].pose.position.x, abs=0.01
        )
        assert len(markers["mixture weights"].points) == 200
        assert "policy: ready" in markers["state"].text
        assert seen[DiagnosticArray].status[0].message == "ready"


@pytest.mark.parametrize(
    ("name", "value", "reason", "moves"),
    [("payload", 2.0, r"carry about [12]\.\d kg more", True), ("tool_length", 0.3, r"hand is \d+ mm from", False)],
)
def test_a_new_payload_is_noticed_before_the_episode_and_a_new_tool_before_any_move(fr3, name, value, reason, moves):
    with Rig("fr3_pusher", start_angles=(fr3.robot.start + 0.1 * np.eye(7)[0]).tolist()) as rig:
        swap = rig.node.create_publisher(ArmParameters, "sim/set_parameters", 1)
        rig.launch(calibration=True)
        wait(swap.get_subscription_count)
        swap.publish(ArmParameters(names=[name], values=[value]))
        stopped = rig.episode()
        assert stopped.code == EpisodeResult.ARM_CHANGED
        assert re.search(reason, stopped.message)
        assert (np.ptp([state[1][0] for state in rig.states]) > 0.005) == moves
        assert not rig.call("start").success


def test_a3_a_rod_that_is_too_long_withdraws_the_calibration_even_with_no_tracker_in_episodes():
    with Rig("fr3_pusher", tracker="calibration") as rig:
        swap = rig.node.create_publisher(ArmParameters, "sim/set_parameters", 1)
        rig.launch(calibration=True)
        wait(swap.get_subscription_count)
        swap.publish(ArmParameters(names=["tool_length"], values=[0.36]))
        time.sleep(0.2)
        assert rig.calibrate().error_code
        wait(lambda: rig.activity["policy_node"] == "not calibrated")
        assert "withdrawn" in rig.call("start").message
        rig.processes["calibration_node"].terminate()
        rig.processes["calibration_node"].wait()
        assert rig.spawn("calibration_node").wait(20) == 1
        assert "given.json was withdrawn" in rig.logs()
