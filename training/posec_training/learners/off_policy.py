"""The actor-critic core of SAC, TD3, DDPG and the learners that build on them."""

from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import numpy as np

from posec.schema import Array
from posec_training.learners.actor import Actor
from posec_training.learners.device import CPU
from posec_training.learners.learner import Learner
from posec_training.learners.network import Activation, Network
from posec_training.learners.problem import Played, play
from posec_training.learners.replay import Replay

BATCH = 256
_CHUNK = 8  # updates between moves of the targets


class OffPolicy(Learner):
    """Rewards hold a known cost on squared actions. Critics learn the rest, and the actor gets its exact slope."""

    kept: tuple[str, ...] = ("actor", "critics", "targets", "replay", "owed")
    rate, target_rate = 1.5e-3, 0.02
    critic_count, actor_every, outputs_each = 1, 2, 1
    activation: Activation = "relu"

    def build(self, rng: np.random.Generator) -> None:
        problem, settings, device = self.problem, self.settings, self.device
        self.xp, self._seen, hidden = device.xp, problem.inputs + problem.hints, [settings.width] * 2
        sizes = [problem.inputs, *hidden, self.outputs_each * problem.actions]
        self.actor, self.on_cpu = (Network(sizes, rng, self.activation, each) for each in (device, CPU))
        sizes = [self._seen + problem.actions, *hidden, 1]
        self.critics, self.targets = (
            [Network(sizes, rng, "normalised", device) for _ in range(self.critic_count)] for _ in range(2)
        )
        self.followers = list(zip(self.targets, self.critics, strict=True))
        for target, critic in self.followers:
            target.values[:] = critic.values
        self.replay = Replay(settings.memory, self._seen, problem.actions, settings.discount, settings.lookahead)
        self.owed = np.zeros((), int)
        self._update = device.repeated(self.update)

    @abstractmethod
    def explorer(self, rng: np.random.Generator) -> Callable[[Array], Array]:
        """How `on_cpu` acts in the next episodes."""

    @abstractmethod
    def later_action(self, inputs: Array, noise: Array) -> tuple[Array, Array | float]:
        """The action that the critics' target assumes, and a bonus on its value."""

    @abstractmethod
    def actor_gradient(self, seen: Array, noise: Array, cost: Array) -> None: ...

    def actor_share(self, progress: float) -> float:
        """The actor's learning rate, as a share of the critics'."""
        return 1

    def generation(self, rng: np.random.Generator, progress: float) -> Played:
        """A copy of the actor plays in a thread, while the actor learns from earlier episodes."""
        playing, learning = rng.spawn(2)
        self.on_cpu.values[:] = self.device.get(self.actor.values)
        with ThreadPoolExecutor(1) as physics:
            episodes = physics.submit(play, self.problem, self.explorer(playing), playing)
            self.train(learning, progress, int(self.owed))
        self.remember(played := episodes.result(), learning)
        return played

    def remember(self, played: Played, rng: np.random.Generator) -> None:
        for episodes in self.problem.hindsight(played, rng):
            self.replay.add(episodes)
        self.owed[...] = self.settings.updates * played.live.sum() / self.problem.count

    def train(self, rng: np.random.Generator, progress: float, updates: int) -> None:
        mix, rate = self.mix(progress), (self.settings.learning_rate or self.rate) * min(1, 0.02 + 1.6 * (1 - progress))
        knobs = np.array([rate, rate * self.actor_share(progress), mix, *self.problem.action_cost(mix)], np.float32)
        for _ in range(-(-updates // _CHUNK)):
            noise = rng.standard_normal((_CHUNK + _CHUNK // self.actor_every, BATCH, self.problem.actions), np.float32)
            self._update(self.replay.sample(rng, _CHUNK, BATCH), noise, knobs)

    def update(self, batches: Array, noise: Array, knobs: Array) -> None:
        rate, actor_rate, mix, cost = knobs[0], knobs[1], knobs[2], knobs[3:]
        for index, batch in enumerate(batches):
            taken, wanted = batch[:, : self._seen + self.problem.actions], self.target(batch, noise[index], mix, cost)
            for critic in self.critics:
                tape: list = []
                critic.backward(tape, (critic(taken, tape) - wanted[:, None]) / len(batch))
                critic.descend(rate)
            if index % self.actor_every == 0:
                self.actor_gradient(batch[:, : self._seen], noise[-1 - index // self.actor_every], cost)
                self.actor.descend(actor_rate)
        for target, network in self.followers:
            target.values += (1 - (1 - self.target_rate) ** len(batches)) * (network.values - target.values)

    def target(self, batch: Array, noise: Array, mix: Array, cost: Array) -> Array:
        xp, end = self.xp, self._seen + self.problem.actions
        reward = (1 - mix) * batch[:, end] + mix * batch[:, end + 1] + batch[:, self._seen : end] ** 2 @ cost
        later = batch[:, end + 3 :]
        action, bonus = self.later_action(later[:, : self.problem.inputs], noise)
        both = xp.concatenate([later, action], axis=1)
        value = reduce(xp.minimum, [target(both)[:, 0] for target in self.targets])
        return reward + batch[:, end + 2] * (value + bonus - action**2 @ cost)

    def uphill(self, seen: Array, action: Array, cost: Array) -> Array:
        """The value's slope in the action."""
        tape: list = []
        value = self.critics[0](self.xp.concatenate([seen, action], axis=1), tape)
        return self.critics[0].backward(tape, self.xp.ones_like(value), slice(self._seen, -1)) - 2 * cost * action

    def policy(self) -> Actor:
        *hidden, last = self.on_cpu.layers(self.device.get(self.actor.values))
        return Actor([*hidden, last[:, : self.problem.actions]], self.activation)
