"""Whether object and goal are where the policy was trained to find them: before an episode, and at each step."""

from collections.abc import Collection

import numpy as np

from posec.errors import PosecError, format_point
from posec.model.kinematics import Kinematics, length
from posec.model.parameters import Table
from posec.model.robot import Robot
from posec.schema import Array

_START_SLACK = 0.05  # m outside the trained area, at which an episode may still begin
_STRAY = 0.3  # m outside the area in which it starts, up to which a pushed object is followed
_HOP = 0.05  # m above the height of a pushed object's top, or below the table
_DOUBT_TIME = 0.1  # s for which a pose may be impossible, so that one wild pose stops nothing
_UNLIMITED_SPEED = 10.0  # m/s of an object, when nothing limits the arm's speed
_SPEED_FACTOR = 4  # an object's greatest speed, in the hand's
_TIMING_SLACK = 0.05  # s
_TALLEST_MARKER = 0.025  # m above the object's top
_AT_CENTRE = 0.008  # m from the object's centre, within which a marker is taken to be there
_TABLE_SLACK = 0.015  # m


def table_under(robot: Robot, thing: float, goal: float, goal_is_measured: bool) -> float | None:
    """The table's height, from those of the object's marker and of the goal, or None if they leave it unclear.

    A goal lies on the table, or is where the object's centre should go. One that is only stated cannot tell a marker on
    top of the object from a higher table.
    """
    task = robot.config.task
    assert task.object
    table, height = goal - (np.mean(task.goal[2]) - task.table), task.object.height
    if thing - table < height / 4:
        return thing - height / 2 if abs(thing - goal) < height / 4 else None
    if goal_is_measured:
        return table if thing - table < height + _TALLEST_MARKER else None
    return table if abs(thing - table - height / 2) < _AT_CENTRE else None


def stated_goal(robot: Robot, kinematics: Kinematics, goal: Array) -> Array:
    """Where the tracker would see a goal that is given in the base's frame. An object's goal lies on the table."""
    placed = kinematics.from_base(goal)
    if robot.config.task.object and robot.family.of_kind(Table).any():
        placed[2] = np.mean(robot.config.task.goal[2])
    return kinematics.to_tracker(placed)


def check_task(
    robot: Robot, observation: Array, kinematics: Kinematics, points: Collection[str], doubt: Array | float = 0
) -> None:
    """Refuse `points` that an episode cannot start from. `doubt` (m) is how far off `kinematics` may put them."""
    task, layout = robot.config.task, robot.layout
    goal = kinematics.from_tracker(observation[layout.goal])
    boxes = {"goal": np.array(task.goal)}
    if task.object and task.object.held:
        boxes["object"] = np.column_stack([kinematics.held(observation[layout.angles], task.object.held)] * 2)
    elif task.object:
        boxes["object"] = _start_area(robot, goal[:2, None])
    for name, box in boxes.items():
        point = kinematics.from_tracker(observation[layout.terms[name]])
        if name in points and not _inside(point, box, _START_SLACK + doubt):
            raise PosecError(
                f"the {name} is at {format_point(point)}, outside the trained area "
                f"from {format_point(box[:, 0])} to {format_point(box[:, 1])}. "
                "Move it there, or train with another `task`"
            )
    # Only a workspace's floor holds the tool at a height that a wrong table would spoil.
    if task.object and not task.object.held and "object" in points and robot.config.limits.workspace:
        thing, slack = kinematics.from_tracker(observation[layout.object])[2], _TABLE_SLACK + np.max(doubt)
        rise, lift = thing - task.table, goal[2] - np.mean(task.goal[2])
        on_table = task.object.height / 2 - slack < rise < task.object.height + _TALLEST_MARKER + slack
        if not (on_table and min(abs(lift), abs(goal[2] - thing) + abs(rise - task.object.height / 2) / 2) < slack):
            raise PosecError(
                f"the tracker has moved, or the table is not at its calibrated height: the object's marker is "
                f"{rise * 100:.1f} cm above that, and the goal {lift * 100:.1f} cm. "
                "Calibrate again with both in view, or set table_height"
            )


def _start_area(robot: Robot, goals: Array) -> Array:
    """The box (3, 2) in which an object starts, for goals within `goals` (2, 1 or 2) in the plane."""
    task = robot.config.task
    assert task.object
    plane = np.transpose([task.object.place] * 2) if task.object.place else goals + np.array(task.object.offset)
    return np.vstack([plane, [task.table, task.table + task.object.height]])


def _inside(points: Array, box: Array, slack: Array | float = 0) -> np.ndarray:
    return ((box[:, 0] - slack <= points) & (points <= box[:, 1] + slack)).all(-1)


class SceneCheck:
    """Follows one episode on arms (...). A point that cannot be where it is seen stays where it last could be."""

    def __init__(self, robot: Robot, kinematics: Kinematics) -> None:
        self._robot, self._kinematics, task = robot, kinematics, robot.config.task
        self._boxes = {"goal": np.array(task.goal) + 2 * _START_SLACK * np.array([-1, 1])}
        if task.object:
            area = _start_area(robot, np.array(task.goal)[:2]) + np.outer([_STRAY, _STRAY, _HOP], [-1, 1])
            # An object that is struck or thrown may go anywhere, but not through the table.
            area[:2] = area[:2] if task.judged == "end" else [-np.inf, np.inf]
            area[2, 1] = np.inf if task.object.held else area[2, 1]
            self._boxes["object"] = area
        limited = robot.config.limits.speed and task.judged == "end"
        self._top_speed = _SPEED_FACTOR * robot.config.control.hand_speed if limited else _UNLIMITED_SPEED
        self._good: dict[str, Array] = {}
        self._seen: dict[str, Array] = {}
        self._doubted_for: dict[str, Array] = dict.fromkeys(self._boxes, np.array(0.0))
        self._still_for = np.array(0.0)
        self.lost = np.array(False)

    def update(self, observation: Array) -> Array:
        """Call at each control step. Returns the observation to act on, and sets `lost` where the arm must stop."""
        robot, observation = self._robot, observation.copy()
        for name, box in self._boxes.items():
            seen = self._seen[name] = observation[..., robot.layout.terms[name]].copy()
            good = self._good.get(name, seen)
            possible = _inside(self._kinematics.from_tracker(seen), box)
            if name == "object":
                possible &= self._could_have_moved(length(seen - good), possible)
            kept = np.where(possible[..., None], seen, good)
            self._good[name] = observation[..., robot.layout.terms[name]] = kept
            self._doubted_for[name] = np.where(possible, 0, self._doubted_for[name] + robot.period)
            self.lost = self.lost | (self._doubted_for[name] > max(_DOUBT_TIME, robot.period) + 1e-9)
        return observation

    def describe(self) -> str:
        """Why one arm's scene is `lost`."""
        name = max(self._boxes, key=lambda name: float(self._doubted_for[name]))
        seen, good = (format_point(self._kinematics.from_tracker(each[name])) for each in (self._seen, self._good))
        return (
            f"the {name} is seen at {seen}, where the task cannot go on. It was last at {good}. "
            "Check that it is on the table, and that the tracker follows the right marker"
        )

    def _could_have_moved(self, distance: Array, possible: np.ndarray) -> np.ndarray:
        # A pose that has not changed is one from before a gap, and the object may have moved all that time.
        span = self._still_for + self._robot.period
        near = distance <= self._top_speed * (span + _TIMING_SLACK)
        self._still_for = np.where(possible & near, span * (distance == 0), self._still_for)
        return near
