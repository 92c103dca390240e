"""How far off a fit is on poses that it has not seen: by cross-validation, and by its own intervals."""

import numpy as np

from posec.blas import one_thread
from posec.fitting.solution import Solution
from posec.model.kinematics import length
from posec.schema import Array

FOLDS = 5
_STRETCHES = 20  # Poses of a moving arm are much like their neighbours, so they are held out in stretches.
_MEAN_LENGTH = 0.921  # of three normal deviates, over their RMS length


def folds_of(found: Solution) -> np.ndarray:
    samples, rows = found.samples, np.arange(len(found.angles))
    if found.sockets and len(found.sighting.bases) > 1:
        return samples.places
    moving = ~np.array([each.still for each in samples.recordings])[samples.sources]
    return np.where(moving, rows * _STRETCHES // len(rows), rows) % FOLDS


@one_thread()
def held_out_errors(found: Solution) -> Array:
    """Each position's error (K,) under a fit that leaves its fold out. That fit is so near that one step finds it."""
    fitted, folds, places = found.fitted, folds_of(found), found.samples.places
    misses, inverse_prior = np.zeros(len(folds)), fitted.sizes**-2

    def step(rows: np.ndarray, errors: Array, free: slice, anchor: Array | float) -> Array:
        slopes = fitted.slopes[rows][..., free].reshape(errors[rows].size, -1)
        weighted = slopes.T * fitted.weights[rows].ravel()
        return np.linalg.solve(
            weighted @ slopes + np.diag(inverse_prior[free]), weighted @ errors[rows].ravel() - anchor
        )

    for fold in np.unique(folds):
        held = folds == fold
        errors = fitted.errors - fitted.slopes @ step(
            ~held, fitted.errors, slice(None), inverse_prior * fitted.unknowns
        )
        # Sockets that were left out must still be found, since nobody knows where they stood.
        for place in np.setdiff1d(places[held], places[~held]):
            own = slice(6 * place, 6 * place + 6)
            errors = errors - fitted.slopes[..., own] @ step(held, errors, own, 0)
        misses[held] = length(errors[held, 0])
    return misses


def predicted_error(found: Solution) -> float:
    """The mean error to be expected of a new measurement among the recorded poses, its own noise included."""
    slopes = found.fitted.slopes[:, 0]
    variance = (slopes @ found.fitted.covariance * slopes).sum((-2, -1)) + (found.fitted.noise[0] ** 2).sum()
    return float(_MEAN_LENGTH * np.sqrt(variance).mean())
