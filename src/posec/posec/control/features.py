"""What base policies see, and in which frame they act."""

from typing import NamedTuple, override

import numpy as np

from posec.control.modes import Effort, servo_gains
from posec.model.kinematics import Kinematics, least_motion, length, matvec
from posec.model.robot import Robot
from posec.schema import Array

_BERTH = 1.2  # radii of the rod
_LEVELLING = 4.0  # 1/s
_NEAR_TIME = 0.2  # s at top speed, beyond which the step to a goal levels off
_FAR = 0.2  # m that it levels off at
_NEAR = 0.1  # m, beyond which the steps that a policy under torques sees level off
_BEHIND = 1.5  # radii from an object's centre to where the hand meets it
_USUAL_MOTION = 3.0  # rad for each metre
_ARRIVED = 0.7  # of the task's radius
_OUT_OF_HAND = 0.22  # m from the hand, or from where that holds an object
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


class TorqueObserver(Observer):
    """Sees the joints and, beside them, the hand in the level frame whose x axis points from the object to the goal."""

    def __init__(self, robot: Robot, kinematics: Kinematics, speed: float = 1) -> None:
        super().__init__(robot, kinematics, speed)
        self._braking = -servo_gains(robot, robot.period)[1] / Effort(robot).full_action

    @override
    def features(self, view: View) -> Array:
        """After the usual ones: the hand's twist, its axes and its step to the object, the distance on to the goal,
        its heading, and the joint motion that would bring the hand behind the object."""
        (hand, thing, goal), task = view.points, self.robot.config.task
        assert task.object
        jacobian, to_object, to_goal = self.kinematics.jacobian(view.frames), thing - hand, (goal - thing) * _LEVEL
        heading, distance = _heading(to_goal), length(to_goal)[..., None]
        twist = matvec(jacobian, view.observation[..., self.layout.velocities])
        axes = view.frames[-1][..., :3, :2].swapaxes(-1, -2).reshape(twist.shape)
        vectors = np.concatenate([twist, axes, to_object, _levelled(to_object)], axis=-1)
        behind = to_object - to_goal * _BEHIND * task.object.radius / np.maximum(distance, task.radius)
        parts = [
            super().features(view),
            (vectors.reshape(*vectors.shape[:-1], -1, 3) @ heading).reshape(vectors.shape),
            distance,
            _levelled(distance),
            heading[..., :2, 0],
            np.tanh(least_motion(jacobian[..., :3, :], _levelled(behind)) / _USUAL_MOTION),
        ]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    @override
    def to_base(self, action: Array, view: View) -> Array:
        """The arm comes to rest while it has nothing to do: the object is at its goal, or is on its way by itself."""
        (hand, thing, goal), task = view.points, self.robot.config.task
        assert task.object
        if held := task.object.held:
            done = length(thing - hand) > _OUT_OF_HAND + np.linalg.norm(held)
        else:
            done = length((goal - thing) * _LEVEL) < _ARRIVED * task.radius
        if task.object.place and task.judged != "end":
            struck = length(thing[..., :2] - task.object.place) > 2 * task.object.radius
            done |= struck & (length(thing - hand) > _OUT_OF_HAND)
        braking = (self._braking * view.observation[..., self.layout.velocities]).clip(-1, 1)
        return np.where(done[..., None], braking, action)


def _levelled(step: Array) -> Array:
    return step / (length(step)[..., None] + _NEAR)


def _heading(step: Array) -> Array:
    """The turn (..., 3, 3) about z that takes the x axis along `step`."""
    angle = np.arctan2(step[..., 1], step[..., 0])
    turn = np.zeros((*angle.shape, 3, 3))
    turn[..., 0, 0] = turn[..., 1, 1] = np.cos(angle)
    turn[..., 1, 0], turn[..., 0, 1], turn[..., 2, 2] = np.sin(angle), -np.sin(angle), 1
    return turn


def observer_of(robot: Robot, kinematics: Kinematics, speed: float = 1) -> Observer:
    layout = robot.layout
    in_task_frame = TorqueObserver if layout.sees_joints else PushObserver if layout.has_object else HandObserver
    return (Observer if robot.config.control.frame == "base" else in_task_frame)(robot, kinematics, speed)
