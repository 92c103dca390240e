"""Drivers and trackers that say things in awkward ways. The numbers are those of the table in docs/safety.md."""

import math
import os
import re
import shutil
import time

import numpy as np
import pytest
from geometry_msgs.msg import Point, PoseStamped, TransformStamped
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from tf2_msgs.msg import TFMessage

import posec
from posec.bundle import PRETRAINED
from posec_msgs.action import Calibrate
from posec_msgs.msg import ArmParameters, Calibration
from posec_ros.frames import transforms
from posec_ros.messages import to_message
from posec_ros.node import LATCHED
from tests.gym_pusher import STOCK
from tests.ros.outside_driver import JOINTS, OutsideDriver
from tests.ros.rig import NODES, Rig, prioritise, wait


def part(state, order, names=JOINTS):
    values = {field: [getattr(state, field)[i] for i in order] for field in ("position", "velocity")}
    return JointState(header=state.header, name=[names[i] for i in order], **values)


def gives_the_policys_torques(rig, driver, calibration, order=slice(None)):
    """Whether, on an arm that is held still, the nodes ask for what the Python policy does."""
    driver.stuck = True
    rig.start()
    wait(lambda: rig.activity["policy_node"] == "running" or rig.results)
    time.sleep(0.12)
    sent = rig.commands[-1][1]
    rig.call("stop")
    wait(lambda: not rig.guard.moving)
    expected = posec.Policy(rig.bundle, calibration)(driver.observation())
    return np.abs(expected).max() > 0.1 and np.allclose(sent, expected[order], atol=1e-4)


def test_1_joints_are_matched_by_name(outside, outside_calibration):
    theirs = [f"a{i}" for i in range(7)]
    fingers = JointState(name=["finger_1", "finger_2"], position=[0.01, 0.02])
    with outside(joint_names=theirs, controller_joints=theirs[::-1]) as (rig, driver):

        def awkward(state):
            mixed = part(state, [6, 0, 3], theirs)
            mixed.name.insert(1, "finger_1")
            mixed.position.insert(1, 0.5)
            mixed.velocity.insert(1, 9.0)
            return [mixed, fingers, part(state, [5, 2, 4, 1], theirs)]

        driver.env.data.qpos[:7] = [0.004, 0.003, -0.002, -0.001, 0.002, -0.004, 0.001]
        driver.bend_state, driver.stuck = lambda state: [part(state, range(6), theirs), fingers], True
        assert "lacks a6" in rig.launch(outside_calibration).calibrate().message
        assert not rig.commands
        driver.bend_state = awkward
        time.sleep(0.1)
        assert gives_the_policys_torques(rig, driver, outside_calibration, slice(None, None, -1))


@pytest.mark.parametrize("velocity", [[], [math.nan] * 7])
def test_2_nan_effort_is_ignored_and_missing_velocity_is_derived(outside, outside_calibration, velocity):
    with outside() as (rig, driver):
        driver.bend_state = lambda state: [
            JointState(
                header=state.header, name=state.name, position=state.position, velocity=velocity, effort=[math.nan] * 7
            )
        ]
        assert rig.launch(outside_calibration).episode().success
        assert np.isfinite([command[1] for command in rig.commands]).all()


def test_5_best_effort_works_and_silence_is_named(outside, outside_calibration):
    with outside(qos=qos_profile_sensor_data) as (rig, driver):
        rig.launch(outside_calibration)
        for topic in ("joint_states", "end_effector_pose", "object_pose", "goal_pose"):
            rig.set_moving()
            driver.silent.add(topic)
            silenced = time.monotonic()
            assert f"{topic} fell silent" in wait(lambda: rig.results)[0].message
            assert rig.safe_after(silenced) < (0.1 if topic == "joint_states" else 0.6)
            driver.silent.clear()
            assert rig.stays_idle(0.3)


