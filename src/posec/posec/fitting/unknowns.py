"""What is unknown of an arm and its tracker, and how large each is likely to be."""

import numpy as np

from posec.calibration.family_fit import UNINFORMED, family_prior
from posec.calibration.geometry_fit import Prior
from posec.calibration.sighting import Sighting
from posec.fitting.arm import Arm

# These two are first guesses, for an industrial arm. The fit learns how large the errors of this arm are.
_JOINT_SHIFT, _JOINT_TURN = 0.0005, 0.001  # m, rad
_FREE_SHIFT, _FREE_TURN = 0.3, 0.5  # m, rad: so wide that only the data place the tracker and the marker
_LATENCY = 0.1  # s
_SCALE = 0.02


def prior_of(
    arm: Arm, sighting: Sighting, *, scale: bool = False, latency: float = 0, joints: bool = True, sockets: bool = False
) -> Prior:
    """One unknown for each correction, and then a bundle's own. Without `scale` or `joints`, those are held."""
    mean, sizes, learned = np.zeros(sighting.size), np.zeros(sighting.size), np.zeros((3, sighting.size))
    parts, groups, free = sighting.split(sizes), sighting.split(learned), np.repeat([_FREE_SHIFT, _FREE_TURN], 3)
    parts.bases[:] = parts.marker[:] = free
    parts.joints[:] = joints * np.repeat([_JOINT_SHIFT, _JOINT_TURN], 3)
    # These look exactly like a move of the tracker or of the marker, and would only blur where those are.
    parts.joints[0] = parts.joints[-1, np.tile(np.abs(arm.chain.axes[-1]) > 0.999, 2)] = 0
    parts.scale[:] = scale * _SCALE
    parts.latency[:], sighting.split(mean).latency[:] = _LATENCY, latency
    # An encoder's offset has another cause than a link's shape, and is often far larger.
    offsets = np.abs(arm.chain.screws) > 0.7
    groups.joints[0, :, :3], groups.joints[1, :, 3:], groups.joints[2] = ~offsets[:, :3], ~offsets[:, 3:], offsets
    basis = np.diag(sizes)
    if sockets:
        # Nothing turns a pair of sockets about the line between them, which is their frame's x axis.
        for place, base in enumerate(sighting.bases):
            turns = slice(6 * place + 3, 6 * place + 6)
            basis[turns, turns] = _FREE_TURN * base[:3, :3] * [[0], [1], [1]]
    if arm.bundle and joints:
        # Its family may say that a link is known far less well than that.
        robot = arm.bundle.robot
        own = UNINFORMED * family_prior(robot, sighting)[1][~robot.family.minor[robot.family.geometric]]
        sighting.split(own).bases[:] = sighting.split(own).marker[:] = sighting.split(own).scale[:] = 0
        basis = np.vstack([basis, own[own.any(1)]])
    return Prior(mean, basis, np.pad(learned, [(0, 0), (0, len(basis) - sighting.size)]) > 0)
