"""Links whose capsules meet although the links cannot, as at a compact wrist. The guard would waste their range."""

from itertools import product

import mujoco
import numpy as np

from posec.model.robot import Robot
from posec.model.transforms import inverse, quaternion
from posec.safety.clearance import Space
from posec.schema import Array
from posec_sim.init_config.surfaces import Surface, moved
from posec_sim.plain_arm import Resting

_GRID = 24  # angles of each of the two joints between the links
_APART = 0.002  # m that the links' convex hulls must keep


def never_touch(draft: Robot, resting: Resting, surfaces: list[Surface], limits: Array) -> list[tuple[str, str]]:
    """Only links with two joints between them are tried, since a grid can cover all the ways in which those can lie."""
    space, pairs = Space(draft), list[tuple[str, str]]()
    body, clearance = space.body, space.clearance(draft.family.center)
    if not (clearance and draft.config.arm.body):
        return pairs
    for inner in range(-1, len(draft.joints) - 2):
        poses, between = np.zeros((_GRID**2, len(draft.joints))), slice(inner + 1, inner + 3)
        poses[:, between] = list(product(*np.linspace(limits[0, between], limits[1, between], _GRID).T))
        first, second = ((body.carriers == carrier) & ~body.is_tool for carrier in (inner, inner + 2))
        gaps = clearance.at(poses)[:, space.solid_count + np.flatnonzero(first)][..., second]
        if not (meeting := (gaps < 0).any((1, 2))).any():
            continue
        frames = [np.eye(4), *clearance.kinematics.frames(poses[meeting])]
        if not _hulls_meet(resting, surfaces, inner, inverse(frames[inner + 1]) @ frames[inner + 3]):
            names = ([body.links[link] for link in np.unique(body.link_of[side])] for side in (first, second))
            pairs += product(*names)
    return pairs


def _hulls_meet(resting: Resting, surfaces: list[Surface], inner: int, poses: Array) -> bool:
    """`poses` (k, 4, 4) are those of the outer joint's frame in the inner's. What is not known is taken to meet."""
    spec = mujoco.MjSpec()
    outer = spec.worldbody.add_body(mass=1, inertia=[1, 1, 1], ipos=[0, 0, 0], explicitinertial=True)
    outer.add_freejoint()
    for carrier, holder in (inner, spec.worldbody), (inner + 2, outer):
        local = inverse(resting.frames[carrier]) if carrier >= 0 else np.eye(4)
        bodies = [body for body in range(1, len(surfaces)) if resting.carrier[body] == carrier]
        if any(surfaces[body].flaw for body in bodies) or not any(surfaces[body].parts for body in bodies):
            return True
        for body in (body for body in bodies if surfaces[body].parts):
            corners = moved(surfaces[body].triangles, local @ resting.poses[body]).reshape(-1, 3)
            spec.add_mesh(name=str(body), uservert=np.unique(corners.round(4), axis=0).ravel())
            holder.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=str(body), margin=_APART / 2)
    try:
        data = mujoco.MjData(model := spec.compile())
    except ValueError:  # a flat shape has no hull
        return True
    for pose in poses:
        data.qpos[:] = *pose[:3, 3], *np.roll(quaternion(pose[:3, :3]), 1)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        if data.ncon:
            return True
    return False
