"""The learners on any Gymnasium environment with continuous actions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, flatten, flatten_space

from posec.errors import PosecError
from posec.model.training_settings import Learning
from posec.schema import Array
from posec_training.learners import make_learner
from posec_training.learners.actor import Actor
from posec_training.learners.learner import Watch, run
from posec_training.learners.problem import Played, Problem, play

Outcome = Callable[[Array, Array], Array]
LONGEST = 10_000  # steps, where an environment sets no limit of its own


def extremes(inputs: Array, actions: Array) -> Array:
    """The first input's highest value and its range, and the energy that was spent."""
    return np.array([inputs[:, 0].max(), np.ptp(inputs[:, 0]), (actions**2).sum()])


class GymProblem(Problem):
    """Bounded observations are scaled to [-1, 1]. Success is `is_success`, or else a rewarded termination."""

    def __init__(self, env: str | Callable[[], gymnasium.Env], count: int, outcome: Outcome = extremes) -> None:
        make = partial(gymnasium.make, env) if isinstance(env, str) else env
        self.envs, self.count, self._outcome = [make() for _ in range(count)], count, outcome
        first = self.envs[0]
        self.space, seen = first.action_space, flatten_space(first.observation_space)
        if not (isinstance(self.space, Box) and self.space.is_bounded()):
            raise PosecError(f"these learners need continuous actions with finite bounds, not {self.space}")
        assert isinstance(seen, Box)
        # Some environments write an open bound as the largest float.
        bounded = np.maximum(np.abs(seen.low), np.abs(seen.high)) < 1e6
        low, high = np.where(bounded, seen.low, -1), np.where(bounded, seen.high, 1)
        self._middle, self._half = (high + low) / 2, np.maximum(high - low, 1e-6) / 2
        self.inputs, self.actions = len(low), self.space.low.size
        self.length = (first.spec and first.spec.max_episode_steps) or LONGEST
        self.outcome_size = len(outcome(np.zeros((2, self.inputs)), np.zeros((1, self.actions))))

    def encode(self, observation: Any) -> Array:
        return (flatten(self.envs[0].observation_space, observation) - self._middle) / self._half  # type: ignore[operator]

    def decode(self, actions: Array) -> Array:
        low, high = self.space.low, self.space.high  # type: ignore[attr-defined]
        return (low + (actions.reshape(-1, *low.shape) + 1) / 2 * (high - low)).astype(low.dtype)

    def start(self, rng: np.random.Generator, rows: int) -> Array:
        self._seen = np.array(
            [self.encode(env.reset(seed=int(rng.integers(2**31)))[0]) for env in self.envs[:rows]], "f"
        )
        self._terminal, self._cut, self._success = np.zeros((3, rows), bool)
        return self._seen.copy()

    def step(self, actions: Array) -> tuple[Array, Array, np.ndarray, np.ndarray]:
        rewards, commands = np.zeros((len(actions), 2)), self.decode(actions)
        for row in np.flatnonzero(~self._terminal & ~self._cut):
            observation, reward, self._terminal[row], self._cut[row], info = self.envs[row].step(commands[row])
            self._seen[row], rewards[row] = self.encode(observation), reward
            self._success[row] = info.get("is_success", self._terminal[row] and rewards[row, 0] > 0)
        return self._seen.copy(), rewards, self._terminal.copy(), self._cut.copy()

    def finish(self) -> np.ndarray:
        return self._success

    def outcomes(self, played: Played) -> Array:
        rows = enumerate(played.live.sum(0))
        return np.array([self._outcome(played.seen[: end + 1, row], played.actions[:end, row]) for row, end in rows])


class GymPolicy:
    """Call it with an observation to get the mean action."""

    def __init__(self, problem: GymProblem, actor: Actor) -> None:
        self.problem, self.actor = problem, actor

    def __call__(self, observation: Any) -> Array:
        return self.problem.decode(self.actor(self.problem.encode(observation)[None]))[0]

    def score(self, seed: int = 0) -> float:
        """The mean return of one episode in each environment."""
        return float(play(self.problem, self.actor, np.random.default_rng(seed)).returns().mean())


def learn(
    env: str | Callable[[], gymnasium.Env], envs: int = 12, seed: int = 0, outcome: Outcome = extremes, **settings: Any
) -> GymPolicy:
    """Train on `envs` copies of an environment, given by its id or a function that makes it.

    `settings` are those of `posec.config.Learning`. `outcome` maps an episode's inputs and actions to what goal
    exploration tries to vary.
    """
    learning, problem = Learning.parse(settings, "learn"), GymProblem(env, envs, outcome)
    return GymPolicy(problem, run(make_learner(problem, learning, seed), seed, Watch()))
