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

_MOST_POSES = 60
_ITERATIONS = 12
_LONGEST_TURN = 0.7  # rad in one iteration
_ORDERS = (np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3))
# The cube's 24 rotations. No rotation is more than 63° from one of them.
_STARTS = np.array([matrix for matrix in _ORDERS if np.linalg.det(matrix) > 0])
_CLEARLY_BETTER = 2.0


class Guess(NamedTuple):
    """`misfit` is the median distance that is left, in the model's metres."""

    sighting: Sighting
    scale: float
    misfit: float
    variant: int = 0

    def misfit_of(self, angles: Array, samples: Samples, source: int) -> float:
        rows = _spread_evenly(samples, source)
        poses = self.sighting.predict(np.zeros(self.sighting.size), angles[rows], 0 * angles[rows], 0 * rows)[0]
        return float(np.median(length(samples.positions[rows] / self.scale - poses[:, :3, 3])))


def locate(arm: Arm, angles: Array, samples: Samples, sockets: bool, source: int | None = None) -> Guess:
    """The best of several variants (V, K, n) of the angles, judged by one recording or by all."""
    if sockets:
        return _locate_sockets(arm, angles, samples)
    rows = _spread_evenly(samples, source)
    return _locate_tracker(arm, angles[:, rows], samples, rows)


def _spread_evenly(samples: Samples, source: int | None) -> np.ndarray:
    rows = np.arange(len(samples.sources)) if source is None else np.flatnonzero(samples.sources == source)
    return rows[np.unique(np.linspace(0, len(rows) - 1, _MOST_POSES).round().astype(int))]


def _locate_tracker(arm: Arm, angles: Array, samples: Samples, rows: np.ndarray) -> Guess:
    """A camera on the wrist is a tracker that sees the base move, so one solver serves both."""
    hands = arm.frames(angles)[..., -1, :, :]
    seen = None if samples.orientations is None else samples.orientations[rows]
    guesses = []
    for on_wrist, moving in (False, hands), (True, inverse(hands)):
        variant, outer, point, scale, misfit = _match(moving, samples.positions[rows])
        turned = np.eye(3) if seen is None else np.nansum((outer @ moving[variant])[:, :3, :3].swapaxes(1, 2) @ seen, 0)
        inner = transform(point, nearest_rotation(turned))
        base, marker = (inverse(inner), inverse(outer)) if on_wrist else (outer, inner)
        guesses.append(Guess(Sighting(arm.chain, base[None], marker, on_wrist), scale, misfit, variant))
    fixed, carried = guesses
    return carried if _CLEARLY_BETTER * carried.misfit < fixed.misfit else fixed


def _match(moving: Array, positions: Array) -> tuple[int, Array, Array, float, float]:
    """Solves `positions = scale * outer @ moving @ point` by Gauss-Newton from every start, and returns the best."""
    turns, shifts = moving[:, None, :, :3, :3], moving[:, None, :, :3, 3]
    middle, center = np.median(positions, 0), np.median(shifts, -2, keepdims=True)
    size = np.median(length(positions - middle)) + 1e-12
    targets, lead = (positions - middle) / size, (len(moving), len(_STARTS))
    rotation, (point, offset) = np.broadcast_to(_STARTS, (*lead, 3, 3)), np.zeros((2, *lead, 1, 3))
    # The model's metres for each unit of the targets. If the arm were scaled instead, it could shrink away.
    gain = np.median(length(shifts - center), -1)[..., None, None] * np.ones((*lead, 1, 1))
    weights = 1 / (1 + (length(targets) / 3) ** 4)[..., None] * np.ones((*lead, 1, 1))
    slopes = np.zeros((*lead, len(targets), 3, 10))
    slopes[..., 3:6], slopes[..., 6:9] = -turns, np.eye(3)
    for iteration in range(_ITERATIONS + 1):
        slopes[..., 9] = back = targets @ rotation
        errors = matvec(turns, point) + shifts - center - gain * back - offset
        miss = length(errors)[..., None]
        if iteration > 1:
            weights = 1 / (1 + (miss / (3 * np.median(miss, -2, keepdims=True) + 1e-12)) ** 4)
        if iteration == _ITERATIONS:
            break
        slopes[..., :3] = skew(gain * back)
        # The scale is held at first, since a wrong rotation would shrink it to nothing.
        slopes[..., 9] *= iteration > 2
        rows, weighted = (each.reshape(*lead, -1, 10) for each in (slopes, slopes * weights[..., None]))
        normal = weighted.swapaxes(-1, -2) @ rows + 1e-6 * np.eye(10)
        step = np.linalg.solve(normal, weighted.swapaxes(-1, -2) @ errors.reshape(*lead, -1, 1)).swapaxes(-1, -2)
        step /= np.maximum(1, length(step[..., :3]) / _LONGEST_TURN)[..., None]
        rotation = rotation @ rotation_matrix(step[..., 0, :3])
        point, offset, gain = (
            point + step[..., 3:6],
            offset + step[..., 6:9],
            np.maximum(gain + step[..., 9:], gain / 2),
        )
    misfits = np.median(miss, (-2, -1))
    best = np.unravel_index((misfits / np.maximum(gain[..., 0, 0], 1e-9)).argmin(), lead)
    scale = float(size / max(gain[best].item(), 1e-9))
    outer = transform(middle / scale - rotation[best] @ (center[best[0], 0, 0] + offset[best][0]), rotation[best])
    return int(best[0]), outer, point[best][0], scale, float(misfits[best])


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
