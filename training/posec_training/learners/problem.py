"""What learners learn on, and the one batched evaluator that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from posec.schema import Array
from posec_training.learners.network import Network


class Played(NamedTuple):
    """One episode for each of n rows. `seen` is (T + 1, n, inputs + hints), `success` (n,), and the rest (T, n, ...).

    Rewards come in pairs, which are mixed later. `live` marks the steps before a row's episode was over,
    and `terminal` the one that ended it for good, and not because time was up.
    """

    seen: Array
    actions: Array
    rewards: Array
    live: np.ndarray
    terminal: np.ndarray
    success: np.ndarray

    def returns(self, mix: float = 0) -> Array:
        return (self.rewards @ [1 - mix, mix] * self.live).sum(0)


class Problem(ABC):
    """`count` episodes side by side, of at most `length` steps.

    A row is the actor's `inputs`, of about unit size, and then `hints`, which only critics see.
    """

    count: int
    length: int
    inputs: int
    actions: int
    hints = 0
    outcome_size = 3
    entropy = -0.5  # for each action, at which SAC aims
    kept: tuple[str, ...] = ()

    @abstractmethod
    def start(self, rng: np.random.Generator, rows: int) -> Array:
        """Begin episodes in the first `rows`, and return what they see."""

    @abstractmethod
    def step(self, actions: Array) -> tuple[Array, Array, np.ndarray, np.ndarray]:
        """From actions in [-1, 1]: what is seen next, the pairs of rewards, and which rows are terminal or cut off."""

    @abstractmethod
    def finish(self) -> np.ndarray:
        """End the episodes, and return which succeeded."""

    @abstractmethod
    def outcomes(self, played: Played) -> Array:
        """What each episode brought about, (n, outcome_size). Goal exploration tries to cover this space."""

    def hindsight(self, played: Played, rng: np.random.Generator) -> list[Played]:
        """What to replay of the episodes that just ended."""
        return [played]

    def action_cost(self, mix: float) -> Array:
        """What the mixed rewards are known to charge for each squared action."""
        return np.zeros(self.actions)


def play(problem: Problem, act: Callable[[Array], Array], rng: np.random.Generator, rows: int | None = None) -> Played:
    """One episode in each of the first `rows`."""
    seen = [problem.start(rng, rows or problem.count)]
    steps: list[tuple[Array, ...]] = []
    live = np.ones(len(seen[0]), bool)
    while len(steps) < problem.length and live.any():
        actions = act(seen[-1][:, : problem.inputs])
        after, rewards, terminal, cut = problem.step(actions.clip(-1, 1))
        seen.append(after)
        steps.append((actions, rewards, live, terminal & live))
        live = live & ~terminal & ~cut
    actions, rewards, lives, terminals = map(np.array, zip(*steps, strict=True))
    return Played(np.array(seen), actions, rewards, lives, terminals, problem.finish())


def act_as(network: Network, members: Array, inputs: Array) -> Array:
    """Each row of parameters (K, D) acts for an equal share of the rows of `inputs`."""
    return np.tanh(network(inputs.reshape(len(members), -1, inputs.shape[1]), values=members)).reshape(len(inputs), -1)


def play_population(
    problem: Problem, network: Network, members: Array, rng: np.random.Generator, each: int, mix: float = 0
) -> tuple[Played, Array]:
    """`each` episodes for each row of parameters (K, D), and their mean returns (K,)."""
    played = play(problem, partial(act_as, network, members), rng, len(members) * each)
    return played, played.returns(mix).reshape(-1, each).mean(1)
