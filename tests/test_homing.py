"""Going home and probing among obstacles, in real physics and through the guard."""

import numpy as np
import pytest

import posec
from posec.calibration.torque_probes import MiddleArm
from posec.homing import STRAY
from posec.report.describe import caveats
from posec_sim.env import ArmEnv
from tests.lockstep import Lockstep
from tests.safety.test_body import FIRST, least_distance

POST = {"post": {"shape": "cylinder", "position": [0.4, 0.3, 0.25], "radius": 0.02, "height": 0.5}}
ARM = {"tool_length": 0.2, "table_height": 0}


def watched(cell):
    seen = []
    cell.watch = lambda: seen.append(cell.angles)
    return seen


def test_the_way_home_goes_round_a_post_at_the_gentle_speed(fr3):
    robot = fr3.robot
    cell = Lockstep(fr3, arm=ARM, start=robot.start + 1.3 * FIRST, obstacles=POST)
    assert least_distance(robot, cell.world.arms[0], robot.start + 0.65 * FIRST, POST) < 0
    seen = watched(cell)
    assert cell.go_home() is None
    assert np.abs(cell.angles - robot.start).max() < 0.02
    assert min(least_distance(robot, cell.world.arms[0], angles, POST) for angles in seen[::40]) > 0.02
    assert (np.abs(np.diff(seen[::50], axis=0)) / 0.5 < 0.22 * np.array(robot.config.limits.speed)).all()


def test_from_far_outside_the_workspace_the_arm_follows_the_path_that_was_checked(fr3):
    far = {"wall": {"shape": "plane", "position": [-1.2, 0, 0], "normal": [1, 0, 0]}}
    cell = Lockstep(fr3, arm=ARM, start=np.array([-1.13, 0.86, -1.63, -1.47, 2.38, 3.19, 2.69]), obstacles=far)
    origin, seen = cell.angles, watched(cell)
    assert cell.go_home() is None
    line = np.linspace(origin, fr3.robot.start, 500)
    assert np.abs(np.array(seen[::20])[:, None] - line).max(-1).min(-1).max() < 0.03


def test_with_no_path_the_arm_is_refused_and_stays_where_it_is(fr3, monkeypatch):
    monkeypatch.setattr("posec.homing.planner._EXTENSIONS", 100)
    fence = {"fence": {"shape": "box", "position": [0.7, 0.7, 0], "size": [1.6, 0.02, 4], "rpy": [0, 0, 0.785]}}
    cell = Lockstep(fr3, arm=ARM, start=fr3.robot.start + 1.6 * FIRST, obstacles=fence)
    origin, error = cell.angles, cell.go_home()
    assert error.code == "NO_PATH"
    assert "too near" in str(error) or "workspace" in str(error)
    assert np.abs(cell.angles - origin).max() < 0.01


def test_an_arm_that_is_drawn_off_its_path_is_stopped(fr3):
    cell = Lockstep(fr3, arm=ARM, start=fr3.robot.start + 0.8 * FIRST)
    cell.guard._has_stop_rules = False
    began = cell.time

    def drag():
        cell.world.qpos[0, 4] = 0.2 * (cell.time - began)

    cell.watch = drag
    assert "left its path to the start pose: fr3_joint5" in str(cell.go_home())
    assert cell.ended - began == pytest.approx(STRAY / 0.2, abs=0.15)


def test_probes_that_would_collide_are_replaced_and_the_cost_is_reported(fr3):
    robot, arm = fr3.robot, fr3.robot.family.arm(ARM)
    poses = robot.start + np.array(fr3.manifest.probes)
    sideways = robot.chain.of(arm).hand(poses)[:, 1]
    side = np.sign(sideways[np.abs(sideways).argmax()])
    wall = {"wall": {"shape": "plane", "position": [0, 0.2 * side, 0], "normal": [0, -side, 0]}}
    assert min(least_distance(robot, arm, pose, wall) for pose in poses) < 0
    cell = Lockstep(fr3, arm=ARM, obstacles=wall)
    seen, calibration = watched(cell), cell.calibrate()
    assert min(least_distance(robot, arm, angles, wall) for angles in seen[::40]) > 0.02
    assert calibration.parameters["tool_length"] == pytest.approx(0.2, abs=0.006)
    assert calibration.samples.detour.error > calibration.samples.detour.usual
    assert any("would have collided" in caveat for caveat in caveats(fr3, calibration))


def test_torque_probes_that_would_collide_are_replaced_too(effort_bundle):
    robot, probes = (bundle := posec.load(effort_bundle)).robot, np.array(bundle.manifest.probes)
    hands = robot.chain.of(robot.family.center).hand(MiddleArm(bundle).forecast(probes)[:, 0])
    side = np.sign(hands[np.abs(hands[:, 1]).argmax(), 1])
    wall = {"wall": {"shape": "plane", "position": [0, 0.3 * side, 0], "normal": [0, -side, 0]}}
    cell = Lockstep(bundle, obstacles=wall)
    seen, calibration = watched(cell), cell.calibrate()
    assert cell.space.clearance(cell.world.arms[0]).at(np.array(seen[::10]))[:, 0].min() > 0
    assert any("would have collided" in caveat for caveat in caveats(bundle, calibration))


def test_the_forecast_of_torque_probes_is_near_what_the_simulator_does(effort_bundle):
    robot = (bundle := posec.load(effort_bundle)).robot
    cell = Lockstep(bundle, arm=robot.family.named(robot.family.center))
    forecast = MiddleArm(bundle).forecast(np.array(bundle.manifest.probes))[:, 0]
    angles = cell.calibrate().samples.joints_at(robot.period * np.arange(1, len(forecast) + 1))[0]
    assert np.abs(forecast - angles).max() < 0.1 * np.ptp(angles, axis=0).max()


def test_slowed_torque_probes_go_as_far_as_quick_ones(effort_bundle):
    quick, slow = (Lockstep(effort_bundle, 1, speed=speed).calibrate().samples for speed in (1, 0.5))
    assert np.ptp(slow.angles, axis=0).sum() > 0.7 * np.ptp(quick.angles, axis=0).sum()
    assert np.abs(slow.velocities).max() < 0.6


def test_obstacles_can_be_given_in_python(fr3):
    wall = {"wall": {"shape": "plane", "position": [0, 0.2, 0], "normal": [0, -1, 0]}}
    policy = posec.calibrate(fr3, env := ArmEnv(task=fr3, arm=ARM), seed=0, obstacles=wall)
    observation, farthest = env.reset(seed=0)[0], -1
    for _ in range(30):
        observation[17:20] = 0.5, 0.3, 0.02
        observation = env.step(policy(observation))[0]
        farthest = max(farthest, observation[15])
    assert 0.1 < farthest < 0.2
