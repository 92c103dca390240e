"""Experience for a learner, from a batch of arms."""

import os

import numpy as np

from posec.control import Controller
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import FULL_EFFORT, Episodes, near_start
from posec_sim.tasks.task import nearness
from posec_sim.world import World

_POLISHED = 3  # brings the reported reward to the scale of the shaped one
_BONUS = 0.15  # the reported reward alone cares little whether the task is finished


class Collector:
    """Steps all arms with given actions. An episode depends only on its seed and those actions."""

    def __init__(self, cell: Cell, seed: np.random.SeedSequence) -> None:
        self.robot = robot = cell.robot
        rng, count = np.random.default_rng(seed), robot.config.training.batch_arms
        # An arm that cannot do the task teaches little, but should still behave.
        self.arms = np.vstack([robot.family.draw(rng, count - count // 8, True), robot.family.draw(rng, count // 8)])
        threads = max(1, len(os.sched_getaffinity(0)) - 1)
        self.episodes = Episodes(World(cell, self.arms, seed, threads=threads), tracker=False)
        self.episodes.believe(self.arms)
        self._controller = Controller(robot, self.arms, lambda features: features)

    def action_cost(self, mix: float) -> float:
        """What the mixed rewards charge for a squared action, where that is known."""
        cost = self.episodes.world.task.effort_cost * FULL_EFFORT**2 * self.robot.effort
        return cost * (1 - mix + _POLISHED * mix)

    def start(self, rng: np.random.Generator) -> Array:
        """Begin new episodes, and return their first features."""
        self.episodes.world.seed(int(rng.integers(2**63)))
        return self._look(self.episodes.reset(near_start(self.robot, rng, len(self.arms))))

    def step(self, actions: Array) -> tuple[Array, Array]:
        """The features that follow, and two rewards (n, 2): the shaped one, and one close to the reported one."""
        episodes, task = self.episodes, self.episodes.world.task
        features = self._look(episodes.step(self._controller.command(episodes.observation, self._frames, actions)))
        state = episodes.state()
        polished = _POLISHED * (task.reward(state) + _BONUS * nearness(state.miss, task.config.radius))
        return features, np.column_stack([task.shaped_reward(state), polished]) - episodes.breached[:, None]

    def _look(self, observation: Array) -> Array:
        self._frames = self._controller.kinematics.frames(observation[:, self.robot.layout.angles])
        return self._controller.observer.features(observation, self._frames)
