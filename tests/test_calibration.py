import json
import subprocess
import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import posec
from posec.calibration.dynamics_fit import fit_dynamics
from posec.calibration.inertia import read_inertia
from posec.calibration.recording import Recording
from posec.calibration.weights import mixture_weights
from posec.control.mixture import Mixture
from posec.control.modes import mode_of
from posec.model.parameters import Payload
from posec.monitor import Monitor
from posec.report.describe import describe_calibration
from posec_sim.cell import Cell, load_cell
from posec_sim.env import ArmEnv
from posec_sim.evaluation import Probing, Trial, evaluate, mixture_controller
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
    results = evaluate(posec.load(name), arms=20, episodes=4, seed=11)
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


@pytest.fixture(scope="module")
def under_torques(effort_bundle):
    """A bundle with lively probes, an arm, and its recording."""
    bundle = posec.load(effort_bundle)
    signs = np.resize([[1, -1, 1, -1, 1], [-1, 1, -1, 1, -1]], np.shape(bundle.manifest.probes))
    bundle = bundle.updated(probes=(0.6 * signs * bundle.robot.torque_scale).tolist())
    trial = Trial.draw(Cell.of(bundle), 1, 3)
    return bundle, trial.arms[0], trial.probe(np.array(bundle.manifest.probes)).recording().of_arms(0)


def test_torques_that_the_driver_never_got_widen_the_intervals(under_torques):
    bundle, arm, recording = under_torques
    halved = np.where((abs(recording.torque_times - 1.4) < 0.4)[:, None], 2, 1) * recording.torques
    (values, narrow), (others, wide) = (
        fit_dynamics(bundle, recording.model_copy(update={"torques": torques}), arm)
        for torques in (recording.torques, halved)
    )
    truth = arm[bundle.robot.family.dynamic]
    assert values == pytest.approx(truth, rel=0.25, abs=0.005)
    assert (abs(values - truth) < 2 * narrow).all()
    assert (abs(others - truth) < 3 * wide).all()
    assert np.median(wide / narrow) > 1.5


def test_a_calibration_whose_recording_has_no_torques_keeps_its_estimates(under_torques, tmp_path):
    bundle, _, recording = under_torques
    data = posec.Calibration.from_samples(bundle, recording).model_dump(mode="json")
    del data["samples"]["torques"], data["samples"]["torque_times"]
    (tmp_path / "old.json").write_text(json.dumps(data))
    stored = posec.Policy(bundle, posec.Calibration.load(tmp_path / "old.json")).calibration
    assert stored.parameters == data["parameters"]
    assert "only geometry" not in describe_calibration(bundle, stored)
    assert "only geometry" in describe_calibration(bundle, posec.Calibration.from_samples(bundle, stored.samples))


@pytest.mark.parametrize("speed", [1, 0.5])
def test_gains_and_damping_are_found_from_slow_torque_probes_and_uneven_states(pusher, speed):
    cell = load_cell("pusher_16")
    trial, family = Trial.draw(cell, 1, 0), cell.robot.family
    probing = Probing(trial.episodes, np.zeros((1, 7)))
    # Off their stops, and then there and back.
    torques = np.outer([1, -1, 1], [1, -1, 0.1, -0.3, 0.1, -0.1, 0.1]) + np.array([0, 0, 0, -0.1, 0, -0.05, 0])
    probing.follow(mode_of(cell.robot).probe_commands(torques, speed))
    recording = probing.recording().of_arms(0)
    kept = np.arange(len(recording.angles)) % 7 != 3
    states = {key: getattr(recording, key)[kept] for key in ("joint_times", "angles", "velocities")}
    bundle = SimpleNamespace(robot=cell.robot, files=pusher.files)
    values, deviations = fit_dynamics(bundle, recording.model_copy(update=states), trial.arms[0])
    truth = trial.arms[0, family.dynamic]
    assert np.median(abs(values / truth - 1)) < 0.08
    assert (abs(values - truth) < 2 * deviations).all()


@pytest.mark.parametrize("name", ["pusher", "fr3_pusher"])
def test_the_fit_has_the_simulators_inertia_for_links_of_any_length(name):
    bundle = posec.load(name)
    world, rng = Trial.draw(Cell.of(bundle), 1, 0).episodes.world, np.random.default_rng(0)
    model, inertia = world.scene.model(world.arms[0], rng), read_inertia(bundle, bundle.robot.chain.of(world.arms[0]))
    links = [model.body(joint).id for joint in bundle.robot.joints]
    np.testing.assert_allclose(inertia.masses, model.body_mass[links], rtol=1e-6)
    np.testing.assert_allclose(inertia.centers, model.body_ipos[links], atol=1e-8)
    np.testing.assert_allclose(np.linalg.eigvalsh(inertia.moments), np.sort(model.body_inertia[links]), rtol=1e-4)
