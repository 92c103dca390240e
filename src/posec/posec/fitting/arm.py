"""The arm that is to be calibrated: a URDF's, or a bundle's."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml.ElementTree import fromstring

from posec.bundle import MANIFEST, Bundle, load, shipped
from posec.bundle.manifest import SOURCE_FILE
from posec.errors import PosecError
from posec.model.kinematics import Chain, Link
from posec.model.urdf import skeleton
from posec.model.urdf_arm import Tree, read_xml
from posec.schema import Array


@dataclass(frozen=True)
class Arm:
    """`hand` is the link that the user named, if any."""

    name: str
    base: str
    hand: str | None
    joints: list[str]
    links: list[Link]
    urdf: Element
    bundle: Bundle | None = None

    @classmethod
    def open(cls, model: str | Path | Bundle, hand: str | None) -> Self:
        if isinstance(model, Bundle) or model in shipped() or Path(model).is_dir() or Path(model).name == MANIFEST:
            return cls._of_bundle(model if isinstance(model, Bundle) else load(model), hand)
        if (root := read_xml(Path(model))).tag != "robot":
            raise PosecError(f"{model} is MJCF. Give a URDF, or a bundle that was trained from this file")
        try:
            arm = Tree(root).arm(hand)
        except PosecError as error:
            raise PosecError(f"{model}: {error}") from None
        return cls(root.get("name", Path(model).stem), arm.base, hand, arm.joints, arm.links, root)

    @classmethod
    def _of_bundle(cls, bundle: Bundle, hand: str | None) -> Self:
        if hand:
            raise PosecError("--hand is for a URDF. A bundle knows its own hand")
        robot, base = bundle.robot, bundle.manifest.cell_defaults.frame
        urdf = bundle.files.get(SOURCE_FILE) or skeleton(robot, robot.family.nominal).encode()
        return cls(bundle.name, base, None, robot.joints, robot.links, fromstring(urdf), bundle)

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.links, [], (0, 0, 1))

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.urdf)

    @cached_property
    def endless(self) -> np.ndarray:
        return np.array([link.range is None for link in self.links[:-1]])

    @cached_property
    def ranges(self) -> Array:
        """Where each joint may go, (2, n). One with no limit gets a full turn."""
        if self.bundle and (limits := self.bundle.robot.config.limits).lower:
            return np.array([limits.lower, limits.upper])
        return np.array([link.range or (-np.pi, np.pi) for link in self.links[:-1]]).T

    def frames(self, angles: Array) -> Array:
        """The model's pose of each moving link, (..., n, 4, 4)."""
        return np.stack(self.chain.of(np.zeros(0)).frames(angles)[:-1], axis=-3)
