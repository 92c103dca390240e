"""The geometry fit: Gauss-Newton with priors, over any leading dimensions. It learns the noise from the data."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from posec.blas import one_thread
from posec.calibration.recording import Recording
from posec.calibration.sighting import Sighting
from posec.model.kinematics import length, matvec
from posec.model.transforms import rotation_vector
from posec.schema import Array

_WILD = 5.0  # deviations
_TIMING_SLACK = 0.002  # s by which a pose may be off without being wild
_MEDIAN_LENGTH = 1.54  # of three normal deviates
_POOLING = 10  # samples' worth of belief that the noise is the same along each axis
_SIZE_BELIEF = 1.0  # unknowns' worth of belief in a prior's stated size
# In positions, and in orientations. Much of a real arm's error in orientation is sag, which does not average out.
TRUST = np.array([[1.0], [0.25]])
_SETTLED = 0.02  # deviations


class Samples:
    """The poses of several recordings. `places` says for each recording where the tracker stood."""

    def __init__(self, recordings: Sequence[Recording], places: Sequence[int] | None = None) -> None:
        self.recordings, counts = recordings, [len(each.pose_times) for each in recordings]
        self.sources = np.repeat(np.arange(len(recordings)), counts)
        self._stood = places or [0] * len(recordings)
        self.places = np.array(self._stood)[self.sources]
        self.positions = np.concatenate([each.hands for each in recordings], axis=-2)

    @cached_property
    def orientations(self) -> Array | None:
        """NaN where a recording has none."""
        if all(each.orientations is None for each in self.recordings):
            return None
        return np.concatenate([
            np.full((len(each.hands), 3, 3), np.nan) if each.orientations is None else each.orientations
            for each in self.recordings
        ])  # fmt: skip

    def without_orientations(self) -> "Samples":
        return Samples([each.model_copy(update={"orientations": None}) for each in self.recordings], self._stood)

    def joints(self, latency: Array | float = 0) -> tuple[Array, Array]:
        """The angles and velocities (..., K, n) at which the poses were taken."""
        angles, velocities = zip(*(each.joints_at_poses(latency) for each in self.recordings), strict=True)
        return np.concatenate(angles, axis=-2), np.concatenate(velocities, axis=-2)

    def errors(self, predicted: Array) -> Array:
        """Measured less predicted, (..., K, 1 or 2, 3): the position, and any orientation."""
        errors = [self.positions - predicted[..., :3, 3]]
        if self.orientations is not None:
            errors.append(rotation_vector(self.orientations @ predicted[..., :3, :3].swapaxes(-1, -2)))
        return np.stack(errors, axis=-2)


class Prior(NamedTuple):
    """The corrections (U,) are `mean + x @ basis`, and each of the unknowns x (P,) is a standard normal deviate.

    The size of each group of unknowns in `learned` (G, P) is only a first guess, which the data correct.
    """

    mean: Array
    basis: Array
    learned: np.ndarray | None = None


class Fitted(NamedTuple):
    """`errors` and `weights` are (..., K, 1 or 2, 3), and `slopes` has the unknowns as a further axis.

    `noise` (..., 1 or 2, 3) is the deviation along each axis, and `sizes` (P,) that of each unknown's prior.
    """

    unknowns: Array
    covariance: Array
    corrections: Array
    noise: Array
    sizes: Array
    errors: Array
    slopes: Array
    weights: Array

    @property
    def kept(self) -> np.ndarray:
        """Which positions (..., K) were neither missing nor wild."""
        return self.weights[..., 0, 0] > 0


@one_thread()
def fit_geometry(sighting: Sighting, samples: Samples, prior: Prior, iterations: int, least_noise: float) -> Fitted:
    """`least_noise` is in metres, and in radians too."""
    lead, count = samples.positions.shape[:-2], len(prior.basis)
    unknowns, sizes, leverage = np.zeros((*lead, count)), np.ones(count), None
    for _ in range(iterations):
        values = prior.mean + unknowns @ prior.basis
        predicted, slopes = sighting.predict(values, *samples.joints(sighting.split(values).latency), samples.places)
        errors = samples.errors(predicted)
        slopes = slopes.reshape(*slopes.shape[:-2], 2, 3, -1)[..., : errors.shape[-2], :, :]
        leverage = np.zeros(errors.shape) if leverage is None else leverage
        kept = _tame(errors, length(slopes[..., -1]), leverage, least_noise)[..., None]
        errors, slopes = (
            np.nan_to_num(errors),
            (slopes.reshape(-1, sighting.size) @ prior.basis.T).reshape(*errors.shape, -1),
        )
        noise = _noise(errors**2 * kept, (1 - leverage) * kept, least_noise)
        weights = kept * TRUST[: errors.shape[-2]] / noise[..., None, :, :] ** 2
        rows, weighted = (each.reshape(*lead, -1, count) for each in (slopes, slopes * weights[..., None]))
        covariance = np.linalg.inv(weighted.swapaxes(-1, -2) @ rows + np.diag(sizes**-2))
        pull = matvec(weighted.swapaxes(-1, -2), errors.reshape(*lead, -1)) - unknowns / sizes**2
        unknowns = unknowns + (step := matvec(covariance, pull))
        leverage = (weighted @ covariance * rows).sum(-1).reshape(errors.shape)
        variance = covariance.diagonal(0, -2, -1)
        if (step**2 < _SETTLED**2 * variance).all():
            break
        if prior.learned is not None:
            sizes = _learned_sizes(prior.learned, unknowns, 1 - variance / sizes**2)
    return Fitted(unknowns, covariance, prior.mean + unknowns @ prior.basis, noise, sizes, errors, slopes, weights)


def _tame(errors: Array, speeds: Array, leverage: Array, least_noise: float) -> np.ndarray:
    """Which positions and orientations (..., K, 1 or 2) are present and not wild."""
    # A fit bends towards each sample, and so hides some of its error.
    miss = length(errors) / np.sqrt(np.maximum(1 - leverage.mean(-1), 0.01))
    # NaN sorts last. np.nanmedian would take a third of the whole fit's time.
    median = np.take_along_axis(np.sort(miss, -2), np.isfinite(miss).sum(-2, keepdims=True) // 2, -2)
    typical = np.maximum(median / _MEDIAN_LENGTH, least_noise)
    return miss < _WILD * typical + _TIMING_SLACK * speeds


def _noise(squares: Array, freedom: Array, least: float) -> Array:
    squares, freedom = squares.sum(-3), freedom.sum(-3)
    pooled = squares.sum(-1, keepdims=True) / np.maximum(freedom.sum(-1, keepdims=True), 1)
    own, share = squares / np.maximum(freedom, 1), freedom / (freedom + _POOLING)
    return np.sqrt(np.maximum(own, least**2) ** share * np.maximum(pooled, least**2) ** (1 - share))


def _learned_sizes(groups: np.ndarray, unknowns: Array, determined: Array) -> Array:
    """The sizes that make the data likeliest, by MacKay's update."""
    variances = (groups @ unknowns**2 + _SIZE_BELIEF) / (groups @ determined + _SIZE_BELIEF)
    return np.sqrt(variances @ groups + ~groups.any(0))
