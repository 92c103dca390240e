"""From a user's model to the plain arm that is simulated.

The plain arm has one body for each joint, named after it, with its frame on the joint.
"""

from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import mujoco
import numpy as np

from posec.errors import PosecError, unknown
from posec.model.transforms import transform
from posec.schema import Array

HINGE, SLIDE = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)
SHAPES = {2: "sphere", 3: "capsule", 4: "ellipsoid", 5: "cylinder", 6: "box"}
LOCKED_PLAY = 1e-9  # rad or m: MuJoCo takes no range whose ends are the same
_TAKEN = ("world", "goal", "object", "payload")  # bodies of the scene


def joints_to(model: mujoco.MjModel, body: int) -> list[int]:
    """The hinges and slides between the world and `body`, base first."""
    own = [int(j) for j in np.flatnonzero(model.jnt_bodyid == body) if model.jnt_type[j] in (HINGE, SLIDE)]
    return joints_to(model, model.body_parentid[body]) + own if body else []


def is_locked(model: mujoco.MjModel, joint: int) -> bool:
    return bool(model.jnt_limited[joint] and np.ptp(model.jnt_range[joint]) < 2 * LOCKED_PLAY)


def refuse_unfit_joint(spec: mujoco.MjSpec, model: mujoco.MjModel, name: str) -> None:
    """For one of the arm's own. The same flaw does no harm in a joint that is held."""
    if spec.text(f"mimic:{name}"):
        raise PosecError(f"arm.joints: {name} mimics another joint. Only a gripper's joints may do that")
    if flaw := spec.text(f"flaw:{name}"):
        raise PosecError(flaw.data)
    if is_locked(model, model.joint(name).id):
        raise PosecError(f"arm.joints: {name} is locked, since its two limits are the same. Leave it out")
    if name in _TAKEN:
        raise PosecError(f"a joint is named {name}, as a part of the simulated scene is. Rename it in the model")


class Resting:
    """A model with the arm's `joints` at zero, and every other joint held as near to zero as its limits allow.

    `poses` has each body's pose, and `frames` that of the plain arm's body for each of `joints`. `carrier` says which
    of `joints` is the last to move each body, or -1.
    """

    def __init__(self, model: mujoco.MjModel, joints: list[int]) -> None:
        self.model, self.joints = model, joints
        self.data = data = mujoco.MjData(model)
        limited = model.jnt_limited.astype(bool) & np.isin(model.jnt_type, (HINGE, SLIDE))
        places = model.jnt_qposadr[limited]
        data.qpos[places] = data.qpos[places].clip(*model.jnt_range[limited].T)
        data.qpos[model.jnt_qposadr[joints]] = 0
        mujoco.mj_kinematics(model, data)
        self.poses = transform(data.xpos, data.xmat.reshape(-1, 3, 3))
        self.frames = [_pose(data.xmat[model.jnt_bodyid[j]], data.xanchor[j]) for j in joints]
        self.carrier = [
            max((joints.index(j) for j in joints_to(model, b) if j in joints), default=-1) for b in range(model.nbody)
        ]


