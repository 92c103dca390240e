import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import posec
from posec.model.parameters import Payload, Tool
from posec_sim.cell import ASSETS, load_cell
from posec_sim.episodes import Episodes
from posec_sim.world import World
from tests.gym_pusher import STOCK, gym_pusher

EXACT = {"pose_noise": 0, "pose_latency": 0, "command_delay": 0}


@pytest.mark.filterwarnings("ignore:.*Box")
@pytest.mark.parametrize("name", ["Pusher", "PusherGym", "Striker", "Thrower", "Fr3Pusher"])
def test_the_environments_pass_check_env(name):
    check_env(gymnasium.make(f"posec/{name}-v0", arm_seed=0).unwrapped, skip_render_check=True)


@pytest.mark.parametrize(("task", "lengths"), [("pusher", STOCK), ("pusher", (0.55, 0.17)), ("pusher_gym", STOCK)])
def test_our_pusher_follows_gymnasiums_under_the_same_torques(task, lengths):
    theirs = gym_pusher(*lengths) if task == "pusher" else gymnasium.make("Pusher-v5")
    policy = posec.calibrate(task, theirs, seed=0)
    expected = theirs.reset(seed=3)[0]
    # Gymnasium's positions are one 10 ms substep older than its joint angles.
    arm = dict(zip(("upper_arm_length", "forearm_length"), lengths, strict=True))
    ours = gymnasium.make("posec/Pusher-v0", task=task, arm=arm, **EXACT | {"pose_latency": 0.01})
    ours.reset(seed=0)
    ours.unwrapped.world.reset_scene(object_qpos=expected[17:19])
    ours.unwrapped.world.qvel[0, :7] = expected[7:14]
    start, returns = expected[17:19], np.zeros(2)
    for _ in range(100):
        action = policy(expected)
        (expected, their_reward, *_), (observation, our_reward, _, truncated, info) = (
            theirs.step(action),
            ours.step(action),
        )
        np.testing.assert_allclose(observation[:7], expected[:7], atol=2e-3)
        np.testing.assert_allclose(observation[14:], expected[14:], atol=1e-3)
        returns += their_reward, our_reward
    assert np.linalg.norm(expected[17:19] - start) > 0.1
    assert returns[1] == pytest.approx(returns[0], rel=0.01)
    assert truncated
    assert info["is_success"]


def test_the_vector_environment_has_different_arms_and_resets_itself():
    envs = gymnasium.make_vec("posec/Pusher-v0", num_envs=3, arm_seed=1)
    first = envs.reset(seed=0)[0]
    assert len(np.unique(first[:, 14].round(2))) == 3
    truncations = [envs.step(np.ones((3, 7)))[3].all() for _ in range(100)]
    assert truncations == [False] * 99 + [True]
    assert not envs.step(np.ones((3, 7)))[0][:, :14].any()


def test_noise_and_delay_can_be_set():
    noisy = gymnasium.make("posec/Pusher-v0", arm_seed=0, pose_noise=0.005)
    noisy.reset(seed=0)
    assert np.std([noisy.step(np.zeros(7))[0][14:17] for _ in range(99)], axis=0) == pytest.approx(
        [0.005] * 3, rel=0.25
    )
    for delay, moves in ((0.04, True), (0.05, False)):
        late = gymnasium.make("posec/Pusher-v0", arm_seed=0, command_delay=delay)
        late.reset(seed=0)
        assert late.step(np.ones(7))[0][:7].any() == moves


@pytest.mark.parametrize("task", ["pusher", "thrower", "fr3_pusher"])
def test_kinematics_jacobian_and_gravity_agree_with_mujoco(task):
    cell, rng = load_cell(task), np.random.default_rng(0)
    robot = cell.robot
    arms = robot.family.draw(rng, 4)
    arms[:, robot.family.of_kind(Payload)] = 0
    world = World(cell, arms, 0)
    for index, arm in enumerate(arms):
        model, kinematics = world.batch.get_model(index), robot.chain.of(arm)
        data = mujoco.MjData(model)
        data.qpos[:7] = rng.uniform(*robot.ranges)
        mujoco.mj_forward(model, data)
        reading, jacobian = data.qpos[:7] + kinematics.encoder_offsets, np.zeros((6, model.nv))
        mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], model.site("hand").id)
        np.testing.assert_allclose(kinematics.hand(reading), data.site("hand").xpos, atol=1e-9)
        np.testing.assert_allclose(kinematics.frames(reading)[-1][:3, 3], data.site("hand").xpos, atol=1e-9)
        np.testing.assert_allclose(kinematics.jacobian(kinematics.frames(reading)), jacobian[:, :7], atol=1e-9)
        np.testing.assert_allclose(
            kinematics.gravity_torque(reading, np.array(robot.gravity)), data.qfrc_bias[:7], atol=1e-4
        )


