"""One MuJoCo model for each arm of a family, with its table, task and motors."""

import mujoco
import numpy as np

from posec.model.kinematics import matvec
from posec.model.parameters import Payload
from posec.model.robot import Robot
from posec.schema import Array
from posec_sim.drivers import driver_of
from posec_sim.tasks import Task
from posec_sim.tasks.task import ROD

_CAPSULE = mujoco.mjtGeom.mjGEOM_CAPSULE
_LOOK = {"contype": 0, "conaffinity": 0, "density": 0, "rgba": [0.85, 0.86, 0.9, 1]}


class Scene:
    """With `compensated`, the driver holds up the model's links, but not what they weigh beyond that."""

    def __init__(self, robot: Robot, arm_xml: str, task: Task, timestep: float, compensated: bool) -> None:
        self.robot, self.task, self.driver = robot, task, driver_of(robot)
        self.compensated = compensated or self.driver.always_compensates
        config = robot.config
        self.spec = spec = mujoco.MjSpec.from_string(arm_xml)
        spec.option.timestep = timestep
        spec.memory = 200_000
        # With one arm and one object, finding islands costs more than it saves.
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND.value
        self._bare = [not spec.body(joint).geoms for joint in self.robot.joints]
        world = spec.worldbody
        sun = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        world.add_light(type=sun, pos=[0.3, -0.3, 3], dir=[0, 0.1, -1], diffuse=[0.4] * 3, specular=[0] * 3)
        spec.visual.headlight.ambient = [0.35] * 3
        world.add_geom(
            name="table",
            type=mujoco.mjtGeom.mjGEOM_PLANE,
            pos=[0, 0, config.task.table],
            size=[0, 0, 0.1],
            rgba=[0.93, 0.9, 0.84, 1],
            condim=1,
            margin=0.002 * (config.arm.tool_radius is None),
            contype=0,
            conaffinity=3,
        )
        if config.arm.tool_radius is not None:
            for geom in spec.geoms[1:]:
                geom.contype = 0
        for joint, torque in zip(self.robot.joints, config.limits.torque, strict=True):
            spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=[-torque, torque])
        self.driver.set_options(spec)
        task.build(spec)

    def model(self, arm: Array, rng: np.random.Generator, looks: bool = False) -> mujoco.MjModel:
        """Without `looks`, shapes that never collide are left out, and only their weight stays: that steps faster."""
        robot, spec = self.robot, self.spec.copy()
        n, effects = len(robot.joints), robot.family.effects(arm)
        self._shape(spec, arm, float(effects.payload))
        self.task.vary(spec, rng)
        for joint, mass in zip(robot.joints, effects.mass, strict=True):
            body = spec.body(joint)
            body.gravcomp = self.compensated * any(robot.gravity) / mass
            body.mass, body.fullinertia = body.mass * mass, body.fullinertia * mass
            for geom in body.geoms if mass != 1 else ():
                geom.density, geom.mass = geom.density * mass, geom.mass * mass
        spec.compiler.discardvisual = not looks
        model = spec.compile()
        model.dof_damping[:n] *= effects.damping
        model.dof_frictionloss[:n] *= effects.friction
        self.driver.set_motors(model, effects.gain * effects.servo_gain)
        return model

    def _shape(self, spec: mujoco.MjSpec, arm: Array, payload: float) -> None:
        """Set link lengths, and fit the tool and the payload."""
        robot, config = self.robot, self.robot.config
        placed = robot.chain.of(arm).origins
        origins = placed[:, :3, 3]
        for i, joint in enumerate(robot.joints):
            body = spec.body(joint)
            change = origins[i] - body.pos
            if robot.chain.tilted:
                mujoco.mju_mat2Quat(body.quat, placed[i, :3, :3].ravel())
            if (geom := spec.geom(f"{joint}_link")) is not None and change.any():
                geom.size[1] += (np.linalg.norm(origins[i]) - np.linalg.norm(body.pos)) / 2
                geom.pos += change / 2
            body.pos = origins[i]
        flange = spec.site("hand").pos.copy()
        spec.site("hand").pos = origins[-1]
        ends = [*origins[1:-1], flange]
        radius = 0.04 * np.linalg.norm(robot.chain.origins[:, :3, 3], axis=-1).sum()
        _add_rod(spec.worldbody, origins[0] * [1, 1, 0] + [0, 0, config.task.table], origins[0], radius, **_LOOK)
        for i, joint in enumerate(robot.joints):
            if self._bare[i]:
                _add_rod(spec.body(joint), np.zeros(3), ends[i], radius * (1 - 0.06 * i), **_LOOK)
        last = spec.body(robot.joints[-1])
        if (size := config.arm.tool_radius) is not None:
            # The rod's rounded end stops at the hand's point. Its weight is part of the payload.
            axis = matvec(robot.chain.origins[-1, :3, :3], np.array(config.arm.tool_axis, float))
            end = origins[-1] - size * axis / np.linalg.norm(axis)
            rod = {"contype": 1, "conaffinity": 0, "density": 0, "friction": [0.3, 0, 0], "priority": 1}
            _add_rod(last, flange, end, size, name=ROD, rgba=[0.2, 0.22, 0.26, 1], **rod)
        if robot.family.of_kind(Payload).any():
            mass = max(payload, 1e-6)
            load = last.add_body(name="payload", pos=(flange + origins[-1]) / 2, mass=mass, ipos=[0, 0, 0])
            load.inertia, load.explicitinertial = [mass * 1e-3] * 3, True


def _add_rod(body: mujoco.MjsBody, start: Array, end: Array, radius: float, **look: object) -> None:
    # A capsule needs some length, and every arm of a family needs the same geoms.
    end = end if np.linalg.norm(end - start) > 1e-4 else start + np.array([0, 0, 1e-3])
    body.add_geom(type=_CAPSULE, fromto=[*start, *end], size=[radius, 0, 0], **look)
