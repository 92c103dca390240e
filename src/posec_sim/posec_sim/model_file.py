"""Reading a URDF, xacro or MJCF file into a MuJoCo specification that needs no other file.

What MuJoCo has no place for travels with the specification, as named text and numbers:

- `urdf`, `frame`: the expanded URDF and its root link
- `default:ARGUMENT`: a xacro argument that was not given
- `guessed:LINK`: why its inertia is a guess
- `mobile:LINK`: it is on a planar or floating joint, which is read as a fixed one
- `mimic:JOINT`, `speed:JOINT`, and `flaw:JOINT`, which says why it cannot be one of the arm's
"""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np
from defusedxml.ElementTree import fromstring

from posec.errors import PosecError
from posec.model.capped import run_capped
from posec.model.joint_range import joint_range
from posec.model.urdf_arm import (
    LARGEST_NUMBER,
    MAX_BODIES,
    MOVING,
    Tree,
    end_of,
    numbers_of,
    origin_of,
    range_of,
    read_xml_with,
)
from posec_sim.inertia import mend_inertia, set_inertial
from posec_sim.plain_arm import HINGE, LOCKED_PLAY, SLIDE

MAX_MESH_BYTES = 100_000_000
MAX_MJCF_SECONDS = 10  # of processor time
# An MJCF file with only these elements cannot ask for more than its own size.
_PLAIN_MJCF = {"mujoco", "compiler", "option", "default", "worldbody", "body", "joint", "inertial", "geom", "site"}
_MOST_PLAIN_ELEMENTS = 2000
_MOBILE = ("planar", "floating")
_PRODUCTS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")


class MissingMesh(NamedTuple):
    link: str
    file: str
    collides: bool


def read_model(path: Path, arguments: dict[str, str] | None = None) -> mujoco.MjSpec:
    """`arguments` are a xacro file's."""
    root, defaults = read_xml_with(path, arguments or {})
    try:
        spec = _from_urdf(root) if root.tag == "robot" else _from_mjcf(path, root)
        for name, value in defaults.items():
            spec.add_text(name=f"default:{name}", data=value or '""')
        _refuse_absurd_numbers(spec.compile())
    except ValueError as error:
        raise PosecError(f"cannot load {path}: {error}") from None
    return spec


def notes_of(spec: mujoco.MjSpec, kind: str) -> dict[str, str]:
    return {text.name.removeprefix(f"{kind}:"): text.data for text in spec.texts if text.name.startswith(f"{kind}:")}


def _refuse_absurd_numbers(model: mujoco.MjModel) -> None:
    for kind, named, columns in (
        ("link", model.body, [model.body_pos, model.body_quat]),
        ("joint", model.joint, [model.jnt_pos, model.jnt_axis]),
        ("site", model.site, [model.site_pos, model.site_quat]),
    ):
        for index in np.flatnonzero(~(np.abs(np.hstack(columns)) <= LARGEST_NUMBER).all(1)):
            raise PosecError(f"{kind} {named(index).name} is not placed by finite numbers of a sensible size")
    if not np.isfinite(model.opt.gravity).all():
        raise PosecError("its gravity is not finite")


