import numpy as np
import pytest

import posec
from posec_sim.cell import load_cell
from posec_training.curricula import make_collector
from posec_training.curricula.curious import FAR, MOVE, REACH
from posec_training.curricula.progress import Progress
from posec_training.learners.problem import play


def collector(curriculum, task="pusher"):
    cell = load_cell(task).with_settings(training={"curriculum": curriculum, "batch_arms": 36, "duration": 1})
    return make_collector(cell, 0)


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
    told = problem.start(np.random.default_rng(0), 36)[:, problem.inputs - 2 : problem.inputs]
    assert (told[:, 0] > 1 / 3).all()
    assert (told[:, 1] < -1 / 3).all()
    np.testing.assert_allclose(told, problem.robot.family.to_unit(problem.episodes.world.arms), atol=1e-6)


def test_hindsight_rewards_what_was_reached_and_nothing_that_is_impossible():
    problem, rng = collector("curious"), np.random.default_rng(0)
    played = play(problem, lambda inputs: np.full((len(inputs), 7), -0.5), rng)
    original, *copies = problem.hindsight(played, rng)
    assert original is played
    assert len(copies) == 4
    for each in copies:
        tasks, used = each.seen[0, :, problem.inputs - 3 : problem.inputs].argmax(-1), each.live.any(0)
        assert (each.returns()[used] > 0).all()
        assert used[tasks == REACH].any()
        assert not used[(tasks == FAR) | (tasks == MOVE)].any()
    with pytest.raises(posec.PosecError, match="object must end at the goal"):
        collector("curious", "thrower")
