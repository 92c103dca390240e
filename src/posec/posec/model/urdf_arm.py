"""Reading the chain from a URDF's root to its hand, with no physics engine."""

from contextlib import suppress
from functools import reduce
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml.ElementTree import fromstring

from posec.errors import PosecError, unknown
from posec.files import read_file
from posec.model.joint_range import joint_range
from posec.model.kinematics import Link
from posec.model.transforms import from_euler, transform
from posec.model.xacro_file import expand_xacro
from posec.schema import Array

MAX_MODEL_BYTES = 5_000_000
MAX_BODIES = 300
LARGEST_NUMBER = 1e6  # m or rad: more is no place or angle, and would overflow later
MOVING = ("revolute", "continuous", "prismatic")
_MOST_JOINTS = 20
_MOST_NESTED = MAX_BODIES + 20  # MJCF nests each link in the one before


class UrdfArm(NamedTuple):
    """`links` has one entry for each of `joints`, and then the hand. Fixed joints are folded into the next one."""

    base: str
    hand: str
    joints: list[str]
    links: list[Link]


def read_xml(path: Path) -> Element:
    """A URDF or MJCF file, with any xacro expanded."""
    return read_xml_with(path, {})[0]


def read_xml_with(path: Path, arguments: dict[str, str]) -> tuple[Element, dict[str, str]]:
    """Also returns the xacro arguments that were left at their defaults."""
    root = source = read_file(path, MAX_MODEL_BYTES, _parse)
    defaults: dict[str, str] = {}
    if path.suffix == ".xacro" or any("xacro" in element.tag for element in source.iter()):
        text, defaults = expand_xacro(path, arguments, MAX_MODEL_BYTES)
        try:
            root = _parse(text)
        except (ValueError, SyntaxError) as error:
            raise PosecError(f"cannot expand {path}: {error}") from None
    elif arguments:
        raise PosecError(f"{path} is no xacro file, so it takes no argument {next(iter(arguments))}")
    count = sum(element.tag in ("link", "body") for element in root.iter())
    if not count and source.find(".//{*}macro") is not None:
        raise PosecError(f"{path} only defines macros. Give the file that calls them, which often ends in .urdf.xacro")
    if root.tag not in ("robot", "mujoco"):
        raise PosecError(f"{path} starts with <{root.tag}>. A URDF starts with <robot>, and MJCF with <mujoco>")
    if count > MAX_BODIES:
        raise PosecError(f"{path} has more than the limit of {MAX_BODIES} links")
    return root, defaults


def _parse(text: bytes | str) -> Element:
    try:
        level = [root := fromstring(text)]
    except LookupError as error:
        raise PosecError(str(error)) from None
    for _ in range(_MOST_NESTED):
        level = [child for element in level for child in element]
    if level:
        raise PosecError(f"its elements are nested more than {_MOST_NESTED} deep")
    return root


def origin_of(part: Element) -> Array:
    return transform(numbers_of(part, "origin", "xyz"), from_euler(numbers_of(part, "origin", "rpy")))


def range_of(joint: Element) -> tuple[float, float] | None:
    """An omitted limit is 0, as URDF has it."""
    if joint.get("type") == "continuous" or joint.find("limit") is None:
        return None
    lower, upper = (numbers_of(joint, "limit", end, "0", np.inf)[0] for end in ("lower", "upper"))
    return joint_range(joint.get("name", ""), lower, upper, joint.get("type") == "prismatic")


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
    name, kind, axis = joint.get("name"), joint.get("type"), numbers_of(joint, "axis", "xyz", "1 0 0")
    if kind not in MOVING or joint.find("mimic") is not None:
        raise PosecError(f"joint {name} is not a turning or sliding joint with an angle of its own")
    if not axis.any():
        raise PosecError(f"joint {name} has an axis of length zero")
    lower, upper = range_of(joint) or (0, 0)
    return Link(
        position=pose[:3, 3].tolist(),
        rotation=pose[:3, :3].tolist(),
        axis=(axis / np.linalg.norm(axis)).tolist(),
        slides=kind == "prismatic",
        range=(lower, upper) if lower < upper else None,
    )


def numbers_of(part: Element, tag: str, key: str, default: str = "0 0 0", most: float = LARGEST_NUMBER) -> Array:
    """An attribute of the child `tag`, with as many numbers as `default` has."""
    text = default if (element := part.find(tag)) is None else element.get(key, default)
    count = len(default.split())
    with suppress(ValueError):
        if (np.abs(numbers := np.array(text.split(), float).reshape(count)) <= most).all():
            return numbers
    where = f"{part.tag} {part.get('name', '')}".strip()
    raise PosecError(f"{where}: {tag} {key}={text!r} needs {count} finite number{'s' * (count > 1)} of a sensible size")
