"""Soft actor-critic, sized for a few CPU cores."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from posec.schema import Array
from posec_training.learners.off_policy import OffPolicy


class Sac(OffPolicy):
    """There is one critic: its normalised layers keep values from running away, as a twin would."""

    kept = (*OffPolicy.kept, "temperature")
    outputs_each = 2

    def build(self, rng: np.random.Generator) -> None:
        super().build(rng)
        self.temperature = self.device.put(np.array([0.02]))
        self.entropy = self.problem.entropy * self.problem.actions

    def explorer(self, rng: np.random.Generator) -> Callable[[Array], Array]:
        def act(inputs: Array) -> Array:
            noise = rng.standard_normal((len(inputs), self.problem.actions), np.float32)
            return sample(np, self.on_cpu(inputs), noise)[0]

        return act

    def later_action(self, inputs: Array, noise: Array) -> tuple[Array, Array]:
        action, log_probability, *_ = sample(self.xp, self.actor(inputs), noise)
        return action, -self.temperature * log_probability

    def actor_gradient(self, seen: Array, noise: Array, cost: Array) -> None:
        """Of mean(temperature * log probability - value). The temperature then moves towards the wanted entropy."""
        xp = self.xp
        tape: list = []
        action, log_probability, spread, offset = sample(xp, self.actor(seen[:, : self.problem.inputs], tape), noise)
        at_mean = 2 * self.temperature * action - self.uphill(seen, action, cost) * (1 - action**2)
        at_spread = (at_mean * offset - self.temperature) * (1 - spread**2)
        self.actor.backward(tape, xp.concatenate([at_mean, at_spread], axis=1) / len(seen))
        self.temperature *= xp.exp(2e-3 * xp.tanh(log_probability.mean() + self.entropy))


def sample(xp: Any, output: Array, noise: Array) -> tuple[Array, Array, Array, Array]:
    """Actions in [-1, 1] and their log probabilities, then the squashed log deviation and the step from the mean."""
    size = noise.shape[1]
    spread = xp.tanh(output[:, size:] / 3)
    log_deviation = 3 * spread - 1.5
    offset = xp.exp(log_deviation) * noise
    action = xp.tanh(output[:, :size] + offset)
    density = -0.5 * noise**2 - log_deviation - xp.log(1.00001 - action**2)
    return action, density @ xp.ones_like(noise[0]) - size * math.log(2 * math.pi) / 2, spread, offset
