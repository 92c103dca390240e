"""Poses of the arm where its task is done."""

import numpy as np

from posec.control.modes import reach_for
from posec.model.kinematics import Kinematics, length
from posec.model.robot import Robot
from posec.schema import Array

_ITERATIONS = 16
_LONGEST_STEP = 0.12  # m in one iteration
_POINTS = 7
_COVERED = 0.75  # of the area's width


def work_poses(robot: Robot, kinematics: Kinematics, above: float = 0) -> Array:
    """Angles (points, ..., n) along an arc across the work area, with the tip `above` the height at which it works."""
    task = robot.config.task
    area, across = np.array(task.goal), np.linspace(-1, 1, _POINTS)
    if task.object:
        area[:2] += task.object.offset
        area[2] = task.table + task.object.height / 2
    # From one far corner past the near side to the other, and from low to high where the goals differ in height.
    arc = np.column_stack([2 * across**2 - 1, across, np.sin(np.pi * across)])
    points = area.mean(1) + _COVERED * arc * np.ptp(area, axis=1) / 2 + [0, 0, above]
    arms = kinematics.table_rise.shape
    angles = np.tile(robot.start, (_POINTS, *arms, 1))
    return tip_to(robot, kinematics, angles, points.reshape(_POINTS, *[1] * len(arms), 3))


def tip_to(robot: Robot, kinematics: Kinematics, angles: Array, points: Array, iterations: int = _ITERATIONS) -> Array:
    """The angles, found from `angles` as the policy's commands are, that bring the tip nearest to `points`."""
    limits = robot.config.limits
    for _ in range(iterations):
        frames = kinematics.frames(angles)
        step = points - frames[-1][..., :3, 3]
        step = step / np.maximum(1, length(step) / _LONGEST_STEP)[..., None]
        angles = reach_for(robot, step / robot.period, angles, kinematics, frames)
        angles = np.clip(angles, *((limits.lower, limits.upper) if limits.lower else robot.ranges))
    return angles
