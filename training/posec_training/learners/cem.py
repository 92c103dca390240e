"""The cross-entropy method, on a linear policy: it needs no gradient, and so no critic."""

import copy

import numpy as np

from posec_training.learners.actor import Actor
from posec_training.learners.gaussian import Gaussian, importance_mixing
from posec_training.learners.learner import Learner
from posec_training.learners.network import Network
from posec_training.learners.problem import Played, play_population

_REFRESH = 0.1  # the least share of a generation that is new, or a settled search would never play again


class Cem(Learner):
    kept = ("search", "members", "fitness")

    def build(self, rng: np.random.Generator) -> None:
        self.size, self.each = self.population(32)
        self.network = Network([self.problem.inputs, self.problem.actions], rng)
        self.search = Gaussian(0 * self.network.values, 4 / self.problem.inputs)
        self.members, self.fitness = self.search.sample(rng, self.size), np.full(self.size, np.nan)

    def generation(self, rng: np.random.Generator, progress: float) -> Played:
        fresh = np.isnan(self.fitness)
        played, self.fitness[fresh] = play_population(
            self.problem, self.network, self.members[fresh], rng, self.each, self.mix(progress)
        )
        old = copy.deepcopy(self.search)
        self.search.fit(self.members, self.fitness)
        reused, drawn = np.arange(0), self.search.sample(rng, self.size)
        if self.settings.importance_mixing:
            reused, drawn = importance_mixing(self.members, old, self.search, rng, _REFRESH)
        self.members[:] = np.vstack([self.members[reused], drawn])
        self.fitness[:] = np.concatenate([self.fitness[reused], np.full(len(drawn), np.nan)])
        return played

    def policy(self) -> Actor:
        return Actor(self.network.layers(self.search.mean), "tanh")
