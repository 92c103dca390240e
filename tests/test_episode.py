"""Calibrations and episodes with real physics and a fake clock, under drivers and trackers that misbehave."""

import numpy as np
import pytest
from gymnasium.wrappers import TransformObservation

import posec
from posec.preflight import JOINTS, Preflight
from posec_sim.env import ArmEnv
from tests.lockstep import Lockstep


def once_running(cell, point, change, after=1.0):
    """From `after` seconds into the policy's run, `change` makes each pose of `point`. Sets `cell.changed_at`."""
    began = []

    def bend(name, stamp, position):
        began.extend([stamp] * (not began and bool(cell.episode) and cell.episode.phase == "running"))
        if name != point or not began or stamp < began[0] + after:
            return stamp, position
        cell.changed_at = getattr(cell, "changed_at", stamp)
        return change(stamp, position)

    cell.bend_pose = bend


def test_a_calibration_and_an_episode_succeed_with_no_ros():
    cell = Lockstep("pusher", seed=7)
    result = cell.run_episode(cell.calibrate())
    assert (result.success, result.message) == (True, "")


@pytest.mark.parametrize(
    ("point", "where"),
    [
        ("object", "above the goal"),
        ("object", "on the floor"),
        ("object", "origin"),
        ("object", "at the goal"),
        ("goal", "origin"),
    ],
)
def test_a2_a_pose_that_cannot_be_true_stops_the_arm_with_the_reason(point, where):
    cell = Lockstep("fr3_pusher", seed=1, task={"goal": [[0.5, 0.5], [0, 0], [0, 0]]})
    places = {
        "above the goal": [0.5, 0, 0.4],
        "on the floor": [0.5, 0, -0.75],
        "origin": [0, 0, 0],
        "at the goal": [0.5, 0, 0.02],
    }
    once_running(cell, point, lambda stamp, _: (stamp, np.array(places[where])), after=0.3)
    result = cell.run_episode(cell.exact_calibration())
    assert not result.success
    assert f"the {point} is seen at" in result.message
    assert cell.ended - cell.changed_at < 0.25


def test_a2_a_pose_that_repeats_with_one_stamp_is_silence():
    cell, frozen = Lockstep("fr3_pusher"), []
    once_running(cell, "object", lambda *pose: (frozen.append(pose), frozen[0])[1])
    assert "object repeats an old pose" in cell.run_episode(cell.exact_calibration()).message
    assert cell.ended - cell.changed_at < 0.65


def test_one_wild_pose_stops_nothing():
    cell = Lockstep("fr3_pusher", seed=7)
    once_running(cell, "object", lambda stamp, position: (stamp, position * (stamp > cell.changed_at + 0.08)))
    assert cell.run_episode(cell.exact_calibration()).success


@pytest.mark.parametrize(("age", "off", "code"), [(0.16, 0.1, "ARM_CHANGED"), (0.45, 0, "NO_DATA")])
def test_a7_an_old_pose_is_never_taken_for_a_good_one(age, off, code):
    cell = Lockstep("fr3_pusher", start=posec.load("fr3_pusher").robot.start + 0.2)
    calibration, before = cell.exact_calibration(), cell.angles
    cell.bend_pose = lambda point, stamp, position: (stamp, position + off * (point == "hand"))
    cell.wait(0.1)
    cell.bend_pose = lambda point, *pose: None if point == "hand" else pose
    cell.poses["hand"]._timeout = 60
    cell.wait(age + 0.1 * (not off))
    cell.run_episode(calibration)
    assert cell.error.code in (code, "NO_DATA")
    assert np.abs(cell.angles - before).max() < 0.01


@pytest.mark.parametrize(("bundle", "latency"), [("pusher", 0.25), ("fr3_pusher", 0.12), ("fr3_pusher", 0.25)])
def test_a8_a_late_tracker_is_measured_and_raises_no_alarm(bundle, latency):
    cell = Lockstep(bundle, seed=3, sensors={"pose_latency": (latency, latency)})
    calibration = cell.calibrate()
    assert calibration.pose_latency == pytest.approx(latency, abs=0.005)
    cell.run_episode(calibration)
    assert cell.error is None


def test_a8_a_latency_beyond_the_limit_is_named():
    with pytest.raises(posec.CalibrationError, match=r"latency of (49|50)\d ms .* at most 300 ms"):
        posec.calibrate("fr3_pusher", ArmEnv(task="fr3_pusher", arm_seed=0, pose_latency=0.5), seed=0)


def test_a8_a_latency_that_grew_since_calibration_is_named_and_is_no_change_of_arm():
    cell = Lockstep("fr3_pusher", sensors={"pose_latency": (0.25, 0.25)})
    cell.run_episode(cell.exact_calibration().model_copy(update={"pose_latency": 0.01}))
    assert cell.error.code == "NO_DATA"
    assert "latency is now about 2" in str(cell.error)


