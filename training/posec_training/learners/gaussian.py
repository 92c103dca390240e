"""The search distribution of CEM and CEM-RL, and importance mixing."""

import math

import numpy as np

from posec.schema import Array

_FIRST_NOISE, _LAST_NOISE, _DECAY = 1e-3, 1e-5, 0.95


class Gaussian:
    """Diagonal, over a policy's parameters."""

    kept = ("mean", "variance", "noise")

    def __init__(self, mean: Array, variance: Array | float) -> None:
        self.mean, self.variance = np.array(mean, np.float32), np.full(len(mean), variance, np.float32)
        self.noise = np.array(_FIRST_NOISE)

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        """In mirrored pairs: the second half mirrors the first."""
        steps = rng.standard_normal(((count + 1) // 2, len(self.mean)), np.float32) * np.sqrt(self.variance)
        return self.mean + np.vstack([steps, -steps])[:count]

    def log_density(self, points: Array) -> Array:
        """Up to a constant."""
        return -((points - self.mean) ** 2 / self.variance + np.log(self.variance)).sum(-1, dtype=float) / 2

    def fit(self, members: Array, fitness: Array) -> None:
        """To the better half, weighted by rank. The variance is about the old mean, so it grows along a slope."""
        count = len(members) // 2
        elite, weights = members[np.argsort(-fitness)[:count]], np.log((count + 1) / np.arange(1, count + 1))
        weights /= weights.sum()
        self.variance[:] = weights @ (elite - self.mean) ** 2 + self.noise
        self.mean[:] = weights @ elite
        self.noise[...] = _LAST_NOISE + _DECAY * (self.noise - _LAST_NOISE)


def importance_mixing(
    members: Array, old: Gaussian, new: Gaussian, rng: np.random.Generator, refresh: float = 0
) -> tuple[Array, Array]:
    """Which `members` of `old` to keep, and the fresh points that make them a sample of `new` of the same size."""
    total = len(members)
    size = total - math.ceil(refresh * total)
    drawn, chance = new.sample(rng, 2 * total)[:total], np.log(rng.random((2, total)))
    keep = chance[0] < new.log_density(members) - old.log_density(members)
    accept = chance[1] > old.log_density(drawn) - new.log_density(drawn)
    # The two are offered in turn, until the population is full.
    order = rng.permutation(total)
    offers = np.column_stack([keep[order], accept])
    offers &= offers.cumsum().reshape(total, 2) <= size
    return order[offers[:, 0]], np.vstack([drawn[offers[:, 1]], new.sample(rng, total - offers.sum())])
