"""Throw a ball from a cup into a box."""

import mujoco
import numpy as np

from posec.model.kinematics import length
from posec.schema import Array
from posec_sim.tasks.push import Push
from posec_sim.tasks.task import State, distance, nearness

_FLAT = 3.0  # m/s along the table
_RIM = 0.07  # m above the table. A flat throw that is aimed any lower meets the box's near wall


class Throw(Push):
    effort_cost = 0.002
    shaped_effort_cost = 0.00005
    effort_in_torque = True

    def build(self, spec: mujoco.MjSpec) -> None:
        super().build(spec)
        ball = spec.geom("object")
        ball.condim, ball.margin, spec.option.cone = 1, 0.002, mujoco.mjtCone.mjCONE_PYRAMIDAL
        spec.body("goal").geoms[0].rgba[3] = 0
        self.add_wall(spec, pos=[0, 0, 0.005], size=[0.075, 0.075, 0.001])
        for x, y in ((1, 0), (0, 1), (-1, 0), (0, -1)):
            self.add_wall(
                spec, pos=[0.075 * x, 0.075 * y, 0.034], size=[0.001 if x else 0.075, 0.001 if y else 0.075, 0.03]
            )
            corner = [0.073 * (x - y), 0.073 * (x + y), 0.03375]
            self.add_wall(spec, type=mujoco.mjtGeom.mjGEOM_CAPSULE, pos=corner, size=[0.005, 0.02625, 0])

    def hints(self, state: State) -> Array:
        off = self._foreseen(state)
        return np.column_stack([state.velocity / 2, state.landed, 2 * off, 2 * nearness(off, self.config.radius)])

    def reward(self, state: State) -> Array:
        """The paper's."""
        return -state.miss - self.effort_cost * state.effort

    def shaped_reward(self, state: State) -> Array:
        """Pays at once for where the ball is bound."""
        miss, radius = self._foreseen(state), self.config.radius
        # In the base's frame, nothing else would keep the arm from flailing once the ball is down.
        after = state.landed * ((miss < radius) / 2 - self.effort_cost / 2 * state.effort)
        # A quick, flat throw is easier to learn than a lob, and more often skips out of the box.
        lob = ~state.landed * np.clip(_FLAT - length(state.velocity[:, :2]), -1, 1) / 2
        return nearness(miss, radius) * (1 + lob) + after - 1.5 * miss - self.shaped_effort_cost * state.effort

    def _foreseen(self, state: State) -> Array:
        """The miss that the episode would end with, if the ball flew freely from now on."""
        fall, rise = -self.robot.gravity[2], state.velocity[:, 2]
        height = (state.object[:, 2] - self.config.table - _RIM - self.puck.radius).clip(0)
        flight = (rise + np.sqrt(rise**2 + 2 * fall * height)) / fall
        landing = state.object + state.velocity * flight[:, None]
        return np.where(state.landed, state.miss, distance(landing[:, :2], state.goal[:, :2])).clip(0, 2)