def _from_urdf(root: Element) -> mujoco.MjSpec:
    """MuJoCo is given the bare tree, since it refuses a whole file for one part and reads limits in its own way."""
    tree, bare = Tree(root), Element("robot", name="arm")
    if not tree.links:
        raise PosecError("it has no links")
    for kind in ("link", "joint"):
        names = Counter(part.get("name") for part in root.findall(kind))
        for name in (name for name, count in names.items() if count > 1 or not name):
            raise PosecError(f"two {kind}s are named {name}" if name else f"a {kind} has no name")
    for link in tree.links:
        tree.path(link)
        SubElement(bare, "link", name=link)
    for joint in root.findall("joint"):
        origin_of(joint)
        kind = "fixed" if joint.get("type") in _MOBILE else joint.get("type", "")
        copy = SubElement(bare, "joint", name=joint.get("name", ""), type=kind)
        copy.extend(child for child in joint if child.tag in ("parent", "child", "origin", "axis", "dynamics"))
    spec = mujoco.MjSpec.from_string(tostring(bare, encoding="unicode"))
    spec.compiler.fusestatic = False
    spec.compiler.discardvisual = False
    spec.add_text(name="urdf", data=tostring(root, encoding="unicode"))
    spec.add_text(name="frame", data=next(link for link in tree.links if link not in tree.above))
    for joint in root.findall("joint"):
        if joint.get("type") in MOVING:
            _copy_limits(joint, spec)
        elif joint.get("type") in _MOBILE:
            spec.add_text(name=f"mobile:{end_of(joint, 'child')}", data="yes")
    for part in root.findall("link[inertial]"):
        _copy_inertial(part.findall("inertial")[0], spec.body(part.get("name")))
    _complete(spec)
    return spec


def _copy_limits(source: Element, spec: mujoco.MjSpec) -> None:
    name = source.attrib["name"]
    if source.find("mimic") is not None:
        spec.add_text(name=f"mimic:{name}", data="yes")
    try:
        _limit(spec.joint(name), range_of(source))
        torque, speed = (numbers_of(source, "limit", key, "0", np.inf)[0] for key in ("effort", "velocity"))
    except PosecError as error:
        spec.add_text(name=f"flaw:{name}", data=str(error))
        return
    # Zero, negative and huge values all stand for "not known".
    if 0 < torque < LARGEST_NUMBER:
        spec.joint(name).actfrcrange = [-torque, torque]
    if 0 < speed < LARGEST_NUMBER:
        spec.add_numeric(name=f"speed:{name}", data=[speed], size=1)


def _limit(joint: mujoco.MjsJoint, ends: tuple[float, float] | None, unit: float = 1) -> None:
    joint.limited = int(ends is not None)
    joint.range = np.array([ends[0], max(ends[1], ends[0] + LOCKED_PLAY)] if ends else [0, 0]) / unit


def _copy_inertial(source: Element, body: mujoco.MjsBody) -> None:
    """Numbers that cannot be read become a negative mass or inertia, which is then mended like any other."""
    mass, pose, inertia = -1.0, np.eye(4), -np.eye(3)
    with suppress(PosecError):
        mass, pose = numbers_of(source, "mass", "value", "0")[0], origin_of(source)
        xx, yy, zz, xy, xz, yz = (numbers_of(source, "inertia", key, "0")[0] for key in _PRODUCTS)
        inertia = pose[:3, :3] @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ pose[:3, :3].T
    moments, axes = np.linalg.eigh(inertia)
    mujoco.mju_mat2Quat(quat := np.zeros(4), (axes * np.linalg.det(axes)).ravel())
    set_inertial(body, mass, pose[:3, 3], moments, quat)


def _from_mjcf(path: Path, root: Element) -> mujoco.MjSpec:
    """Meshes are dropped once they have given their bodies an inertia."""
    tags = [element.tag for element in root.iter()]
    if len(tags) > _MOST_PLAIN_ELEMENTS or not _PLAIN_MJCF.issuperset(tags):
        run_capped(_try_mjcf, MAX_MJCF_SECONDS, str(path), tostring(root, encoding="unicode"))
    spec, _ = open_mjcf(path, root)
    if spec.meshes:
        model = spec.compile()
        for body in spec.bodies[1:]:
            source = model.body(body.id)
            set_inertial(body, source.mass[0], source.ipos, source.inertia, source.iquat)
        _drop(spec, [geom for geom in spec.geoms if geom.meshname])
        _complete(spec)
    return spec


def _try_mjcf(path: str, text: str) -> None:
    open_mjcf(Path(path), fromstring(text))[0].compile()


