"""Lengths, offsets and the tracker's latency, fitted through the kinematics."""

from typing import NamedTuple

import numpy as np

from posec.calibration.recording import Recording
from posec.model.kinematics import Kinematics, matvec
from posec.model.robot import Robot
from posec.schema import Array

UNINFORMED = 3**-0.5  # the deviation of a uniform draw, in unit coordinates
_LATENCY_DEVIATION = 0.05  # s
_LEAST_NOISE = 1e-4  # m
_WILD = 5.0  # deviations


class Estimate(NamedTuple):
    """`unit` and `deviation` (..., P) are in the family's unit coordinates.

    `residual` is the RMS misfit on one axis of the poses that were used, and `used` is their share of all poses.
    """

    unit: Array
    deviation: Array
    latency: Array
    residual: Array
    used: Array


def fit_geometry(robot: Robot, recording: Recording, iterations: int = 6, latency: float | None = None) -> Estimate:
    """Gauss-Newton on the geometric parameters and the tracker's latency. Missing and wild poses get no weight.

    `latency` is the first guess, in place of the usual one.
    """
    family, lead = robot.family, recording.angles.shape[:-2]
    free = np.flatnonzero(family.geometric)
    nudges = 1e-4 * np.vstack([np.zeros(len(family)), np.eye(len(family))[free]])
    present = np.isfinite(recording.hands).all(-1)
    hands = np.where(present[..., None], recording.hands, 0)
    prior = np.diag([*[UNINFORMED**-2] * len(free), _LATENCY_DEVIATION**-2])
    guess = np.mean(robot.config.sensors.pose_latency) if latency is None else latency
    unit, solution = np.zeros((*lead, len(family))), np.zeros((*lead, len(free) + 1))
    for _ in range(iterations):
        angles, velocities = recording.joints_at(recording.pose_times - guess - solution[..., -1:])
        kinematics = robot.chain.of(family.from_unit(unit[..., None, :] + nudges)[..., None, :])
        predicted = kinematics.to_tracker(kinematics.hand(angles[..., None, :, :]))
        error = hands - predicted[..., 0, :, :]
        delay = -_hand_velocity(robot.chain.of(family.from_unit(unit)[..., None, :]), angles, velocities)
        slopes = np.concatenate(
            [(predicted[..., 1:, :, :] - predicted[..., :1, :, :]) / 1e-4, delay[..., None, :, :]], -3
        )
        slopes = slopes.reshape(*lead, len(free) + 1, -1)

        miss = np.where(present, np.linalg.norm(error, axis=-1), np.nan)
        typical = np.maximum(np.nanmedian(miss, axis=-1, keepdims=True) / 1.54, _LEAST_NOISE)
        # A pose can also be off by a little timing error, which is no reason to call it wild.
        kept = miss < _WILD * typical + 0.002 * np.linalg.norm(delay, axis=-1)
        count = np.maximum(3 * kept.sum(-1) - len(free) - 1, 1)
        residual = np.sqrt((np.where(kept, miss, 0) ** 2).sum(-1) / count)
        weighted = (
            slopes * np.repeat(kept, 3, -1)[..., None, :] / np.maximum(residual, _LEAST_NOISE)[..., None, None] ** 2
        )
        covariance = np.linalg.inv(weighted @ slopes.swapaxes(-1, -2) + prior)
        solution += matvec(
            covariance, matvec(weighted, (error * kept[..., None]).reshape(*lead, -1)) - solution @ prior
        )
        unit[..., free] = solution[..., :-1]
    deviation = np.full_like(unit, UNINFORMED)
    deviation[..., free] = np.sqrt(covariance.diagonal(0, -2, -1)[..., :-1])
    return Estimate(unit, deviation, guess + solution[..., -1], residual, kept.mean(-1))


def _hand_velocity(kinematics: Kinematics, angles: Array, velocities: Array) -> Array:
    return matvec(kinematics.jacobian(kinematics.frames(angles))[..., :3, :], velocities)
