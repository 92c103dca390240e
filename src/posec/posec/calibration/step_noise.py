"""What a fit of the dynamics leaves unexplained in each control step, and so how far it can be believed."""

from typing import NamedTuple, Self

import numpy as np

from posec.schema import Array

ALIKE = 4.0  # steps whose errors count as one, since the model's own errors last
UNKNOWN = 1e4  # rad²: the variance of an error that may be anything
_FIRST_NOISE, _LEAST_NOISE = 1e-3, 5e-5  # rad
_CORRELATIONS = (-0.49, 0.95)


class StepNoise(NamedTuple):
    """Each joint's `variance` (n,), and the `correlation` of its error in one step with that in the next.

    Noise in a measured velocity makes that negative: it adds to one step what it takes from the next, and so cancels.
    A model that does not explain the motion makes it positive, and then more steps say little more.
    """

    variance: Array
    correlation: Array

    @classmethod
    def guess(cls, joints: int) -> Self:
        return cls(np.full(joints, _FIRST_NOISE**2), np.zeros(joints))

    def fitted(self, left: Array, doubt: Array) -> "StepNoise":
        """To the errors that are `left` (S, n). `doubt` is the variance that each has for other reasons."""
        shares = self.variance / (self.variance + doubt)
        own = left * np.sqrt(shares)
        variance = np.maximum((own**2).sum(0) / np.maximum((doubt < UNKNOWN).sum(0), 1), _LEAST_NOISE**2)
        own = left * shares
        correlation = (own[1:] * own[:-1]).sum(0) / ((own**2).sum(0) + _LEAST_NOISE**2)
        return StepNoise(variance, correlation.clip(*_CORRELATIONS))

    def whitened(self, columns: Array, variance: Array, alike: float) -> Array:
        """`columns` (S, n, m), mixed so that errors of this `variance` (S, n) become independent and of size 1."""
        shared, white, rest = self.variance * self.correlation.clip(max=0), columns.copy(), variance.copy()
        # The Cholesky factor of a tridiagonal covariance, one row at a time.
        for step in range(1, len(white)):
            share = shared / rest[step - 1]
            white[step] -= share[:, None] * white[step - 1]
            rest[step] -= share * shared
        lasting = (1 + self.correlation) / (1 - self.correlation)
        return white / np.sqrt(rest * np.maximum(alike, lasting))[..., None]
