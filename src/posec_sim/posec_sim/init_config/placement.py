"""Choosing a start pose, and a place for a task, that a given arm can reach without touching anything."""

from collections.abc import Iterator, Sequence
from itertools import batched, islice, product
from typing import NamedTuple

import numpy as np

from posec.errors import PosecError
from posec.model.kinematics import Kinematics, cross, least_motion, length, matvec
from posec.model.robot import Robot
from posec.safety.clearance import Clearance, Space
from posec.schema import Array

SIDES = {"+x": np.array([1, 0]), "-y": np.array([0, -1]), "+y": np.array([0, 1]), "-x": np.array([-1, 0])}
AWKWARD = 0.5  # what a layout is worth from a poor start pose
JOINTS_TO_POINT = 6  # with which an arm can hold its tool in any direction
_ALONG_THE_TOOL = 0.999  # cosine, from which a joint only spins the tool
_OFF_CENTRE = 0.7  # of its half range, from which the first joint is turned too far to work that way
_BATCH = 125  # poses whose gaps are held in memory at once
_ARRIVED = 2e-3  # m
_SPARE = 0.005  # m beyond the guard's margins
_RIVALS = 60  # poses that are next in rank
_GRID = np.array(list(product(np.linspace(-1, 1, 5), repeat=3)))
# Shares of the reach: how far apart two parts get at most if they are built close, and how far they may then overlap.
_BUILT_CLOSE, _OVERLAP = 0.12, 0.06


class Start(NamedTuple):
    """`aim` is the tool's direction, if that was asked for.

    `as_asked` is false for an arm that cannot reach the point, and was given a good pose near it instead.
    """

    angles: Array
    aim: Array | None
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
        self._clearances: dict[tuple[float, ...], Clearance] = {}

    @property
    def can_point(self) -> bool:
        """Whether there are joints enough to keep the tool down. With fewer, the last must undo the first's turn."""
        chain = self.draft.chain
        spins = abs(chain.axes[-1] @ chain.origins[-1, :3, :3] @ self.tool_axis) > _ALONG_THE_TOOL
        return chain.joints >= JOINTS_TO_POINT or bool(spins and not chain.slides[-1])

    def solve(self, seeds: Array, targets: Array, aim: Array | None, limits: Array) -> tuple[Array, np.ndarray]:
        """Inverse kinematics from each seed (k, n) to each target (k, 3): the angles, and which got there."""
        angles = seeds.copy()
        for _ in range(80):
            frames = self.kinematics.frames(angles)
            error = targets - frames[-1][:, :3, 3]
            if aim is not None:
                axis = matvec(frames[-1][:, :3, :3], self.tool_axis)
                error = np.hstack([error, 0.5 * cross(axis, aim)])
            if (reached := length(error) < _ARRIVED).all():
                break
            step = least_motion(self.kinematics.jacobian(frames)[:, : error.shape[1]], error)
            angles = np.clip(angles + step / np.maximum(1, 3 * np.abs(step).max(-1, keepdims=True)), *limits)
        return angles, reached if aim is None else reached & (axis @ aim > 0)

    def ahead(self, heading: Array, distances: Sequence[float], height: float) -> list[Array]:
        """Points at a `height`, and at `distances` from the first joint that are shares of the reach."""
        return [np.array([*place, height]) for place in self.base[:2] + self.size * np.outer(distances, heading)]

    def along(self, heading: Array, outward: float, across: float, up: float) -> Array:
        """Shares of the reach, as lengths along x, y and z."""
        return self.size * np.array([outward, across, up] if heading[0] else [across, outward, up])

    def tilt(self, angles: Array) -> float:
        """The tool's angle from straight down."""
        return float(np.arccos(np.clip(-self.kinematics.frames(angles)[-1][2, :3] @ self.tool_axis, -1, 1)))

    def is_awkward(self, start: Start) -> bool:
        low, high = self.limits[:, 0]
        return bool(abs(2 * start.angles[0] - low - high) > _OFF_CENTRE * (high - low)) or not start.as_asked

    def starts(self, points: list[Array], floor: float, lean: float | None) -> Iterator[Start]:
        """Clear poses with the tip at one of `points`, and with the tool at a `lean` outwards from straight down.

        With no `lean`, the tool points anywhere, and poses near the first point will do where none is reached.
        """
        limits, found = _one_turn(self.limits), False
        seeds = self.poses[:200] * 0.6 + limits.mean(0) * 0.4
        for point in points:
            outward = (point - self.base)[:2] / length((point - self.base)[:2])
            aim = None if lean is None else np.array([*np.sin(lean) * outward, -np.cos(lean)])
            poses, reached = self.solve(seeds, point, aim, limits)
            for pose in self._best_clear(poses[reached], point, floor):
                found = True
                yield Start(pose, aim, True)
        if not found and lean is None:
            near = np.argsort(length(self.kinematics.hand(self.poses) - points[0]))[:200]
            yield from (Start(pose, None, False) for pose in self._best_clear(self.poses[near], points[0], floor))

    def any_starts(self, points: list[Array], floor: float) -> Iterator[Start]:
        """Those with the tool down come first."""
        if self.limits.shape[1] >= JOINTS_TO_POINT:
            yield from self.starts(points, floor, 0)
        yield from self.starts(points, floor, None)

    def reaches(self, start: Start, points: Array, table: float) -> np.ndarray:
        """Which of `points` the arm gets to from `start` with the same aim, in a pose that the guard allows."""
        poses, reached = self.solve(np.tile(start.angles, (len(points), 1)), points, start.aim, self.limits)
        if (key := (*start.angles, table)) not in self._clearances:
            self._clearances[key] = self._clearance(start.angles, table)
        clearance = self._clearances[key]
        for batch in batched(np.flatnonzero(reached), _BATCH, strict=False):
            reached[list(batch)] = clearance.at(poses[list(batch)]).min((-2, -1)) > 0
        return reached

    def box(self, start: Start, center: Array, widest: Array, table: float, least: float = 0) -> Array:
        """The half widths of a box round `center` that the arm `reaches`: at `least` that share of `widest`, or 0."""

        def fits(half: Array) -> bool:
            return bool(self.reaches(start, np.unique(center + half * _GRID, axis=0), table).all())

        movable = np.array([fits(0.3 * widest * axis) for axis in np.eye(3)])
        halves = (widest * movable * share for share in np.linspace(1, 0.1, 10) if round(share, 1) >= least)
        return next(filter(fits, halves), 0 * widest)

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
