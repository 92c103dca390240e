"""Capsules around an arm's links, and boxes and cylinders around the rest of the robot."""

from typing import Any, NamedTuple

import mujoco
import numpy as np

from posec.model.body import generous_radius
from posec.model.kinematics import axes_around, length
from posec.model.shapes import FARTHEST, Capsule, Obstacle
from posec.model.transforms import inverse, roll_pitch_yaw
from posec.schema import Array
from posec_sim.init_config.anatomy import Anatomy, ancestors
from posec_sim.init_config.capsules import fit_capsules, nearest_hull, split_long
from posec_sim.init_config.surfaces import Surface, moved
from posec_sim.plain_arm import SLIDE, Resting, joints_to

_PER_LINK, _WITH_GRIPPER = 3, 5  # capsules at most
# Shares of the skeleton's length.
_LARGEST_BASE = 0.6  # across: anything larger is a bench or a torso
_THICKEST = 3  # anything thicker is a mesh in millimetres
_SMALLEST_LINK = 0.05  # between two joints: a shorter link with no shape lies inside its neighbours
_WORTHWHILE = 0.75  # a link gets several shapes where that cuts the volume to this share
_MOST_PARTS, _HALVINGS = 40, 2
_EDGE_SHARE = 0.05  # of a link's width, to which its triangles are split before it is halved
_SLACK = 0.001  # m, on each side of a shape: more than its numbers are rounded by


class Shapes(NamedTuple):
    """`base` is the body that the arm's foot belongs to. `surfaces` has those that could be used, by body."""

    body: list[Capsule]
    surroundings: dict[str, Obstacle]
    base: int
    surfaces: list[Surface]
    remarks: list[str]


def fit_shapes(anatomy: Anatomy, read: dict[str, Surface]) -> Shapes:
    """`body` stays empty if no moving link has a shape. The guard then takes generous ones from the skeleton."""
    resting = anatomy.resting
    model, anchors = resting.model, np.array([frame[:3, 3] for frame in resting.frames])
    size = max(length(np.diff(anchors, axis=0)).sum(), 0.2)
    names = [model.body(body).name for body in range(model.nbody)]
    surfaces = [_plausible(read.get(name, Surface()), size) for name in names]
    moving = [body for body in range(model.nbody) if resting.carrier[body] >= 0]
    base = _foot(resting, anatomy.base, surfaces, size)
    own = [base] if base > 0 and _across(surfaces[base]) < _LARGEST_BASE * size else []
    others = [body for body in range(model.nbody) if body not in moving + own and not _is_loose(model, body, base)]
    lost = [body for body in own + moving + others if surfaces[body].flaw]
    remarks = (
        [
            f"These links get generous shapes from the skeleton, since their own could not be read: "
            f"{', '.join(names[body] for body in lost)}. For the first, {surfaces[lost[0]].flaw}."
        ]
        if lost
        else []
    )
    capsules: list[Capsule] = []
    if any(surfaces[body].parts for body in moving):
        for carrier in range(-1, len(resting.joints)):
            bodies = [body for body in own + moving if resting.carrier[body] == carrier]
            capsules += _capsules(resting, carrier, bodies, surfaces, size, remarks)
        remarks.append(f"{len(capsules)} capsules hold the arm's links and what they carry.")
    else:
        flaws = [surfaces[body].flaw for body in moving if surfaces[body].flaw]
        remarks = [
            f"No link of the arm has a shape that can be read{f': {flaws[0]}' if flaws else ''}. "
            "The guard takes generous capsules from its skeleton, which know nothing of a gripper or a camera."
        ]
    around: dict[str, Obstacle] = {}
    thickest = generous_radius(0, len(resting.joints), size, as_core=True)
    for body in others:
        # With no shapes at all, another arm is still known by its joints.
        bare = not capsules and not surfaces[body].parts and joints_to(model, body)
        unknown = surfaces[body].flaw or (bare and body not in ancestors(model, base))
        shapes = _obstacles(
            [moved(part, resting.poses[body]) for part in surfaces[body].parts], resting.poses[body], size
        )
        shapes += [_sleeve(a, b, thickest) for a, b in _bones(resting, body)] if unknown else []
        around |= {names[body] + f" ({i + 1})" * (i > 0): shape for i, shape in enumerate(shapes)}
    if around:
        remarks.append(f"The rest of the model is an obstacle, of {len(around)} shape{'s' * (len(around) > 1)}.")
    return Shapes(capsules, around, base, surfaces, remarks)