def plain_arm(spec: mujoco.MjSpec, joints: list[str], hand: str, **stated: list[float]) -> str:
    """Every joint that is not in `joints` is held, and its links are merged into the one that carries them.

    `stated` replaces the joints' armature, damping or frictionloss.
    """
    model = spec.compile()
    bodies = [model.body(i).name for i in range(1, model.nbody)]
    if hand not in bodies:
        raise PosecError(f"arm.hand: {unknown('link', hand, filter(None, bodies))}")
    path = [model.joint(j).name for j in joints_to(model, model.body(hand).id)]
    for name in joints:
        if name not in path:
            raise PosecError(f"arm.joints: between the base and {hand}, {unknown('joint', name, path)}")
        refuse_unfit_joint(spec, model, name)
    if joints != [name for name in path if name in joints]:
        raise PosecError(f"arm.joints: list each once, from base to hand: {', '.join(path)}")
    ids = [model.joint(name).id for name in joints]
    resting = Resting(model, ids)
    data, carrier = resting.data, resting.carrier

    root = Element("mujoco", model="arm")
    SubElement(root, "compiler", angle="radian", balanceinertia="true")
    euler = model.opt.integrator == mujoco.mjtIntegrator.mjINT_EULER
    _add(root, "option", gravity=model.opt.gravity, iterations=20, integrator="Euler" if euler else "implicitfast")
    parent, frame = SubElement(root, "worldbody"), np.eye(4)
    for i, j in enumerate(ids):
        previous, frame = frame, resting.frames[i]
        parent = _add(parent, "body", name=joints[i], **_placed(np.linalg.inv(previous) @ frame))
        dof = model.jnt_dofadr[j]
        _add(
            parent,
            "joint",
            name=joints[i],
            type="slide" if model.jnt_type[j] == SLIDE else "hinge",
            axis=model.jnt_axis[j],
            range=model.jnt_range[j] * model.jnt_limited[j],
            **{
                key: stated[key][i] if key in stated else getattr(model, f"dof_{key}")[dof]
                for key in ("armature", "damping", "frictionloss")
            },
        )
        _add_parts(parent, spec, model, data, [b for b in range(model.nbody) if carrier[b] == i], np.linalg.inv(frame))
    tip = model.body(hand).id
    _add(parent, "site", name="hand", **_placed(np.linalg.inv(frame) @ resting.poses[tip]))
    indent(root)
    return tostring(root, encoding="unicode")


def _add_parts(
    link: Element, spec: mujoco.MjSpec, model: mujoco.MjModel, data: mujoco.MjData, bodies: list[int], local: Array
) -> None:
    """Copy the primitive shapes of `bodies`. Shapes keep their density, so that a longer link weighs more."""
    explicit = any(spec.bodies[b].explicitinertial for b in bodies)
    for geom in spec.geoms:
        g = geom.id
        if model.geom_bodyid[g] in bodies and model.geom_type[g] in SHAPES:
            weight = {"density": geom.density} if np.isnan(geom.mass) else {"mass": geom.mass}
            _add(
                link,
                "geom",
                **({"name": geom.name} if geom.name.endswith("_link") else {}),
                type=SHAPES[model.geom_type[g]],
                **_placed(local @ _pose(data.geom_xmat[g], data.geom_xpos[g])),
                **{key: getattr(model, f"geom_{key}")[g] for key in ("size", "rgba", "condim", "margin", "friction")},
                contype=int(bool(model.geom_contype[g] or model.geom_conaffinity[g])),
                conaffinity=0,
                **weight,
            )
    if explicit or link.find("geom") is None:
        poses = np.array([local @ _pose(data.ximat[b], data.xipos[b]) for b in bodies]).reshape(-1, 4, 4)
        masses = model.body_mass[bodies]
        center = masses @ poses[:, :3, 3] / max(masses.sum(), 1e-9)
        inertia = 1e-7 * np.eye(3)
        for pose, mass, moments in zip(poses, masses, model.body_inertia[bodies], strict=True):
            arm, axes = pose[:3, 3] - center, pose[:3, :3]
            inertia += axes * moments @ axes.T + mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        full = inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        _add(link, "inertial", pos=center, mass=max(masses.sum(), 1e-4), fullinertia=full)


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    def text(value: Any) -> str:
        return value if isinstance(value, str) else " ".join(f"{round(x, 12) + 0:.12g}" for x in np.ravel(value))

    return SubElement(parent, tag, {key: text(value) for key, value in attributes.items()})


def rotation_of(quat: Array) -> Array:
    """Of MuJoCo's w, x, y, z."""
    matrix = np.zeros(9)
    mujoco.mju_quat2Mat(matrix, quat)
    return matrix.reshape(3, 3)


def _pose(rotation: Array, position: Array) -> Array:
    return transform(position, rotation.reshape(3, 3))


def _placed(pose: Array) -> dict[str, Array]:
    quat = np.zeros(4)
    mujoco.mju_mat2Quat(quat, pose[:3, :3].ravel())
    return {"pos": pose[:3, 3], "quat": quat}