def test_7_stamps_may_be_zero_or_skewed_but_not_jump_back(outside, outside_calibration):
    with outside() as (rig, driver):
        driver.clock = lambda: 0
        assert rig.launch().calibrate().calibration.values == pytest.approx(
            list(outside_calibration.parameters.values()), abs=0.001
        )
        rig.wait_ready()
        driver.clock = lambda: time.time() - 5000
        rig.set_moving()
        driver.clock, jumped = lambda: time.time() - 5010, time.monotonic()
        assert "jumped back" in wait(lambda: rig.results)[0].message
        assert rig.safe_after(jumped) < 0.1


def test_7_simulated_time_that_restarts_stops_the_arm():
    with Rig(use_sim_time=True, state_timeout=1) as rig:
        clock = rig.node.create_publisher(Clock, "/clock", 1)
        rig.launch(calibration=True).set_moving()
        rig.node.create_timer(0.002, lambda: clock.publish(Clock()))
        assert "jumped back" in wait(lambda: rig.results)[0].message


def test_7_a_clock_that_stands_still_stops_the_arm(outside, outside_calibration):
    with outside(use_sim_time=True) as (rig, _):
        assert "/clock stands still" in rig.launch(outside_calibration).episode().message
        rig.safe_after(rig.commands[0][0])


def test_8_the_nodes_feed_raw_observations_to_the_exported_graph(outside, outside_calibration):
    with outside() as (rig, driver):
        driver.stuck = True
        assert gives_the_policys_torques(rig.launch(outside_calibration), driver, outside_calibration)


@pytest.mark.parametrize("damage", ["truncated", "swapped"])
def test_9_a_damaged_bundle_is_refused_by_every_node(tmp_path, outside, damage):
    model = shutil.copytree(PRETRAINED / "pusher", tmp_path / "bundle") / "policies.onnx"
    model.write_bytes(
        model.read_bytes()[:999] if damage == "truncated" else (PRETRAINED / "fr3_pusher" / model.name).read_bytes()
    )
    with outside() as (rig, _):
        nodes = [rig.spawn(name, bundle=str(model.parent)) for name in NODES]
        assert [node.wait(20) for node in nodes] == [1, 1, 1]
        assert rig.logs().count("policies.onnx is damaged or from another bundle") == 3
        assert not rig.commands


def test_9_a_calibration_from_another_bundle_is_refused_unless_it_can_be_fitted_again(outside, outside_calibration):
    foreign = outside_calibration.model_copy(update={"bundle_id": "0123456789abcdef"})
    with outside() as (rig, _):
        rig.launch()
        rig.node.create_publisher(Calibration, "calibration", LATCHED).publish(to_message(foreign))
        wait(lambda: "another bundle" in rig.call("start").message)
        foreign.model_copy(update={"samples": None}).save(rig.folder / "foreign.json")
        foreign.save(rig.folder / "recorded.json")
        rig.processes["calibration_node"].terminate()
        rig.processes["calibration_node"].wait()
        assert rig.spawn("calibration_node", calibration_file=str(rig.folder / "foreign.json")).wait(20) == 1
        rig.spawn("calibration_node", calibration_file=str(rig.folder / "recorded.json"))
        rig.wait_ready()
        assert not rig.commands


def camera_at(xyzw):
    edge = TransformStamped(child_frame_id="camera")
    edge.header.frame_id, edge.transform.translation.x, edge.transform.translation.z = "world", 1.0, 2.0
    rotation = edge.transform.rotation
    rotation.x, rotation.y, rotation.z, rotation.w = xyzw
    return TFMessage(transforms=[edge])


def seen_by_camera(pose):
    """The camera is at (1, 0, 2), and turned a quarter about z."""
    p = pose.pose.position
    pose.header.frame_id, p.x, p.y, p.z = "camera", p.y, 1 - p.x, p.z - 2
    return pose


def in_millimetres(pose):
    p = pose.pose.position
    p.x, p.y, p.z = 1000 * p.x, 1000 * p.y, 1000 * p.z
    return pose


