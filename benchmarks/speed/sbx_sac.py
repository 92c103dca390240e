"""SBX's SAC on our batch of arms, with our features and shaping. Run it alone to try other settings.

It needs `pip install sbx-rl`.
"""

import time
from typing import Any

import numpy as np
import typer
from gymnasium.spaces import Box
from sbx import SAC
from stable_baselines3.common.vec_env import VecEnv

from posec.control.controller import Controller
from posec_sim.cell import load_cell
from posec_training.collector import Collector, parameter_inputs_of
from posec_training.pipeline import unseen


class Arms(VecEnv):
    def __init__(self, collector: Collector) -> None:
        self.collector, self.rng = collector, np.random.default_rng(0)
        super().__init__(collector.count, Box(-np.inf, np.inf, (collector.inputs,)), Box(-1, 1, (collector.actions,)))

    def reset(self) -> np.ndarray:
        self.steps = 0
        return self.collector.start(self.rng, self.num_envs)[:, : self.collector.inputs]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple:
        seen, rewards, *_ = self.collector.step(self.actions)
        seen, self.steps = seen[:, : self.collector.inputs], self.steps + 1
        if self.steps < self.collector.length:
            return seen, rewards[:, 0], np.zeros(self.num_envs, bool), [{}] * self.num_envs
        self.collector.finish()
        infos = [{"terminal_observation": row, "TimeLimit.truncated": True} for row in seen]
        return self.reset(), rewards[:, 0], np.ones(self.num_envs, bool), infos

    def get_attr(self, *_: Any, **__: Any) -> list:
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


def success_after(
    seconds: float, updates: int = 8, rate: float = 3e-3, tau: float = 0.02, critics: int = 1, seed: int = 1
) -> dict:
    """Train for `seconds` of CPU, with the rate falling as ours does, and judge the policy given the true arm."""
    cell, began = load_cell("pusher_quick"), time.process_time()
    collector, ours = Collector(cell, seed), cell.training

    def left() -> float:
        return 1 - (time.process_time() - began) / seconds

    def schedule(_: float) -> float:
        return rate * min(1, 0.02 + 1.6 * max(left(), 0))

    model = SAC(
        "MlpPolicy", Arms(collector), schedule, buffer_size=ours.memory, learning_starts=10_000, tau=tau,
        gamma=ours.discount, gradient_steps=updates, policy_delay=2, n_steps=ours.lookahead, ent_coef="auto_0.02",
        target_entropy=ours.entropy * collector.actions, seed=seed,
        policy_kwargs={"net_arch": [ours.width] * 2, "n_critics": critics, "layer_norm": True},
    )  # fmt: skip
    model.learn(10**9, lambda *_: left() > 0)
    trial = unseen(cell, 5)

    def act(features: np.ndarray) -> np.ndarray:
        scaled = (features - collector.mean) / collector.deviation
        return model.predict(np.hstack([scaled, parameter_inputs_of(cell.robot, trial.arms)]), deterministic=True)[0]

    summary = trial.summary(trial.run(Controller(cell.robot, trial.arms, act), trial.arms, 10 if seconds > 300 else 3))
    found = {key: summary[key] for key in ("success_rate", "success_interval", "mean_return")}
    print(found := found | {"CPU seconds": seconds, "steps": model.num_timesteps})
    return found


if __name__ == "__main__":
    typer.run(success_after)
