"""A world stepped at the control rate, through the same safety filter as the guard's."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from posec.judge import Judge
from posec.motion import HOME
from posec.robot import Robot
from posec.safety import SafetyFilter
from posec.schema import Array
from posec_sim.tasks import State
from posec_sim.world import World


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

    def reset(self, angles: Array | None = None, loaded: bool = True, scene: Sequence[Array] = ()) -> Array:
        """`scene` holds goals and the objects' `qpos`, which replace the drawn ones."""
        self.world.reset(angles, loaded)
        if scene:
            self.world.reset_scene(scene[0], scene[1])
        self.stopped, self.faulted, self.breached = np.zeros((3, self.world.count), bool)
        self.command = np.zeros((self.world.count, len(self.robot.joints)))
        self.judge = Judge(self.robot)
        self.world.task.begin()
        self._look(self.command)
        return self.observation

    def step(self, command: Array) -> Array:
        robot, world, layout = self.robot, self.world, self.robot.layout
        angles, velocities = self.observation[:, layout.angles], self.observation[:, layout.velocities]
        command = self.filter(command, angles, velocities)
        self.command = self.filter.slew(command, self.command, robot.period) if robot.effort else command
        world.command(self.command, 0 if robot.effort else robot.period)
        world.advance(self._substeps)
        if robot.effort:
            self._look(self.command * (world.task.full_effort / robot.torque_scale))
        else:
            self._look((self.command - angles) / robot.period)
        if not self.filter.torque_only or robot.config.driver.reflex:
            excess = self.filter.excess(self.observation[:, layout.angles], self.observation[:, layout.velocities])
            reflex = world.reflex().any(-1)
            self.breached = np.logical_or(reflex, (excess > 1).any(-1))
            self.faulted |= reflex
            self.stopped |= self.breached
        return self.observation

    def success(self) -> np.ndarray:
        return self.judge.success() & ~self.stopped

    def run(self, policy: Callable[[Array], Array], watch: Callable[[], object] | None = None) -> Outcome:
        """One episode. `watch` is called after each step."""
        observation, returns = self.reset(), np.zeros(self.world.count)
        for _ in range(self.length):
            observation = self.step(policy(observation))
            returns += self.world.task.reward(self.state)
            if watch:
                watch()
        return Outcome(self.success(), returns, self.stopped, self.faulted)

    def _look(self, action: Array) -> None:
        """Refresh `observation` for the policy, and `state`, which is the truth, for rewards."""
        world, layout = self.world, self.robot.layout
        self.observation, truth = world.observe(self.tracker), world.truth()
        self.judge.update(truth)
        points = truth[:, layout.hand], truth[:, layout.object], truth[:, layout.goal]
        velocity = world.qvel[:, len(self.robot.joints) :][:, :3].copy()
        self.state = State(*points, np.einsum("ij,ij->i", action, action), self.judge.miss, velocity, self.judge.landed)
        world.task.follow(self.state)


def near_start(robot: Robot, rng: np.random.Generator, count: int) -> Array:
    """Poses (count, n) at which arms come to rest when they are driven home."""
    return np.clip(
        robot.start + rng.uniform(-HOME, HOME, (count, len(robot.joints))) * rng.random((count, 1)), *robot.ranges
    )
