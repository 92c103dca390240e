"""DDPG: a deterministic actor that climbs its critic, and explores by noise on its actions or on its parameters."""

import math
from collections.abc import Callable

import numpy as np

from posec.schema import Array
from posec_training.learners.network import Network
from posec_training.learners.off_policy import BATCH, OffPolicy
from posec_training.learners.problem import act_as

NOISE = 0.25  # the deviation of actions, by either kind of noise
_COPIES = 16  # at most, of the actor under parameter noise


class Ddpg(OffPolicy):
    kept: tuple[str, ...] = (*OffPolicy.kept, "slow_actor", "parameter_noise")
    rate, actor_every = 1e-3, 1
    persistence = 0.85  # of action noise from step to step, which makes it an Ornstein-Uhlenbeck process

    def build(self, rng: np.random.Generator) -> None:
        super().build(rng)
        self.slow_actor = Network(self.actor.sizes, np.random.default_rng(0), self.activation, self.device)
        self.slow_actor.values[:] = self.actor.values
        self.followers.append((self.slow_actor, self.actor))
        self.parameter_noise = np.array(0.05)

    def explorer(self, rng: np.random.Generator) -> Callable[[Array], Array]:
        if self.settings.noise == "parameter":
            return self._perturbed(rng)
        noise = rng.standard_normal((self.problem.count, self.problem.actions))

        def act(inputs: Array) -> Array:
            noise[:] = self.persistence * noise + (1 - self.persistence**2) ** 0.5 * rng.standard_normal(noise.shape)
            return (np.tanh(self.on_cpu(inputs)) + NOISE * noise).clip(-1, 1)

        return act

    def later_action(self, inputs: Array, noise: Array) -> tuple[Array, float]:
        return self.xp.tanh(self.slow_actor(inputs)), 0

    def actor_gradient(self, seen: Array, noise: Array, cost: Array) -> None:
        tape: list = []
        action = self.xp.tanh(output := self.actor(seen[:, : self.problem.inputs], tape))
        # The small pull on the output keeps tanh from saturating for good.
        self.actor.backward(tape, (1e-3 * output - self.uphill(seen, action, cost) * (1 - action**2)) / len(seen))

    def _perturbed(self, rng: np.random.Generator) -> Callable[[Array], Array]:
        """The noise's size adapts, so that it moves actions on replayed states by about `NOISE`."""
        actor, copies = self.on_cpu, math.gcd(self.problem.count, _COPIES)
        noise = rng.standard_normal((copies, len(actor.values)), np.float32)
        size = self.problem.inputs
        inputs = (
            self.replay.sample(rng, 1, BATCH)[..., :size] if len(self.replay) else rng.uniform(-1, 1, (1, BATCH, size))
        )
        for _ in range(3):
            change = np.tanh(actor(inputs, values=actor.values + self.parameter_noise * noise)) - np.tanh(actor(inputs))
            self.parameter_noise *= min(NOISE / (np.sqrt((change**2).mean()) + 1e-9), 4) ** 0.5
        members = (actor.values + self.parameter_noise * noise).astype(np.float32)
        return lambda inputs: act_as(actor, members, inputs)
