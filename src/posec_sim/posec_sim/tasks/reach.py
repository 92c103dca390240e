"""Bring the hand to a point, and keep it there."""

import numpy as np

from posec.schema import Array
from posec_sim.tasks.task import State, Task, distance

_CALMING = 0.5  # for each unit of effort. With less, a stiff arm learns to swing to and fro around the goal


class Reach(Task):
    @property
    def shaped_effort_cost(self) -> float:
        return self.effort_cost + _CALMING * (not self.robot.layout.sees_joints)

    def reward(self, state: State) -> Array:
        return -distance(state.hand, state.goal) - self.effort_cost * state.effort

    def shaped_reward(self, state: State) -> Array:
        miss = distance(state.hand, state.goal)
        return -4 * miss + np.exp(-miss / (3 * self.config.radius)) - self.shaped_effort_cost * state.effort