def test_a9_an_episode_that_misses_says_by_how_much():
    cell = Lockstep("pusher", arm={"upper_arm_length": 0.21, "forearm_length": 0.11})
    result = cell.run_episode(cell.exact_calibration())
    assert (cell.error, result.success) == (None, False)
    assert f"the object ended {result.distance * 100:.1f} cm from the goal" in result.message


def problems(cell, scene=("object", "goal"), seconds=0.5):
    preflight, arm = Preflight(cell.sensed, cell.joints, cell.poses), cell.world.arms[0]
    for _ in range(round(seconds / 0.01)):
        cell.wait(0.01)
        for name, source in ({JOINTS: cell.joints} | cell.poses).items():
            if source.arrived == cell.time:
                preflight.note(name, cell.time)
    found = preflight.findings(cell.time, scene, cell.robot.chain.of(arm))
    return [f"{finding.subject}: {finding.problem}" for finding in found if finding.problem]


@pytest.mark.parametrize(("point", "position"), [("goal", [2, 0, 0.3]), ("object", [0.25, 0, 0.02])])
def test_a9_a_goal_or_a_puck_outside_the_trained_area_fails_the_preflight(point, position):
    cell = Lockstep("fr3_pusher")
    assert problems(cell) == []
    cell.bend_pose = lambda name, stamp, seen: (stamp, np.array(position) if name == point else seen)
    (problem,) = problems(cell)
    assert f"the {point} is at" in problem


def test_a6_a_pose_that_the_driver_computed_fails_the_preflight():
    cell = Lockstep("fr3_pusher")
    family = cell.robot.family
    nominal = cell.robot.chain.of(family.arm(family.named(family.nominal) | {"tool_length": 0.1034}))
    cell.bend_pose = lambda name, stamp, seen: (stamp, nominal.hand(cell.angles) if name == "hand" else seen)
    (problem,) = problems(cell)
    assert "computed from the nominal model" in problem


def test_a6_slow_joint_states_fail_the_preflight():
    cell = Lockstep("fr3_pusher")
    cell.bend_state = lambda *state: state if round(cell.time * 100) % 3 == 0 else None
    assert problems(cell) == ["joints at 33 Hz: 50 Hz are needed. Use the driver's fastest joint state topic"]


@pytest.mark.parametrize("bundle", ["fr3_pusher", "pusher"])
@pytest.mark.parametrize("factor", [0, -1, 57.3], ids=["zero", "reversed", "degrees"])
def test_a10_velocities_that_contradict_the_angles_are_derived_from_them(bundle, factor):
    cell = Lockstep(bundle, seed=7)
    cell.bend_state = lambda stamp, angles, velocities: (stamp, angles, factor * velocities)
    calibration, truth = cell.calibrate(), cell.robot.family.named(cell.world.arms[0])
    name = next(iter(truth))
    assert calibration.parameters[name] == pytest.approx(truth[name], abs=max(0.001, 2 * calibration.uncertainty[name]))
    assert cell.run_episode(calibration).success


@pytest.mark.parametrize("bundle", ["fr3_pusher", "pusher"])
def test_a10_an_environment_that_reports_no_velocities_is_calibrated_and_solved(bundle):
    moving, successes = np.arange(23) // 7 != 1, 0
    for seed in range(4):
        env = ArmEnv(task=bundle, arm_seed=seed)
        policy = posec.calibrate(bundle, env := TransformObservation(env, lambda seen: seen * moving, None), seed=0)
        observation = env.reset(seed=seed)[0]
        for _ in range(100):
            observation, *_, info = env.step(policy(observation))
        successes += info["is_success"]
    assert successes >= 3


@pytest.mark.parametrize(("ours", "drivers"), [("posec", "driver"), ("driver", "posec")])
def test_a12_a_loaded_calibration_does_not_skip_the_gravity_check(effort_bundle, ours, drivers):
    cell = Lockstep(effort_bundle, arm={"payload": 0}, gravity="driver", driver_gravity=drivers)
    cell.guard.adds_gravity, cell.arbiter._lift = ours == "posec", None
    assert "`gravity`" in cell.run_episode(cell.exact_calibration()).message
    assert cell.episode.phase == "homing"


def test_probes_end_when_the_hand_nears_the_table():
    cell = Lockstep("fr3_pusher", arm={"tool_length": 0.36})
    with pytest.raises(posec.CalibrationError) as refusal:
        cell.calibrate()
    assert refusal.value.code == "TOO_LOW"


def test_an_arm_that_cannot_get_home_says_which_joint_is_off():
    cell = Lockstep("pusher", start=np.array([0.2, 0, 0, 0, 0, 0, 0]))

    def tug():
        cell.world.qpos[0, 0] = 0.2 + 0.01 * np.sin(10 * cell.time)

    cell.watch = tug
    with pytest.raises(posec.CalibrationError, match=r"shoulder_pan is 0\.[12]\d rad away") as refusal:
        cell.calibrate()
    assert refusal.value.code == "NOT_HOME"
