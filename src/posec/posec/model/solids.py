"""Signed distances from points to boxes, cylinders and planes."""

from collections.abc import Iterable

import numpy as np

from posec.model.kinematics import axes_around, matvec
from posec.model.shapes import FARTHEST, Obstacle
from posec.model.transforms import from_euler
from posec.schema import Array

_ENDLESS = 10 * FARTHEST  # m: half the side of the cube that stands for a plane
_NUDGE = 1e-6  # m


class Solids:
    """Each is a box whose upright edges are rounded off, which all three shapes are. `axes` holds theirs as rows."""

    def __init__(self, obstacles: Iterable[Obstacle]) -> None:
        described = [_describe(obstacle) for obstacle in obstacles]
        self.axes = np.array([axes for axes, _, _ in described]).reshape(-1, 3, 3)
        self.centers = np.array([center for _, center, _ in described]).reshape(-1, 3)
        self._sizes = np.array([sizes for _, _, sizes in described]).reshape(-1, 4).T
        self._rows, self._shifts = self.axes.swapaxes(0, 1).reshape(-1, 3), matvec(self.axes, self.centers).T

    def distances(self, points: Array) -> Array:
        """From each solid to each of `points` (..., S, 3), as (..., O, S). They are negative inside."""
        local = (self._rows @ points.swapaxes(-1, -2)).reshape(*points.shape[:-2], 3, -1, points.shape[-2])
        local -= self._shifts[..., None]
        return _distance(local[..., 0, :, :], local[..., 1, :, :], local[..., 2, :, :], self._sizes[..., None])

    def normals(self, points: Array, solids: np.ndarray) -> Array:
        """The direction (m, 3) in which each of `points` gets away from its own one of the `solids` (m,)."""
        axes = self.axes[solids]
        nudged = matvec(axes, points - self.centers[solids]).T[:, None] + _NUDGE * np.eye(3, 4)[..., None]
        distances = _distance(nudged[0], nudged[1], nudged[2], self._sizes[:, solids])
        return matvec(axes.swapaxes(-1, -2), (distances[:3] - distances[3]).T / _NUDGE)

    def tops(self) -> Array:
        """The height (O,) of each one's highest point."""
        upward = np.abs(self.axes[..., 2])
        rounded = self._sizes[3] * np.hypot(upward[:, 0], upward[:, 1])
        return self.centers[:, 2] + (upward * self._sizes[:3].T).sum(-1) + rounded


def rotation_of(obstacle: Obstacle) -> Array:
    """A plane's z axis is its normal."""
    if obstacle.normal is None:
        return from_euler(np.array(obstacle.rpy))
    return axes_around(np.array(obstacle.normal) / np.abs(obstacle.normal).max())


def _describe(obstacle: Obstacle) -> tuple[Array, Array, list[float]]:
    """Its axes, its centre, and its three half sides and the radius that is added around them."""
    position, axes = np.array(obstacle.position), rotation_of(obstacle).T
    if obstacle.normal is not None:
        return axes, position - _ENDLESS * axes[2], [_ENDLESS] * 3 + [0]
    halves = np.divide(obstacle.size or (0, 0, obstacle.height or 0), 2)
    return axes, position, [*halves, obstacle.radius or 0]


def _distance(x: Array, y: Array, z: Array, sizes: Array) -> Array:
    across = _beyond(np.abs(x) - sizes[0], np.abs(y) - sizes[1]) - sizes[3]
    return _beyond(across, np.abs(z) - sizes[2])


def _beyond(a: Array, b: Array) -> Array:
    """The signed distance to a corner, from those to its two faces."""
    inside = np.minimum(np.maximum(a, b), 0)
    return np.sqrt(np.maximum(a, 0) ** 2 + np.maximum(b, 0) ** 2) + inside
