import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import posec
from posec.calibration.recording import Recording
from posec.calibration.weights import mixture_weights
from posec.control.mixture import Mixture
from posec.model.parameters import Payload
from posec.monitor import Monitor
from posec.report.describe import describe_calibration
from posec_sim.cell import Cell
from posec_sim.env import ArmEnv
from posec_sim.evaluation import Trial, evaluate, mixture_controller
from tests.gym_pusher import gym_pusher


@pytest.fixture(scope="module")
def calibration(pusher):
    return posec.calibrate(pusher, ArmEnv(arm={"upper_arm_length": 0.5, "forearm_length": 0.2}), seed=0).calibration


def test_gymnasiums_own_pusher_is_calibrated_and_solved(pusher):
    env = gym_pusher(0.33, 0.41)
    policy = posec.calibrate(pusher, env, seed=0)
    assert policy.calibration.parameters == pytest.approx({"upper_arm_length": 0.33, "forearm_length": 0.41}, abs=5e-4)
    assert policy.calibration.pose_latency == pytest.approx(0.01, abs=0.001)
    misses = []
    for seed in range(20):
        observation, _ = env.reset(seed=seed)
        for _ in range(100):
            action = policy(observation)
            assert env.action_space.contains(action)
            observation = env.step(action)[0]
        misses.append(np.linalg.norm(observation[17:19] - observation[20:22]))
    assert np.mean(np.array(misses) < 0.05) >= 0.9


@pytest.mark.parametrize("name", ["pusher", "fr3_pusher"])
def test_shipped_bundles_succeed_on_unseen_arms(name):
    results = evaluate(posec.load(name), arms=30, episodes=4, seed=11)
    assert results["success_rate"] >= 0.92
    assert results["refused_arms"] == results["robot_faults"] == 0


def test_the_runtime_needs_only_numpy_and_onnxruntime():
    script = "import sys, posec; posec.load('pusher').session('policies.onnx'); posec.calibrate; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "onnxruntime" in loaded
    assert not {"mujoco", "torch", "rclpy", "gymnasium"} & set(loaded)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 2**32), st.floats(0.02, 50))
def test_dropped_and_wild_poses_do_not_spoil_a_calibration(pusher, calibration, seed, size):
    rng, hands = np.random.default_rng(seed), calibration.samples.hands.copy()
    dropped, wild = rng.permutation(len(hands))[:8].reshape(2, 4)
    hands[dropped], hands[wild] = np.nan, hands[wild] + rng.normal(0, size, (4, 3))
    spoiled = posec.Calibration.from_samples(pusher, calibration.samples.model_copy(update={"hands": hands}))
    assert list(spoiled.parameters.values()) == pytest.approx([0.5, 0.2], abs=0.001)


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda s: {"hands": s.hands[:, [1, 0, 2]]}, "POOR_FIT"),
        (lambda s: {"hands": s.hands * 1000}, "POOR_FIT"),
        (lambda s: {"hands": s.hands + np.array([0, 0, 0.02])}, "POOR_FIT"),
        (lambda s: {"hands": s.hands * 0 + s.hands[0]}, "POOR_FIT"),
        (lambda s: {"hands": s.hands * np.nan}, "NO_DATA"),
        (lambda s: {"velocities": s.velocities * np.nan}, "NO_DATA"),
        (lambda s: {"angles": s.angles * 0}, "NO_MOTION"),
    ],
)
def test_measurements_that_no_arm_explains_are_refused(pusher, calibration, spoil, code):
    with pytest.raises(posec.CalibrationError) as refusal:
        posec.Calibration.from_samples(pusher, calibration.samples.model_copy(update=spoil(calibration.samples)))
    assert refusal.value.code == code


def test_an_arm_outside_the_family_is_refused_by_name():
    with pytest.raises(posec.CalibrationError, match=r"upper_arm_length is 0\.1[12]\d* m, outside 0.2 to 0.6"):
        posec.calibrate("pusher", gym_pusher(0.12, 0.3))


def test_a_wrong_environment_or_observation_is_explained(pusher, calibration):
    with pytest.raises(posec.PosecError, match=r"environment takes \(2,\)"):
        posec.calibrate(pusher, gymnasium.make("Reacher-v5"))
    policy, observation = posec.Policy(pusher, calibration), np.zeros(23)
    with pytest.raises(posec.PosecError, match="23 numbers"):
        policy(observation[:20])
    observation[14:17] = np.nan
    assert np.isfinite(policy(observation)).all()
    observation[8] = np.inf
    with pytest.raises(posec.PosecError, match=r"not finite at \[8\]"):
        policy(observation)


def test_a_calibration_is_saved_whole_and_tied_to_its_bundle(calibration, fr3, tmp_path):
    calibration.save(tmp_path / "arm.json")
    assert posec.Calibration.load(tmp_path / "arm.json").model_dump() == calibration.model_dump()
    with pytest.raises(posec.PosecError, match="already exists"):
        calibration.save(tmp_path / "arm.json")
    with pytest.raises(posec.PosecError, match=r"another bundle .* cannot be fitted again: .* other joints"):
        posec.Policy(fr3, calibration)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.floats(-1, 1), st.floats(-1, 1))
