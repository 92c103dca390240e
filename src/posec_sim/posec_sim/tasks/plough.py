"""Push a puck so light that the hand sinks into it, and can only move it slowly."""

from posec.schema import Array
from posec_sim.tasks.push import Push
from posec_sim.tasks.task import State


class Plough(Push):
    standoff = 1.0
    shaped_effort_cost = 0.09

    def hints(self, state: State) -> Array:
        return 10 * state.velocity

    def shaped_reward(self, state: State) -> Array:
        """A step's progress is too small for a critic to see in positions, so the puck's speed is paid for as well."""
        closing = -(state.velocity[:, :2] * self.away(state)[:, :2]).sum(-1)
        return super().shaped_reward(state) + 2 * state.miss + 10 * closing
