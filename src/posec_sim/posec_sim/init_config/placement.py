"""Choosing a start pose, and a place for a task, that a given arm can reach without touching anything."""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from posec.errors import PosecError
from posec.model.kinematics import Kinematics, cross, least_motion, length, matvec
from posec.model.robot import Robot
from posec.safety.clearance import Clearance, Space
from posec.schema import Array

JOINTS_TO_POINT = 6  # with which an arm can hold its tool in any direction
_ARRIVED = 2e-3  # m
_SPARE = 0.005  # m beyond the guard's margins
_RIVALS = 60  # poses that are next in rank
_GRID = np.array(list(product(np.linspace(-1, 1, 5), repeat=3)))
# Shares of the reach: how far apart two parts get at most if they are built close, and how far they may then overlap.
_BUILT_CLOSE, _OVERLAP = 0.12, 0.06


class Start(NamedTuple):
    """`as_asked` is false for an arm that cannot reach the point, and was given a good pose near it instead."""

    angles: Array
    downward: bool
    as_asked: bool


def sample_poses(limits: Array) -> Array:
    low, high = _one_turn(limits)
    return np.random.default_rng(0).uniform(low, high, (3000, limits.shape[1]))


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
        self._needed: dict[float, tuple[Clearance, Array]] = {}

    def clear(self, poses: Array, start: Array, table: float) -> np.ndarray:
        """Which of `poses` the guard would allow an arm that was trained with this start pose and table."""
        return self._clearance(start, table).at(poses).min((-2, -1)) > 0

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

    def starts(self, points: list[Array], floor: float) -> Iterator[Start]:
        """Clear poses with the tip at one of `points`, those with the tool down first, or else poses near the first."""
        limits, found = _one_turn(self.limits), False
        seeds = self.poses[:200] * 0.6 + limits.mean(0) * 0.4
        for downward, point in product((True, False) if limits.shape[1] >= JOINTS_TO_POINT else (False,), points):
            poses, reached = self.solve(seeds, point, downward, limits)
            for pose in self._best_clear(poses[reached], point, floor):
                found = True
                yield Start(pose, downward, True)
        if not found:
            near = np.argsort(length(self.kinematics.hand(self.poses) - points[0]))[:200]
            yield from (Start(pose, False, False) for pose in self._best_clear(self.poses[near], points[0], floor))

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

    def _clearance(self, start: Array, table: float) -> Clearance:
        data = self.draft.model_dump()
        data["config"]["arm"]["start"], data["config"]["task"]["table"] = start.tolist(), table
        robot = Robot.parse(data, "the model")
        clearance = Space(robot).clearance(robot.family.center)
        assert clearance, "a draft has a workspace, so its arm is watched"
        return clearance

    def _best_clear(self, poses: Array, point: Array, floor: float) -> Iterator[Array]:
        """The one that is farthest from limits and singularities, and then the one with most room around it."""
        if floor not in self._needed:
            self._needed[floor] = self._needed_gaps(floor)
        (clearance, needed), poses = self._needed[floor], self._ranked(poses, point)
        spare = ((clearance.at(pose) - needed).min() for pose in poses)
        if (best := next((index for index, gap in enumerate(spare) if gap > 0), None)) is not None:
            yield poses[best]
            if len(others := np.fromiter(islice(spare, _RIVALS), float)) and others.max() > 0:
                yield poses[best + 1 + others.argmax()]

    def _needed_gaps(self, floor: float) -> tuple[Clearance, Array]:
        """The guard takes parts that are close at the start pose to be built so, which would let any pose pass.

        So a start pose is judged from the pose that has the fewest such parts. Parts that never get far from each
        other, as in a wrist, may still overlap a little: their capsules are wider than they are.
        """
        frames = self.kinematics.frames(self.poses)
        tips, joints = frames[-1][:, :3, 3], np.array([frame[:, 2, 3] for frame in frames])
        far = np.argsort(-length(tips - self.base) - self.size * (joints[1:].min(0) > floor))
        trials = {index: self._clearance(self.poses[index], floor) for index in far[:320:20]}
        clearance = trials[max(trials, key=lambda index: np.isfinite(trials[index].at(self.poses[index])).sum())]
        widest = clearance.at(self.poses[:48]).max(0)
        return clearance, np.where(widest > _BUILT_CLOSE * self.size, _SPARE, -_OVERLAP * self.size)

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
