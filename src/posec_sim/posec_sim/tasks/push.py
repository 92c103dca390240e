"""Push a puck to a goal on the table."""

import mujoco
import numpy as np

from posec.errors import PosecError
from posec.model.config import Puck
from posec.model.kinematics import length
from posec.schema import Array
from posec_sim.tasks.task import ROD, State, Task, distance, nearness

_LEARNING_EFFORT_COST = 0.03
_WORST = -2.0  # of the shaped reward
_RESTING, _PRESSING = 0.3, 0.7  # radii: a rod rests this far from the puck, and presses this far on from there
_ASIDE = (-1.5, 0.0)  # m: where an object waits until it is put into the hand


class Push(Task):
    """The puck is a free body with friction or, with `slide_damping`, the paper's: two damped slides."""

    has_object = True
    effort_cost = 0.1
    standoff = 1.5  # radii from the puck's centre to where the hand should push it

    @property
    def shaped_effort_cost(self) -> float:
        """The full cost slows learning severalfold, and an arm that rests by itself at the end needs less of it."""
        control = self.robot.config.control
        return _LEARNING_EFFORT_COST if (control.mode, control.frame) == ("effort", "task") else self.effort_cost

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
        shape = mujoco.mjtGeom.mjGEOM_SPHERE if puck.shape == "sphere" else mujoco.mjtGeom.mjGEOM_CYLINDER
        geom = body.add_geom(name="object", type=shape, rgba=[1, 0.75, 0.15, 1])
        geom.size, geom.conaffinity = [puck.radius, puck.height / 2, 0], 1
        if puck.slide_damping is None:
            body.add_freejoint()
            geom.contype = 2
            spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
            return
        geom.contype, geom.condim, geom.margin = 0, 1, 0.002
        for axis in np.eye(3)[:2]:
            joint = body.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis, armature=puck.slide_armature)
            joint.damping[0] = puck.slide_damping

    def vary(self, spec: mujoco.MjSpec, rng: np.random.Generator) -> None:
        spec.geom("object").mass = rng.uniform(*self.puck.mass)
        # MuJoCo takes the greater friction of two geoms.
        spec.geom("object").friction[0] = spec.geom("table").friction[0] = rng.uniform(*self.puck.friction)
        if self.puck.rod_friction and (rod := spec.geom(ROD)) is not None:
            rod.friction[0] = rng.uniform(*self.puck.rod_friction)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        goals, _ = super().draw(rng, count)
        rest = [self.height, 1, 0, 0, 0] if self.puck.slide_damping is None else []
        if self.puck.place or self.puck.held:
            return goals, np.tile([*(self.puck.place or _ASIDE), *rest], (count, 1))
        least, most = np.transpose(self.puck.offset)
        offsets = rng.uniform(least, most, (40 * count + 400, 2))
        low, high = self.puck.distance
        away = np.linalg.norm(offsets, axis=-1)
        offsets = offsets[(low < away) & (away <= high)][:count]
        if len(offsets) < count:
            raise PosecError("task.object: hardly any `offset` lies at a `distance` from the goal")
        return goals, np.hstack([goals[:, :2] + offsets, np.tile(rest, (count, 1))])

    def locate(self, qpos: Array) -> Array:
        return np.concatenate([qpos[:, :3], np.full((len(qpos), 1), self.height)], axis=1)[:, :3]

    def add_wall(self, spec: mujoco.MjSpec, **shape: object) -> None:
        """A frictionless part of the goal, which stops the object and the hand."""
        spec.geom("object").contype |= 4
        look = {"type": mujoco.mjtGeom.mjGEOM_BOX, "rgba": [0.9, 0.25, 0.2, 1]}
        spec.body("goal").add_geom(contype=0, conaffinity=5, condim=1, margin=0.002, **(look | shape))

    def reward(self, state: State) -> Array:
        """The paper's."""
        distances = distance(state.object, state.goal) + 0.5 * distance(state.object, state.hand)
        return -distances - self.effort_cost * state.effort

    def shaped_reward(self, state: State) -> Array:
        """Pulls the hand to the spot behind the puck, which closes in as the puck nears the goal."""
        miss, away = distance(state.object[:, :2], state.goal[:, :2]), self.away(state)
        reward = 0.5 * nearness(miss, self.config.radius) - 4 * miss - self.shaped_effort_cost * state.effort
        if rod := self.robot.config.arm.tool_radius:
            # A puck that rolls away would otherwise drown all else that the critic has to learn.
            return np.maximum(reward + self._rod_reward(state, rod, miss, away), _WORST)
        return reward - distance(state.hand, state.object + self.standoff * self.puck.radius * away)

    def _rod_reward(self, state: State, rod: float, miss: Array, away: Array) -> Array:
        """A rod is steered exactly, so it is led down beside the puck and only then into it."""
        radius, offset = self.puck.radius, state.hand - state.object
        low = np.clip(1.5 - offset[:, 2] / (self.puck.height / 3), 0, 1)
        gap = radius * (1 + _RESTING) + rod - low * np.minimum(miss, _PRESSING * radius)
        spot = away * (gap / np.maximum(length(away), 1e-9))[:, None]
        # MuJoCo's soft contact lets a rod on top of the puck drag it along. A real one would jam.
        on_top = np.clip((radius + rod / 2 - length(offset[:, :2])) / rod, 0, 1)
        on_top = on_top * np.clip(2.5 - offset[:, 2] / (self.puck.height / 2), 0, 1)
        top_speed = self.robot.config.control.hand_speed
        closing = -(state.velocity[:, :2] * away[:, :2]).sum(-1).clip(-top_speed, top_speed) / top_speed
        tipped = np.clip((state.object[:, 2] - self.height) / (self.puck.height / 4), 0, 1)
        return 0.5 * (closing * (1 - on_top) - on_top - tipped) - distance(offset, spot)

    def away(self, state: State) -> Array:
        """The direction from the goal to the puck, which shortens inside the goal."""
        step = (state.object - state.goal) * [1, 1, 0]
        return step / np.maximum(length(step), self.config.radius)[:, None]