def _across(surface: Surface) -> float:
    return float(np.ptp(surface.triangles.reshape(-1, 3), axis=0).max()) if surface.parts else 0.0


def _plausible(surface: Surface, size: float) -> Surface:
    """A floor or a rail may be far larger than the arm, but not in every direction."""
    sides = np.ptp(surface.triangles.reshape(-1, 3), axis=0) if surface.parts else np.zeros(3)
    if not (sides.max() < FARTHEST and sides.min() < _THICKEST * max(size, 1)):
        return Surface(flaw=f"it is {sides.max():.3g} m across. Its mesh may be in millimetres, and need a scale")
    return surface


def _foot(resting: Resting, base: int, surfaces: list[Surface], size: float) -> int:
    """Makers often put bare frames between the link that is bolted down and the first joint."""
    for body in ancestors(resting.model, base)[:-1]:
        if surfaces[body].parts or surfaces[body].flaw:
            near = length(resting.poses[body, :3, 3] - resting.frames[0][:3, 3]) < _LARGEST_BASE * size
            return body if near and _across(surfaces[body]) < _LARGEST_BASE * size else base
    return base


def _is_loose(model: mujoco.MjModel, body: int, base: int) -> bool:
    """A scene's cube or marker, which is no part of the robot."""
    root = model.body_rootid[body]
    free = (model.jnt_type[model.jnt_bodyid == root] == int(mujoco.mjtJoint.mjJNT_FREE)).any()
    return bool(root != model.body_rootid[base] and (free or model.body_mocapid[root] >= 0))


def _bones(resting: Resting, body: int) -> list[Array]:
    """From a link's origin to that of each link that it carries, (2, 3)."""
    children = np.flatnonzero(resting.model.body_parentid[1:] == body) + 1
    return [resting.poses[[body, int(end)], :3, 3] for end in (children if len(children) else [body])]


def _capsules(
    resting: Resting, carrier: int, bodies: list[int], surfaces: list[Surface], size: float, remarks: list[str]
) -> list[Capsule]:
    """Around all `bodies` that one joint carries. Each is named after the link that has most of its surface in it."""
    model, capsules = resting.model, []
    joint = model.joint(resting.joints[carrier]).name if carrier >= 0 else None
    local = inverse(resting.frames[carrier]) if carrier >= 0 else np.eye(4)
    parts = {body: moved(_swept(resting, body, surfaces[body]), local) for body in bodies if surfaces[body].parts}

    def add(body: int, ends: Array, radius: float) -> None:
        link = model.body(body).name
        capsules.append(
            Capsule.parse({"link": link, "joint": joint, "ends": (ends + 0.0).tolist(), "radius": radius}, link)
        )

    if parts:
        most = _WITH_GRIPPER if len(parts) > 1 and carrier == len(resting.joints) - 1 else _PER_LINK
        hulls = fit_capsules(np.concatenate(list(parts.values())), most)
        areas = [np.bincount(nearest_hull(hulls, part), _areas(part), len(hulls)) for part in parts.values()]
        for hull, owner in zip(hulls, np.argmax(areas, axis=0), strict=True):
            add(list(parts)[owner], *hull)
    radius = round(generous_radius(carrier, len(resting.joints), size, as_core=True), 4)
    for body in bodies:
        flaw = surfaces[body].flaw
        for bone in _bones(resting, body) if flaw or not parts else ():
            if flaw or length(bone[1] - bone[0]) > _SMALLEST_LINK * size:
                add(body, moved(bone, local).round(4), radius)
                remarks += [f"{model.body(body).name} has no shape, so it gets a generous one."] * (not flaw)
    return capsules


