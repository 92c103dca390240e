"""TD3: DDPG with twin critics, a delayed actor, and noise on the target's action."""

from posec.schema import Array
from posec_training.learners.ddpg import Ddpg


class Td3(Ddpg):
    critic_count, actor_every = 2, 2
    persistence = 0.0

    def later_action(self, inputs: Array, noise: Array) -> tuple[Array, float]:
        action, _ = super().later_action(inputs, noise)
        return (action + (0.2 * noise).clip(-0.5, 0.5)).clip(-1, 1), 0
