"""Each algorithm's maths against known values, and that it learns a toy problem."""

from typing import get_args

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

import posec
from posec.choices import Learner
from posec.model.training_settings import Learning
from posec_training.gym_problem import GymPolicy, GymProblem, learn
from posec_training.learners import learner as loop
from posec_training.learners import make_learner
from posec_training.learners.device import CPU, Torch
from posec_training.learners.erl import breed
from posec_training.learners.gaussian import Gaussian, importance_mixing
from posec_training.learners.gep import nearest
from posec_training.learners.learner import Watch, run
from posec_training.learners.network import Network
from posec_training.learners.problem import Played
from posec_training.learners.replay import Replay
from posec_training.learners.sac import sample
from posec_training.learners.trpo import advantages


class Point(gymnasium.Env):
    """Steer to zero in ten steps. Standing still scores about -7.5, and the best policy about -0.6."""

    observation_space, action_space = Box(-1, 1, (1,)), Box(-0.4, 0.4, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.uniform(0.5, 1, 1) * self.np_random.choice([-1, 1]), 0
        return self.place, {}

    def step(self, action):
        self.place, self.steps = (self.place + action).clip(-1, 1), self.steps + 1
        return self.place, -abs(self.place[0]), False, self.steps == 10, {}


def toy(name, device=CPU, **settings):
    learning = Learning(**{"learner": name, "steps": 1000, "width": 16, "updates": 1, "discount": 0.8} | settings)
    return make_learner(GymProblem(Point, 24), learning, 0, device)


def slope(loss, values, indices, step=1e-3):
    slopes = []
    for index in indices:
        values[index] += step
        above = loss()
        values[index] -= 2 * step
        slopes.append((above - loss()) / (2 * step))
        values[index] += step
    return slopes


@pytest.mark.parametrize("activation", ["relu", "normalised", "tanh"])
def test_backward_matches_finite_differences(activation):
    rng = np.random.default_rng(1)
    network, inputs, tape = Network([3, 6, 6, 2], rng, activation), rng.normal(size=(4, 3)), []
    output = network(inputs, tape)
    expected = slope(lambda: (network(inputs) ** 2).sum() / 2, network.values, range(len(network.values)), 1e-4)
    np.testing.assert_allclose(network.backward(tape, output), expected, atol=3e-3)


@pytest.mark.parametrize("name", ["sac", "ddpg"])
def test_the_actors_gradient_matches_finite_differences(name):
    learner, (inputs, noise) = toy(name, width=8), np.random.default_rng(3).normal(size=(2, 5, 1))
    learner.temperature = np.array([0.3])

    def loss():
        output = learner.actor(inputs)
        action, log_probability = sample(np, output, noise)[:2] if name == "sac" else (np.tanh(output), None)
        value = learner.critics[0](np.hstack([inputs, action]))[:, 0] - 0.7 * (action**2).sum(-1)
        return ((0.3 * log_probability if name == "sac" else 5e-4 * output[:, 0] ** 2) - value).mean()

    expected = slope(loss, learner.actor.values, range(len(learner.actor.values)), 1e-4)
    learner.actor_gradient(inputs, noise, np.array([0.7]))
    np.testing.assert_allclose(learner.actor.gradient, expected, atol=3e-3)


def test_td3s_target_takes_the_lesser_critic_at_a_clipped_noisy_action():
    learner = toy("td3")
    learner.slow_actor.values[:] = 0
    for target, value in zip(learner.targets, (5, 3), strict=True):
        target.values[:-1], target.values[-1] = 0, value
    # Seen, action, two rewards, discount, seen later. The later action is the noise, clipped to 0.5.
    row = np.array([[0, 1, 2, 4, 0.5, 0]])
    wanted = (2 + 4) / 2 + 0.1 * 1**2 + 0.5 * (3 - 0.1 * 0.5**2)
    assert learner.target(row, np.array([[9.0]]), 0.5, np.array([0.1])) == pytest.approx([wanted])


def test_replay_looks_ahead_to_an_episodes_end_and_bootstraps_unless_that_is_terminal():
    seen, rewards = np.arange(8.0).reshape(4, 2, 1), np.array([[1, 10], [2, 20], [4, 40]])[..., None] * [1.0, 0]
    live, terminal = np.array([[1, 1], [1, 1], [1, 0]], bool), np.array([[0, 0], [0, 1], [0, 0]], bool)
    replay = Replay(10, 1, 1, discount=0.5, lookahead=2)
    replay.add(Played(seen, -seen[:3], rewards, live, terminal, live[0]))
    assert replay.filled.tolist() == [
        [0, 0, 2, 0, 0.25, 4],
        [1, -1, 20, 0, 0, 5],
        [2, -2, 4, 0, 0.25, 6],
        [3, -3, 20, 0, 0, 5],
        [4, -4, 4, 0, 0.5, 6],
    ]


def test_advantages_by_hand():
    rewards, values, live = np.array([[1.0], [2]]), np.array([[1.0], [4], [8]]), np.ones((2, 1), bool)
    assert advantages(rewards, values, live, ~live, 0.5)[:, 0] == pytest.approx([2 + 0.475 * 2, 2])
    assert advantages(rewards, values, live, np.array([[False], [True]]), 0.5)[:, 0] == pytest.approx([2 - 0.95, -2])


def test_cem_fits_the_better_half_by_rank_about_the_old_mean():
    search = Gaussian([1.0], 1)
    assert search.sample(np.random.default_rng(0), 6).mean() == pytest.approx(1)
    search.fit(np.array([[2.0], [9], [4], [-9]]), np.array([3, 1, 5, 0]))
    best = np.log(3) / np.log(3 * 1.5)
    assert search.mean == pytest.approx([4 * best + 2 * (1 - best)])
    assert search.variance == pytest.approx([9 * best + (1 - best) + 1e-3])
    assert search.noise == pytest.approx(0.95 * 1e-3 + 0.05 * 1e-5)


def test_importance_mixing_gives_a_sample_of_the_new_distribution():
    rng, old, new = np.random.default_rng(0), Gaussian([0, 0], 1), Gaussian([0.5, 0], [1, 0.5])
    members = old.sample(rng, 20_000)
    kept, fresh = importance_mixing(members, old, new, rng)
    mixed = np.vstack([members[kept], fresh])
    assert len(mixed) == len(members) > len(set(kept)) == len(kept) > len(members) / 2
    assert mixed.mean(0) == pytest.approx(new.mean, abs=0.03)
    assert mixed.var(0) == pytest.approx(new.variance, rel=0.04)


def test_a_reused_member_keeps_its_own_fitness(monkeypatch):
    learner, rng, reused = toy("cem", importance_mixing=True), np.random.default_rng(0), 0
    monkeypatch.setattr("posec_training.learners.cem.play_population", lambda _, __, m, *rest: (None, -(m[:, 0] ** 2)))
    for _ in range(5):
        learner.generation(rng, 0)
        known = ~np.isnan(learner.fitness)
        np.testing.assert_allclose(learner.fitness[known], -(learner.members[known, 0] ** 2))
        reused += known.sum()
    assert reused > 20


def test_breeding_keeps_the_elite_and_crosses_whole_neurons(monkeypatch):
    monkeypatch.setattr("posec_training.learners.erl._MUTATED", 0)
    network = Network([3, 40], rng := np.random.default_rng(0))
    members = np.tile(np.arange(10.0)[:, None], len(network.values))
    children = breed(network, members, np.arange(10), rng)
    np.testing.assert_array_equal(children[:2], members[[9, 8]])
    (layer,) = network.layers(children)
    assert not np.ptp(layer, axis=1).any()
    assert {len(np.unique(child)) for child in children} == {1, 2}


def test_goals_pick_the_nearest_outcome_once_scaled():
    outcomes = np.array([[0, 0], [1, 400], [0.5, 1000]])
    assert nearest(outcomes, np.array([[0.1, 0.2], [0.9, 0.6], [0.4, 0.8]])).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "settings",
    [{"learner": name} for name in get_args(Learner)]
    + [{"learner": "td3", "noise": "parameter"}, {"learner": "cem", "importance_mixing": True}],
    ids=str,
)
def test_it_learns_a_toy_problem(settings):
    policy = learn(Point, 24, **{"steps": 7000, "width": 16, "updates": 2, "discount": 0.8, "lookahead": 1} | settings)
    assert policy.score() > -2.5
    assert -0.4 <= policy(np.array([0.9]))[0] < -0.1