def test_11_poses_are_transformed_or_refused(outside, outside_calibration):
    half = math.sqrt(0.5)
    with outside(pose_timeout=0.15) as (rig, driver):
        static = rig.node.create_publisher(TFMessage, "/tf_static", LATCHED)
        driver.bend_pose, driver.stuck = in_millimetres, True
        assert "millimetres" in rig.launch(outside_calibration).calibrate().message
        driver.bend_pose = seen_by_camera
        wait(lambda: "no recent transform from 'camera'" in rig.call("start").message)
        static.publish(camera_at((half, 0.0, 0.0, half)))  # w, x, y, z in the place of x, y, z, w
        wait(lambda: "quaternions on TF are x, y, z, w" in rig.call("start").message)
        assert not rig.commands
        static.publish(camera_at((0.0, 0.0, half, half)))
        time.sleep(0.2)
        assert gives_the_policys_torques(rig, driver, outside_calibration)


def test_11_a_pose_may_come_from_tf_alone(outside, outside_calibration):
    with outside(hand_frame="tag") as (rig, driver):
        tf = rig.node.create_publisher(TFMessage, "/tf", 10)

        def publish():
            edge = TransformStamped(child_frame_id="marker")
            edge.header.frame_id, t = "world", edge.transform.translation
            t.x, t.y, t.z = driver.observation()[14:17].tolist()
            t.z += 0.1
            tf.publish(TFMessage(transforms=[edge]))

        tip = TransformStamped(child_frame_id="tag")
        tip.header.frame_id, tip.transform.translation.z = "marker", -0.1
        rig.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=[tip]))

        rig.node.create_timer(0.02, publish)
        driver.silent.add("end_effector_pose")
        assert rig.launch().calibrate().calibration.values == pytest.approx(
            list(outside_calibration.parameters.values()), abs=0.002
        )


def test_12_integers_are_accepted_for_floats():
    with Rig() as rig:
        rig.plan.parameters.update(speed=1, pose_timeout=50, goal=[0, 0, 0], state_rate=50, start_angles=[0] * 7)
        goals = []
        rig.node.create_subscription(PoseStamped, "goal_pose", lambda goal: goals.append(goal.pose.position), 1)
        rig.launch(calibration=True)
        time.sleep(0.5)
        assert wait(lambda: goals)[-1] == Point()
        assert np.median(np.diff([state[0] for state in rig.states])) == pytest.approx(0.02, abs=0.003)
        assert "the goal is at (0.00, 0.00, 0.00), outside the trained area" in rig.call("start").message
        assert not rig.commands


def test_17_an_arm_that_ignores_torque_fails_calibration(outside):
    with outside() as (rig, driver):
        driver.stuck = True
        failure = rig.launch().calibrate()
        assert failure.error_code == Calibrate.Result.NO_MOTION
        assert "not move" in failure.message
        rig.safe_after(rig.commands[0][0])


def test_18_a_rival_publisher_is_named(outside, outside_calibration):
    with outside() as (rig, _):
        rig.node.create_publisher(Float64MultiArray, "effort_controller/commands", 1)
        refusal = rig.launch(outside_calibration).calibrate()
        assert refusal.error_code == Calibrate.Result.REFUSED
        assert f"{rig.namespace}/rig also publishes" in refusal.message
        assert not rig.commands


def test_a_simulation_will_not_start_beside_a_real_arms_nodes(outside, outside_calibration, cli):
    with outside() as (rig, _):
        demo = cli("run", "--namespace", rig.launch(outside_calibration).namespace)
        assert demo.returncode == 1
        # Which node refuses first depends on the order of discovery.
        refusals = "a real arm's nodes run in this namespace|looks like a real driver|another run's calibration_node"
        assert re.search(refusals, demo.stderr), demo.stderr
        assert "Fatal" not in demo.stderr
        assert not rig.commands


