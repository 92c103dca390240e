"""Push a puck to a goal on the table."""

import mujoco
import numpy as np

from posec.config import Puck
from posec.errors import PosecError
from posec.schema import Array
from posec_sim.tasks.task import State, Task, distance, nearness


class Push(Task):
    """The puck is a free body with friction or, with `slide_damping`, the paper's: two damped slides."""

    has_object = True
    effort_cost = 0.1

    @property
    def puck(self) -> Puck:
        assert self.config.object is not None
        return self.config.object

    @property
    def height(self) -> float:
        return self.config.table + self.puck.height / 2

    def build(self, spec: mujoco.MjSpec) -> None:
        super().build(spec)
        puck = self.puck
        body = spec.worldbody.add_body(name="object", pos=[0, 0, self.height])
        geom = body.add_geom(name="object", type=mujoco.mjtGeom.mjGEOM_CYLINDER, rgba=[1, 0.75, 0.15, 1])
        geom.size, geom.conaffinity = [puck.radius, puck.height / 2, 0], 1
        if puck.slide_damping is None:
            body.add_freejoint()
            geom.contype = 2
            spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
            return
        geom.contype, geom.condim, geom.margin = 0, 1, 0.002
        for axis in np.eye(3)[:2]:
            joint = body.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis, armature=0.04)
            joint.damping[0] = puck.slide_damping

    def vary(self, spec: mujoco.MjSpec, rng: np.random.Generator) -> None:
        spec.geom("object").mass = rng.uniform(*self.puck.mass)
        # MuJoCo takes the greater friction of two geoms.
        spec.geom("object").friction[0] = spec.geom("table").friction[0] = rng.uniform(*self.puck.friction)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        goals, _ = super().draw(rng, count)
        least, most = np.transpose(self.puck.offset)
        offsets = rng.uniform(least, most, (40 * count + 400, 2))
        low, high = self.puck.distance
        away = np.linalg.norm(offsets, axis=-1)
        offsets = offsets[(low < away) & (away <= high)][:count]
        if len(offsets) < count:
            raise PosecError("task.object: hardly any `offset` lies at a `distance` from the goal")
        rest = [self.height, 1, 0, 0, 0] if self.puck.slide_damping is None else []
        return goals, np.hstack([goals[:, :2] + offsets, np.tile(rest, (count, 1))])

    def locate(self, qpos: Array) -> Array:
        return np.column_stack([qpos, np.full(len(qpos), self.height)])[:, :3]

    def reward(self, state: State) -> Array:
        """The paper's."""
        distances = distance(state.object, state.goal) + 0.5 * distance(state.object, state.hand)
        return -distances - self.effort_cost * state.effort

    def shaped_reward(self, state: State) -> Array:
        """Pulls the hand to the spot behind the puck, which closes in as the puck nears the goal."""
        away = (state.object - state.goal) * [1, 1, 0]
        miss = np.linalg.norm(away, axis=-1)
        behind = state.object + 1.5 * self.puck.radius * away / np.maximum(miss, self.config.radius)[:, None]
        progress = 0.5 * nearness(miss, self.config.radius) - 4 * miss - distance(state.hand, behind)
        return progress - self.effort_cost * state.effort
