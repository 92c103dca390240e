"""What base policies see, and in which frame they act."""

from typing import override

import numpy as np

from posec.model.kinematics import Kinematics, length, matvec
from posec.model.robot import Robot
from posec.schema import Array

_BERTH = 1.2  # radii of the rod
_LEVELLING = 4.0  # 1/s


class Observer:
    """Corrects observations with a calibration. Unless the bundle tracks it, the hand comes from the joints."""

    def __init__(self, robot: Robot, kinematics: Kinematics) -> None:
        self.robot, self.layout, self.kinematics = robot, robot.layout, kinematics

    def features(self, observation: Array, frames: list[Array]) -> Array:
        """The corrected observation, then the hand's x and y axes, then the step from each point to the next."""
        layout, hand, points = self.layout, frames[-1], np.concatenate(self._points(observation, frames), axis=-1)
        parts = [
            observation[..., layout.angles] - self.kinematics.encoder_offsets,
            observation[..., layout.velocities],
            points,
            hand[..., :3, 0],
            hand[..., :3, 1],
            points[..., 3:] - points[..., :-3],
        ]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def to_base(self, action: Array, observation: Array, frames: list[Array], speed: float) -> Array:
        return action

    def _points(self, observation: Array, frames: list[Array]) -> list[Array]:
        layout, kinematics = self.layout, self.kinematics
        tracked = self.robot.config.sensors.track_hand
        hand = (
            kinematics.tip_from_marker(observation[..., layout.hand], frames[-1]) if tracked else frames[-1][..., :3, 3]
        )
        return [hand, *(self._placed(observation, point) for point in layout.points[1:])]

    def _placed(self, observation: Array, point: str) -> Array:
        return self.kinematics.from_tracker(observation[..., self.layout.terms[point]])


class TaskFrameObserver(Observer):
    """Sees and acts in the level frame whose x axis points from the object to the goal, and sees no joints.

    The object is taken to lie on the table, so its marker may be at any height.
    """

    @override
    def features(self, observation: Array, frames: list[Array]) -> Array:
        """The hand's velocity, the step from the hand to the object's centre, and the distance on to the goal."""
        (hand, thing, goal), task = self._points(observation, frames), self.robot.config.task
        assert task.object
        thing[..., 2] = goal[..., 2] = task.table + task.object.height / 2
        back = _heading(goal - thing).swapaxes(-1, -2)
        velocity = matvec(self.kinematics.jacobian(frames)[..., :3, :], observation[..., self.layout.velocities])
        parts = [matvec(back, velocity), matvec(back, thing - hand), length(goal - thing)[..., None]]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    @override
    def to_base(self, action: Array, observation: Array, frames: list[Array], speed: float) -> Array:
        hand, thing, goal = self._points(observation, frames)
        action = matvec(_heading(goal - thing), action)
        # A slowed rod would hover at the rim for ever, where a quick one overshoots it and gets down.
        if speed == 1:
            action[..., 2] = np.maximum(action[..., 2], self._least_rise(hand, thing))
        return action

    def _least_rise(self, hand: Array, thing: Array) -> Array:
        """A rod is kept from coming down on the object, where it would jam or flip it over."""
        config = self.robot.config
        rod, shape = config.arm.tool_radius, config.task.object
        assert shape
        above_top = hand[..., 2] - config.task.table - shape.height
        over = length((hand - thing)[..., :2]) < shape.radius + _BERTH * (rod or 0)
        rise = (_BERTH * (rod or 0) - above_top) * _LEVELLING / config.control.hand_speed
        return np.where(over & (above_top > -shape.height / 4) & bool(rod), rise.clip(-1, 1), -1)


def _heading(step: Array) -> Array:
    """The turn (..., 3, 3) about z that takes the x axis along `step`."""
    angle = np.arctan2(step[..., 1], step[..., 0])
    turn = np.zeros((*angle.shape, 3, 3))
    turn[..., 0, 0] = turn[..., 1, 1] = np.cos(angle)
    turn[..., 1, 0], turn[..., 0, 1], turn[..., 2, 2] = np.sin(angle), -np.sin(angle), 1
    return turn


def observer_of(robot: Robot, kinematics: Kinematics) -> Observer:
    return {"base": Observer, "task": TaskFrameObserver}[robot.config.control.frame](robot, kinematics)
