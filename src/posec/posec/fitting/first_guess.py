"""Where the tracker and the marker roughly are, with no guess from the user."""

from typing import NamedTuple

import numpy as np

from posec.calibration.geometry_fit import Samples
from posec.calibration.matching import match, spread_evenly
from posec.calibration.sighting import Sighting
from posec.fitting.arm import Arm
from posec.model.kinematics import length, matvec
from posec.model.transforms import inverse, nearest_rotation, transform
from posec.schema import Array

_CLEARLY_BETTER = 2.0
_PLAINLY_RIGHT = 0.005  # of the spread of the positions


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
    return spread_evenly(rows)


def _locate_tracker(arm: Arm, angles: Array, samples: Samples, rows: np.ndarray, any_scale: bool) -> Guess:
    """A camera on the wrist is a tracker that sees the base move, so one solver serves both."""
    hands = arm.frames(angles)[..., -1, :, :]
    seen = None if samples.orientations is None else samples.orientations[rows]
    guesses = []
    for on_wrist, moving in (False, hands), (True, inverse(hands)):
        variant, outer, point, scale, misfit = match(moving, samples.positions[rows], any_scale)
        turned = np.eye(3) if seen is None else np.nansum((outer @ moving[variant])[:, :3, :3].swapaxes(1, 2) @ seen, 0)
        inner = transform(point, nearest_rotation(turned))
        base, marker = (inverse(inner), inverse(outer)) if on_wrist else (outer, inner)
        guesses.append(Guess(Sighting(arm.chain, base[None], marker, on_wrist), scale, misfit, variant))
        if misfit < _PLAINLY_RIGHT * np.median(length(samples.positions[rows] - np.median(samples.positions[rows], 0))):
            return guesses[-1]
    fixed, carried = guesses
    return carried if _CLEARLY_BETTER * carried.misfit < fixed.misfit else fixed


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
