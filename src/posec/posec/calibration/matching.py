"""Where a tracker stands, and where its marker is on the hand, with no first guess."""

from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from posec.model.kinematics import length, matvec, rotation_matrix, skew
from posec.model.transforms import transform
from posec.schema import Array

CLEARLY_BETTER = 2.5  # times less misfit
_MOST_POSES = 40
_ITERATIONS = 9
_LONGEST_TURN = 0.7  # rad in one iteration
_ORDERS = (np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3))
# The cube's 24 rotations. No rotation is more than 63° from one of them.
_STARTS = np.array([matrix for matrix in _ORDERS if np.linalg.det(matrix) > 0])
_DAMPING = 1e-4  # keeps what the poses do not show from wandering off
_TINY = 1e-6


class Match(NamedTuple):
    """The best variant. `misfit` is the median distance that is left, in the units of the measurement."""

    variant: int
    outer: Array
    point: Array
    scale: float
    misfit: float


def spread_evenly(rows: np.ndarray) -> np.ndarray:
    """As many of `rows` as a match needs."""
    return rows[np.unique(np.linspace(0, len(rows) - 1, _MOST_POSES).round().astype(int))]


def match(moving: Array, positions: Array, any_scale: bool) -> Match:
    """Solves `positions = scale * outer @ moving @ point` from every start, for each (V, K, 4, 4) of `moving`."""
    turns, shifts = moving[:, None, :, :3, :3], moving[:, None, :, :3, 3]
    middle, center = np.median(positions, 0), np.median(shifts, -2, keepdims=True)
    targets, lead = positions - middle, (len(moving), len(_STARTS))
    spread = np.median(length(targets)) + _TINY
    rotation, (point, offset) = np.broadcast_to(_STARTS, (*lead, 3, 3)), np.zeros((2, *lead, 1, 3))
    # The model's metres for each unit of the positions. If the arm were scaled instead, it could shrink away.
    gain = np.ones((*lead, 1, 1))
    if any_scale:
        gain *= (np.median(length(shifts - center), -1)[..., None, None] + _TINY) / spread
    weights = _weights(length(targets)[:, None])
    slopes = np.zeros((*lead, len(targets), 3, 10))
    slopes[..., 3:6], slopes[..., 6:9] = -turns, np.eye(3)
    for iteration in range(_ITERATIONS + 1):
        back = gain * (targets @ rotation)
        errors = matvec(turns, point) + shifts - center - back - offset
        if iteration == _ITERATIONS:
            break
        # A wrong rotation would make good poses seem wild, and would shrink the scale to nothing.
        if iteration > 2:
            weights, slopes[..., 9] = _weights(length(errors)[..., None]), back * any_scale
        slopes[..., :3] = skew(back)
        rows, weighted = (each.reshape(*lead, -1, 10) for each in (slopes, slopes * weights[..., None]))
        normal = weighted.swapaxes(-1, -2) @ rows + _DAMPING * np.eye(10)
        step = np.linalg.solve(normal, weighted.swapaxes(-1, -2) @ errors.reshape(*lead, -1, 1)).swapaxes(-1, -2)
        step /= np.maximum(1, length(step[..., :3]) / _LONGEST_TURN)[..., None]
        rotation, gain = rotation @ rotation_matrix(step[..., 0, :3]), gain * (1 + step[..., 9:].clip(-0.5, 1))
        point, offset = point + step[..., 3:6], offset + step[..., 6:9]
    misfits = np.median(length(errors), -1) / gain[..., 0, 0]
    best = np.unravel_index(misfits.argmin(), lead)
    scale = 1 / gain[best].item()
    outer = transform(middle / scale - rotation[best] @ (center[best[0], 0, 0] + offset[best][0]), rotation[best])
    return Match(int(best[0]), outer, point[best][0], scale, float(misfits[best]))


def _weights(miss: Array) -> Array:
    return 1 / (1 + (miss / (3 * np.median(miss, -2, keepdims=True) + _TINY)) ** 4)


def describe_scale(scale: float, unit: str) -> str:
    """`unit` names where the poses' unit is set."""
    return (
        f"the measured distances are {scale:.3g} times the model's. "
        f"Check {unit} and, for a camera, the size that it was given for its marker"
    )
