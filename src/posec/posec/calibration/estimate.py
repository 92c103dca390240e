"""From a recording to an arm's parameters: the geometry by a fit, and what only shows in the motion by a network."""

import numpy as np

from posec.bundle import Bundle
from posec.bundle.manifest import ESTIMATOR_FILE
from posec.calibration.acceptance import misfit
from posec.calibration.dynamics_fit import read_dynamics, why_only_geometry
from posec.calibration.family_fit import Estimate, fit_family
from posec.calibration.recording import Recording

_CHUNK = 16  # arms: the fit holds every link of every nudged arm at every sample
_LATENCY_GUESSES = np.arange(0.1, 1.01, 0.15)  # s
_CLEARLY_USED = 0.85  # of the poses
_LONGEST_LATENCY = 0.6  # of the recording


def estimate(bundle: Bundle, recording: Recording) -> Estimate:
    robot, rows = bundle.robot, len(recording.angles)
    if recording.angles.ndim > 2 and rows > _CHUNK:
        parts = [estimate(bundle, recording.of_arms(slice(i, i + _CHUNK))) for i in range(0, rows, _CHUNK)]
        return Estimate(*map(np.concatenate, zip(*parts, strict=True)))
    found = _fit_at_any_latency(bundle, recording)
    measured = ESTIMATOR_FILE in bundle.files and not why_only_geometry(bundle, recording)
    if measured:
        dynamic = ~robot.family.geometric
        found.unit[..., dynamic], found.deviation[..., dynamic] = read_dynamics(bundle, recording, found.unit)
    scale = np.where(measured | robot.family.geometric, bundle.manifest.trust.deviation_scale, 1)
    return found._replace(deviation=found.deviation * scale)


def _fit_at_any_latency(bundle: Bundle, recording: Recording) -> Estimate:
    """The fit only finds a latency near its first guess, so a poor one is tried again from others."""
    longest = _LONGEST_LATENCY * recording.joint_times[-1]

    def fit(guess: float | None) -> Estimate:
        found = fit_family(bundle.robot, recording, latency=guess)
        # A latency as long as the recording would explain a pose that never changes.
        return found._replace(used=found.used * (found.latency < longest))

    found = fit(None)
    for guess in _LATENCY_GUESSES[longest > _LATENCY_GUESSES]:
        if not (poor := misfit(bundle, found)).any():
            break
        # Where the fit leaves many poses out, a long latency only matches those of the arm at rest.
        better = poor & ~misfit(bundle, other := fit(guess)) & (other.used >= _CLEARLY_USED)
        found = Estimate(*(np.where(better, new.T, old.T).T for new, old in zip(other, found, strict=True)))
    return found