@pytest.mark.parametrize("name", get_args(Learner))
def test_a_killed_run_goes_on_to_the_same_result(name, tmp_path, monkeypatch):
    whole = run(toy(name), 4, Watch())
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)

    def kill(steps, _):
        if steps > 700:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(toy(name), 4, Watch(tmp_path / "checkpoint", kill))
    reports = []
    resumed = run(toy(name), 4, Watch(tmp_path / "checkpoint", lambda steps, _: reports.append(steps)))
    assert reports[0] > 700
    np.testing.assert_array_equal(resumed.network.values, whole.network.values)


@pytest.mark.parametrize("name", ["sac", "cem-rl"])
def test_the_same_code_learns_alike_in_torch_and_resumes(name, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    learner, device = toy(name), Torch("cuda" if torch.cuda.is_available() else "cpu")
    before, expected = learner.policy(), run(learner, 0, Watch()).network.values
    for _ in range(2):
        found = run(toy(name, device), 0, Watch(tmp_path / "checkpoint")).network.values
        assert np.abs(found - expected).mean() < 0.02 * np.abs(expected - before.network.values).mean()


def test_bad_requests_are_named():
    with pytest.raises(posec.PosecError, match="continuous actions with finite bounds, not Discrete"):
        learn("CartPole-v1")
    with pytest.raises(posec.PosecError, match="Did you mean 'cem-rl'"):
        learn(Point, learner="cem_rl")
    with pytest.raises(posec.PosecError, match="each of 11 players, but only 10"):
        learn(Point, 10, learner="erl", population=10)


def test_episodes_that_end_early_count_no_further():
    problem = GymProblem("InvertedPendulum-v5", 4)
    assert 2 < GymPolicy(problem, make_learner(problem, Learning(), 0).policy()).score() < 60
