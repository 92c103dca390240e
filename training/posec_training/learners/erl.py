"""ERL: a genetic algorithm, and DDPG that learns from all its episodes and now and then joins the population."""

import numpy as np

from posec.schema import Array
from posec_training.learners.actor import Actor
from posec_training.learners.ddpg import Ddpg
from posec_training.learners.network import Network
from posec_training.learners.problem import Played, play_population

_JOINS_EVERY = 10  # generations
_MUTATED, _STRENGTH = 0.1, 0.1  # the share of weights, and their relative change


class Erl(Ddpg):
    """The DDPG actor plays beside the population. The result is whichever of them did best last."""

    kept = (*Ddpg.kept, "members", "champion", "generations")

    def build(self, rng: np.random.Generator) -> None:
        super().build(rng)
        size, self.each = self.population(10, spare=1)
        self.members = np.array([Network(self.actor.sizes, rng).values for _ in range(size)])
        self.champion, self.generations = self.members[0].copy(), np.zeros((), int)

    def generation(self, rng: np.random.Generator, progress: float) -> Played:
        self.train(rng, progress, int(self.owed))
        players = np.vstack([self.members, self.device.get(self.actor.values)])
        played, fitness = play_population(self.problem, self.on_cpu, players, rng, self.each, self.mix(progress))
        self.remember(played, rng)
        self.champion[:] = players[fitness.argmax()]
        self.members[:] = breed(self.on_cpu, self.members, fitness[:-1], rng)
        self.generations += 1
        if self.generations % _JOINS_EVERY == 0:
            self.members[-1] = players[-1]
        return played

    def policy(self) -> Actor:
        return Actor(self.on_cpu.layers(self.champion), self.activation)


def breed(network: Network, members: Array, fitness: Array, rng: np.random.Generator) -> Array:
    """The next population, best first. Each but the elite is crossed with the winner of a tournament, and mutated."""
    size, ranked = len(members), members[np.argsort(-fitness)]
    elite = max(size // 5, 1)
    children = ranked[rng.integers(elite, size=size - elite)]
    winners = ranked[rng.integers(size, size=(size - elite, 3)).min(1)]
    for ours, theirs in zip(network.layers(children), network.layers(winners), strict=True):
        # Whole neurons cross, each with its bias.
        ours[:] = np.where(rng.random((len(ours), 1, ours.shape[2])) < 0.5, ours, theirs)
    children *= 1 + _STRENGTH * rng.standard_normal(children.shape) * (rng.random(children.shape) < _MUTATED)
    return np.vstack([ranked[:elite], children])
