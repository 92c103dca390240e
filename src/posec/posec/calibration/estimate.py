"""From a recording to an arm's parameters: its geometry, then what only shows in its motion, and then the table."""

from functools import partial

import numpy as np

from posec.bundle import Bundle
from posec.calibration.acceptance import misfit
from posec.calibration.diagnosis import diagnose
from posec.calibration.dynamics_fit import fit_dynamics
from posec.calibration.family_fit import Estimate, fit_family, stated_prior
from posec.calibration.recording import Recording
from posec.calibration.table import with_table
from posec.model.parameters import Table
from posec.model.robot import Robot

_CHUNK = 16  # arms: the fit holds every link of every nudged arm at every sample
_LATENCY_GUESSES = np.arange(0.1, 1.01, 0.15)  # s
_CLEARLY_USED = 0.85  # of the poses
_LONGEST_LATENCY = 0.6  # of the recording
_LEAST_FACTOR = 0.25  # of the least in a factor's range, since a fit may find none at all


def estimate(bundle: Bundle, recording: Recording) -> Estimate:
    """For one arm, or for a batch of them."""
    robot, rows = bundle.robot, len(recording.angles)
    in_batches = not robot.finds_tracker and robot.family.geometric.all()
    if recording.angles.ndim > 2 and not in_batches:
        return Estimate.of_each(recording, partial(estimate, bundle))
    if recording.angles.ndim > 2 and rows > _CHUNK:
        parts = [estimate(bundle, recording.of_arms(slice(i, i + _CHUNK))) for i in range(0, rows, _CHUNK)]
        return Estimate(*map(np.concatenate, zip(*parts, strict=True)))
    found = _geometry(bundle, recording)
    measured = robot.family.geometric & recording.stated.tracks_hand
    if not in_batches:
        measured = measured | _add_dynamics(bundle, recording, found)
        seen = recording.scene is not None or recording.stated.touches
        measured |= robot.family.of_kind(Table) & (seen and "table_height" not in recording.stated.lengths)
        found = with_table(robot, recording, found)
    return found._replace(deviation=found.deviation * np.where(measured, bundle.manifest.trust.deviation_scale, 1))


def _geometry(bundle: Bundle, recording: Recording) -> Estimate:
    robot = bundle.robot
    if not recording.stated.tracks_hand:
        return Estimate.given(*stated_prior(robot, recording.stated))
    if not robot.finds_tracker:
        return _fit_at_any_latency(bundle, recording)
    fit = fit_family(robot, recording)
    return fit.estimate._replace(flaw=np.array(diagnose(robot, fit), object))


def _add_dynamics(bundle: Bundle, recording: Recording, found: Estimate) -> np.ndarray:
    """Write them into `found`, and return which parameters (P,) were measured."""
    family, dynamic = bundle.robot.family, bundle.robot.family.dynamic
    arm, spread = _whole_ranges(bundle.robot)
    if fitted := dynamic.any() and fit_dynamics(bundle, recording, family.from_unit(found.unit)):
        least = np.array([_LEAST_FACTOR * p.low * p.behaviour.logarithmic for p in family.parameters])
        arm[dynamic], spread[dynamic] = np.maximum(fitted[0], least[dynamic]), fitted[1]
    found.unit[dynamic] = family.to_unit(arm)[dynamic]
    found.deviation[dynamic] = (spread / family.unit_size(arm))[dynamic]
    return dynamic & bool(fitted)


def _whole_ranges(robot: Robot) -> tuple[np.ndarray, np.ndarray]:
    """Values and deviations (P,) whose intervals hold every arm of the family."""
    low, high = (robot.family.from_unit(np.full(len(robot.family), end)) for end in (-1.0, 1.0))
    return robot.family.center.copy(), np.maximum(high - robot.family.center, robot.family.center - low) / 3**0.5


def _fit_at_any_latency(bundle: Bundle, recording: Recording) -> Estimate:
    """The fit only finds a latency near its first guess, so a poor one is tried again from others."""
    longest = _LONGEST_LATENCY * recording.joint_times[-1]

    def fit(guess: float | None) -> Estimate:
        found = fit_family(bundle.robot, recording, latency=guess).estimate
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
