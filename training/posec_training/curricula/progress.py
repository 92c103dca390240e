"""The learning-progress sampler that all curricula share."""

import numpy as np

from posec.schema import Array


class Progress:
    """An option's progress is the absolute change in its success rate between its last two windows of episodes.

    Options are drawn in proportion to progress ** `sharpness`, but for a share `even` that is spread evenly.
    """

    kept = ("results", "counts")

    def __init__(self, options: int, window: int, even: float, sharpness: float = 1) -> None:
        self.results, self.counts = np.zeros((options, 2 * window)), np.zeros(options, int)
        self.even, self.sharpness = even, sharpness

    def record(self, options: Array, successes: np.ndarray) -> None:
        for option, results in enumerate(self.results):
            results[:] = np.concatenate([results, successes[options == option]])[-len(results) :]
            self.counts[option] += (options == option).sum()

    def progress(self) -> Array:
        before, after = np.split(self.results, 2, axis=1)
        return np.abs(after.mean(1) - before.mean(1)) * (self.counts >= self.results.shape[1])

    def shares(self) -> Array:
        weights = self.progress() ** self.sharpness + 1e-12
        return self.even / len(weights) + (1 - self.even) * weights / weights.sum()

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return rng.choice(len(self.results), count, p=self.shares())
