"""A batch of arms, as a problem for a learner."""

import os

import numpy as np

from posec.control.controller import Controller
from posec.control.modes import mode_of
from posec.model.robot import Robot
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes, near_start
from posec_sim.tasks.task import nearness
from posec_sim.world import World
from posec_training.learners.problem import Played, Problem
from posec_training.streams import Stream

_POLISHED = 3  # brings the reported reward to the scale of the shaped one
_MOST_RETRIED = 0.9  # the chance that a failed episode is played again, so that a hopeless one is dropped
_BESIDE_FEW_FEATURES = 0.15  # scales the parameters, which would drown the few features of the task's frame
_BONUS = 0.15  # the reported reward alone cares little whether the task is finished


def parameter_inputs_of(robot: Robot, arms: Array) -> Array:
    """A policy's inputs for arms: their physical parameters, in unit coordinates."""
    scale = 1 if robot.layout.sees_joints else _BESIDE_FEW_FEATURES
    return scale * robot.family.to_unit(arms)[..., robot.family.physical].astype(np.float32)


class Collector(Problem):
    """Inputs are the normalised features, the arm's parameters, and then `curriculum_inputs`.

    With `assumed_parameters`, every arm is taken for that one, and only critics get the true ones.
    """

    kept: tuple[str, ...] = ("failed", "starts")
    curriculum_inputs = np.zeros(0)  # as the finished policy gets it
    sparse_entropy = 0.0  # with no shaping to follow, only wider actions come upon the reward

    def __init__(
        self, cell: Cell, seed: int, arms: Array | None = None, assumed_parameters: Array | None = None
    ) -> None:
        self.robot = robot = cell.robot
        self.settings = settings = cell.training
        self._mode = mode_of(robot)
        self.entropy = self.sparse_entropy if settings.reward == "success" else settings.entropy
        rng, count = np.random.default_rng(Stream.LEARNING.of(seed)), settings.batch_arms
        if arms is None:
            # An arm that cannot do the task teaches little, but should still behave.
            able = robot.family.draw(rng, count - count // 8, True, settings.edges)
            arms = np.vstack([able, robot.family.draw(rng, count // 8)])
        world = World(cell, arms, seed, threads=max(1, len(os.sched_getaffinity(0)) - 1), rough=True)
        self.episodes, self.task = Episodes(world, tracker=robot.config.sensors.track_hand), world.task
        self.count, self.actions, self._assumed_parameters = len(arms), self._mode.actions, assumed_parameters
        self.length = max(1, min(self.episodes.length, robot.steps(settings.duration or robot.config.task.duration)))
        self.failed, self.starts = np.zeros(self.count, bool), np.zeros((self.count, world.qpos.shape[1] + 3))
        self.set_arm_estimate(arms)
        self.mean, self.deviation = self._scales(rng)
        self.inputs = (
            len(self.mean)
            + self._parameter_inputs.shape[1] * (assumed_parameters is None)
            + len(self.curriculum_inputs)
        )
        self._curriculum_inputs = np.tile(self.curriculum_inputs, (self.count, 1))
        self.hints = self._seen(self.mean + np.zeros((self.count, 1))).shape[1] - self.inputs

    def set_arm_estimate(self, arms: Array) -> None:
        estimates = arms if self._assumed_parameters is None else np.broadcast_to(self._assumed_parameters, arms.shape)
        self.episodes.set_arm_estimate(estimates)
        self._parameter_inputs, self._controller = (
            parameter_inputs_of(self.robot, arms),
            Controller(self.robot, estimates, lambda each: each),
        )

    def start(self, rng: np.random.Generator, rows: int) -> Array:
        self._rows = rows
        self._reset(rng)
        return self._seen(self._features())[:rows]

    def step(self, actions: Array) -> tuple[Array, Array, np.ndarray, np.ndarray]:
        self._move(np.concatenate([actions, np.zeros((self.count - len(actions), self.actions))]))
        seen, never = self._seen(self._features()), np.zeros(self._rows, bool)
        return seen[: self._rows], (self._rewards() - self.episodes.breached[:, None])[: self._rows], never, never

    def finish(self) -> np.ndarray:
        success = self.episodes.success()
        self.failed[:] = ~success & self.robot.family.reachable(self.episodes.world.arms)
        return success[: self._rows]

    def outcomes(self, played: Played) -> Array:
        """The step to the goal from where the object, or else the hand, ended up."""
        return played.seen[-1, :, self.robot.layout.to_goal]

    def action_cost(self, mix: float) -> Array:
        task = self.task
        shaped = (1 - mix) * task.shaped_effort_cost + mix * _POLISHED * task.effort_cost
        cost = {"shaped": shaped, "reported": task.effort_cost, "success": 0}[self.settings.reward]
        return cost * self._mode.effort_of_actions(task.full_effort) ** 2

    def _rewards(self) -> Array:
        """Shaping is paired with a reward that is close to the reported one."""
        task, state = self.task, self.episodes.state
        if self.settings.reward != "shaped":
            reward = task.reward(state) if self.settings.reward == "reported" else self.episodes.success() * 1.0
            return np.column_stack([reward, reward])
        polished = _POLISHED * (task.reward(state) + _BONUS * nearness(state.miss, task.config.radius))
        return np.column_stack([task.shaped_reward(state), polished])

    def _reset(self, rng: np.random.Generator) -> None:
        self.episodes.world.seed(int(rng.integers(2**63)))
        episodes, world, size = self.episodes, self.episodes.world, len(self.robot.joints)
        angles, scene = near_start(self.robot, rng, self.count), []
        if self.settings.retries:
            # Once most episodes succeed, few would teach anything, so those that failed are played again.
            chance = min(_MOST_RETRIED, self.settings.retries / max(self.failed.mean(), 1e-9))
            again = self.failed & (rng.random(self.count) < chance)
            self.starts[~again] = np.hstack([angles, *world.draw_scene(angles)])[~again]
            angles, *scene = np.split(self.starts, [size, size + 3], axis=1)
        episodes.reset(angles, scene=scene)

    def _move(self, actions: Array) -> None:
        self.episodes.step(self._controller.command(self._view, actions))

    def _features(self) -> Array:
        self._view = self._controller.observer.view(self.episodes.observation)
        return self._controller.observer.features(self._view)

    def _seen(self, features: Array) -> Array:
        rest = (
            [self._parameter_inputs, self._curriculum_inputs]
            if self._assumed_parameters is None
            else [self._curriculum_inputs, self._parameter_inputs]
        )
        hints = self.task.hints(self.episodes.state)
        return np.concatenate([(features - self.mean) / self.deviation, *rest, hints], axis=1, dtype=np.float32)

    def _scales(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """The features' mean and deviation in one episode of smooth random motion."""
        Collector._reset(self, rng)
        seen, actions = [Collector._features(self)], np.zeros((self.count, self.actions))
        for _ in range(self.length):
            actions = 0.9 * actions + 0.2 * rng.standard_normal(actions.shape)
            self._move(actions.clip(-1, 1))
            seen.append(Collector._features(self))
        mean, deviation = np.mean(seen, (0, 1)), np.std(seen, (0, 1)).clip(0.1)
        if self.robot.config.task.judged == "end":
            # Success turns on the last few centimetres between hand, object and goal.
            for step in (self.robot.layout.to_object, self.robot.layout.to_goal):
                mean[step], deviation[step] = 0, 0.1
        return mean, deviation
