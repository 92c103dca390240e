"""A gentle touch of the table with the tool's tip, in position mode."""

from collections import deque
from collections.abc import Generator

import numpy as np

from posec.control.modes import Step
from posec.control.work_area import tip_to
from posec.errors import CalibrationError
from posec.model.kinematics import Kinematics, least_motion
from posec.model.parameters import Table, Tool
from posec.model.robot import Robot
from posec.schema import Array
from posec.sensing.poses import Sensed

_APPROACH = 0.025  # m above the highest place where the table may be, at which the search begins
_APPROACH_SPEED, _TOP_SPEED = 0.06, 0.02  # m/s
_BEYOND = 0.01  # m past the lowest such place, at which it is given up
_ADDED_FORCE = 10.0  # N that the time to react may add
_FELT_FORCE = 6.0  # N
_LEAST_TRAVEL = 0.0006  # m over which the tip is watched
_BLOCKED = 0.35  # of that travel
_SETTLE_TIME = 0.6  # s
_STIFF = 5.0  # times the bundle's gains, above which the angles alone may not show a touch
_LIFT = 0.06  # m


def lowered(robot: Robot, arm: Array, depth: float) -> Array:
    """The same arm, as the guard must take it for its tip to go `depth` below the table."""
    floor = robot.config.limits.workspace[2][0] - robot.config.task.table if robot.config.limits.workspace else 0
    which = robot.family.of_kind(Table if robot.family.of_kind(Table).any() else Tool)
    return arm - which * (depth + _BEYOND + floor + _APPROACH)


def touch(sensed: Sensed, arm: Array, stiffest: float, depth: float, speed: float) -> Generator[Step, None, Array]:
    """Go straight down, and come up again. Returns the angles at which the table was met.

    `arm` is the one whose tip would meet it first, and `depth` how much farther another may have to go.
    """
    robot, kinematics, target = sensed.robot, sensed.robot.chain.of(arm), sensed.angles.copy()
    if stiffest > _STIFF and not np.isfinite(sensed.efforts).all():
        raise CalibrationError(
            "REFUSED",
            "the driver is too stiff to feel a touch, and gives no joint torques. Measure with a ruler instead",
        )
    point, table = kinematics.hand(target), robot.config.task.table

    def down(pace: float) -> Step:
        nonlocal target
        point[2] -= pace * robot.period
        target = tip_to(robot, kinematics, target, point, iterations=2)
        return Step(target, robot.period)

    while point[2] > table + _APPROACH:
        yield down(_APPROACH_SPEED * speed)
    stiffness = stiffest / (kinematics.jacobian(kinematics.frames(target))[2] ** 2 / robot.gains[0]).sum()
    reaction = robot.period + float(robot.family.effects(arm).delay)
    pace = min(_TOP_SPEED * speed, _ADDED_FORCE / stiffness / reaction)
    steps = max(int(np.ceil(max(_FELT_FORCE / stiffness, _LEAST_TRAVEL) / pace / robot.period)), 2)
    seen: deque[tuple[Array, Array]] = deque(maxlen=steps + 1)
    began = sensed.time
    while not (len(seen) > steps and _is_blocked(kinematics, seen, steps * pace * robot.period)):
        if point[2] < table - depth - _BEYOND:
            raise CalibrationError(
                "OUT_OF_FAMILY", "the tool did not meet the table: it is too short, or the table too low"
            )
        yield down(pace)
        if sensed.time - began > _SETTLE_TIME:
            seen.append((sensed.angles.copy(), sensed.efforts.copy()))
    met = sensed.angles.copy()
    for _ in range(robot.steps(_LIFT / _APPROACH_SPEED / speed)):
        yield down(-_APPROACH_SPEED * speed)
    return met


def _is_blocked(kinematics: Kinematics, seen: deque[tuple[Array, Array]], travel: float) -> bool:
    """Whether the tip has hardly followed the last `travel`, or the joints' torques show a push from below."""
    (before, torques_before), (now, torques) = seen[0], seen[-1]
    frames = kinematics.frames(now)
    upward = least_motion(kinematics.jacobian(frames), np.eye(6)[2])
    pushed = abs(upward @ (torques - torques_before)) > _FELT_FORCE
    return bool(pushed or kinematics.hand(before)[2] - frames[-1][2, 3] < _BLOCKED * travel)
