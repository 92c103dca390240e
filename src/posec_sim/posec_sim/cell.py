"""From a configuration file to what a simulation is built from."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import mujoco
import numpy as np

from posec.bundle import Bundle
from posec.bundle.manifest import ARM_FILE
from posec.errors import PosecError, unknown
from posec.files import read_yaml
from posec.model.config_file import CellDefaults, ConfigFile, parse_config_file
from posec.model.family import expand
from posec.model.kinematics import Link
from posec.model.parameters import Effects, Gain
from posec.model.robot import Robot
from posec.model.training_settings import Training
from posec.schema import Array, Vector
from posec_sim.model_file import read_model
from posec_sim.plain_arm import SLIDE, plain_arm, rotation_of
from posec_sim.scene import Scene
from posec_sim.tasks import task_class

ASSETS = Path(__file__).parent / "assets"


@dataclass(frozen=True)
class Cell:
    """The robot, its plain arm as MJCF, and the URDF that this came from, if any.

    `cell_defaults` and `provenance`, which holds the training settings, go into a bundle that is made for it.
    """

    robot: Robot
    arm_xml: str
    urdf: str | None
    cell_defaults: CellDefaults
    provenance: dict[str, Any]

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        manifest = bundle.manifest
        return cls(bundle.robot, bundle.files[ARM_FILE].decode(), None, manifest.cell_defaults, manifest.provenance)

    @cached_property
    def training(self) -> Training:
        return Training.of_provenance(self.provenance)

    def with_settings(self, **sections: dict[str, Any]) -> Self:
        """Replace keys of the configuration's sections, where a value is given."""
        given = {name: {k: v for k, v in values.items() if v is not None} for name, values in sections.items()}
        data, provenance = self.robot.model_dump(), self.provenance
        if training := given.pop("training", None):
            changed = Training.parse(self.training.model_dump() | training, "settings: training")
            provenance = provenance | {"training": changed.model_dump()}
        for section, values in given.items():
            data["config"][section] |= values
        return replace(self, robot=Robot.parse(data, "settings"), provenance=provenance)


def find_config(task: str | Path) -> Path:
    """The file of a shipped task, or the path itself."""
    shipped = {path.stem: path for path in sorted(ASSETS.glob("*.yaml"))}
    path = shipped.get(str(task), Path(task).expanduser())
    if not path.exists():
        raise PosecError(f"{unknown('task', str(task), shipped)}, or the path of a YAML file")
    return path


def load_cell(task: str | Path) -> Cell:
    path = find_config(task)
    file = parse_config_file(read_yaml(path), path)
    try:
        return make_cell(file, path.parent)
    except PosecError as error:
        raise PosecError(f"{path}: {error}") from None


def make_cell(file: ConfigFile, folder: Path) -> Cell:
    """`folder` is where a relative `arm.model` is looked for."""
    task_class(file.config)
    return cell_from_model(file, read_model(folder / Path(file.model).expanduser(), file.arguments))


def cell_from_model(file: ConfigFile, spec: mujoco.MjSpec) -> Cell:
    config, arm = file.config, file.config.arm
    stated = {"armature": arm.armature, "damping": arm.damping, "frictionloss": arm.friction}
    xml = plain_arm(spec, arm.joints, arm.hand, **{key: values for key, values in stated.items() if values})
    source = spec.text("urdf")
    model = mujoco.MjModel.from_xml_string(xml)
    n = model.njnt
    links = read_links(model, arm.hand_offset)
    for joint, link, angle in zip(arm.joints, links, arm.start, strict=False):
        if link.range and not link.range[0] <= angle <= link.range[1]:
            raise PosecError(f"arm.start: {joint} is {angle:g}, outside the model's range {list(link.range)}")
    parameters = expand(config, [float(np.linalg.norm(link.position)) for link in links])
    friction = model.dof_frictionloss * Effects(parameters, n, np.array([p.high for p in parameters])).friction
    robot = Robot(
        config=config,
        links=links,
        parameters=parameters,
        gravity=model.opt.gravity.tolist(),
        inertia=[1] * n,
        least_inertia=[1] * n,
        friction=friction.tolist(),
    )
    robot, provenance = robot.model_copy(update=_inertias(robot, xml)), {"training": file.training.model_dump()}
    return Cell(robot, xml, source and source.data, file.cell_defaults, provenance)


def read_links(model: mujoco.MjModel, hand_offset: Array | Vector) -> list[Link]:
    """The links of a plain arm, and then its hand."""
    links = [
        Link(
            position=model.body_pos[i + 1].tolist(),
            rotation=rotation_of(model.body_quat[i + 1]).tolist(),
            axis=model.jnt_axis[i].tolist(),
            slides=bool(model.jnt_type[i] == SLIDE),
            range=model.jnt_range[i].tolist() if model.jnt_limited[i] else None,
            mass=model.body_mass[i + 1],
            center_of_mass=model.body_ipos[i + 1].tolist(),
        )
        for i in range(model.njnt)
    ]
    hand, turn = model.site("hand"), rotation_of(model.site("hand").quat)
    return [*links, Link(position=(hand.pos + turn @ hand_offset).tolist(), rotation=turn.tolist())]


def _inertias(robot: Robot, xml: str) -> dict[str, list[float]]:
    """Measure the family's middle arm at the start pose, and its smallest arm in many poses."""
    rng, family, n = np.random.default_rng(0), robot.family, len(robot.joints)
    task = task_class(robot.config)(robot)
    # Rules that hardly any arm or scene passes fail here, before training does.
    family.draw(rng, 1, reachable=True)
    task.draw(rng, 1)
    scene = Scene(robot, xml, task, robot.config.control.timestep, compensated=True)
    middle = scene.model(family.center, rng)
    smallest = scene.model(liveliest := family.from_unit(np.where(family.of_kind(Gain), 1.0, -1.0)), rng)
    low, high = robot.ranges.clip(-np.pi, np.pi)
    poses = rng.uniform(low, high, (100, n))
    ease = np.max([np.linalg.inv(mass_matrix(smallest, pose)).diagonal() for pose in poses], axis=0)
    gain = scene.driver.torque_gain(family.effects(liveliest).gain)
    return {
        "inertia": mass_matrix(middle, robot.start).diagonal().tolist(),
        "least_inertia": (1 / ease / gain).tolist(),
    }


def mass_matrix(model: mujoco.MjModel, angles: Array) -> Array:
    data, n = mujoco.MjData(model), len(angles)
    data.qpos[:n] = angles
    mujoco.mj_forward(model, data)
    matrix = np.zeros((n, model.nv))
    for row, unit in zip(matrix, np.eye(model.nv), strict=False):
        mujoco.mj_mulM(model, data, row, unit)
    return matrix[:, :n]
