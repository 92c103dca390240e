"""A world stepped at the control rate, through the same safety filter as the guard's."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from posec.motion import HOME
from posec.robot import Robot
from posec.safety import SafetyFilter
from posec.schema import Array
from posec_sim.tasks import State
from posec_sim.world import World

FULL_EFFORT = 2  # what a full torque counts as in rewards, as in the paper's Pusher


class Outcome(NamedTuple):
    """One episode for each arm. It fails if it is `stopped`: by the guard or, where `faulted`, by the robot itself."""

    success: np.ndarray
    returns: Array
    stopped: np.ndarray
    faulted: np.ndarray


class Episodes:
    """All arms start and end their episodes together."""

    def __init__(self, world: World, tracker: bool = True) -> None:
        self.world, self.robot, self.tracker = world, world.robot, tracker
        self.length = self.robot.steps(self.robot.config.task.duration)
        self._substeps = round(self.robot.period / world.timestep)
        self.believe(np.broadcast_to(self.robot.family.center, world.arms.shape))

    def believe(self, arms: Array) -> None:
        """Tell the safety filter what calibration found."""
        self.filter = SafetyFilter(self.robot, self.robot.chain.of(arms))

    def reset(self, angles: Array | None = None) -> Array:
        self.world.reset(angles)
        self.stopped, self.faulted = np.zeros((2, self.world.count), bool)
        self.command = np.zeros((self.world.count, len(self.robot.joints)))
        self.observation = self.world.observe(self.tracker)
        return self.observation

    def step(self, command: Array) -> Array:
        robot, world, layout = self.robot, self.world, self.robot.layout
        angles, velocities = self.observation[:, layout.angles], self.observation[:, layout.velocities]
        command = self.filter(command, angles, velocities)
        self.command = self.filter.slew(command, self.command, robot.period) if robot.effort else command
        self._before = angles
        world.command(self.command, 0 if robot.effort else robot.period)
        world.advance(self._substeps)
        self.observation = world.observe(self.tracker)
        excess = self.filter.excess(self.observation[:, layout.angles], self.observation[:, layout.velocities])
        reflex = world.reflex().any(-1)
        self.breached: Array = np.logical_or(reflex, (excess > 1).any(-1))
        self.faulted |= reflex
        self.stopped |= self.breached
        return self.observation

    def state(self) -> State:
        """The truth after a step, for rewards."""
        truth, layout = self.world.truth(), self.robot.layout
        if self.robot.effort:
            action = FULL_EFFORT * self.command / self.robot.torque_scale
        else:
            action = (self.command - self._before) / self.robot.period
        points = truth[:, layout.hand], truth[:, layout.object], truth[:, layout.goal]
        return State(*points, (action**2).sum(-1), self.robot.miss(truth))

    def success(self) -> np.ndarray:
        return (self.robot.miss(self.world.truth()) < self.robot.config.task.radius) & ~self.stopped

    def run(self, policy: Callable[[Array], Array], watch: Callable[[], object] | None = None) -> Outcome:
        """One episode. `watch` is called after each step."""
        observation, returns = self.reset(), np.zeros(self.world.count)
        for _ in range(self.length):
            observation = self.step(policy(observation))
            returns += self.world.task.reward(self.state())
            if watch:
                watch()
        return Outcome(self.success(), returns, self.stopped, self.faulted)


def near_start(robot: Robot, rng: np.random.Generator, count: int) -> Array:
    """Poses (count, n) at which arms come to rest when they are driven home."""
    return np.clip(
        robot.start + rng.uniform(-HOME, HOME, (count, len(robot.joints))) * rng.random((count, 1)), *robot.ranges
    )
