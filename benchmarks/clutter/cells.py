"""Cluttered cells, and a judge that knows the arm's true meshes and nothing of its capsules."""

from pathlib import Path

import mujoco
import numpy as np

from posec.errors import PosecError
from posec.model.robot import Robot
from posec.model.shapes import Obstacle
from posec.model.transforms import from_euler, quaternion
from posec.safety.clearance import Space

_SHAPES = {"box": mujoco.mjtGeom.mjGEOM_BOX, "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER}


def draw_obstacles(robot: Robot, rng: np.random.Generator, count: int) -> dict[str, Obstacle]:
    """A wall, and then posts and boxes within the arm's reach. None is in the way of the start pose."""
    found: dict[str, Obstacle] = {}
    while len(found) < count:
        angle = rng.uniform(-np.pi, np.pi)
        outwards = np.array([np.cos(angle), np.sin(angle), 0])
        place = outwards * rng.uniform(0.35, 0.9)
        if not found:
            shape = {"shape": "plane", "position": outwards * rng.uniform(0.5, 0.9), "normal": -outwards}
        elif rng.random() < 0.4:
            height = rng.uniform(0.3, 1.2)
            place[2] = height / 2
            shape = {"shape": "cylinder", "position": place, "radius": rng.uniform(0.01, 0.06), "height": height}
        else:
            place[2] = rng.uniform(0.1, 1.1)
            sides, turn = rng.uniform(0.02, 0.35, 3), rng.uniform(-np.pi, np.pi, 3)
            shape = {"shape": "box", "position": place, "size": sides, "rpy": turn}
        obstacle = Obstacle(**{key: np.asarray(value).tolist() for key, value in shape.items()})
        try:
            clearance = Space(robot, {"new": obstacle}).clearance(None)
        except PosecError:
            continue
        if clearance and clearance.at(robot.start).min() > 0:
            found[f"{obstacle.shape}_{len(found)}"] = obstacle
    return found


class Meshes:
    """`model` is an MJCF file of the bundle's arm. MuJoCo finds the contacts of its collision meshes and its rod."""

    def __init__(self, model: Path, robot: Robot, obstacles: dict[str, Obstacle]) -> None:
        spec, self._robot = mujoco.MjSpec.from_file(str(model)), robot
        for geom in [geom for geom in spec.geoms if not (geom.contype or geom.conaffinity)]:
            spec.delete(geom)
        for mesh in [mesh for mesh in spec.meshes if mesh.name not in {geom.meshname for geom in spec.geoms}]:
            spec.delete(mesh)
        last = spec.joint(robot.joints[-1]).parent
        last.add_geom(name="rod", type=mujoco.mjtGeom.mjGEOM_CAPSULE, size=[0.01, 1, 0], density=0)
        spec.worldbody.add_geom(name="table", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        for name, obstacle in obstacles.items():
            geom = spec.worldbody.add_geom(name=name, pos=obstacle.position)
            if obstacle.normal:
                geom.type, geom.size = mujoco.mjtGeom.mjGEOM_PLANE, [0, 0, 1]
                mujoco.mju_quatZ2Vec(geom.quat, np.array(obstacle.normal))
            else:
                geom.type, geom.quat = (
                    _SHAPES[obstacle.shape],
                    np.roll(quaternion(from_euler(np.array(obstacle.rpy))), 1),
                )
                geom.size = np.divide(obstacle.size or (2 * obstacle.radius, obstacle.height, 0), 2)
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE.value
        self._model = spec.compile()
        # MuJoCo would else ignore a new position of a geom that was compiled at its body's origin.
        self._model.geom_sameframe[:] = 0
        self._data = mujoco.MjData(self._model)

    def set_arm(self, arm: np.ndarray) -> None:
        """Its rod, which must run along the last link's z axis, and its table."""
        robot, model = self._robot, self._model
        kinematics, radius = robot.chain.of(arm), robot.config.arm.tool_radius
        flange, tip = robot.chain.origins[-1, :3, 3], kinematics.origins[-1, :3, 3] - [0, 0, radius]
        model.geom("rod").pos, model.geom("rod").size = (flange + tip) / 2, [radius, (tip - flange)[2] / 2, 0]
        model.geom("table").pos = [0, 0, robot.config.task.table + kinematics.table_rise]
        self._data = mujoco.MjData(model)

    def contact(self, angles: np.ndarray) -> str:
        """The names of two things that touch at these true angles, or nothing."""
        model, data = self._model, self._data
        data.qpos[:] = angles
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        return " and ".join(model.geom(geom).name for geom in data.contact.geom[0]) if data.ncon else ""
