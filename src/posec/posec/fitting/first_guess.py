"""Where the tracker and the marker roughly are, with no guess from the user."""

from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from posec.calibration.geometry_fit import Samples
from posec.calibration.sighting import Sighting
from posec.fitting.arm import Arm
from posec.model.kinematics import length, matvec, rotation_matrix, skew
from posec.model.transforms import inverse, nearest_rotation, transform
from posec.schema import Array

_MOST_POSES = 40
_ITERATIONS = 9
_LONGEST_TURN = 0.7  # rad in one iteration
_ORDERS = (np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3))
# The cube's 24 rotations. No rotation is more than 63° from one of them.
_STARTS = np.array([matrix for matrix in _ORDERS if np.linalg.det(matrix) > 0])
_CLEARLY_BETTER = 2.0
_PLAINLY_RIGHT = 0.005  # of the spread of the positions
_DAMPING = 1e-4  # keeps what the poses do not show from wandering off
_TINY = 1e-6


class Guess(NamedTuple):
    """`misfit` is the median distance that is left, in the units of the measurement."""

    sighting: Sighting
    scale: float
    misfit: float
    variant: int = 0

    def misfit_of(self, angles: Array, samples: Samples, source: int) -> float:
        rows = _spread_evenly(samples, source)
        poses = self.sighting.predict(np.zeros(self.sighting.size), angles[rows], 0 * angles[rows], 0 * rows)[0]
        return float(np.median(length(samples.positions[rows] - poses[:, :3, 3])))


def locate(
    arm: Arm, angles: Array, samples: Samples, sockets: bool, source: int | None = None, any_scale: bool = False
) -> Guess:
    """The best of several variants (V, K, n) of the angles, judged by one recording or by all."""
    if sockets:
        return _locate_sockets(arm, angles, samples)
    rows = _spread_evenly(samples, source)
    return _locate_tracker(arm, angles[:, rows], samples, rows, any_scale)


def _spread_evenly(samples: Samples, source: int | None) -> np.ndarray:
    rows = np.arange(len(samples.sources)) if source is None else np.flatnonzero(samples.sources == source)
    return rows[np.unique(np.linspace(0, len(rows) - 1, _MOST_POSES).round().astype(int))]


def _locate_tracker(arm: Arm, angles: Array, samples: Samples, rows: np.ndarray, any_scale: bool) -> Guess:
    """A camera on the wrist is a tracker that sees the base move, so one solver serves both."""
    hands = arm.frames(angles)[..., -1, :, :]
    seen = None if samples.orientations is None else samples.orientations[rows]
    guesses = []
    for on_wrist, moving in (False, hands), (True, inverse(hands)):
        variant, outer, point, scale, misfit = _match(moving, samples.positions[rows], any_scale)
        turned = np.eye(3) if seen is None else np.nansum((outer @ moving[variant])[:, :3, :3].swapaxes(1, 2) @ seen, 0)
        inner = transform(point, nearest_rotation(turned))
        base, marker = (inverse(inner), inverse(outer)) if on_wrist else (outer, inner)
        guesses.append(Guess(Sighting(arm.chain, base[None], marker, on_wrist), scale, misfit, variant))
        if misfit < _PLAINLY_RIGHT * np.median(length(samples.positions[rows] - np.median(samples.positions[rows], 0))):
            return guesses[-1]
    fixed, carried = guesses
    return carried if _CLEARLY_BETTER * carried.misfit < fixed.misfit else fixed


def _match(moving: Array, positions: Array, any_scale: bool) -> tuple[int, Array, Array, float, float]:
    """Solves `positions = scale * outer @ moving @ point` by Gauss-Newton from every start, and returns the best."""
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
    return int(best[0]), outer, point[best][0], scale, float(misfits[best])


def _weights(miss: Array) -> Array:
    return 1 / (1 + (miss / (3 * np.median(miss, -2, keepdims=True) + _TINY)) ** 4)


def _locate_sockets(arm: Arm, angles: Array, samples: Samples) -> Guess:
    """The ball on the hand, and each pair of sockets, which is the x axis of a frame of its own."""
    hands = arm.frames(angles)[..., -1, :3, :]
    members = np.eye(len(samples.recordings))[samples.sources]
    means = np.einsum("ks,vkij->vsij", members / members.sum(0), hands)
    rows = (hands - means[:, samples.sources]).reshape(len(angles), -1, 4)
    balls = np.append(-matvec(np.linalg.pinv(rows[..., :3], 1e-6), rows[..., 3]), np.ones((len(angles), 1)), -1)
    misfits = np.median(length(matvec(rows, balls).reshape(len(angles), -1, 3)), -1)
    best = int(misfits.argmin())
    first, second = (means[best] @ balls[best]).reshape(-1, 2, 3).swapaxes(0, 1)
    frames = transform(first, nearest_rotation((second - first)[..., None] * [1, 0, 0]))
    sighting = Sighting(arm.chain, inverse(frames), transform(balls[best, :3], np.eye(3)))
    scale = length(samples.positions).max() / max(np.median(length(second - first)), 1e-9)
    return Guess(sighting, float(scale), float(misfits[best]), best)
