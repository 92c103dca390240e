"""What base policies see, and in which frame they act."""

from typing import NamedTuple, override

import numpy as np

from posec.model.kinematics import Kinematics, length, matvec
from posec.model.robot import Robot
from posec.schema import Array

_BERTH = 1.2  # radii of the rod
_LEVELLING = 4.0  # 1/s
_NEAR_TIME = 0.2  # s at top speed, beyond which the step to a goal levels off
_FAR = 0.2  # m that it levels off at
_LEVEL = np.array([1.0, 1.0, 0.0])


class View(NamedTuple):
    """An observation, the links' `frames`, and the `points` of tip, object (if any) and goal in the task's frame."""

    observation: Array
    frames: list[Array]
    points: list[Array]


class Observer:
    """Corrects observations with a calibration. Unless the bundle tracks it, the hand comes from the joints."""

    def __init__(self, robot: Robot, kinematics: Kinematics, speed: float = 1) -> None:
        self.robot, self.layout, self.kinematics, self.speed = robot, robot.layout, kinematics, speed

    def view(self, observation: Array, tracked: bool = False) -> View:
        """With `tracked`, the tip is where the tracker sees it, even if the bundle's policies do not look there."""
        layout, kinematics = self.layout, self.kinematics
        frames = kinematics.frames(observation[..., layout.angles])
        tip = frames[-1][..., :3, 3]
        if tracked or self.robot.config.sensors.track_hand:
            tip = kinematics.tip_from_marker(observation[..., layout.hand], frames[-1])
        others = (kinematics.from_tracker(observation[..., layout.terms[point]]) for point in layout.points[1:])
        return View(observation, frames, [tip, *others])

    def features(self, view: View) -> Array:
        """The corrected observation, then the hand's x and y axes, then the step from each point to the next."""
        layout, hand, points = self.layout, view.frames[-1], np.concatenate(view.points, axis=-1)
        parts = [
            view.observation[..., layout.angles] - self.kinematics.encoder_offsets,
            view.observation[..., layout.velocities],
            points,
            hand[..., :3, 0],
            hand[..., :3, 1],
            points[..., 3:] - points[..., :-3],
        ]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def to_base(self, action: Array, view: View) -> Array:
        return action


class HandObserver(Observer):
    """Sees no joints, but only the hand's velocity and the step from the hand to the goal."""

    @override
    def features(self, view: View) -> Array:
        """The step levels off with distance, which leaves most of its range to the last centimetres."""
        step, near = view.points[-1] - view.points[0], _NEAR_TIME * self.robot.config.control.hand_speed
        step = step * _FAR / (length(step)[..., None] + near)
        return np.concatenate([self._velocity(view), step], axis=-1, dtype=np.float32)

    def _velocity(self, view: View) -> Array:
        """A slowed policy sees the velocity that it would have caused at full speed."""
        jacobian = self.kinematics.jacobian(view.frames)[..., :3, :]
        return matvec(jacobian, view.observation[..., self.layout.velocities]) / self.speed


class PushObserver(HandObserver):
    """Sees and acts in the level frame whose x axis points from the object to the goal.

    The object is taken to lie on the table, so its marker may be at any height.
    """

    @override
    def features(self, view: View) -> Array:
        """The hand's velocity, the step from the hand to the object's centre, and the distance on to the goal."""
        (hand, thing, goal), task = view.points, self.robot.config.task
        assert task.object
        to_object, to_goal = thing - hand, (goal - thing) * _LEVEL
        to_object[..., 2] = task.table + task.object.height / 2 - hand[..., 2]
        back = _heading(to_goal).swapaxes(-1, -2)
        parts = [matvec(back, self._velocity(view)), matvec(back, to_object), length(to_goal)[..., None]]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    @override
    def to_base(self, action: Array, view: View) -> Array:
        """A rod that would come down on the object, where it would jam or flip it over, slides off beside it."""
        (hand, thing, goal), config = view.points, self.robot.config
        action, rod, shape = matvec(_heading(goal - thing), action), config.arm.tool_radius, config.task.object
        if not (rod and shape):
            return action
        outwards, above_top = (hand - thing) * _LEVEL, hand[..., 2] - config.task.table - shape.height
        away = length(outwards)
        over = (away < shape.radius + _BERTH * rod) & (above_top > -shape.height / 4)
        rise = ((_BERTH * rod - above_top) * _LEVELLING / config.control.hand_speed).clip(-1, 1)
        blocked = (rise - action[..., 2]).clip(0) * over
        return action + blocked[..., None] * (outwards / shape.radius + [0, 0, 1])


def _heading(step: Array) -> Array:
    """The turn (..., 3, 3) about z that takes the x axis along `step`."""
    angle = np.arctan2(step[..., 1], step[..., 0])
    turn = np.zeros((*angle.shape, 3, 3))
    turn[..., 0, 0] = turn[..., 1, 1] = np.cos(angle)
    turn[..., 1, 0], turn[..., 0, 1], turn[..., 2, 2] = np.sin(angle), -np.sin(angle), 1
    return turn


def observer_of(robot: Robot, kinematics: Kinematics, speed: float = 1) -> Observer:
    in_task_frame = PushObserver if robot.layout.has_object else HandObserver
    return (Observer if robot.config.control.frame == "base" else in_task_frame)(robot, kinematics, speed)