def _areas(triangles: Array) -> Array:
    return length(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])) / 2


def _swept(resting: Resting, body: int, surface: Surface) -> Array:
    """In the root's frame. A finger that slides is covered both open and closed."""
    model, data, copies = resting.model, resting.data, [moved(surface.triangles, resting.poses[body])]
    for joint in joints_to(model, body):
        if joint > resting.joints[-1] and model.jnt_type[joint] == SLIDE and model.jnt_limited[joint]:
            ends = model.jnt_range[joint] - data.joint(joint).qpos
            copies += [copies[0] + end * data.xaxis[joint] for end in ends]
    return np.concatenate(copies)


def _obstacles(parts: list[Array], pose: Array, size: float) -> list[Obstacle]:
    if not parts:
        return []
    axes, surface = pose[:3, :3], np.concatenate(parts)
    whole = [_enclose(surface, axes)]
    choices = [[_enclose(part, axes) for part in parts]] if 1 < len(parts) <= _MOST_PARTS else []
    # One box around a torso would take in the shoulder too.
    if (across := _across(Surface(parts))) > _LARGEST_BASE * size:
        choices.append(_halved(split_long(surface, _EDGE_SHARE * across), axes, _HALVINGS))
    return _if_worthwhile(choices, whole)


def _halved(triangles: Array, axes: Array, times: int) -> list[Obstacle]:
    whole, along = [_enclose(triangles, axes)], triangles.mean(1) @ axes
    cuts = [near for share in (0.25, 0.5, 0.75) for near in (along < along.min(0) + share * np.ptp(along, axis=0)).T]
    if not times or not (cuts := [near for near in cuts if near.any()]):
        return whole

    def boxed(side: np.ndarray) -> float:
        return np.ptp(triangles[side].reshape(-1, 3) @ axes, axis=0).prod()

    near = min(cuts, key=lambda near: boxed(near) + boxed(~near))
    return _if_worthwhile(
        [[each for side in (near, ~near) for each in _halved(triangles[side], axes, times - 1)]], whole
    )


def _if_worthwhile(choices: list[list[Obstacle]], whole: list[Obstacle]) -> list[Obstacle]:
    best = min(choices, key=lambda shapes: sum(map(_volume, shapes)), default=whole)
    return best if sum(map(_volume, best)) < _WORTHWHILE * _volume(whole[0]) else whole


def _enclose(triangles: Array, axes: Array) -> Obstacle:
    """The least box or cylinder along the link's `axes`, or along the surface's own."""
    corners, choices = triangles.reshape(-1, 3), []
    principal = np.linalg.eigh(np.cov(corners.T))[1]
    for turn in (axes, principal * np.linalg.det(principal)):
        local = corners @ turn
        middle, sides = (local.max(0) + local.min(0)) / 2, np.ptp(local, axis=0)
        choices.append(_shape("box", turn @ middle, turn, size=sides + 2 * _SLACK))
        for shift in range(3):
            order = np.roll([0, 1, 2], shift)
            radius, height = length((local - middle)[:, order[:2]]).max() + _SLACK, sides[order[2]] + 2 * _SLACK
            choices.append(_shape("cylinder", turn @ middle, turn[:, order], radius=radius, height=height))
    return min(choices, key=_volume)


def _sleeve(start: Array, end: Array, radius: float) -> Obstacle:
    along = end - start if length(end - start) > _SLACK else np.array([0, 0, _SLACK])
    return _shape("cylinder", (start + end) / 2, axes_around(along), radius=radius, height=length(along) + 2 * radius)


def _shape(shape: str, position: Array, turn: Array, **sizes: Array | float) -> Obstacle:
    numbers: dict[str, Any] = {"position": position, "rpy": roll_pitch_yaw(turn)} | sizes
    plain = {key: (np.round(value, 4) + 0.0).tolist() for key, value in numbers.items()}
    return Obstacle.parse({"shape": shape} | plain, "the rest of the model")


def _volume(shape: Obstacle) -> float:
    return float(np.prod(shape.size)) if shape.size else np.pi * (shape.radius or 0) ** 2 * (shape.height or 0)
