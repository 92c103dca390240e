"""Each limit by itself, and all of them together."""

import daqp
import numpy as np
import pytest

import posec
from posec.safety import SafetyFilter
from posec.safety.limits import Constraint
from posec.safety.solver import nearest
from posec_sim.env import ArmEnv
from tests.safety.sequences import robots

REST = np.zeros(7)


def limits_of(robot, slowed=1):
    return SafetyFilter(robot, robot.chain.of(robot.family.center), slowed)


@pytest.fixture(scope="module")
def targets():
    return limits_of(robots()[0])


@pytest.fixture(scope="module")
def torques():
    return limits_of(robots()[1])


def near_the_floor(limits, height):
    """A pose whose hand is this far above the workspace's floor."""
    angles, kinematics = limits.robot.start.copy(), limits.kinematics
    for _ in range(20):
        jacobian = kinematics.jacobian(kinematics.frames(angles))
        angles += np.linalg.pinv(jacobian)[:, 2] * (0.018 + height - kinematics.hand(angles)[2])
    return angles, np.linalg.pinv(jacobian)


def test_a_command_inside_every_limit_is_left_alone(targets, torques):
    start = targets.robot.start
    np.testing.assert_allclose(targets(start + 0.01, start, REST), start + 0.01, atol=1e-12)
    np.testing.assert_array_equal(torques(REST + 0.5, start, REST), REST + 0.5)


@pytest.mark.parametrize("slowed", [1, 0.3])
def test_a_step_that_is_too_quick_is_shortened_and_keeps_its_direction(slowed):
    limits, direction = limits_of(robots()[0], slowed), np.array([1, 0, 0.5, 0, 0, 0, -0.2])
    start = limits.robot.start
    step = limits(start + direction, start, slowed * direction) - start
    np.testing.assert_allclose(step, 0.1 * slowed * direction, atol=1e-5)


def test_speed_changes_by_no_more_than_the_acceleration(targets):
    start, turning = targets.robot.start, np.eye(7)[0]
    assert (targets(start - turning, start, turning) - start)[0] == pytest.approx(0.1 - 6 * 0.1**2, abs=1e-5)


@pytest.mark.parametrize(("beyond", "target"), [(-0.01, 0), (0.016, 0), (0.2, 0.2)])
def test_a_joint_that_overshot_is_sent_back_and_one_far_outside_goes_no_farther(targets, beyond, target):
    angles = targets.robot.start + np.eye(7)[6] * (2.8 + beyond - targets.robot.start[6])
    assert targets(angles + np.eye(7)[6], angles, REST)[6] == pytest.approx(2.8 + target, abs=1e-5)


def test_the_hand_slides_along_the_floor_without_losing_its_way(targets):
    angles, inverse = near_the_floor(targets, 0.004)
    wanted = angles + inverse[:, :3] @ [0.005, 0.005, -0.01]
    before, asked, allowed = targets.kinematics.hand(np.array([angles, wanted, targets(wanted, angles, REST)]))
    assert allowed[2] == pytest.approx(before[2] - 0.002, abs=1e-4)
    assert allowed[:2] == pytest.approx(asked[:2], abs=3e-4)


def test_no_limit_undoes_another(targets):
    """Clipping the elbow to its range, after the step was bent to the floor, would send the hand down again."""
    rng, robot = np.random.default_rng(0), targets.robot
    angles = near_the_floor(targets, 0.001)[0]
    stated = robot.config.limits.model_dump() | {"lower": [*angles[:4] - 0.001, *robot.config.limits.lower[4:]]}
    config = robot.config.model_copy(update={"limits": robot.config.limits.parse(stated, "")})
    tight = limits_of(robot.model_copy(update={"config": config}))
    commands = tight(angles + rng.normal(0, 0.1, (500, 7)), np.tile(angles, (500, 1)), np.zeros((500, 7)))
    assert (commands >= stated["lower"]).all()
    assert (np.abs(commands - angles) <= np.minimum(np.multiply(stated["speed"], 0.1), 6 * 0.1**2)).all()
    assert tight.kinematics.hand(commands)[:, 2].min() > 0.018


def test_a_thousand_constraints_that_cannot_be_met_take_few_iterations(monkeypatch):
    rows, solve, iterations = np.random.default_rng(0).normal(1, 0.5, (1000, 7)), daqp.solve, []

    def counted(*problem, **settings):
        iterations.append((found := solve(*problem, **settings))[3]["iterations"])
        return found

    monkeypatch.setattr(daqp, "solve", counted)
    limits = [Constraint(-np.ones(7), np.ones(7)), Constraint(np.full(1000, 20.0), np.full(1000, np.inf), rows)]
    assert nearest(np.zeros(7), limits, np.ones(7)) == pytest.approx(1)
    assert sum(iterations) < 300


def test_the_workspace_is_judged_at_the_target_that_is_sent():
    """One wild velocity makes the acceleration limit aim far beyond what the speed limit lets through."""
    limits, rng = limits_of(robots()[0], 0.1), np.random.default_rng(0)
    for _ in range(200):
        angles = near_the_floor(limits, 0)[0]
        target = limits(angles + rng.normal(0, 0.1, 7), angles, rng.choice([-5, 5]) * np.eye(7)[rng.integers(7)])
        assert limits.kinematics.hand(target)[2] > 0.018 - 1e-4


def test_a_torque_with_gravity_added_keeps_its_limit_and_its_rate(torques):
    start, gravity, lift = torques.robot.start, np.array([0, -85.0, 0, 20, 0, 0, 0]), -5 * np.eye(7)[1]
    assert (torques(lift, start, REST, gravity=gravity) + gravity)[1] == -87
    ramped = torques(REST + 50, start, REST, gravity=gravity, previous=gravity, elapsed=0.001)
    assert ramped == pytest.approx(np.ones(7))


def test_a_torque_cannot_speed_up_a_joint_that_is_too_quick_or_near_its_limit(torques):
    start, first = torques.robot.start, np.eye(7)[0]
    assert torques(5 * first, start, 1.2 * first)[0] < 0
    assert torques(5 * first, start + 2.39 * first, 0.2 * first)[0] < 0
    assert torques(-5 * first, start + 2.39 * first, 0.2 * first)[0] <= -5


def test_torques_brake_a_hand_that_dives_for_the_floor(torques):
    angles, inverse = near_the_floor(torques, 0.01)
    down = -0.2 * inverse[:, 2]
    assert torques(5 * down, angles, down) @ down < 0


@pytest.mark.parametrize("name", ["fr3_pusher", "pusher"])
def test_a14_what_a_policy_returns_is_already_inside_the_limits(name):
    bundle, rng = posec.load(name), np.random.default_rng(0)
    policy = posec.calibrate(bundle, env := ArmEnv(task=bundle, arm_seed=0), seed=0)
    limits, start, bent = bundle.robot.config.limits, env.reset(seed=0)[0], 0
    for _ in range(300):
        observation = start + rng.normal(0, [0.5] * 7 + [0.2] * 7 + [0.1] * 9)
        if limits.lower:
            observation[:7] = observation[:7].clip(limits.lower, limits.upper)
        command = policy(observation).astype(float)
        bent += not np.allclose(command, policy.controller(observation), atol=1e-5)
        if limits.lower:
            assert ((limits.lower <= command) & (command <= limits.upper)).all()
            assert (np.abs(command - observation[:7]) <= np.multiply(limits.speed, 0.1)).all()
        else:
            assert (np.abs(command) <= limits.torque).all()
    assert (bent > 100) == bool(limits.lower)
