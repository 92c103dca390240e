"""Probes and a sweep that suit a cell: those that would collide are replaced by clear ones."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from posec.calibration.family_fit import stated_prior
from posec.calibration.stated import Stated
from posec.control.work_area import work_poses
from posec.homing.free_space import FreeSpace
from posec.model.robot import Robot
from posec.safety import SafetyFilter
from posec.schema import Array

_SEED = 0  # so that a cell always gets the same probes
_DRAWN = 40  # candidates for each probe that is replaced
_SHARES = np.linspace(0.9, 0, 10)  # of the way from the start pose
_POSES_A_LEG = 12
_NOISE = 1e-3  # m, of the tracker that errors are given for
_NUDGE = 1e-3  # in unit coordinates


class TipError:
    """The error (m) that poses along a route leave at the tool's tip in the work area, by a linear analysis."""

    def __init__(self, robot: Robot, stated: Stated) -> None:
        family = robot.family
        unit, spread = stated_prior(robot, stated)
        nudges = np.vstack([0 * unit, _NUDGE * np.diag(spread)[family.geometric]])
        self._arms = robot.chain.of(family.from_unit(unit + nudges))
        work = work_poses(robot, robot.chain.of(family.from_unit(unit)))
        self._at_work = _slopes(self._arms.to_tracker(self._arms.hand(work[:, None])))
        self._points = len(work)

    def information(self, route: Sequence[Array] | Array) -> Array:
        poses = np.vstack([np.linspace(a, b, _POSES_A_LEG) for a, b in pairwise(route)])
        slopes = _slopes(self._arms.tracked(poses[:, None])) / _NOISE
        return slopes @ slopes.T

    def given(self, information: Array) -> float:
        spread = np.linalg.solve(information + np.eye(len(information)), self._at_work)
        return float(np.sqrt((self._at_work * spread).sum() / self._points))

    def __call__(self, route: Sequence[Array] | Array) -> float:
        return self.given(self.information(route))


def _slopes(points: Array) -> Array:
    """From points (K, 1 + P, 3) of an arm and its nudged twins to (P, 3K)."""
    return (points[:, 1:] - points[:, :1]).swapaxes(0, 1).reshape(points.shape[1] - 1, -1) / _NUDGE


def collides(free: FreeSpace, limits: SafetyFilter, a: Array, b: Array) -> bool:
    return bool(limits.body and (limits.body.clearance.at(free.line(a, b)) < 0).any())


def suited_probes(limits: SafetyFilter, probes: Array, largest: Array, stated: Stated) -> Array:
    """Each that would collide gives way to the clear one that leaves the least error. `limits` are for any arm.

    Probes (k, n) are offsets from the start pose, and `largest` (n,) bounds the new ones.
    """
    robot, rng, error = limits.robot, np.random.default_rng(_SEED), None
    free, route = FreeSpace(limits, robot.start), robot.start + np.vstack([0 * probes[0], probes])
    lowest = robot.config.task.table + robot.config.probes.clearance
    suited = probes.copy()
    for index, own in enumerate(probes):
        before = route[index]
        if not collides(free, limits, before, route[index + 1]):
            continue
        error = error or TipError(robot, stated)
        drawn = rng.uniform(-largest, largest, (_DRAWN, len(own)))
        poses = robot.start + np.vstack([drawn, np.outer(_SHARES, own)])
        poses = poses[free.is_free(poses) & (limits.kinematics.hand(poses)[:, 2] >= lowest)].clip(*free.bounds)
        rest = error.information(np.delete(route, index + 1, axis=0) if len(probes) > 1 else [before, before])
        ranked = sorted(poses, key=lambda pose: error.given(rest + error.information([before, pose])))
        high = (pose for pose in ranked if limits.kinematics.hand(free.line(before, pose))[:, 2].min() >= lowest)
        route[index + 1] = next((pose for pose in high if all(free.checks(before, pose))), before)
        suited[index] = route[index + 1] - robot.start
    return suited


def suited_sweep(limits: SafetyFilter, angles: Array, poses: Array) -> Array:
    """Each of `poses` that the arm would collide on its way to is drawn back towards the start pose."""
    free, start, route = FreeSpace(limits, angles), limits.robot.start, [angles]
    for pose in poses:
        nearer = (each for each in start + np.outer(_SHARES, pose - start) if all(free.checks(route[-1], each)))
        route.append(next(nearer, route[-1]) if collides(free, limits, route[-1], pose) else pose)
    return np.array(route[1:])
