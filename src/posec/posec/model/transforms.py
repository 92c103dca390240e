"""Rigid transforms (..., 4, 4), and the ways in which files and messages write a rotation."""

from functools import reduce

import numpy as np

from posec.model.kinematics import length, matvec, rotation_matrix, skew
from posec.schema import Array


def transform(position: Array, rotation: Array) -> Array:
    pose = np.zeros((*np.broadcast_shapes(position.shape[:-1], rotation.shape[:-2]), 4, 4))
    pose[..., :3, :3], pose[..., :3, 3], pose[..., 3, 3] = rotation, position, 1
    return pose


def inverse(pose: Array) -> Array:
    back = pose[..., :3, :3].swapaxes(-1, -2)
    return transform(-matvec(back, pose[..., :3, 3]), back)


def rotation_vector(rotation: Array) -> Array:
    sine = (rotation - rotation.swapaxes(-1, -2))[..., [2, 0, 1], [1, 2, 0]] / 2
    angle = np.arctan2(length(sine), (np.trace(rotation, 0, -2, -1) - 1) / 2)
    # At a half turn the axis is lost in rounding. Its size must not be.
    axis = sine + 1e-15
    return axis * (angle / length(axis))[..., None]


def nearest_rotation(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return left @ right


def from_quaternion(xyzw: Array) -> Array:
    k = skew(xyzw[..., :3])
    return np.eye(3) + 2 * (xyzw[..., 3, None, None] * k + k @ k) / (xyzw**2).sum(-1)[..., None, None]


def is_unit_quaternion(xyzw: Array) -> bool:
    return bool(abs(length(xyzw) - 1) < 0.01)


def quaternion(rotation: Array) -> Array:
    """x, y, z, w, of one rotation."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation
    lower = [
        [xx - yy - zz, 0, 0, 0],
        [yx + xy, yy - xx - zz, 0, 0],
        [zx + xz, zy + yz, zz - xx - yy, 0],
        [zy - yz, xz - zx, yx - xy, xx + yy + zz],
    ]
    found = np.linalg.eigh(lower)[1][:, -1]
    return found if found[3] >= 0 else -found


def from_euler(angles: Array, axes: str = "xyz") -> Array:
    """Turns about fixed axes, as URDF's roll, pitch and yaw are. Capitals mean the axes that turn along."""
    turns = rotation_matrix(angles[..., None] * np.eye(3)[["xyz".index(axis) for axis in axes.lower()]])
    return reduce(np.matmul, np.moveaxis(turns, -3, 0)[:: 1 if axes.isupper() else -1])


def roll_pitch_yaw(rotation: Array) -> tuple[float, float, float]:
    yaw = np.arctan2(rotation[1, 0], rotation[0, 0])
    # Roll is read after yaw is taken out, which stays right where pitch is a quarter turn.
    rest = rotation_matrix(np.array([0, 0, -yaw])) @ rotation
    return np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw
