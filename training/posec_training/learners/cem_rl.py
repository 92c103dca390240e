"""CEM-RL: in each generation of CEM, half of the actors first climb one shared TD3 critic."""

import numpy as np

from posec_training.learners.actor import Actor
from posec_training.learners.gaussian import Gaussian
from posec_training.learners.problem import Played, play_population
from posec_training.learners.td3 import Td3


class CemRl(Td3):
    kept = (*Td3.kept, "search")
    activation = "tanh"

    def build(self, rng: np.random.Generator) -> None:
        super().build(rng)
        self.size, self.each = self.population(10)
        self.search = Gaussian(self.device.get(self.actor.values), 1e-3)

    def generation(self, rng: np.random.Generator, progress: float) -> Played:
        members = self.search.sample(rng, self.size)
        for member in members[: self.size // 2]:
            self.actor.restart(self.device.put(member))
            self.slow_actor.values[:] = self.actor.values
            self.train(rng, progress, int(self.owed) // (self.size // 2))
            member[:] = self.device.get(self.actor.values)
        played, fitness = play_population(self.problem, self.on_cpu, members, rng, self.each, self.mix(progress))
        self.remember(played, rng)
        self.search.fit(members, fitness)
        return played

    def policy(self) -> Actor:
        return Actor(self.on_cpu.layers(self.search.mean), self.activation)
