"""The cell as a Gymnasium environment."""

import os
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from posec.bundle import Bundle, load
from posec.schema import Array
from posec_drake.cell import Cell
from posec_drake.setups import draw_setup

_WARM_UP = 0.6  # s, in which every marker has been seen


class DrakeEnv(gymnasium.Env):
    """A bare driver, with no guard: an action is joint targets for one control period from now.

    An observation holds the newest pose of each marker. `setup` is the cell, which `arm_seed` draws from `condition`.
    """

    def __init__(
        self,
        bundle: Bundle | str | os.PathLike[str] = "fr3_pusher",
        condition: str = "as_trained",
        arm_seed: int | None = None,
    ) -> None:
        self._bundle = load(bundle)
        self._robot = robot = self._bundle.robot
        self.setup, self.dt = draw_setup(self._bundle, condition, np.random.default_rng(arm_seed)), robot.period
        self.action_space = Box(*robot.ranges.clip(-7, 7).astype(np.float32))
        self.observation_space = Box(-np.inf, np.inf, (robot.layout.size,), np.float64)
        self._observation = np.zeros(robot.layout.size)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict]:
        super().reset(seed=seed)
        self.cell, self._target, self._steps = Cell(self._bundle, self.setup, self.np_random), self._robot.start, 0
        return self._advance(_WARM_UP), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict]:
        self.cell.command(np.array([0, self.dt]), np.array([self._target, action], float))
        self._target, self._steps, task = np.array(action), self._steps + 1, self._robot.config.task
        observation, miss = self._advance(self.dt), self.cell.miss()
        return (
            observation,
            -miss,
            False,
            self._steps >= self._robot.steps(task.duration),
            {"is_success": miss < task.radius},
        )

    def _advance(self, seconds: float) -> Array:
        layout = self._robot.layout
        for pose in self.cell.advance(seconds):
            self._observation[layout.terms[pose.point]] = pose.position
        self._observation[layout.angles], self._observation[layout.velocities], _ = self.cell.joints()
        return self._observation.copy()