def test_a_real_arms_nodes_refuse_a_goal_from_a_simulations_autostart(outside):
    with outside() as (rig, _):
        truth = rig.node.create_publisher(ArmParameters, "sim/true_parameters", LATCHED)
        truth.publish(ArmParameters(names=["forearm_length"], values=[0.3]))
        assert rig.launch().spawn("autostart_node", driver="sim").wait(30) == 1
        assert "calibration failed: a real arm's nodes run in this namespace" in rig.logs()
        assert not rig.commands


def test_a_simulated_run_will_not_command_a_real_driver(outside):
    with outside() as (rig, _):
        rig.plan.parameters["driver"] = "sim"
        assert "looks like a real driver" in rig.launch().calibrate().message
        assert not rig.commands


def test_check_passes_a_good_cell_and_gives_remedies_for_a_bad_one(outside, cli):
    with outside() as (rig, driver):
        prioritise(os.getpid())
        # This driver steps at 100 Hz, which is the least that will do, so any hold-up would fail it.
        rig.node.create_timer(0.005, driver.step)
        good = cli("check", "--namespace", rig.namespace)
        assert good.returncode == 0, good.stdout
        stock = posec.load("pusher").robot
        nominal = stock.chain.of(stock.family.nominal).hand(np.zeros(7))

        def computed(pose):
            pose.pose.position.x, pose.pose.position.y, pose.pose.position.z = nominal.tolist()
            return pose

        driver.bend_pose, driver.silent, driver.stuck = computed, {"object_pose"}, True
        driver.env.data.qpos[:7] = 0
        rig.node.create_publisher(Float64MultiArray, "effort_controller/commands", 1)
        bad = cli("check", "--namespace", rig.namespace)
        assert bad.returncode == 1
        for text in (
            "computed from the nominal model",
            "object_pose is silent",
            "set object_topic",
            "rig also publishes",
        ):
            assert text in bad.stdout
        assert not rig.commands


def test_a6_a_pose_that_the_driver_computed_refuses_every_move(outside_calibration):
    rig = Rig(driver="external")
    OutsideDriver(rig.node, STOCK)
    with rig:
        assert "computed from the nominal model" in rig.launch(outside_calibration).call("start").message
        assert "computed from the nominal model" in rig.calibrate().message
        assert not rig.commands


def test_a9_a_puck_outside_the_trained_area_is_refused_before_any_motion(outside, outside_calibration):
    with outside() as (rig, driver):
        rig.node.destroy_service(driver.reset_service)
        driver.env.data.qpos[0], driver.env.data.qpos[7:9] = 0.5, 0.4
        assert "the object is at" in rig.launch(outside_calibration).call("start").message
        assert not rig.commands


def test_a2_a_tracker_that_repeats_one_stamp_stops_the_arm(outside, outside_calibration):
    with outside() as (rig, driver):
        rig.launch(outside_calibration).set_moving()
        driver.repeated.add("object_pose")
        assert "object_pose repeats an old pose" in wait(lambda: rig.results, 2)[0].message


def test_transforms_are_read_as_rclpy_reads_them():
    edges = [TransformStamped(child_frame_id="/" + "é" * size) for size in range(9)]
    for index, edge in enumerate(edges):
        edge.header.frame_id, edge.header.stamp.sec, edge.transform.translation.y = "p" * (8 - index), index, index / 4
    found = dict(transforms(serialize_message(TFMessage(transforms=edges)), 0))
    assert found == {"é" * i: ("p" * (8 - i), i, (0, i / 4, 0, 0, 0, 0, 1), 0) for i in range(9)}


def test_a20_a_busy_tf_does_no_harm():
    with Rig(goal_frame="goal") as rig:
        tf = rig.node.create_publisher(TFMessage, "/tf", 10)
        edges = [TransformStamped(child_frame_id=name) for name in [*(f"link_{i}" for i in range(99)), "goal"]]
        for edge in edges:
            edge.header.frame_id, t = "world", edge.transform.translation
            t.x, t.y, t.z = 0.45, -0.05, -0.323
        traffic = serialize_message(TFMessage(transforms=edges))
        rig.node.create_timer(0.01, lambda: tf.publish(traffic))
        assert rig.launch(calibration=True).episode().success
