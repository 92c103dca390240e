"""Goal exploration: linear policies are varied so as to reach outcomes that none has reached yet."""

import numpy as np

from posec.schema import Array
from posec_training.learners.actor import Actor
from posec_training.learners.learner import Learner
from posec_training.learners.network import Network
from posec_training.learners.problem import Played, play_population

_RANDOM = 0.2  # the share of the search that tries random policies
_MUTATION = 0.2


class Gep(Learner):
    """Rewards play no part in the search. They only pick the result from the archive."""

    kept = ("size", "archive")

    def build(self, rng: np.random.Generator) -> None:
        self.network = Network([self.problem.inputs, self.problem.actions], rng)
        # A row is a policy's parameters, its return, and its outcome.
        self._rows = np.zeros((0, len(self.network.values) + 1 + self.problem.outcome_size), np.float32)
        self.size = np.zeros((), int)

    @property
    def archive(self) -> Array:
        if len(self._rows) < self.size:
            self._rows = np.pad(self._rows, [(0, int(self.size)), (0, 0)])
        return self._rows[: self.size]

    @property
    def outcomes(self) -> Array:
        return self.archive[:, -self.problem.outcome_size :]

    def generation(self, rng: np.random.Generator, progress: float) -> Played:
        shape = self.problem.count, len(self.network.values)
        if progress < _RANDOM:
            members = rng.uniform(-1, 1, shape)
        else:
            goals = rng.random((shape[0], self.problem.outcome_size))
            members = self.archive[nearest(self.outcomes, goals), : shape[1]]
            members = (members + rng.normal(0, _MUTATION, shape)).clip(-1, 1)
        members = members.astype(np.float32)
        # A policy is tanh(W observation), with no bias.
        self.network.layers(members)[0][:, -1] = 0
        played, returns = play_population(self.problem, self.network, members, rng, 1)
        self.size += len(members)
        self.archive[-len(members) :] = np.column_stack([members, returns, self.problem.outcomes(played)])
        return played

    def policy(self) -> Actor:
        size = len(self.network.values)
        return Actor(self.network.layers(self.archive[self.archive[:, size].argmax(), :size]), "tanh")


def nearest(outcomes: Array, goals: Array) -> Array:
    """The outcome that is closest to each goal, once outcomes are scaled so that they span 0 to 1."""
    scaled = (outcomes - outcomes.min(0)) / (np.ptp(outcomes, axis=0) + 1e-9)
    return ((scaled**2).sum(-1) - 2 * goals @ scaled.T).argmin(-1)
