"""The geometry fit, with a bundle's family as its unknowns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from posec.calibration.geometry_fit import Fitted, Prior, Samples, fit_geometry
from posec.calibration.matching import Match, match, spread_evenly
from posec.calibration.recording import Recording
from posec.calibration.sighting import Sighting
from posec.calibration.stated import RULER, Stated
from posec.control.work_area import work_poses
from posec.model.kinematics import matvec
from posec.model.parameters import MarkerOffset, Tool, TrackerOffset, TrackerRotation
from posec.model.robot import Robot
from posec.model.transforms import rotation_vector
from posec.schema import Array

UNINFORMED = 3**-0.5  # the deviation of a uniform draw, in unit coordinates
_LATENCY_DEVIATION = 0.05  # s
_LATENCIES = (0.03, 0.2, 0.45)  # s. The fit finds one that is near its first guess
_LEAST_NOISE = 1e-4  # m
_FREE = 0.3  # m or rad: a deviation so wide that only the data place the tracker and the marker
_NUDGE = 1e-6


class Estimate(NamedTuple):
    """`unit` and `deviation` (..., P) are in the family's unit coordinates.

    `residual` is the RMS misfit on one axis of the poses that were used, and `used` is their share of all poses.
    `tip_error` (m) is the expected RMS distance from the tool's tip to its estimate, where the work is done.
    `flaw` says what is wrong with the set-up, if something is.
    """

    unit: Array
    deviation: Array
    latency: Array
    residual: Array
    used: Array
    tip_error: Array
    flaw: np.ndarray

    @classmethod
    def given(cls, unit: Array, deviation: Array, latency: float = 0, residual: float = 0) -> "Estimate":
        """Of one arm, with nothing known against it."""
        return cls(
            unit, deviation, np.array(latency), np.array(residual), np.ones(()), np.zeros(()), np.array("", object)
        )

    @classmethod
    def of_each(cls, recording: Recording, fit: Callable[[Recording], "Estimate"]) -> "Estimate":
        """Of a batch of arms, from a `fit` that takes one at a time."""
        each = (fit(recording.of_arms(row)) for row in range(len(recording.angles)))
        return cls(*map(np.array, zip(*each, strict=True)))


class FamilyFit(NamedTuple):
    estimate: Estimate
    sighting: Sighting
    samples: Samples
    fitted: Fitted


def fit_family(robot: Robot, recording: Recording, iterations: int = 6, latency: float | None = None) -> FamilyFit:
    """The geometric parameters and the tracker's latency. `latency` is the first guess, in place of the usual one.

    Where the tracker may stand anywhere, the recording must be of one arm.
    """
    family, free, base = robot.family, robot.family.geometric, np.eye(4)
    latency = float(np.mean(robot.config.sensors.pose_latency)) if latency is None else latency
    if robot.finds_tracker:
        guess = locate_tracker(robot, recording, [recording.joints_at_poses(each)[0] for each in _LATENCIES])
        base, latency, iterations = guess.outer, _LATENCIES[guess.variant], 2 * iterations
    sighting, samples = Sighting(robot.chain, base[None], robot.chain.origins[-1]), Samples([recording])
    (middle, rows), (mean, spread) = family_prior(robot, sighting), stated_prior(robot, recording.stated)
    start, delay = middle + mean[free] @ rows, np.zeros(sighting.size)
    sighting.split(start).latency[:], sighting.split(delay).latency[:] = latency, _LATENCY_DEVIATION
    prior = Prior(start, np.vstack([rows * spread[free, None], delay]))
    found = fit_geometry(sighting, samples, prior, iterations, _LEAST_NOISE)

    lead = found.unknowns.shape[:-1]
    unit, deviation = np.tile(mean, (*lead, 1)), np.tile(spread, (*lead, 1))
    unit[..., free] += spread[free] * found.unknowns[..., :-1]
    deviation[..., free] *= np.sqrt(found.covariance.diagonal(0, -2, -1)[..., :-1])
    tip_error = np.zeros(lead)
    if robot.finds_tracker:
        _place_tracker(robot, sighting, prior, found, unit, deviation)
        tip_error = _tip_error(robot, sighting, prior, found, family.from_unit(unit))
    # An unknown that the poses do not show takes up none of their noise.
    freedom = np.maximum(3 * found.kept.sum(-1) - (1 - found.covariance.diagonal(0, -2, -1)).sum(-1), 1)
    residual = np.sqrt(((found.errors[..., 0, :] ** 2).sum(-1) * found.kept).sum(-1) / freedom)
    lag, used = sighting.split(found.corrections).latency[..., 0], found.kept.mean(-1)
    estimate = Estimate(unit, deviation, lag, residual, used, tip_error, np.full(lead, "", object))
    return FamilyFit(estimate, sighting, samples, found)


def locate_tracker(robot: Robot, recording: Recording, variants: list[Array], any_scale: bool = False) -> Match:
    """For the best of several variants (K, n) of the angles at the poses."""
    rows = spread_evenly(np.flatnonzero(np.isfinite(recording.hands).all(-1)))
    hands = robot.chain.of(robot.family.nominal).frames(np.array(variants)[:, rows])[-1]
    return match(hands, recording.hands[rows], any_scale)


def stated_prior(robot: Robot, stated: Stated) -> tuple[Array, Array]:
    """Each parameter's mean and deviation (P,) before any measurement, in unit coordinates."""
    family = robot.family
    arm, size = family.center.copy(), family.unit_size(family.center)
    spread, tool = np.full(len(family), UNINFORMED), family.of_kind(Tool)
    if isinstance(stated.tool_length, float):
        arm[tool], spread[tool] = stated.tool_length, RULER / size[tool]
    # The tracker cannot tell a longer tool from a marker that is farther along it.
    along = family.of_kind(MarkerOffset) & [p.index == 2 for p in family.parameters]
    free = family.of_kind(MarkerOffset) & ~(along & (stated.tool_length is None))
    free |= family.of_kind(TrackerOffset, TrackerRotation) & robot.finds_tracker
    if stated.tracks_hand:
        arm[free], spread[free] = 0, _FREE / size[free]
    else:
        arm[family.geometric & ~tool] = family.nominal[family.geometric & ~tool]
    return family.to_unit(arm), spread


