"""From samples to an arm's parameters.

Geometry is fitted through the kinematics. What only shows in the motion, such as damping, comes from a network.
"""

from typing import NamedTuple

import numpy as np

from posec.bundle import Bundle
from posec.kinematics import Kinematics, rotate
from posec.manifest import ESTIMATOR_FILE
from posec.robot import Robot
from posec.samples import Samples
from posec.schema import Array

UNINFORMED = 3**-0.5  # the deviation of a uniform draw, in unit coordinates
_LATENCY_DEVIATION = 0.05  # s
_LEAST_NOISE = 1e-4  # m
_CHUNK = 16  # arms: the fit holds every link of every nudged arm at every sample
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


def fit_geometry(robot: Robot, samples: Samples, iterations: int = 6) -> Estimate:
    """Gauss-Newton on the geometric parameters and the tracker's latency. Missing and wild poses get no weight."""
    family, lead = robot.family, samples.angles.shape[:-2]
    free = np.flatnonzero(family.geometric)
    nudges = 1e-4 * np.vstack([np.zeros(len(family)), np.eye(len(family))[free]])
    present = np.isfinite(samples.hands).all(-1)
    hands = np.where(present[..., None], samples.hands, 0)
    prior = np.diag([*[UNINFORMED**-2] * len(free), _LATENCY_DEVIATION**-2])
    usual_latency = np.mean(robot.config.sensors.pose_latency)
    unit, solution = np.zeros((*lead, len(family))), np.zeros((*lead, len(free) + 1))
    for _ in range(iterations):
        angles, velocities = samples.joints_at(samples.pose_times - usual_latency - solution[..., -1:])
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
        solution += rotate(
            covariance, rotate(weighted, (error * kept[..., None]).reshape(*lead, -1)) - solution @ prior
        )
        unit[..., free] = solution[..., :-1]
    deviation = np.full_like(unit, UNINFORMED)
    deviation[..., free] = np.sqrt(covariance.diagonal(0, -2, -1)[..., :-1])
    return Estimate(unit, deviation, usual_latency + solution[..., -1], residual, kept.mean(-1))


def _hand_velocity(kinematics: Kinematics, angles: Array, velocities: Array) -> Array:
    return rotate(kinematics.jacobian(kinematics.frames(angles))[..., :3, :], velocities)


def motion_features(robot: Robot, samples: Samples, geometry: Array) -> Array:
    """The network's input: the joints at each control step of the probes, and the fitted lengths."""
    probes = robot.config.probes
    angles, velocities = samples.joints_at(np.arange(probes.count * robot.steps(probes.duration) + 1) * robot.period)
    flat = (*geometry.shape[:-1], -1)
    lengths = geometry[..., robot.family.geometric & robot.family.physical]
    return np.concatenate([angles.reshape(flat), velocities.reshape(flat), lengths], axis=-1, dtype=np.float32)


def estimate(bundle: Bundle, samples: Samples) -> Estimate:
    robot = bundle.robot
    if samples.angles.ndim > 2 and len(samples.angles) > _CHUNK:
        parts = [estimate(bundle, samples.of_arms(slice(i, i + _CHUNK))) for i in range(0, len(samples.angles), _CHUNK)]
        return Estimate(*map(np.concatenate, zip(*parts, strict=True)))
    found = fit_geometry(robot, samples)
    # The network has only seen the probes at full speed and on time, and would misread any others.
    measured = ESTIMATOR_FILE in bundle.files and samples.speed == 1 and samples.even
    if measured:
        features = motion_features(robot, samples, found.unit)
        output = bundle.session(ESTIMATOR_FILE).run(None, {"features": features.reshape(-1, features.shape[-1])})[0]
        mean, log_deviation = np.split(output.reshape(*features.shape[:-1], -1), 2, axis=-1)
        found.unit[..., ~robot.family.geometric] = mean
        found.deviation[..., ~robot.family.geometric] = np.exp(log_deviation.clip(-7, 1))
    scale = np.where(measured | robot.family.geometric, bundle.manifest.trust.deviation_scale, 1)
    return found._replace(deviation=found.deviation * scale)