def test_weights_blend_base_arms_into_the_wanted_one(pusher, x, y):
    base = pusher.robot.family.to_unit(pusher.base_arms)
    weights = mixture_weights(pusher, pusher.robot.family.from_unit(np.array([x, y])))
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert weights @ base == pytest.approx([x, y], abs=0.06)


def test_the_mixture_is_the_weighted_mean_of_its_members(pusher):
    features, one = np.random.default_rng(0).normal(size=pusher.robot.layout.feature_size).astype("f"), np.eye(100)
    first, second = (Mixture(pusher, one[index])(features) for index in (0, 1))
    assert np.abs(first - second).max() > 0.01
    np.testing.assert_allclose(Mixture(pusher, 3 * one[0] + one[1])(features), 0.75 * first + 0.25 * second, atol=1e-6)


def test_joints_between_samples_are_exact_for_a_cubic():
    t = np.arange(4.0)
    samples = Recording(
        joint_times=t, angles=t[:, None] ** 3, velocities=3 * t[:, None] ** 2, pose_times=t, hands=np.zeros((4, 3))
    )
    assert np.ravel(samples.joints_at(np.array([1.5]))) == pytest.approx([3.375, 6.75])


@pytest.mark.parametrize(
    ("change", "noticed"), [({}, False), ({"tool_length": -0.03}, True), ({"tool_length": 0.03}, True)]
)
def test_the_monitor_notices_a_new_tool(fr3, change, noticed):
    trial, family = Trial.draw(Cell.of(fr3), 8, 5), fr3.robot.family
    episodes, policy = trial.episodes, mixture_controller(fr3, trial.arms)
    episodes.set_arm_estimate(trial.arms)
    observation, alarms = episodes.reset(), []
    monitor = Monitor(fr3.robot, fr3.manifest.trust, trial.arms, episodes.world.latency)
    for step in range(50):
        if step == 40:
            episodes.world.set_arms(trial.arms + [change.get(name, 0) for name in family.names])
        alarms.append(monitor.update(observation, command := policy(observation)))
        observation = episodes.step(command)
    assert not np.any(alarms[:40])
    assert np.any(alarms, axis=0).all() if noticed else not np.any(alarms)


@pytest.mark.parametrize(
    ("name", "size", "moves"), [("fr3_pusher", 0.015, True), ("fr3_pusher", 0, False), ("pusher", 1e-4, False)]
)
def test_evaluation_and_calibration_agree_on_whether_small_probes_moved_the_arm(name, size, moves):
    bundle = posec.load(name)
    probes = np.array(bundle.manifest.probes)
    bundle = bundle.updated(probes=((size or 0.015) * probes / np.abs(probes).max()).tolist())
    family = bundle.robot.family
    # A payload would make the arm sag by more than these probes move it.
    trial = Trial(Cell.of(bundle), family.draw(np.random.default_rng(0), 3) * ~family.of_kind(Payload), 0)
    if not size:
        trial.episodes.world.command = lambda *_: None  # a driver that ignores us
    found = trial.calibrate(bundle)
    for arm, refusal in enumerate(found.refusals):
        try:
            code = posec.Calibration.from_samples(bundle, found.recording.of_arms(arm)) and ""
        except posec.CalibrationError as error:
            code = error.code
        assert code == refusal
        assert (code != "NO_MOTION") == moves


@pytest.mark.parametrize("hidden", [True, False])
def test_a_hidden_marker_is_no_change_of_arm_but_one_that_fell_off_is(pusher, hidden):
    env = ArmEnv(arm_seed=7)
    policy, robot = posec.calibrate(pusher, env, seed=0), pusher.robot
    monitor = Monitor(robot, pusher.manifest.trust, policy.calibration.arm(pusher), policy.calibration.pose_latency)
    observation, alarms = env.reset(seed=0)[0], []
    last_seen = observation[robot.layout.hand].copy()
    for step in range(30):
        observation[robot.layout.hand] = last_seen
        alarms.append(monitor.update(observation, command := policy(observation), hidden * step * robot.period))
        observation = env.step(command)[0]
    assert np.any(alarms) != hidden


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"even": False}, "uneven"), ({"speed": 0.3}, "slowed"), ({"speed": 0.3, "even": False}, "slowed")],
)
def test_slowed_or_uneven_torque_probes_measure_geometry_alone_and_say_why(effort_bundle, change, cause):
    bundle = posec.load(effort_bundle)
    even = posec.calibrate(bundle, ArmEnv(task=bundle, arm_seed=1, pose_noise=0.0003), seed=0).calibration
    uneven = posec.Calibration.from_samples(bundle, even.samples.model_copy(update=change))
    assert uneven.parameters["tool_length"] == even.parameters["tool_length"]
    assert even.parameters["friction_waist"] != uneven.parameters["friction_waist"] == pytest.approx(1)
    assert f"{cause}, so only geometry" in describe_calibration(bundle, uneven)
    assert "only geometry" not in describe_calibration(bundle, even)