def test_each_kind_of_parameter_changes_the_physics(tmp_path):
    kinds = "mass: [0.5, 2]", "damping: [0.3, 3]", "gain: [0.5, 2]"
    extra = "".join(f"  {k.split(':')[0]}: {{kind: {k.replace(':', ', range:')}, joint: fr3_joint2}}\n" for k in kinds)
    text = (ASSETS / "fr3_pusher.yaml").read_text().replace("family:\n", f"family:\n{extra}")
    (tmp_path / "all.yaml").write_text(text.replace("fr3.xml", str(ASSETS / "fr3.xml")))
    cell = load_cell(tmp_path / "all.yaml").with_settings(control={"command_delay": (0, 0)}, sensors={"angle_noise": 0})
    family = cell.robot.family
    names = ["mass", "damping", "gain", "delay", "payload", "friction_fr3_joint2", "tool_length", "servo_gain"]
    unit = np.array([[name == each for each in family.names] for name in ["", "", *names]], float)
    world = World(cell, family.from_unit(unit), 0)
    world.command(np.tile(cell.robot.start - 0.05, (len(unit), 1)), 0.1)
    world.advance(10)
    change = np.abs(world.qpos[:, :7] - world.qpos[0, :7]).max(-1)
    assert change[1] < 1e-12
    assert (change[2:] > 1e-6).all()


def test_the_fr3_faults_when_its_own_limits_are_broken():
    cell = load_cell("fr3_pusher")
    world = World(cell, np.tile(cell.robot.family.nominal + cell.robot.family.of_kind(Tool) / 10, (3, 1)), 0)
    world.qvel[:, 0] = 2.5, 2.7, 1.0
    world.qpos[2, 0] = 2.7  # where only 0.48 rad/s is allowed
    assert world.reflex()[:, 0].tolist() == [False, True, True]


def test_wild_targets_are_kept_inside_the_limits():
    cell, rng = load_cell("fr3_pusher"), np.random.default_rng(0)
    robot, limits = cell.robot, cell.robot.config.limits
    episodes = Episodes(World(cell, arms := robot.family.draw(rng, 24), 0))
    episodes.set_arm_estimate(arms)
    path = [episodes.reset()[:, :7]]
    for wild in rng.uniform(-3, 3, (4, 24, 7)).repeat(20, axis=0):
        path.append(episodes.step(robot.start + wild)[:, :7])
        assert (np.abs(episodes.command - path[-2]) <= np.multiply(limits.speed, robot.period)).all()
        assert ((limits.lower <= episodes.command) & (episodes.command <= limits.upper)).all()
    assert np.median(np.ptp(path, axis=0)) > 1
    # With nearly a whole period of dead time, a joint can overshoot its speed. The guard then stops the arm.
    assert not episodes.stopped[robot.family.effects(arms).delay < 0.08].any()


@pytest.mark.parametrize("joint", [0, 4])
def test_a_steady_torque_takes_a_joint_to_its_limit_and_no_farther(effort_bundle, joint):
    cell = load_cell(effort_bundle.parent / "arm.yaml")
    robot, arms = cell.robot, cell.robot.family.draw(np.random.default_rng(0), 24)
    arms[:, robot.family.of_kind(Payload)] = 0
    episodes = Episodes(World(cell, arms, 0))
    episodes.reset()
    for _ in range(160):
        angles = episodes.step(np.tile(np.eye(5)[joint] * robot.torque_scale, (24, 1)))[:, joint]
    assert (angles > robot.config.limits.upper[joint] - 0.1).all()
    assert not episodes.stopped.any()


def test_wild_torques_that_fling_a_joint_past_a_limit_stop_the_arm_at_once(effort_bundle):
    cell, rng = load_cell(effort_bundle.parent / "arm.yaml"), np.random.default_rng(0)
    robot, arms = cell.robot, cell.robot.family.draw(rng, 24)
    arms[:, robot.family.of_kind(Payload)] = 0
    episodes = Episodes(World(cell, arms, 0), stops=True)
    episodes.reset()
    guard, stopped_for = episodes.guard, np.zeros(24)
    for wild in rng.uniform(-50, 50, (6, 24, 5)).repeat(20, axis=0):
        episodes.step(wild)
        stopped_for += episodes.stopped
        assert (np.abs(episodes.command) <= robot.config.limits.torque).all()
        assert not (guard.moving & (guard.filter.excess(*guard.state[1:3]) > 1).any(-1)).any()
    assert (stopped_for > 40).any()
    assert np.abs(guard.state.velocities[stopped_for > 40]).max() < 0.1


def test_an_environment_stops_an_arm_as_the_guard_would_and_says_why():
    env = gymnasium.make("posec/Fr3Pusher-v0", arm_seed=0)
    start = env.reset(seed=0)[0][:7]
    env.unwrapped.world.qvel[0, 0] = 8
    assert env.step(start)[4]["stop_reason"]
    steps = [env.step(start + 0.5) for _ in range(20)]
    assert np.ptp([step[0][:7] for step in steps[10:]], axis=0).max() < 0.005
    assert not steps[-1][4]["is_success"]
    env.reset(seed=0)
    assert env.step(start)[4]["stop_reason"] == ""
