"""Soft actor-critic, sized for a few CPU cores. Inputs arrive normalised."""

import math

import numpy as np

from posec.schema import Array
from posec_training.learners.network import Network

HORIZON = 5
BATCH = 256
_TARGET_RATE = 0.02


class Sac:
    """There is one critic: its normalised layers keep values from running away, as a twin would."""

    def __init__(self, inputs: int, actions: int, width: int, discount: float, rng: np.random.Generator) -> None:
        self.actor = Network([inputs, width, width, 2 * actions], rng)
        self.critic = Network([inputs + actions, width, width, 1], rng, normalised=True)
        self.target = Network([inputs + actions, width, width, 1], rng, normalised=True)
        self.target.values[:] = self.critic.values
        self.temperature = 0.02
        self.discount = discount**HORIZON
        self.entropy = -actions / 2
        self.rng = rng
        self._inputs, self._actions = inputs, actions

    def sample(self, inputs: Array, tape: list | None = None) -> tuple[Array, Array]:
        """Actions in [-1, 1], and their log probabilities."""
        output = self.actor(inputs, tape)
        noise = self.rng.standard_normal((len(inputs), self._actions), np.float32)
        spread = np.tanh(output[:, self._actions :] / 3)
        log_deviation = 3 * spread - 1.5
        offset = np.exp(log_deviation) * noise
        action = np.tanh(output[:, : self._actions] + offset)
        if tape is not None:
            tape.append((spread, offset))
        density = -0.5 * noise**2 - log_deviation - np.log(1.00001 - action**2)
        return action, density.sum(-1) - self._actions * math.log(2 * math.pi) / 2

    def learn(self, batches: Array, rate: float, mix: float, cost: float) -> None:
        """One critic step for each batch of `Replay.sample`, and an actor step for every second.

        `mix` is the second reward's share. Rewards are known to hold -cost * |action|², so the critic learns only
        the rest of the value, and the actor gets that term's exact slope.
        """
        split = self._inputs + self._actions
        for index, batch in enumerate(batches):
            taken, later = batch[:, :split], batch[:, split + 2 :]
            reward = (1 - mix) * batch[:, split] + mix * batch[:, split + 1] + cost * _square(taken[:, self._inputs :])
            action, log_probability = self.sample(later)
            future = self.target(np.concatenate([later, action], axis=1))[:, 0]
            future -= self.temperature * log_probability + cost * _square(action)
            tape: list = []
            error = self.critic(taken, tape) - (reward + self.discount * future)[:, None]
            self.critic.backward(tape, error / len(batch))
            self.critic.descend(rate)
            if index % 2 == 0:
                log_probability = self.actor_gradient(taken[:, : self._inputs], cost)
                self.actor.descend(rate)
                self.temperature *= math.exp(2e-3 * math.tanh(log_probability.mean() + self.entropy))
        self.target.values += (1 - (1 - _TARGET_RATE) ** len(batches)) * (self.critic.values - self.target.values)

    def actor_gradient(self, inputs: Array, cost: float) -> Array:
        """Fill the gradient of mean(temperature * log probability - value), and return the log probabilities."""
        actor_tape: list = []
        critic_tape: list = []
        action, log_probability = self.sample(inputs, actor_tape)
        spread, offset = actor_tape.pop()
        value = self.critic(np.concatenate([inputs, action], axis=1), critic_tape)
        uphill = self.critic.backward(critic_tape, np.ones_like(value), slice(self._inputs, -1))
        uphill -= 2 * cost * action
        at_mean = 2 * self.temperature * action - uphill * (1 - action**2)
        at_spread = (at_mean * offset - self.temperature) * (1 - spread**2)
        self.actor.backward(actor_tape, np.concatenate([at_mean, at_spread], axis=1) / len(inputs))
        return log_probability

    def state(self) -> dict[str, Array]:
        networks = {name: getattr(self, name).state for name in ("actor", "critic", "target")}
        return networks | {"scalars": np.array([self.temperature, self.actor.steps, self.critic.steps])}

    def restore(self, state: dict[str, Array]) -> None:
        for name in ("actor", "critic", "target"):
            getattr(self, name).state[:] = state[name]
        self.temperature, self.actor.steps, self.critic.steps = state["scalars"].tolist()


def _square(actions: Array) -> Array:
    return np.vecdot(actions, actions)
