"""A recording as control steps, with the mean torque that each part of the arm took in each."""

from typing import NamedTuple

import numpy as np

from posec.calibration.inertia import Inertia
from posec.calibration.recording import Recording
from posec.model.kinematics import Kinematics, cross, matvec
from posec.model.robot import Robot
from posec.schema import Array

SIMPSON = np.array([1, 4, 2, 4, 1]) / 12
LONGEST_STEP = 1.6  # control periods. A longer pause is between two moves
_INSTANT = 1e-5  # s
_SLIDING = 0.01  # rad/s, above which friction has its full size
_AT_STOP = 0.01  # rad from a hard stop, within which it may bear some of the torque


class Steps(NamedTuple):
    """Means (S, n) over each control step. `links` (S, n, n + 1) moves each link, and last a kilogram of payload.

    `weights` holds the same ones up, and `reach` (S, n) is what the payload would add if it lay at the tool's tip.
    A joint is `free` unless it came near a hard stop.
    """

    times: Array
    angles: Array
    moved: Array
    acceleration: Array
    sliding: Array
    sticking: np.ndarray
    free: np.ndarray
    links: Array
    weights: Array
    reach: Array


def step_starts(robot: Robot, recording: Recording) -> Array:
    """When each step began that has another on either side, and so shows no start or end of a move."""
    if recording.sent is None:
        return np.zeros(0)
    times = recording.sent[0]
    gaps = np.diff(times, prepend=-np.inf, append=np.inf) < LONGEST_STEP * robot.period
    return times[gaps[:-1] & gaps[1:] & (times + robot.period < recording.joint_times[-1] + 1e-6)]


def measure_steps(robot: Robot, recording: Recording, kinematics: Kinematics, inertia: Inertia, starts: Array) -> Steps:
    times = starts[:, None] + np.linspace(0, robot.period, len(SIMPSON))
    angles, velocities = (each.reshape(*times.shape, -1) for each in recording.joints_at(times.ravel()))
    slopes, momenta = _momenta(kinematics, inertia, angles[:, ::2], velocities[:, ::2])
    moving = np.einsum("sbij,sbi->sjb", slopes[:, 1], (momenta[:, -1] - momenta[:, 0]) / robot.period)
    holding = -np.einsum("sbij,i->sjb", slopes[:, 1, :, :3], robot.gravity)
    sliding, (low, high) = SIMPSON @ np.tanh(velocities / _SLIDING), robot.ranges + kinematics.encoder_offsets
    return Steps(
        times=times,
        angles=SIMPSON @ angles,
        moved=angles[:, -1] - angles[:, 0],
        acceleration=(velocities[:, -1] - velocities[:, 0]) / robot.period,
        sliding=sliding,
        sticking=np.abs(sliding) < 0.95,
        free=(np.minimum(angles - low, high - angles) > _AT_STOP).all(1),
        links=moving[..., :-1],
        weights=holding[..., :-1] * np.append(inertia.masses, 1),
        reach=holding[..., -1] - holding[..., -2],
    )


def mass_matrix(kinematics: Kinematics, inertia: Inertia, angles: Array) -> Array:
    """Of the links and the rotors, (..., n, n)."""
    each = np.eye(angles.shape[-1])
    slopes, momenta = _momenta(kinematics, inertia, angles[..., None, :], each)
    return np.einsum("...bij,...kbi->...jk", slopes[..., 0, :-2, :, :], momenta[..., :-2, :]) + each * inertia.rotors


def coriolis_torque(kinematics: Kinematics, inertia: Inertia, angles: Array, velocities: Array) -> Array:
    """What the joints (..., n) must give to go on at their `velocities`, as the links turn."""
    slopes, momenta = _momenta(kinematics, inertia, np.stack([angles, angles + _INSTANT * velocities]), velocities)
    return np.einsum("...bij,...bi->...j", slopes[0, ..., :-2, :, :], (momenta[1] - momenta[0])[..., :-2, :]) / _INSTANT


def _momenta(kinematics: Kinematics, inertia: Inertia, angles: Array, velocities: Array) -> tuple[Array, Array]:
    """How each body moves and turns with each joint (..., n + 2, 6, n), and its two momenta (..., n + 2, 6).

    The bodies are the links, and then a kilogram in the middle of the tool and one at its tip.
    """
    chain, frames, n = kinematics.chain, kinematics.frames(angles), angles.shape[-1]
    turns = np.stack([frame[..., :3, :3] for frame in frames[:-1]], -3)
    axes = kinematics.jacobian(frames)[..., None, 3:, :] * np.tri(n + 2, n)[:, None]
    slopes = np.concatenate([kinematics.mass_jacobians(angles), axes], -2)
    # A longer link has its centre elsewhere.
    shifts = matvec(turns, inertia.centers - chain.centers)[..., None, :]
    slopes[..., :n, :3, :] += cross(axes[..., :n, :, :].swapaxes(-1, -2), shifts).swapaxes(-1, -2)
    speeds = matvec(slopes, velocities[..., None, :])
    momenta = np.concatenate([speeds[..., :3] * np.append(inertia.masses, [1, 1])[:, None], 0 * speeds[..., 3:]], -1)
    momenta[..., :n, 3:] = matvec(turns @ inertia.moments @ turns.swapaxes(-1, -2), speeds[..., :n, 3:])
    return slopes, momenta
