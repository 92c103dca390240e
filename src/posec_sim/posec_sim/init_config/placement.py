"""Choosing a start pose, and a place for a task, that a given arm can reach without touching anything."""

from itertools import product
from typing import NamedTuple

import numpy as np

from posec.errors import PosecError
from posec.model.kinematics import Kinematics, cross, least_motion, length, matvec
from posec.model.robot import Robot
from posec.safety.clearance import Space
from posec.schema import Array

_ARRIVED = 2e-3  # m
_SPARE = 0.005  # m beyond the guard's margins
_GRID = np.array(list(product(np.linspace(-1, 1, 5), repeat=3)))
_UNFOLDED_TRIALS = 16


class Start(NamedTuple):
    """`as_asked` is false for an arm that cannot reach the point, and was given any good pose instead."""

    angles: Array
    downward: bool
    as_asked: bool


def sample_poses(limits: Array) -> Array:
    return np.random.default_rng(0).uniform(*_one_turn(limits), (3000, limits.shape[1]))


def reach_of(kinematics: Kinematics, limits: Array) -> float:
    """How far the hand gets from the first joint, on the level."""
    size = float(length((kinematics.hand(sample_poses(limits)) - kinematics.origins[0, :3, 3])[:, :2]).max())
    if size < 0.02:
        raise PosecError("the hand stays within 2 cm of the base. Name a link at the arm's tip with --hand")
    if size > 10:
        raise PosecError(f"the arm reaches {size:.0f} m. Is the model in millimetres? It must be in metres")
    return size


def _one_turn(limits: Array) -> Array:
    """A start pose does not wind up a joint that can turn several times."""
    middle = np.clip(0, limits[0] + np.pi, limits[1] - np.pi)
    return np.where(np.ptp(limits, axis=0) > 2 * np.pi, middle + np.pi * np.array([[-1], [1]]), limits)


class Placer:
    """For the middle arm of a `draft`, whose start pose and task are still to be chosen. `limits` is (2, n)."""

    def __init__(self, draft: Robot, limits: Array) -> None:
        self.draft, self.limits, self.tool_axis = draft, limits, np.array(draft.config.arm.tool_axis)
        self.kinematics = draft.chain.of(draft.family.center)
        self.poses, self.size = sample_poses(limits), reach_of(self.kinematics, limits)
        self.base = self.kinematics.origins[0, :3, 3]

    def clear(self, poses: Array, start: Array, table: float) -> np.ndarray:
        """Which of `poses` the guard would allow an arm that was trained with this start pose and table."""
        return self._gaps(poses, start, table).min((-2, -1)) > _SPARE

    def solve(self, seeds: Array, targets: Array, downward: bool, limits: Array) -> tuple[Array, np.ndarray]:
        """Inverse kinematics from each seed (k, n) to each target (k, 3): the angles, and which got there."""
        angles = seeds.copy()
        for _ in range(80):
            frames = self.kinematics.frames(angles)
            error = targets - frames[-1][:, :3, 3]
            if downward:
                axis = matvec(frames[-1][:, :3, :3], self.tool_axis)
                error = np.hstack([error, 0.5 * cross(axis, np.array([0, 0, -1.0]))])
            if (reached := length(error) < _ARRIVED).all():
                break
            step = least_motion(self.kinematics.jacobian(frames)[:, : error.shape[1]], error)
            angles = np.clip(angles + step / np.maximum(1, 3 * np.abs(step).max(-1, keepdims=True)), *limits)
        return angles, reached & (axis[:, 2] < 0) if downward else reached

    def start(self, point: Array, floor: float) -> Start | None:
        """A clear pose with the tool's tip at `point`, far from limits and singularities, or else any clear pose."""
        limits, unfolded = _one_turn(self.limits), self._unfolded(floor)
        seeds = self.poses[:200] * 0.6 + limits.mean(0) * 0.4
        for downward in (True, False) if limits.shape[1] >= 6 else (False,):
            poses, reached = self.solve(seeds, point, downward, limits)
            if len(poses := self._ranked(poses[reached], point)) and (ok := self.clear(poses, unfolded, floor)).any():
                return Start(poses[ok][0], downward, True)
        above = self.kinematics.hand(self.poses)[:, 2] > floor + 0.05 * self.size
        poses = self._ranked(self.poses[above] if above.any() else self.poses, point)[:200]
        return Start(poses[ok][0], False, False) if (ok := self.clear(poses, unfolded, floor)).any() else None

    def box(self, start: Start, center: Array, widest: Array, downward: bool, table: float) -> Array:
        """The half widths of a box round `center`, all over which the arm reaches from `start` and stays clear."""

        def reaches(half: Array) -> bool:
            points = np.unique(center + half * _GRID, axis=0)
            poses, reached = self.solve(np.tile(start.angles, (len(points), 1)), points, downward, self.limits)
            return bool(reached.all() and self.clear(poses, start.angles, table).all())

        movable = np.array([reaches(0.3 * widest * axis) for axis in np.eye(3)])
        return next(
            (half for share in np.linspace(1, 0.1, 10) if reaches(half := widest * movable * share)), 0 * widest
        )

    def _gaps(self, poses: Array, start: Array, table: float) -> Array:
        config = self.draft.config
        arm, task = (
            config.arm.model_copy(update={"start": start.tolist()}),
            config.task.model_copy(update={"table": table}),
        )
        robot = Robot(
            **{key: getattr(self.draft, key) for key in Robot.model_fields}
            | {"config": config.model_copy(update={"arm": arm, "task": task})}
        )
        clearance = Space(robot).clearance(robot.family.center)
        assert clearance, "a draft has a workspace, so its arm is watched"
        return clearance.at(poses)

    def _unfolded(self, floor: float) -> Array:
        """The guard takes parts that are close at the start pose to be built so. This pose has the fewest of them."""
        frames = self.kinematics.frames(self.poses)
        tips, joints = frames[-1][:, :3, 3], np.array([frame[:, 2, 3] for frame in frames])
        far = np.argsort(-length(tips - self.base) - self.size * (joints[1:].min(0) > floor))
        trials = self.poses[far[: 20 * _UNFOLDED_TRIALS : 20]]
        return max(trials, key=lambda pose: np.isfinite(self._gaps(pose, pose, floor)).sum())

    def _ranked(self, poses: Array, point: Array) -> Array:
        if not len(poses):
            return poses
        frames, limits = self.kinematics.frames(poses), _one_turn(self.limits)
        spread = np.linalg.svd(self.kinematics.jacobian(frames)[:, :3] / self.size, compute_uv=False)
        centered = (poses - limits.mean(0)) / np.ptp(limits, axis=0) * 2
        joints = np.array([frame[:, :3, 3] for frame in frames[:-1]])
        sideways = cross(np.array([0, 0, 1.0]), point - self.base)
        aside = np.abs((joints - self.base) @ sideways / length(sideways))
        # An elbow that is up, and in the arm's own plane, is what people expect and what clears a table.
        tidy = (joints[..., 2].mean(0) - aside.mean(0)) / self.size
        lowered = -matvec(frames[-1][:, :3, :3], self.tool_axis)[:, 2]
        return poses[np.argsort(-(0.3 * np.log(spread + 0.05).sum(-1) - (centered**4).sum(-1) + 4 * tidy + lowered))]
