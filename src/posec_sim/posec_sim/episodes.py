"""A world stepped at the control rate, through the same guard as a real arm's."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from posec.control.judge import Judge
from posec.control.modes import HOME, mode_of
from posec.model.robot import Robot
from posec.safety.clearance import Space
from posec.safety.guard import Guard
from posec.schema import Array
from posec.sensing.joints import JointState
from posec_sim.tasks import State
from posec_sim.world import World


class Outcome(NamedTuple):
    """One episode for each arm. It fails if it is `stopped`: by the guard or, where `faulted`, by the robot itself."""

    success: np.ndarray
    returns: Array
    stopped: np.ndarray
    faulted: np.ndarray


class Episodes:
    """All arms start and end their episodes together.

    With `stops`, the guard brakes an arm for the rest of its episode where it would stop a real one. Training leaves
    that off, so that every action still teaches something: an arm that is `breached` is only marked as `stopped`.
    """

    def __init__(
        self,
        world: World,
        tracker: bool = True,
        stops: bool = False,
        max_load: float | None = None,
        space: Space | None = None,
    ) -> None:
        self.world, self.robot, self.tracker, self._stops = world, world.robot, tracker, stops
        self.length = self.robot.steps(self.robot.config.task.duration)
        self._substeps, self._mode = round(self.robot.period / world.timestep), mode_of(self.robot)
        self.guard = Guard(self.robot, max_load=max_load, stop_rules=stops, space=space)
        self.set_arm_estimate(self.robot.family.center)

    def set_arm_estimate(self, arms: Array | None) -> None:
        """Tell the guard what calibration found, or that the arms are not calibrated."""
        self.guard.set_arm_estimate(arms)

    def reset(self, angles: Array | None = None, loaded: bool = True, scene: Sequence[Array] = ()) -> Array:
        """`scene` holds goals and the objects' `qpos`, which replace the drawn ones."""
        self.world.reset(angles, loaded, *scene)
        self.stopped, self.faulted, self.breached = np.zeros((3, self.world.count), bool)
        self.command = np.zeros((self.world.count, len(self.robot.joints)))
        self.judge = Judge(self.robot)
        self.world.task.begin()
        self._look(self.command)
        self.guard.forget()
        self.guard.on_state(self.world.time, self._joint_state())
        self.guard.begin()
        return self.observation

    def step(self, request: Array) -> Array:
        robot, world, guard = self.robot, self.world, self.guard
        angles = guard.state.angles
        guard.on_request(request)
        if step := guard.command(world.time):
            self.command = step.command
            world.command(*step)
        world.advance(self._substeps)
        self._look(self._mode.effort(self.command, angles, world.task.full_effort))
        guard.on_state(world.time, self._joint_state())
        if guard.filter.breaches or robot.config.reflex:
            self.breached = reflex = world.reflex().any(-1)
            if not self._stops:
                self.breached = reflex | (guard.filter.excess(guard.state.angles, guard.state.velocities) > 1).any(-1)
            self.faulted |= reflex
        self.stopped |= self.breached | ~guard.moving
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

    def _joint_state(self) -> JointState:
        observation, layout = self.observation, self.robot.layout
        angles, velocities = observation[:, layout.angles], observation[:, layout.velocities]
        return JointState(self.world.time, angles, velocities, self.robot.period)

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
