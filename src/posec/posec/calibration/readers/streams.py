"""From rows of joint angles and of poses, in a file's own units, to a recording."""

import numpy as np

from posec.calibration.readers.request import METRES, RADIANS, Request
from posec.calibration.recording import Recording
from posec.errors import PosecError
from posec.model.kinematics import length
from posec.model.transforms import from_euler, from_quaternion, nearest_rotation
from posec.schema import Array

_LONGEST_GAP = 0.25  # s between joint states, across which angles are still interpolated
_AT_REST = 1e-3  # rad
_SAME_POSE = 0.02  # rad
_LEAST_REPEATS = 10  # of one pose, that may be kept
_ROUNDING = 0.02  # by which a written rotation may be off a true one
_LARGEST = 1e9  # Trackers write huge numbers, as well as NaN, for a marker that they do not see.


def recording_of(request: Request, angles: Array, poses: Array, times: tuple[Array, Array] | None = None) -> Recording:
    """Each of `poses` is a position and then any rotation. `times` are those of the angles, and of the poses.

    Without times, the arm was at rest in each row.
    """
    settings = request.settings
    angles = angles * np.where(request.slides, 1, RADIANS[settings.joint_unit])
    whole, seen = (np.abs(angles) < _LARGEST).all(-1), (np.abs(poses[:, :3]) < _LARGEST).all(-1)
    # They also write three zeros.
    seen &= poses[:, :3].any(-1) | (not request.needs_poses)
    if times is None:
        rows = _thinned(np.flatnonzero(whole & seen), angles, request.most_poses)
        joint_times = pose_times = np.arange(len(rows), dtype=float)
        angles, poses, velocities = angles[rows], poses[rows], np.zeros((len(rows), angles.shape[1]))
    else:
        joint_times, first = np.unique(times[0][whole], return_index=True)
        if len(first) < 2:
            raise PosecError("it has fewer than two whole joint states")
        angles = _unwrapped(joint_times, angles[whole][first])
        after = np.searchsorted(joint_times, times[1]).clip(1, len(first) - 1)
        rows = np.flatnonzero(seen & _is_covered(joint_times, angles, times[1], after))
        rows = _thinned(rows, angles[after], request.most_poses)
        poses, pose_times, joint_times = poses[rows], times[1][rows] - joint_times[0], joint_times - joint_times[0]
        velocities = np.gradient(angles, joint_times, axis=0)
    if len(poses) < 2:
        raise PosecError("it has fewer than two poses that come with the joints' angles")
    return Recording(
        joint_times=joint_times,
        angles=angles,
        velocities=velocities,
        pose_times=pose_times,
        hands=poses[:, :3] * METRES[settings.length_unit],
        orientations=_rotations(poses[:, 3:], request),
        joints=request.joints,
        still=times is None,
    )


def _thinned(rows: np.ndarray, angles: Array, most: int) -> np.ndarray:
    """A long rest is thinned first. As the majority, it would make every other pose seem wild."""
    if not len(rows):
        return rows
    # One number for each cell of a grid in joint space, since whole rows are slow to sort.
    keys = np.round(angles[rows] / _SAME_POSE) @ np.random.default_rng(0).random(angles.shape[1])
    _, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
    share = max(2 * np.median(counts), _LEAST_REPEATS) / counts[cells]
    rows = rows[np.random.default_rng(0).random(len(rows)) < share]
    return rows[:: 1 + len(rows) // (most + 1)]


def _unwrapped(times: Array, angles: Array) -> Array:
    """Some drivers wrap a joint to ±π. Only a jump of nearly a whole turn in no time is taken for that."""
    jumps = np.diff(angles, axis=0)
    wraps = (np.abs(np.abs(jumps) - 2 * np.pi) < 0.5) & (np.diff(times) < _LONGEST_GAP)[:, None]
    return angles - 2 * np.pi * np.cumsum(np.insert(wraps * np.sign(jumps), 0, 0, axis=0), axis=0)


def _is_covered(times: Array, angles: Array, wanted: Array, after: np.ndarray) -> np.ndarray:
    known = (np.diff(times) < _LONGEST_GAP) | (np.abs(np.diff(angles, axis=0)).max(-1) < _AT_REST)
    return (times[0] <= wanted) & (wanted <= times[-1]) & (known[after - 1] | (times[after] == wanted))


def _rotations(values: Array, request: Request) -> Array | None:
    """None where they never change, since a tracker of points fills them with a constant."""
    present = (np.abs(values) < _LARGEST).all(-1) & (values.any(-1) | (values.shape[1] == 3))
    if not values.size or not present.any() or not np.ptp(values[present], axis=0).any():
        return None
    rotations, values = np.full((len(values), 3, 3), np.nan), values[present]
    if values.shape[1] == 3:
        rotations[present] = from_euler(values * RADIANS[request.settings.euler_unit], request.settings.euler_axes)
        return rotations
    if values.shape[1] == 4:
        rotations[present], flaws = from_quaternion(values), np.abs(length(values) - 1)
    else:
        rotations[present] = nearest_rotation(values.reshape(-1, 3, 3))
        flaws = np.abs(rotations[present].reshape(-1, 9) - values).max(-1)
    if np.median(flaws) > _ROUNDING:
        kind = "unit quaternions" if values.shape[1] == 4 else "rotation matrices"
        raise PosecError(f"its orientations are not {kind}. To leave them out, set `fit.orientation` to []")
    return rotations