def family_prior(robot: Robot, sighting: Sighting) -> tuple[Array, Array]:
    """The corrections (U,) of the family's middle arm, and what a unit of each geometric parameter adds."""
    family, chain = robot.family, robot.chain
    arms = family.from_unit(np.vstack([np.zeros(len(family)), np.eye(len(family))[family.geometric]]))
    arms[:, ~family.geometric] = family.nominal[~family.geometric]
    effects, kinematics, values = family.effects(arms), chain.of(arms), np.zeros((len(arms), sighting.size))
    shifts = matvec(chain.origins[:, :3, :3].swapaxes(-1, -2), kinematics.origins[..., :3, 3] - chain.origins[:, :3, 3])
    parts = sighting.split(values)
    parts.bases[:] = np.hstack([effects.tracker_offset, effects.tracker_rotation])[:, None]
    parts.joints[:] = -effects.encoder_offsets[..., None] * chain.screws
    parts.joints[..., :3] += shifts[:, :-1]
    parts.joints[..., 3:] += effects.joint_tilts.reshape(len(arms), -1, 3)
    parts.marker[:, :3] = shifts[:, -1] + kinematics.marker
    parts.scale[:, 0] = effects.tracker_scale
    return values[0], values[1:] - values[0]


def _place_tracker(robot: Robot, sighting: Sighting, prior: Prior, found: Fitted, unit: Array, spread: Array) -> None:
    """The fit moved the tracker from its first guess. Write its whole pose into `unit`, and the doubt into `spread`."""
    family = robot.family
    values = found.corrections + _NUDGE * np.vstack([0 * prior.mean, prior.basis])
    pose = sighting.corrected(values)[:, 0]
    poses = np.hstack([pose[:, :3, 3] * (1 + sighting.split(values).scale), rotation_vector(pose[:, :3, :3])])
    slopes = (poses[1:] - poses[0]) / _NUDGE
    deviations = np.sqrt((slopes * (found.covariance @ slopes)).sum(0))
    arm, size = family.center.copy(), family.unit_size(family.center)
    for column in np.flatnonzero(family.of_kind(TrackerOffset, TrackerRotation)).tolist():
        parameter = family.parameters[column]
        index = parameter.index + 3 * isinstance(parameter.behaviour, TrackerRotation)
        arm[column] = poses[0, index]
        unit[column], spread[column] = family.to_unit(arm)[column], deviations[index] / size[column]


def _tip_error(robot: Robot, sighting: Sighting, prior: Prior, found: Fitted, arm: Array) -> Array:
    family, kinematics = robot.family, robot.chain.of(arm)
    angles, at_tip = work_poses(robot, kinematics), found.corrections.copy()
    sighting.split(at_tip).marker[:3] -= kinematics.marker
    slopes = sighting.predict(at_tip, angles, 0 * angles, np.zeros(len(angles), int))[1][:, :3]
    # A tool that is still to be touched is left out: the touch will settle it.
    moves_tip = np.append(~family.of_kind(MarkerOffset)[family.geometric], False)
    moves_tip[:-1] &= ~family.of_kind(Tool)[family.geometric] | (found.covariance.diagonal()[:-1] < 0.5)
    slopes = slopes @ (prior.basis * moves_tip[:, None]).T
    return np.sqrt((slopes @ found.covariance * slopes).sum((-2, -1)).mean())