def open_mjcf(path: Path, root: Element) -> tuple[mujoco.MjSpec, list[MissingMesh]]:
    """With the meshes that give a body its outline or its mass. `read_model` must have accepted the file."""
    if root.find(".//include") is None and root.find("asset/model") is None:
        spec = mujoco.MjSpec.from_string(tostring(root, encoding="unicode"))
        spec.modelfiledir = f"{path.parent}/"
    else:
        spec = mujoco.MjSpec.from_file(str(path))
    if len(spec.bodies) > MAX_BODIES + 1:
        raise PosecError(f"it has more than the limit of {MAX_BODIES} links")
    for kind, elements in (("link", spec.bodies), ("joint", spec.joints)):
        for index, element in enumerate(elements):
            element.name = element.name or f"{kind}{index}"
    for part in [*spec.geoms, *spec.sites, *spec.meshes, *spec.tendons]:
        part.material = ""
    for element in [*spec.materials, *spec.textures, *spec.pairs, *spec.excludes, *spec.sensors]:
        spec.delete(element)
    folder = path.parent / spec.compiler.meshdir
    lost = {_mesh_name(mesh): mesh.file for mesh in spec.meshes if mesh.file and not _is_mesh(folder / mesh.file)}
    missing = [MissingMesh(g.parent.name, lost[g.meshname], _collides(g)) for g in spec.geoms if g.meshname in lost]
    _drop(spec, [geom for geom in spec.geoms if geom.meshname in lost])
    _drop(spec, [geom for body in spec.bodies for geom in _only_for_looks(body)])
    _check_limits(spec)
    _complete(spec)
    return spec, missing


def _mesh_name(mesh: mujoco.MjsMesh) -> str:
    return mesh.name or Path(mesh.file).stem


def _is_mesh(file: Path) -> bool:
    return os.path.isfile(file) and file.stat().st_size <= MAX_MESH_BYTES


def _collides(geom: mujoco.MjsGeom) -> bool:
    return bool(geom.contype or geom.conaffinity)


def _only_for_looks(body: mujoco.MjsBody) -> list[mujoco.MjsGeom]:
    """These are the large meshes, which take seconds to load."""
    needless = (body.explicitinertial or _is_fixed(body)) and any(map(_collides, body.geoms))
    return [geom for geom in body.geoms if needless and geom.meshname and not _collides(geom)]


def _is_fixed(body: mujoco.MjsBody) -> bool:
    return body.name == "world" or (not body.joints and _is_fixed(body.parent))


def _drop(spec: mujoco.MjSpec, geoms: list[mujoco.MjsGeom]) -> None:
    for geom in geoms:
        spec.delete(geom)
    used = {geom.meshname for geom in spec.geoms}
    for mesh in [mesh for mesh in spec.meshes if _mesh_name(mesh) not in used]:
        spec.delete(mesh)


def _check_limits(spec: mujoco.MjSpec) -> None:
    for joint in spec.joints:
        if int(joint.type) not in (HINGE, SLIDE) or not int(joint.limited) or not joint.range.any():
            continue
        slides = int(joint.type) == SLIDE
        unit = np.pi / 180 if joint.compiler.degree and not slides else 1
        stated = tuple(joint.range * unit)
        try:
            ends = joint_range(joint.name, stated[0], stated[1], slides)
        except PosecError as error:
            spec.add_text(name=f"flaw:{joint.name}", data=str(error))
            ends = None
        if ends != stated or stated[0] == stated[1]:
            _limit(joint, ends, unit)
    for name in {tie.name1 for tie in spec.equalities if tie.type == mujoco.mjtEq.mjEQ_JOINT and tie.name2}:
        spec.add_text(name=f"mimic:{name}", data="yes")


def _complete(spec: mujoco.MjSpec) -> None:
    spec.compiler.balanceinertia = True
    for link, flaw in mend_inertia(spec).items():
        if not spec.text(f"guessed:{link}"):
            spec.add_text(name=f"guessed:{link}", data=flaw)
