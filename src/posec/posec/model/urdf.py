"""A calibrated arm as URDF. Encoder offsets are folded into the joints, so it takes the driver's angles as they are."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from defusedxml.ElementTree import fromstring

from posec.model.robot import Robot
from posec.model.transforms import roll_pitch_yaw
from posec.model.urdf_arm import Tree, end_of, origin_of
from posec.schema import Array

TIP = "calibrated_tip"


def calibrated_urdf(robot: Robot, arm: Array, source: bytes | None) -> str:
    """The `source` URDF with corrected joints and a link at the tool's tip or, without one, the skeleton."""
    if source is None:
        return skeleton(robot, arm)
    return urdf_text(corrected_urdf(fromstring(source), robot.joints, robot.chain.origins, _origins(robot, arm), TIP))


def corrected_urdf(source: Element, names: Sequence[str], nominal: Array, corrected: Array, link: str) -> Element:
    """Each joint moves from its `nominal` origin to the `corrected` one. The last of those places a new `link`."""
    root = deepcopy(source)
    joints = Tree(root).joints
    for name, old, new in zip(names, nominal, corrected, strict=False):
        move_joint(joints[name], np.linalg.solve(old, new))
    # The source may have been calibrated before.
    for element in [*root.findall(f"link[@name='{link}']"), *root.findall(f"joint[@name='{link}_joint']")]:
        root.remove(element)
    SubElement(root, "link", name=link)
    _join(root, f"{link}_joint", "fixed", end_of(joints[names[-1]], "child"), link, corrected[-1])
    return root


def move_joint(joint: Element, by: Array) -> None:
    pose = origin_of(joint) @ by
    for element in joint.findall("origin"):
        joint.remove(element)
    _place(joint, pose)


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
    return urdf_text(root)


def _origins(robot: Robot, arm: Array) -> Array:
    kinematics, base = robot.chain.of(arm), np.eye(4)
    base[:3, 3] = kinematics.from_base(np.zeros(3))
    frames = [base, *kinematics.frames(np.zeros(len(robot.joints)))]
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
    SubElement(parent, "origin", xyz=_numbers(pose[:3, 3]), rpy=_numbers(roll_pitch_yaw(pose[:3, :3])))


def _numbers(values: Any) -> str:
    return " ".join(f"{round(value, 9) + 0:.9g}" for value in np.ravel(values))


def urdf_text(root: Element) -> str:
    indent(root)
    return f'<?xml version="1.0"?>\n{tostring(root, encoding="unicode")}\n'
