"""Choosing a start pose, and a place for a task, that a given arm can reach."""

from itertools import product

import numpy as np

from posec.errors import PosecError
from posec.model.kinematics import Kinematics, cross, least_motion, matvec
from posec.schema import Array


class Placer:
    """`limits` is (2, n), and `tool_axis` is in the hand's frame. `size` is how far the hand gets from the base."""

    def __init__(self, kinematics: Kinematics, limits: Array, tool_axis: Array) -> None:
        self.kinematics, self.limits, self.tool_axis = kinematics, limits, tool_axis
        self.poses = np.random.default_rng(0).uniform(limits[0], limits[1], (3000, limits.shape[1]))
        self.base = kinematics.origins[0, :3, 3]
        self.size = float(np.linalg.norm((kinematics.hand(self.poses) - self.base)[:, :2], axis=-1).max())
        if self.size < 0.02:
            raise PosecError("the hand stays within 2 cm of the base. Name a link at the arm's tip with --hand")
        if self.size > 10:
            raise PosecError(f"the arm reaches {self.size:.0f} m. Is the model in millimetres? It must be in metres")

    def solve(self, seeds: Array, targets: Array, downward: bool) -> tuple[Array, np.ndarray]:
        """Inverse kinematics from each seed (k, n) to each target (k, 3): the angles, and which got there."""
        angles = seeds.copy()
        for _ in range(80):
            frames = self.kinematics.frames(angles)
            error = targets - frames[-1][:, :3, 3]
            if downward:
                axis = matvec(frames[-1][:, :3, :3], self.tool_axis)
                error = np.hstack([error, 0.5 * cross(axis, np.array([0, 0, -1.0]))])
            step = least_motion(self.kinematics.jacobian(frames)[:, : error.shape[1]], error)
            angles = np.clip(angles + step / np.maximum(1, 3 * np.abs(step).max(-1, keepdims=True)), *self.limits)
        reached = np.linalg.norm(error, axis=-1) < 2e-3
        return angles, reached & (axis[:, 2] < 0) if downward else reached

    def start(self, distance: float, height: float) -> tuple[Array, bool]:
        """A pose in front of the base, far from limits and singularities, and whether its tool points down.

        `distance` and `height` are shares of `size`.
        """
        front = np.array([self.base[0] + distance * self.size, self.base[1], height * self.size])
        seeds = self.poses[:200] * 0.6 + self.limits.mean(0) * 0.4
        for downward in (True, False) if self.limits.shape[1] >= 6 else (False,):
            poses, reached = self.solve(seeds, front, downward)
            if reached.any():
                return self._best(poses[reached]), downward
        above = self.kinematics.hand(self.poses)[:, 2] > 0.05 * self.size
        return self._best(self.poses[above] if above.any() else self.poses), False

    def box(self, start: Array, center: Array, widest: Array, downward: bool) -> Array:
        """The half widths of a box round `center` whose corners can be reached from `start`."""

        def reaches(half: Array) -> bool:
            corners = center + half * np.array(list(product([-1, 1], repeat=3)))
            return bool(self.solve(np.tile(start, (8, 1)), corners, downward)[1].all())

        movable = np.array([reaches(0.3 * widest * axis) for axis in np.eye(3)])
        return next(
            (half for share in np.linspace(1, 0.1, 10) if reaches(half := widest * movable * share)), 0 * widest
        )

    def _best(self, poses: Array) -> Array:
        frames = self.kinematics.frames(poses)
        spread = np.linalg.svd(self.kinematics.jacobian(frames)[:, :3] / self.size, compute_uv=False)
        centered = (poses - self.limits.mean(0)) / np.ptp(self.limits, axis=0) * 2
        joints = np.array([frame[:, :3, 3] for frame in frames[:-1]])
        # An elbow that is up, and in the arm's own plane, is what people expect and what clears a table.
        tidy = (joints[..., 2].mean(0) - np.abs(joints[..., 1] - self.base[1]).mean(0)) / self.size
        return poses[np.argmax(0.3 * np.log(spread + 0.05).sum(-1) - (centered**4).sum(-1) + 4 * tidy)]
