"""From recordings to a geometry that can be believed, or to a refusal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from posec.calibration.geometry_fit import Fitted, Prior, Samples, fit_geometry
from posec.calibration.readers.request import FitSettings
from posec.calibration.recording import Recording
from posec.calibration.sighting import Corrections, Sighting
from posec.fitting.arm import Arm
from posec.fitting.first_guess import Guess, locate
from posec.fitting.unknowns import prior_of
from posec.schema import Array

_ITERATIONS = 40
_LEAST_NOISE = 1e-5  # m
_LATENCIES = np.array([0, 0.2, -0.2, 0.4, -0.4])  # s. The fit finds one that is near its first guess
_CLEAR_SCALE = 3.0  # deviations
_WORST_ORIENTATION = 0.15  # rad along one axis
_MOVED = 3.0  # times the misfit of each recording by itself
_LEAST_FOR_A_PLACE = 8  # poses


@dataclass(frozen=True)
class Solution:
    arm: Arm
    samples: Samples
    sighting: Sighting
    prior: Prior
    fitted: Fitted
    sockets: bool
    guess: Guess

    @classmethod
    def of(cls, arm: Arm, samples: Samples, guess: Guess, sockets: bool, **unknowns: Any) -> Self:
        prior = prior_of(arm, guess.sighting, sockets=sockets, **unknowns)
        fitted = fit_geometry(guess.sighting, samples, prior, _ITERATIONS, _LEAST_NOISE)
        return cls(arm, samples, guess.sighting, prior, fitted, sockets, guess)

    @cached_property
    def nominal(self) -> Self:
        """The same data, with the arm held to its model."""
        return self.of(self.arm, self.samples, self.guess, self.sockets, latency=self.latency, joints=False)

    def with_true_scale_if_likely(self) -> Self:
        """A tracker's scale looks much like the arm's own size. In doubt it goes to the arm, since TF has no scale."""
        if abs(self.values.scale[0]) >= _CLEAR_SCALE * self.deviations.scale[0]:
            return self
        return self.of(self.arm, self.samples, self.guess, self.sockets, latency=self.latency)

    @property
    def values(self) -> Corrections:
        return self.sighting.split(self.fitted.corrections)

    @cached_property
    def _variances(self) -> Array:
        return (self.prior.basis * (self.fitted.covariance @ self.prior.basis)).sum(0)

    @property
    def deviations(self) -> Corrections:
        return self.sighting.split(np.sqrt(self._variances))

    @cached_property
    def determined(self) -> Corrections:
        """The share of each correction's prior variance that the data took away."""
        before = ((self.prior.basis * self.fitted.sizes[:, None]) ** 2).sum(0)
        return self.sighting.split((before - self._variances) / np.maximum(before, 1e-30))

    @property
    def latency(self) -> float:
        return float(self.values.latency[0])

    @property
    def noise(self) -> float:
        """The RMS misfit of the positions along one axis."""
        return float(np.sqrt((self.fitted.noise[0] ** 2).mean()))

    @cached_property
    def angles(self) -> Array:
        return self.samples.joints(self.latency)[0]


def samples_of(recordings: Sequence[Recording], settings: FitSettings) -> Samples:
    """In sockets, each two recordings are a pair, and the ball is taken to be measured in a frame of that pair."""
    if (distance := settings.socket_distance) is None:
        return Samples(recordings)
    held = [
        each.model_copy(update={"hands": each.hands + np.array([distance * (i % 2), 0, 0])})
        for i, each in enumerate(recordings)
    ]
    return Samples(held, [i // 2 for i in range(len(held))])


def solve(arm: Arm, samples: Samples, sockets: bool) -> Solution:
    latencies = _LATENCIES[: 1 if all(each.still for each in samples.recordings) else None]
    variants = np.array([samples.joints(latency)[0] for latency in latencies])
    guess = locate(arm, variants, samples, sockets)
    latency = latencies[guess.variant]
    if not sockets:
        samples, guess = _allow_for_a_moved_tracker(arm, variants[[guess.variant]], samples, guess)
    found = Solution.of(arm, samples, guess, sockets, latency=latency, scale=not sockets)
    if samples.orientations is not None and found.fitted.noise[1].max() > _WORST_ORIENTATION:
        samples = samples.without_orientations()
        found = Solution.of(arm, samples, guess, sockets, latency=latency, scale=True)
    return found


def _allow_for_a_moved_tracker(arm: Arm, angles: Array, samples: Samples, guess: Guess) -> tuple[Samples, Guess]:
    """If the recordings fit far better one by one, each gets a place of its own for the tracker."""
    count = len(samples.recordings)
    if count == 1 or np.bincount(samples.sources).min() < _LEAST_FOR_A_PLACE:
        return samples, guess
    alone = [locate(arm, angles, samples, False, source) for source in range(count)]
    together = max(guess.misfit_of(angles[0], samples, source) for source in range(count))
    worst = max(alone, key=lambda each: each.misfit)
    if together < _MOVED * worst.misfit or len({each.sighting.on_wrist for each in alone}) > 1:
        return samples, guess
    sighting = replace(alone[-1].sighting, bases=np.concatenate([each.sighting.bases for each in alone]))
    return Samples(samples.recordings, range(count)), worst._replace(sighting=sighting)
