"""Hit a ball so that it slides to a goal beyond the arm's reach."""

import mujoco
import numpy as np

from posec.model.kinematics import length
from posec.schema import Array
from posec_sim.tasks.push import Push
from posec_sim.tasks.task import State, distance, nearness

_STRUCK = 0.1  # m between wrist and ball


class Strike(Push):
    shaped_effort_cost = 0.002
    effort_in_torque = True

    def build(self, spec: mujoco.MjSpec) -> None:
        super().build(spec)
        for turn in (-0.785, 0, 0.785):
            place, quat = (
                [-0.075 * np.sin(turn), 0.075 * np.cos(turn), 0.04],
                [np.cos(turn / 2), 0, 0, np.sin(turn / 2)],
            )
            self.add_wall(spec, pos=place, quat=quat, size=[0.032, 0.001, 0.04])

    def begin(self) -> None:
        self._struck, self._from = np.array([False]), np.zeros(3)

    def follow(self, state: State) -> None:
        self._from = np.where(self._struck[:, None], self._from, state.hand)
        self._struck = self._struck | (distance(state.hand, state.object) < _STRUCK)

    def hints(self, state: State) -> Array:
        foreseen = self._foreseen(state)
        return np.column_stack(
            [state.velocity, 3 * state.miss, 3 * foreseen, 2 * nearness(foreseen, self.config.radius)]
        )

    def reward(self, state: State) -> Array:
        """Gym's: the closest that the ball has come, and its distance from the wrist, or from where that struck it."""
        closest = np.hypot(state.miss, (state.object - state.goal)[:, 2])
        return -3 * closest - 0.5 * distance(state.object, self._from) - self.effort_cost * state.effort

    def shaped_reward(self, state: State) -> Array:
        """Pays at once for where the ball is bound. Until it moves, the hand is drawn towards it."""
        miss, radius = self._foreseen(state), self.config.radius
        waiting = length(state.object[:, :2] - (self.puck.place or 0)) < 0.02
        approach = np.where(waiting, distance(state.hand, state.object), 0)
        hit = 1 / (1 + (miss / radius) ** 4)
        return nearness(miss, radius) / 2 + hit - 2 * miss - approach - self.shaped_effort_cost * state.effort

    def _foreseen(self, state: State) -> Array:
        """The miss that the episode would end with, if nothing touched the ball again."""
        puck, wanted = self.puck, (state.goal - state.object)[:, :2]
        path = state.velocity[:, :2] * (np.mean(puck.mass) + puck.slide_armature) / (puck.slide_damping or np.inf)
        share = np.clip((wanted * path).sum(-1) / ((path**2).sum(-1) + 1e-9), 0, 1)
        return np.minimum(state.miss, distance(share[:, None] * path, wanted))
