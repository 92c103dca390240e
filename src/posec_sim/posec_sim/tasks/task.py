"""What every task has in common."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import mujoco
import numpy as np

from posec.model.kinematics import length
from posec.model.robot import Robot
from posec.schema import Array

ROD = "posec rod"  # the name of the tool's geom


class State(NamedTuple):
    """After a step: true positions (n, 3), the sum of the squared actions, and the distance that decides success.

    `velocity` is the object's, along as many axes as it can move, and `landed` whether it has come down.
    """

    hand: Array
    object: Array
    goal: Array
    effort: Array
    miss: Array
    velocity: Array
    landed: np.ndarray


def distance(a: Array, b: Array) -> Array:
    return length(a - b)


def nearness(miss: Array, radius: float) -> Array:
    """1 at the goal, and falling off at about `radius` from it."""
    return (np.exp(-miss / radius) + np.exp(-((miss / radius) ** 2))) / 2


class Task(ABC):
    """A goal marker on an empty table. An object's joints follow the arm's in `qpos`."""

    has_object = False
    effort_cost = 0.01  # what the rewards charge for `State.effort`
    effort_in_torque = False  # or else a full torque counts as 2, as in the paper's Pusher

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self.config = robot.config.task
        self.full_effort = robot.torque_scale if self.effort_in_torque else np.full(len(robot.joints), 2.0)

    @property
    def shaped_effort_cost(self) -> float:
        """What `shaped_reward` charges for `State.effort`."""
        return self.effort_cost

    def build(self, spec: mujoco.MjSpec) -> None:
        """Add the task's bodies."""
        shape = mujoco.mjtGeom.mjGEOM_CYLINDER if self.has_object else mujoco.mjtGeom.mjGEOM_SPHERE
        radius = self.config.radius + (self.config.object.radius * 0.6 if self.config.object else 0)
        marker = spec.worldbody.add_body(name="goal", mocap=True)
        marker.add_geom(type=shape, size=[radius, 0.001, 0], rgba=[0.9, 0.25, 0.2, 1], contype=0, conaffinity=0)

    def vary(self, spec: mujoco.MjSpec, rng: np.random.Generator) -> None:  # noqa: B027
        """Draw what differs from one cell to the next, such as the object's mass."""

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """New episodes: goals (count, 3), and the object's `qpos` (count, m)."""
        low, high = np.transpose(self.config.goal)
        return rng.uniform(low, high, (count, 3)), np.zeros((count, 0))

    def locate(self, qpos: Array) -> Array:
        """The object's position (n, 3) from its `qpos`, or (n, 0) without one."""
        return qpos[:, :3]

    def begin(self) -> None:  # noqa: B027
        """Forget the last episode."""

    def follow(self, state: State) -> None:  # noqa: B027
        """Remember what later rewards need of this step."""

    def hints(self, state: State) -> Array:
        """What rewards depend on and sensors do not give, (n, any) of about unit size. Only critics see it."""
        return 2 * state.velocity

    @abstractmethod
    def reward(self, state: State) -> Array:
        """The reward that is reported."""

    def shaped_reward(self, state: State) -> Array:
        """The reward that training starts on. With `training.polish`, it then moves towards `reward`."""
        return self.reward(state)
