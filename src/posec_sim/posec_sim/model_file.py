"""Reading a URDF, xacro or MJCF file into a MuJoCo specification that needs no other file."""

from pathlib import Path
from xml.etree.ElementTree import Element, tostring

import mujoco
import numpy as np

from posec.errors import PosecError
from posec.model.urdf_arm import read_xml


def read_model(path: Path) -> mujoco.MjSpec:
    root = read_xml(path)
    try:
        spec = _from_urdf(root) if root.tag == "robot" else _from_mjcf(path, root)
        spec.compiler.balanceinertia = True
        for kind, elements in (("link", spec.bodies), ("joint", spec.joints)):
            for index, element in enumerate(elements):
                element.name = element.name or f"{kind}{index}"
        spec.compile()
    except ValueError as error:
        raise PosecError(f"cannot load {path}: {error}") from None
    return spec


def _from_urdf(root: Element) -> mujoco.MjSpec:
    """Meshes are dropped, so package:// paths, DAE files and missing files do not matter."""
    links = [link.get("name", "") for link in root.findall("link")]
    children = {child.get("link") for child in root.findall("joint/child")}
    # What MuJoCo's reader leaves out travels with the specification as text and numbers.
    notes = {"urdf": tostring(root, encoding="unicode"), "frame": next((n for n in links if n not in children), "")}
    notes |= {f"mimic:{joint.get('name')}": "yes" for joint in root.findall("joint[mimic]")}
    for element in list(root):
        if element.tag not in ("link", "joint"):
            root.remove(element)
        for child in element.findall("visual") + element.findall("collision") + element.findall("mimic"):
            element.remove(child)
    spec = mujoco.MjSpec.from_string(tostring(root, encoding="unicode"))
    spec.compiler.fusestatic = False
    spec.compiler.discardvisual = False
    for name, text in notes.items():
        spec.add_text(name=name, data=text)
    for joint in root.findall("joint"):
        limit = joint.find("limit")
        if limit is not None and float(limit.get("velocity", 0)) > 0:
            spec.add_numeric(name=f"speed:{joint.get('name')}", data=[float(limit.attrib["velocity"])], size=1)
    fill_missing_inertia(spec)
    return spec


def _from_mjcf(path: Path, root: Element) -> mujoco.MjSpec:
    """Meshes are dropped once they have given their bodies an inertia."""
    if root.find(".//include") is None:
        spec = mujoco.MjSpec.from_string(tostring(root, encoding="unicode"))
        spec.modelfiledir = f"{path.parent}/"
    else:
        spec = mujoco.MjSpec.from_file(str(path))
    for geom in spec.geoms:
        geom.material = ""
    for element in [*spec.materials, *spec.textures, *spec.pairs, *spec.excludes, *spec.sensors]:
        spec.delete(element)
    folder = path.parent / spec.compiler.meshdir
    _drop_meshes(spec, [mesh for mesh in spec.meshes if mesh.file and not (folder / mesh.file).is_file()])
    fill_missing_inertia(spec)
    if spec.meshes:
        model = spec.compile()
        for body in spec.bodies[1:]:
            source = model.body(body.id)
            _set_inertial(body, source.mass[0], source.ipos, source.inertia, source.iquat)
        _drop_meshes(spec, spec.meshes)
        fill_missing_inertia(spec)
    return spec


def _drop_meshes(spec: mujoco.MjSpec, meshes: list[mujoco.MjsMesh]) -> None:
    names = {mesh.name or Path(mesh.file).stem for mesh in meshes}
    for element in [*(geom for geom in spec.geoms if geom.meshname in names), *meshes]:
        spec.delete(element)


def fill_missing_inertia(spec: mujoco.MjSpec) -> None:
    """Give a moving link that has no mass that of a slim aluminium tube."""
    for body in spec.bodies[1:]:
        if not body.joints or (body.geoms and not body.explicitinertial):
            continue
        span = max((child.pos for child in body.bodies), key=np.linalg.norm, default=np.zeros(3))
        length = max(float(np.linalg.norm(span)), 0.05)
        moments = np.append(body.inertia, np.nan_to_num(body.fullinertia))
        if body.mass <= 0:
            _set_inertial(body, 3 * length, span / 2, np.full(3, length**3 / 4), [1, 0, 0, 0])
        elif not moments.any():
            _set_inertial(body, body.mass, body.ipos, np.full(3, body.mass * length**2 / 12), [1, 0, 0, 0])


def _set_inertial(body: mujoco.MjsBody, mass: float, center: object, moments: object, quat: object) -> None:
    body.mass, body.ipos, body.inertia, body.iquat = mass, center, moments, quat
    body.fullinertia = [np.nan] * 6
    body.explicitinertial = True
