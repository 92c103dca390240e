"""The surface of each link of a model, as triangles (m, 3, 3) in the link's own frame."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from defusedxml.ElementTree import fromstring

from posec.errors import PosecError
from posec.model.kinematics import cross, length
from posec.model.packages import find_file
from posec.model.urdf_arm import numbers_of, origin_of, read_xml
from posec.schema import Array
from posec_sim.model_file import MAX_MESH_BYTES, open_mjcf
from posec_sim.plain_arm import SHAPES, rotation_of

MAX_TRIANGLES = 3_000_000
_SIDES = 24  # of the prism that stands for a cylinder
_NOTHING = np.zeros((0, 3, 3))


class Surface(NamedTuple):
    """`flaw` says why one of its `parts` is missing."""

    parts: Sequence[Array] = ()
    flaw: str = ""

    @property
    def triangles(self) -> Array:
        return np.concatenate([_NOTHING, *self.parts])


class _Tally:
    """A short file can name one large mesh thousands of times."""

    count = 0

    def add(self, triangles: Array) -> Array:
        self.count += len(triangles)
        if self.count > MAX_TRIANGLES:
            raise PosecError(f"the model's shapes have more than the limit of {MAX_TRIANGLES:,} triangles")
        return triangles


def read_surfaces(path: Path, spec: mujoco.MjSpec) -> dict[str, Surface]:
    """A link's collision geometry or, where it has none that can be read, its visual geometry."""
    tally = _Tally()
    if urdf := spec.text("urdf"):
        return {link.attrib["name"]: _of_urdf_link(link, path, tally) for link in fromstring(urdf.data).findall("link")}
    return _of_mjcf(path, tally)


def moved(triangles: Array, pose: Array) -> Array:
    return (triangles.reshape(-1, 3) @ pose[:3, :3].T + pose[:3, 3]).reshape(triangles.shape)


def _of_urdf_link(link: Element, path: Path, tally: _Tally) -> Surface:
    choices = []
    for kind in ("collision", "visual"):
        parts, flaw = [], ""
        for element in link.findall(kind):
            for shape in element.findall("geometry/*"):
                try:
                    triangles = moved(_urdf_shape(shape, path), origin_of(element))
                except PosecError as error:
                    flaw = str(error)
                    break
                parts.append(tally.add(triangles))
        if parts and not flaw:
            return Surface(parts)
        choices.append(Surface(parts, flaw))
    return choices[0] if choices[0].flaw else choices[1]


def _urdf_shape(shape: Element, path: Path) -> Array:
    if shape.tag == "mesh":
        address = shape.get("filename", "")
        if (file := find_file(address, path)) is None:
            raise PosecError(f"{address} was not found")
        return _mesh(file) * numbers_of(shape, ".", "scale", "1 1 1")
    if shape.tag == "box":
        return primitive("box", numbers_of(shape, ".", "size", "0 0 0") / 2)
    if shape.tag not in SHAPES.values():
        raise PosecError(f"<{shape.tag}> is not a known shape")
    radius, height = (numbers_of(shape, ".", key, "0")[0] for key in ("radius", "length"))
    return primitive(shape.tag, np.array([radius, height / 2, 0]))


def _mesh(file: Path) -> Array:
    import trimesh

    if file.stat().st_size > MAX_MESH_BYTES:
        raise PosecError(f"{file} is larger than the limit of {MAX_MESH_BYTES:,} bytes")
    try:
        scene = trimesh.load_scene(file, process=False, skip_materials=True)
        # COLLADA files state their unit, and ROS obeys it.
        in_metres = (
            trimesh.units.unit_conversion(scene.units, "meters") if file.suffix.lower() == ".dae" and scene.units else 1
        )
        triangles = np.asarray_chkfinite(scene.triangles) * in_metres
    except Exception as error:  # each format's reader fails in its own way
        raise PosecError(f"{file} cannot be read as a mesh ({error})") from None
    if not len(triangles):
        raise PosecError(f"{file} holds no triangles")
    return triangles


def _of_mjcf(path: Path, tally: _Tally) -> dict[str, Surface]:
    spec, missing = open_mjcf(path, read_xml(path))
    model, surfaces = spec.compile(), {}
    for body in range(model.nbody):
        name, geoms = model.body(body).name, np.flatnonzero(model.geom_bodyid == body)
        geoms = geoms[np.isin(model.geom_type[geoms], [*SHAPES, int(mujoco.mjtGeom.mjGEOM_MESH)])]
        colliding = geoms[(model.geom_contype[geoms] | model.geom_conaffinity[geoms]) > 0]
        chosen = colliding if len(colliding) else geoms
        lost = [file for link, file, collides in missing if link == name and (collides or not len(colliding))]
        parts = [
            tally.add(_mjcf_shape(model, int(geom))) @ rotation_of(model.geom_quat[geom]).T + model.geom_pos[geom]
            for geom in chosen
        ]
        surfaces[name] = Surface(parts, f"{lost[0]} was not found" if lost else "")
    return surfaces


def _mjcf_shape(model: mujoco.MjModel, geom: int) -> Array:
    if model.geom_type[geom] in SHAPES:
        return primitive(SHAPES[model.geom_type[geom]], model.geom_size[geom])
    mesh = model.geom_dataid[geom]
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    if model.mesh_graphadr[mesh] >= 0:
        # In MuJoCo it is the convex hull that collides. Its faces end the mesh's graph.
        graph = model.mesh_graph[model.mesh_graphadr[mesh] :]
        faces = graph[2 + 3 * graph[0] + 3 * graph[1] :][: 3 * graph[1]].reshape(-1, 3)
    return model.mesh_vert[model.mesh_vertadr[mesh] + faces].astype(float)


def primitive(shape: str, size: Array) -> Array:
    """Flat faces just outside a shape, whose `size` is as MuJoCo gives it."""
    ball, can, cube = _unit_shapes()
    if shape in ("box", "ellipsoid"):
        return (cube if shape == "box" else ball) * size
    if shape == "sphere":
        return ball * size[0]
    tube, up = can * size[[0, 0, 1]], np.array([0, 0, size[1]])
    return tube if shape == "cylinder" else np.concatenate([tube, ball * size[0] + up, ball * size[0] - up])


@cache
def _unit_shapes() -> tuple[Array, Array, Array]:
    from trimesh import creation

    ball = np.array(creation.icosphere(subdivisions=2).triangles)
    normals = cross(ball[:, 1] - ball[:, 0], ball[:, 2] - ball[:, 0])
    nearest = (np.abs((normals * ball[:, 0]).sum(-1)) / length(normals)).min()
    can = creation.cylinder(radius=1 / np.cos(np.pi / _SIDES), height=2, sections=_SIDES)
    return ball / nearest, np.array(can.triangles), np.array(creation.box(extents=[2, 2, 2]).triangles)
