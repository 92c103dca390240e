"""Striker and Thrower: their rules, worked out by hand, and every shipped bundle on unseen arms."""

import numpy as np
import pytest

import posec
from posec.control.controller import Controller
from posec.control.judge import Judge
from posec_sim.cell import load_cell
from posec_sim.episodes import Episodes
from posec_sim.evaluation import evaluate, run_probes
from posec_sim.tasks import State, Strike
from posec_sim.world import World


@pytest.mark.parametrize(
    ("task", "heights", "miss", "success"),
    [
        ("pusher", [0, 0, 0], 0.3, False),
        ("striker", [0, 0, 0], 0.04, True),
        ("thrower", [0, -0.26, 0], 0.04, True),
        ("thrower", [-0.26, -0.29, 0], 0.5, False),
        ("thrower", [0, -0.24], 0.04, False),
    ],
)
def test_each_rule_judges_its_own_moment(task, heights, miss, success):
    judge, observation = Judge(load_cell(task).robot), np.zeros(23)
    for away, height in zip([0.5, 0.04, 0.3], heights, strict=False):
        observation[17:20] = away, 0, height
        judge.update(observation)
    assert (judge.miss, judge.success()) == (pytest.approx(miss), success)


def test_the_strike_point_freezes():
    task, rewards = Strike(load_cell("striker").robot), []
    task.begin()
    for hand, ball in (-0.3, 0), (-0.09, 0), (-0.5, 0.4):
        points = np.array([hand, ball, 1.0])[:, None, None] * [1, 0, 0]
        state = State(*points, np.array([2.0]), np.array([1 - ball]), np.zeros((1, 2)), np.array([False]))
        task.follow(state)
        rewards += list(task.reward(state))
    assert rewards == pytest.approx([-3 - 0.15 - 0.2, -3 - 0.045 - 0.2, -1.8 - 0.245 - 0.2])


def test_the_ball_starts_in_every_cup_and_probes_leave_it_on_the_table():
    cell = load_cell("thrower")
    episodes = Episodes(World(cell, cell.robot.family.from_unit(np.array([[-1, -1], [-1, 1], [1, -1], [1, 1.0]])), 0))
    run_probes(episodes, np.full((5, 7), 5.0))
    assert episodes.state.object[:, 2] == pytest.approx(-0.295, abs=0.005)
    assert np.abs(episodes.state.velocity).max() < 0.01
    outcome = episodes.run(lambda _: np.zeros((4, 7)))
    assert (np.linalg.norm(episodes.state.object - episodes.state.hand, axis=-1) < 0.15).all()
    assert not outcome.success.any()


def test_the_backstop_stops_the_ball():
    cell = load_cell("striker")
    world = World(cell, cell.robot.family.center[None], 0)
    world.reset_scene(goal=[0.5, 0.3, -0.323])
    world.qvel[0, 8] = 1.5  # enough to slide 77 cm, which is 30 past the goal
    world.advance(300)
    assert world.qpos[0, 7:] == pytest.approx([0.5, 0.3], abs=0.08)


@pytest.mark.parametrize(
    ("task", "thing", "rests"),
    [
        ("striker", [0.5, -0.175, -0.27], False),
        ("striker", [0.5, 0.1, -0.27], True),
        ("thrower", None, False),
        ("thrower", [0.5, 0, 0.3], True),
        ("pusher_quick", [0.5, 0.1, -0.275], False),
        ("pusher_quick", [0.5, 0.48, -0.275], True),
    ],
)
def test_the_arm_rests_once_the_object_is_on_its_way_or_at_its_goal(task, thing, rests):
    robot = load_cell(task).robot
    controller = Controller(robot, robot.family.center, lambda _: np.ones(7))
    thing = thing or controller.kinematics.held(robot.start, robot.config.task.object.held)
    observation = np.concatenate([robot.start, np.full(7, 0.1), np.full(3, np.nan), thing, [0.5, 0.5, -0.323]])
    assert controller.observer.features(controller.observer.view(observation)).shape == (robot.layout.feature_size,)
    assert np.sign(controller(observation)).tolist() == [-1 if rests else 1] * 7


@pytest.mark.parametrize(("name", "least"), [("pusher_gym", 0.75), ("striker", 0.92), ("thrower", 0.92)])
def test_the_shipped_bundle_succeeds_on_unseen_arms(name, least):
    assert evaluate(posec.load(name), arms=60, episodes=2, seed=9)["success_rate"] > least
