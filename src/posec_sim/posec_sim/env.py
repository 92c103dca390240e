"""Gymnasium environments. Each hides an arm of the family, which stays the same from one episode to the next."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from posec.bundle import Bundle
from posec.control.modes import mode_of
from posec.errors import PosecError
from posec.schema import Array
from posec_sim.cell import Cell, load_cell
from posec_sim.episodes import Episodes
from posec_sim.world import World


class ArmVectorEnv(VectorEnv):
    """`task` is a shipped task, a YAML file or a loaded bundle.

    Arms are drawn from the reachable ones with `arm_seed`, and `arm` fixes parameters by name.
    `pose_noise` (m), `pose_latency` and `command_delay` (s, a number or a range) replace the task's.
    Actions pass through the guard. An arm that it stops ignores them until the next reset, and has a `stop_reason`.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        task: str | Path | Bundle = "pusher",
        arm_seed: int | None = None,
        arm: Mapping[str, float] | None = None,
        tracker: bool = True,
        pose_noise: float | None = None,
        pose_latency: float | tuple[float, float] | None = None,
        command_delay: float | tuple[float, float] | None = None,
    ) -> None:
        cell = Cell.of(task) if isinstance(task, Bundle) else load_cell(task)
        cell = cell.with_settings(
            sensors={"pose_noise": pose_noise, "pose_latency": _range(pose_latency)},
            control={"command_delay": _range(command_delay)},
        )
        robot = cell.robot
        arms = robot.family.draw(np.random.default_rng(arm_seed), num_envs, reachable=True)
        arms = np.array([robot.family.arm(robot.family.named(drawn) | dict(arm or {})) for drawn in arms])
        max_load = task.manifest.trust.max_load if isinstance(task, Bundle) else None
        self.episodes = Episodes(World(cell, arms, arm_seed), tracker, stops=True, max_load=max_load)
        self.episodes.set_arm_estimate(arms)
        self.num_envs, self.dt, self._steps = num_envs, robot.period, 0
        low, high = mode_of(robot).bounds
        self.single_action_space = Box(low.astype(np.float32), high.astype(np.float32))
        self.single_observation_space = Box(-np.inf, np.inf, (robot.layout.size,), np.float64)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict]:
        super().reset(seed=seed)
        if seed is not None:
            self.episodes.world.seed(seed)
        self._steps = 0
        return self.episodes.reset().copy(), {}

    def step(self, actions: Array) -> tuple[Array, Array, np.ndarray, np.ndarray, dict]:
        if self._steps < self.episodes.length:
            return self.advance(actions)
        return self.reset()[0], np.zeros(self.num_envs), *np.zeros((2, self.num_envs), bool), {}  # type: ignore[return-value]

    def advance(self, actions: Array) -> tuple[Array, Array, np.ndarray, np.ndarray, dict]:
        """A step that never starts a new episode."""
        episodes, actions = self.episodes, np.asarray(actions, float)
        if actions.shape != self.action_space.shape or not np.isfinite(actions).all():
            raise PosecError(f"an action is {len(episodes.robot.joints)} finite numbers for each arm, not {actions}")
        observation = episodes.step(actions).copy()
        self._steps += 1
        truncated = np.full(self.num_envs, self._steps >= episodes.length)
        reasons, everyone = np.full(self.num_envs, "", object), np.ones(self.num_envs, bool)
        for row, stop in episodes.guard.stops.items():
            reasons[row] = stop.reason
        info = {
            "is_success": episodes.success(),
            "_is_success": everyone,
            "stop_reason": reasons,
            "_stop_reason": everyone,
        }
        return (observation, episodes.world.task.reward(episodes.state), np.zeros_like(truncated), truncated, info)


class ArmEnv(gymnasium.Env):
    """One arm. It takes the arguments of `ArmVectorEnv`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **arguments: Any) -> None:
        self._arms = ArmVectorEnv(1, **arguments)
        self.world, self.dt, self.render_mode = self._arms.episodes.world, self._arms.dt, render_mode
        self.action_space, self.observation_space = (
            self._arms.single_action_space,
            self._arms.single_observation_space,
        )
        self.metadata = self.metadata | {"render_fps": round(1 / self.dt)}
        self._camera: Any = None

    @property
    def true_parameters(self) -> dict[str, float]:
        """For printing and tests."""
        return self.world.robot.family.named(self.world.arms[0])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict]:
        super().reset(seed=seed)
        return self._arms.reset(seed=seed)[0][0], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict]:
        observation, reward, _, truncated, info = self._arms.advance(np.asarray(action)[None])
        return (
            observation[0],
            float(reward[0]),
            False,
            bool(truncated[0]),
            {"is_success": bool(info["is_success"][0]), "stop_reason": info["stop_reason"][0]},
        )

    def render(self) -> Any:
        from posec_sim.rendering import Camera

        self._camera = self._camera or Camera(self.world)
        return self._camera.picture()

    def close(self) -> None:
        if self._camera:
            self._camera.close()
            self._camera = None


def _range(value: float | tuple[float, float] | None) -> object:
    return (value, value) if isinstance(value, int | float) else value
