"""The geometry fit, with a bundle's family as its unknowns."""

from typing import NamedTuple

import numpy as np

from posec.calibration.geometry_fit import Prior, Samples, fit_geometry
from posec.calibration.recording import Recording
from posec.calibration.sighting import Sighting
from posec.model.kinematics import matvec
from posec.model.robot import Robot
from posec.schema import Array

UNINFORMED = 3**-0.5  # the deviation of a uniform draw, in unit coordinates
_LATENCY_DEVIATION = 0.05  # s
_LEAST_NOISE = 1e-4  # m


class Estimate(NamedTuple):
    """`unit` and `deviation` (..., P) are in the family's unit coordinates.

    `residual` is the RMS misfit on one axis of the poses that were used, and `used` is their share of all poses.
    """

    unit: Array
    deviation: Array
    latency: Array
    residual: Array
    used: Array


def fit_family(robot: Robot, recording: Recording, iterations: int = 6, latency: float | None = None) -> Estimate:
    """The geometric parameters and the tracker's latency. `latency` is the first guess, in place of the usual one."""
    sighting = Sighting(robot.chain, np.eye(4)[None], robot.chain.origins[-1])
    mean, basis = family_prior(robot, sighting)
    sighting.split(mean).latency[:] = np.mean(robot.config.sensors.pose_latency) if latency is None else latency
    delay = np.zeros(sighting.size)
    sighting.split(delay).latency[:] = _LATENCY_DEVIATION
    found = fit_geometry(
        sighting, Samples([recording]), Prior(mean, np.vstack([basis, delay])), iterations, _LEAST_NOISE
    )
    free, shape = robot.family.geometric, (*found.unknowns.shape[:-1], len(robot.family))
    unit, deviation = np.zeros(shape), np.full(shape, UNINFORMED)
    unit[..., free] = UNINFORMED * found.unknowns[..., :-1]
    deviation[..., free] = UNINFORMED * np.sqrt(found.covariance.diagonal(0, -2, -1)[..., :-1])
    freedom = np.maximum(3 * found.kept.sum(-1) - len(basis) - 1, 1)
    residual = np.sqrt(((found.errors[..., 0, :] ** 2).sum(-1) * found.kept).sum(-1) / freedom)
    return Estimate(unit, deviation, sighting.split(found.corrections).latency[..., 0], residual, found.kept.mean(-1))


def family_prior(robot: Robot, sighting: Sighting) -> tuple[Array, Array]:
    """The corrections (U,) of the family's middle arm, and what one deviation of each geometric parameter adds."""
    family, chain = robot.family, robot.chain
    arms = family.from_unit(UNINFORMED * np.vstack([np.zeros(len(family)), np.eye(len(family))[family.geometric]]))
    effects, values = family.effects(arms), np.zeros((len(arms), sighting.size))
    shifts = matvec(
        chain.origins[:, :3, :3].swapaxes(-1, -2), chain.of(arms).origins[..., :3, 3] - chain.origins[:, :3, 3]
    )
    parts = sighting.split(values)
    parts.bases[:] = np.hstack([effects.tracker_offset, effects.tracker_rotation])[:, None]
    parts.joints[:] = -effects.encoder_offsets[..., None] * chain.screws
    parts.joints[..., :3] += shifts[:, :-1]
    parts.marker[:, :3] = shifts[:, -1]
    return values[0], values[1:] - values[0]
