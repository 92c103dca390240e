"""Reading the chain from a URDF's root to its hand, with no physics engine."""

from functools import reduce
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml.ElementTree import fromstring

from posec.errors import PosecError, unknown
from posec.files import read_file
from posec.model.kinematics import Link
from posec.model.transforms import from_euler, transform
from posec.schema import Array

MAX_MODEL_BYTES = 5_000_000
MAX_BODIES = 300
_MOST_JOINTS = 20


class UrdfArm(NamedTuple):
    """`links` has one entry for each of `joints`, and then the hand. Fixed joints are folded into the next one."""

    base: str
    hand: str
    joints: list[str]
    links: list[Link]


def read_xml(path: Path) -> Element:
    """A URDF or MJCF file, with any xacro expanded."""
    root = read_file(path, MAX_MODEL_BYTES, fromstring)
    if any("xacro" in element.tag for element in root.iter()):
        root = _expand_xacro(path)
    if root.tag not in ("robot", "mujoco"):
        raise PosecError(f"{path} starts with <{root.tag}>. A URDF starts with <robot>, and MJCF with <mujoco>")
    if sum(element.tag in ("link", "body") for element in root.iter()) > MAX_BODIES:
        raise PosecError(f"{path} has more than the limit of {MAX_BODIES} links")
    return root


def _expand_xacro(path: Path) -> Element:
    import xacro

    try:
        return fromstring(xacro.process_file(str(path)).toxml())
    except xacro.XacroException as error:
        raise PosecError(f"cannot expand {path}: {error}. For $(find ...), source the workspace") from None


def origin_of(joint: Element) -> Array:
    return transform(_triple(joint, "origin", "xyz"), from_euler(_triple(joint, "origin", "rpy")))


def end_of(joint: Element, end: str) -> str:
    """The name of its `parent` or `child` link."""
    if (element := joint.find(f"{end}[@link]")) is None:
        raise PosecError(f"joint {joint.get('name')} has no {end} link")
    return element.attrib["link"]


class Tree:
    def __init__(self, root: Element) -> None:
        self.above = {end_of(joint, "child"): joint for joint in root.findall("joint")}
        self.joints = {joint.get("name"): joint for joint in self.above.values()}
        self.links = [link.get("name", "") for link in root.findall("link")]
        if len(self.above) != len(root.findall("joint")):
            raise PosecError("a link is the child of two joints, so the model is no tree")

    def path(self, link: str) -> list[Element]:
        """The joints from the root to `link`."""
        joints: list[Element] = []
        while (joint := self.above.get(link)) is not None:
            if joint in joints:
                raise PosecError(f"joint {joint.get('name')} is part of a loop")
            joints, link = [joint, *joints], end_of(joint, "parent")
        return joints

    def moving(self, link: str) -> tuple[str, ...]:
        return tuple(joint.get("name", "") for joint in self.path(link) if joint.get("type") != "fixed")

    def offset(self, link: str) -> Array:
        """Its pose in the last link before it that moves."""
        fixed = takewhile(lambda joint: joint.get("type") == "fixed", reversed(self.path(link)))
        return reduce(lambda below, joint: origin_of(joint) @ below, fixed, np.eye(4))

    def hand(self) -> str:
        """The last link of the longest chain, before any fingers."""
        chains = {self.moving(link): link for link, joint in self.above.items() if joint.get("type") != "fixed"}
        if not chains:
            raise PosecError("it has no joint that moves")
        longest = max(chains, key=len)
        for depth in range(len(longest)):
            rivals = [
                each for each in chains if each[:depth] == longest[:depth] and each[depth:][:1] != longest[depth:][:1]
            ]
            rivals = [each for each in rivals if len(each) > depth]
            # Branches that are shorter than what carries them are fingers.
            if rivals and len(longest) - depth < depth:
                return chains[longest[:depth]]
            if twin := next((each for each in rivals if len(each) == len(longest)), None):
                raise PosecError(
                    f"it has several arms, ending in {chains[longest]} and {chains[twin]}. Choose with --hand"
                )
        return chains[longest]

    def arm(self, hand: str | None = None) -> UrdfArm:
        if hand is not None and hand not in self.links:
            raise PosecError(unknown("link", hand, self.links))
        path = self.path(hand := hand or self.hand())
        moving, pose = [joint for joint in path if joint.get("type") != "fixed"], self.offset(hand)
        links = [_link(joint, self.offset(end_of(joint, "parent")) @ origin_of(joint)) for joint in moving]
        if not 0 < len(links) <= _MOST_JOINTS:
            raise PosecError(f"{len(links)} joints move {hand}, and an arm needs from 1 to {_MOST_JOINTS}")
        links.append(Link(position=pose[:3, 3].tolist(), rotation=pose[:3, :3].tolist()))
        return UrdfArm(end_of(path[0], "parent"), hand, list(self.moving(hand)), links)


def _link(joint: Element, pose: Array) -> Link:
    name, kind, axis = joint.get("name"), joint.get("type"), _triple(joint, "axis", "xyz", "1 0 0")
    if kind not in ("revolute", "continuous", "prismatic") or joint.find("mimic") is not None:
        raise PosecError(f"joint {name} is not a turning or sliding joint with an angle of its own")
    if not axis.any():
        raise PosecError(f"joint {name} has an axis of length zero")
    lower, upper = (_numbers(joint, "limit", end, "0", 1)[0] for end in ("lower", "upper"))
    return Link(
        position=pose[:3, 3].tolist(),
        rotation=pose[:3, :3].tolist(),
        axis=(axis / np.linalg.norm(axis)).tolist(),
        slides=kind == "prismatic",
        range=(lower, upper) if kind != "continuous" and lower < upper else None,
    )


def _triple(joint: Element, tag: str, key: str, default: str = "0 0 0") -> Array:
    return _numbers(joint, tag, key, default, 3)


def _numbers(joint: Element, tag: str, key: str, default: str, count: int) -> Array:
    text = default if (element := joint.find(tag)) is None else element.get(key, default)
    try:
        return np.asarray_chkfinite(text.split(), float).reshape(count)
    except ValueError:
        raise PosecError(f"joint {joint.get('name')}: <{tag} {key}={text!r}> needs {count} finite numbers") from None
