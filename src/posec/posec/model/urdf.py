"""A calibrated arm as URDF. Encoder offsets are folded into the joints, so it takes the driver's angles as they are."""

from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from defusedxml.ElementTree import fromstring

from posec.model.kinematics import rotation_matrix
from posec.model.robot import Robot
from posec.schema import Array

TIP = "calibrated_tip"


def calibrated_urdf(robot: Robot, arm: Array, source: bytes | None) -> str:
    """The `source` URDF with corrected joints and a link at the tool's tip or, without one, the skeleton."""
    if source is None:
        return skeleton(robot, arm)
    root, corrected = fromstring(source), _origins(robot, arm)
    joints = {joint.get("name"): joint for joint in root.findall("joint")}
    for name, nominal, new in zip(robot.joints, robot.chain.origins, corrected, strict=False):
        origin = joints[name].find("origin")
        old = _pose({} if origin is None else origin.attrib)
        for element in joints[name].findall("origin"):
            joints[name].remove(element)
        _place(joints[name], old @ np.linalg.solve(nominal, new))
    SubElement(root, "link", name=TIP)
    last_link = next(joints[robot.joints[-1]].iter("child")).attrib["link"]
    _join(root, f"{TIP}_joint", "fixed", last_link, TIP, corrected[-1])
    return _text(root)


def link_names(robot: Robot, prefix: str = "") -> list[str]:
    return [prefix + name for name in ("base", *(f"{joint}_link" for joint in robot.joints), TIP)]


def skeleton(robot: Robot, arm: Array, prefix: str = "") -> str:
    """The arm drawn as rods from joint to joint."""
    root, names, origins = (Element("robot", name=robot.config.name), link_names(robot, prefix), _origins(robot, arm))
    radius = 0.035 * np.linalg.norm(origins[:, :3, 3], axis=-1).sum()
    limits = robot.config.limits
    for index, (origin, link) in enumerate(zip(origins, robot.links, strict=True)):
        body, end, last = (SubElement(root, "link", name=names[index]), origin[:3, 3], index == len(robot.joints))
        start = end * [1, 1, 0] + [0, 0, robot.config.task.table] if index == 0 else np.zeros(3)
        _draw(body, start, end, (last and robot.config.arm.tool_radius) or radius * (1 - 0.06 * index), ball=not last)
        kind = "fixed" if last else "prismatic" if link.slides else "revolute" if link.range else "continuous"
        joint = _join(
            root, f"{TIP}_joint" if last else robot.joints[index], kind, names[index], names[index + 1], origin
        )
        if not last:
            SubElement(joint, "axis", xyz=_numbers(link.axis))
            lower, upper = link.range or (0, 0)
            speed = limits.speed[index] if limits.speed else 10
            SubElement(
                joint,
                "limit",
                lower=f"{lower}",
                upper=f"{upper}",
                effort=f"{limits.torque[index]}",
                velocity=f"{speed}",
            )
    SubElement(root, "link", name=names[-1])
    return _text(root)


def quaternion(rotation: Array) -> Array:
    """x, y, z, w."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation
    lower = [
        [xx - yy - zz, 0, 0, 0],
        [yx + xy, yy - xx - zz, 0, 0],
        [zx + xz, zy + yz, zz - xx - yy, 0],
        [zy - yz, xz - zx, yx - xy, xx + yy + zz],
    ]
    return np.linalg.eigh(lower)[1][:, -1]


def _origins(robot: Robot, arm: Array) -> Array:
    frames = [np.eye(4), *robot.chain.of(arm).frames(np.zeros(len(robot.joints)))]
    return np.array([np.linalg.solve(parent, child) for parent, child in pairwise(frames)])


def _join(root: Element, name: str, kind: str, parent: str, child: str, origin: Array) -> Element:
    joint = SubElement(root, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    _place(joint, origin)
    return joint


def _draw(link: Element, start: Array, end: Array, radius: float, ball: bool) -> None:
    x, y, z = end - start
    length = float(np.linalg.norm(end - start))
    rod = (
        "cylinder",
        {"length": f"{length:.6f}"},
        (start + end) / 2,
        (0, np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)),
        "0.8 0.82 0.86 1",
    )
    shapes: list[tuple] = [rod] * (length > 1e-3) + [("sphere", {}, end, (0, 0, 0), "0.2 0.5 0.85 1")] * ball
    for shape, size, center, angles, color in shapes:
        visual = SubElement(link, "visual")
        SubElement(visual, "origin", xyz=_numbers(center), rpy=_numbers(angles))
        SubElement(
            SubElement(visual, "geometry"), shape, size, radius=f"{radius * (1.15 if shape == 'sphere' else 1):.4f}"
        )
        SubElement(SubElement(visual, "material", name=shape), "color", rgba=color)


def _place(parent: Element, pose: Array) -> None:
    r = pose[:3, :3]
    yaw = np.arctan2(r[1, 0], r[0, 0])
    # Roll is read after yaw is taken out, which stays right where pitch is a quarter turn.
    rest = rotation_matrix(np.array([0, 0, -yaw])) @ r
    angles = np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw
    SubElement(parent, "origin", xyz=_numbers(pose[:3, 3]), rpy=_numbers(angles))


def _pose(origin: dict[str, str]) -> Array:
    xyz, rpy = (np.array(origin.get(key, "0 0 0").split(), float) for key in ("xyz", "rpy"))
    roll, pitch, yaw = rotation_matrix(np.diag(rpy))
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = yaw @ pitch @ roll, xyz
    return pose


def _numbers(values: Any) -> str:
    return " ".join(f"{round(value, 9) + 0:.9g}" for value in np.ravel(values))


def _text(root: Element) -> str:
    indent(root)
    return f'<?xml version="1.0"?>\n{tostring(root, encoding="unicode")}\n'
