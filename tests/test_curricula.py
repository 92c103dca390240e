import numpy as np
import pytest

import posec
from posec_sim.cell import load_cell
from posec_sim.evaluation import mixture_controller
from posec_training.curricula import make_collector
from posec_training.curricula.curious import FAR, MOVE, REACH
from posec_training.curricula.progress import Progress
from posec_training.learners.problem import play


def collector(curriculum, task="pusher"):
    cell = load_cell(task).with_settings(training={"curriculum": curriculum, "batch_arms": 36, "duration": 1})
    return make_collector(cell, 0)


def tasks_of(problem, played):
    return played.seen[0, :, problem.inputs - 3 : problem.inputs].argmax(-1)


def test_options_are_drawn_by_their_absolute_progress():
    sampler = Progress(3, window=4, even=0.4)
    assert sampler.shares() == pytest.approx([1 / 3] * 3)
    results = np.array([[0, 0, 0, 0, 1, 1, 1, 0], [1, 1, 1, 1, 1, 0, 1, 1], [0] * 8])
    sampler.record(np.repeat(range(3), 8), results.ravel())
    assert sampler.shares() == pytest.approx(0.4 / 3 + 0.6 * np.array([0.75, 0.25, 0]))


def test_accuracy_is_seen_and_decides_the_reward():
    problem, rng = collector("accuracy"), np.random.default_rng(0)
    level = problem.start(rng, 36)[:, problem.inputs - 1]
    world = problem.episodes.world
    world.reset_scene(object_qpos=world.goal[:, :2] + [0.09, 0])
    # 9 cm is within 2 and 2.5 radii of 5 cm, which are the upper two levels.
    np.testing.assert_array_equal(problem.step(np.zeros((36, 7)))[1][:, 0], np.where(level > 0, 0, -1))
    assert len(set(level)) == 4


def test_arms_come_from_the_region_that_improves():
    problem = collector("arms")
    problem.progress.even = 0
    problem.progress.record(np.full(18, 2), np.arange(18) > 8)
    parameter_inputs = problem.start(np.random.default_rng(0), 36)[:, problem.inputs - 2 : problem.inputs]
    assert (parameter_inputs[:, 0] > 1 / 3).all()
    assert (parameter_inputs[:, 1] < -1 / 3).all()
    np.testing.assert_allclose(parameter_inputs, problem.robot.family.to_unit(problem.episodes.world.arms), atol=1e-6)


def test_hindsight_rewards_what_was_reached_and_nothing_that_is_impossible():
    problem, rng = collector("curious"), np.random.default_rng(0)
    played = play(problem, lambda inputs: np.full((len(inputs), 7), -0.5), rng)
    # The arm swung away from the puck, so only reaching has anything to learn.
    original, reached = problem.hindsight(played, rng)
    assert original is played
    assert not played.returns()[tasks_of(problem, played) == FAR].any()
    assert set(tasks_of(problem, reached)) == {REACH}
    assert len(reached.success) == pytest.approx(4 * 36 / 3, abs=1)
    assert 0.3 < (reached.returns() > 0).mean() < 1


@pytest.mark.parametrize("task", ["pusher", "striker", "thrower"])
def test_a_copy_that_keeps_its_goal_is_the_episode_itself(task):
    bundle, rng = posec.load(task), np.random.default_rng(0)
    settings = {"training": {"curriculum": "curious", "batch_arms": 24}, "control": {"frame": "base"}}
    problem = make_collector(load_cell(task).with_settings(**settings), 0)
    problem.progress.shares = lambda: np.eye(3)[MOVE]
    policy = mixture_controller(bundle, problem.episodes.world.arms)
    played = play(problem, lambda _: policy(problem.episodes.observation) / bundle.robot.torque_scale, rng)
    assert set(tasks_of(problem, problem.hindsight(played, rng)[1])) == {MOVE}
    problem._pick = lambda *_: (np.arange(24), np.zeros(24, int))
    problem._blurred = lambda *_: problem.episodes.state.goal.copy()
    copy = problem.hindsight(played, rng)[1]
    assert played.success.mean() > 0.5
    np.testing.assert_array_equal(copy.rewards, played.rewards)
    np.testing.assert_allclose(copy.seen, played.seen, atol=1e-5)


def test_curious_needs_an_object(effort_bundle):
    with pytest.raises(posec.PosecError, match="needs a task with an object"):
        collector("curious", effort_bundle.parent / "arm.yaml")
