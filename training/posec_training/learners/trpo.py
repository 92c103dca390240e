"""sb3-contrib's TRPO, fed by our batched evaluator. One generation is one of its iterations."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from sb3_contrib import TRPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed

from posec.schema import Array
from posec_training.learners.actor import Actor
from posec_training.learners.learner import Learner
from posec_training.learners.problem import Played, play

_SMOOTHING = 0.95  # generalised advantage estimation's lambda


class Trpo(Learner):
    kept = ("tensors", "scale")

    def build(self, rng: np.random.Generator) -> None:
        torch.set_num_threads(1)
        # Half of a full action is the paper's deviation of 1 N m.
        shape = {"net_arch": [self.settings.width] * 2, "log_std_init": -0.7}
        seed = int(rng.integers(2**31))
        self.model = model = TRPO(
            "MlpPolicy", None, batch_size=500, n_critic_updates=5, cg_max_steps=10,  # type: ignore[arg-type]
            policy_kwargs=shape, seed=seed, device="cpu", _init_setup_model=False,
        )  # fmt: skip
        model.observation_space = Box(-np.inf, np.inf, (self.problem.inputs,))
        model.action_space, model.n_envs = Box(-1, 1, (self.problem.actions,)), 1
        model._setup_model()
        model.set_logger(Logger(None, []))
        # A step of nothing makes Adam's moments exist, so that a checkpoint can be read into them.
        for name, parameter in model.policy.named_parameters():
            parameter.grad = torch.zeros_like(parameter) if "value" in name else None
        model.policy.optimizer.step()
        self.scale = np.zeros(())

    @property
    def tensors(self) -> list[Array]:
        policy = self.model.policy
        moments = [tensor for state in policy.optimizer.state.values() for tensor in state.values()]
        return [tensor.detach().numpy() for tensor in (*policy.parameters(), *moments)]

    def generation(self, rng: np.random.Generator, progress: float) -> Played:
        model, policy, mean = self.model, self.model.policy, self.policy().network
        deviation = policy.log_std.detach().exp().numpy()

        def act(inputs: Array) -> Array:
            return mean(inputs) + deviation * rng.standard_normal((len(inputs), len(deviation)), np.float32)

        played = play(self.problem, act, rng)
        seen, live = torch.from_numpy(played.seen[..., : self.problem.inputs].astype(np.float32)), played.live
        with torch.no_grad():
            values = policy.predict_values(seen.flatten(0, 1)).reshape(seen.shape[:2]).numpy()
            taken = torch.from_numpy(played.actions[live].astype(np.float32))
            log_probabilities = policy.get_distribution(seen[:-1][live]).log_prob(taken).numpy()
        mix, discount = self.mix(progress), self.settings.discount
        rewards = played.rewards @ [1 - mix, mix]
        # Values of about unit size are learned sooner.
        self.scale[...] = self.scale or (np.abs(rewards[live]).mean() / (1 - discount) / 2).clip(1)
        gains = advantages(rewards / self.scale, values, live, played.terminal, discount)[live]
        buffer = RolloutBuffer(len(gains), model.observation_space, model.action_space, "cpu")
        buffer.observations[:, 0], buffer.actions[:, 0] = seen[:-1][live].numpy(), taken.numpy()
        buffer.advantages[:, 0], buffer.returns[:, 0] = gains, gains + values[:-1][live]
        buffer.values[:, 0], buffer.log_probs[:, 0], buffer.full = values[:-1][live], log_probabilities, True
        model.rollout_buffer = buffer
        set_random_seed(int(rng.integers(2**31)))
        model.train()
        return played

    def policy(self) -> Actor:
        policy: Any = self.model.policy
        linear = [*policy.mlp_extractor.policy_net[::2], policy.action_net]
        return Actor([torch.vstack([each.weight.T, each.bias]).detach().numpy() for each in linear], "tanh", True)


def advantages(rewards: Array, values: Array, live: np.ndarray, terminal: np.ndarray, discount: float) -> Array:
    """Generalised advantage estimates (T, n), from values (T + 1, n)."""
    gains = (rewards + discount * values[1:] * ~terminal - values[:-1]) * live
    for step in reversed(range(len(gains) - 1)):
        gains[step] += discount * _SMOOTHING * gains[step + 1]
    return gains
