"""An arm's body as a row of spheres along each of its capsules, and along its tool."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from posec.model.kinematics import Kinematics, length
from posec.model.robot import Robot
from posec.model.shapes import Capsule
from posec.schema import Array

TOOL = "the tool"
_SPACING = 0.8  # radii between the centres of two spheres
_LEAST_SPACING = 0.02  # m
_MOST_SPHERES = 40  # along one capsule
# Of a skeleton's length: how thick its first and its last link may be, and how thick any link surely is.
_GENEROUS, _CORE = (0.16, 0.1), 0.04


class _Row(NamedTuple):
    capsule: Capsule
    core: float


class Body:
    """Arrays have an entry for each sphere, from the base outwards. `carriers` are joints, or -1 for the base.

    `radii` surely hold the arm. `cores` are the same, unless the bundle has only a skeleton: generous spheres would
    keep such an arm from folding up, and from coming near its table.
    """

    def __init__(self, robot: Robot) -> None:
        self._chain, arm = robot.chain, robot.config.arm
        rows = [_Row(capsule, capsule.radius) for capsule in arm.body] or _skeleton(robot)
        self._longest = robot.chain.of(robot.family.cautious).origins[-1, :3, 3]
        flange, self.tool_radius = robot.chain.origins[-1, :3, 3], arm.tool_radius or rows[-1].core / 2
        if arm.tool_radius or (self._longest != flange).any():
            radius, along = self.tool_radius, self._longest - flange
            # The rod's rounded end stops at the tip.
            end = self._longest - along * min(1, radius / max(float(length(along)), 1e-9))
            rows.append(_row(TOOL, arm.joints[-1], [flange, end], radius, radius))
        carriers = {None: -1} | {joint: index for index, joint in enumerate(arm.joints)}
        rows.sort(key=lambda row: carriers[row.capsule.joint])
        self.links, spheres = list[str](), np.zeros((0, 7))
        for link, (name, parts) in enumerate(groupby(rows, lambda row: row.capsule.link)):
            self.links.append(name)
            spheres = np.vstack([spheres, *(_spheres(row, carriers[row.capsule.joint], link) for row in parts)])
        self._centers, self.radii, self.cores = spheres[:, :3], spheres[:, 3], spheres[:, 4]
        self.carriers, self.link_of = spheres[:, 5:].astype(int).T
        self.is_tool = np.equal(self.links, TOOL)[self.link_of]
        self.moved_by = self.carriers[:, None] >= np.arange(len(arm.joints))

    def centers(self, kinematics: Kinematics) -> Array:
        """In their carriers' frames, (..., S, 3). A link or a tool that is longer carries its spheres outwards."""
        following = self.carriers + 1
        nominal = self._chain.origins[following, :3, 3]
        first = np.where(self.is_tool[:, None], nominal, 0)
        last = np.where(self.is_tool[:, None], self._longest, nominal)
        span = np.maximum(length(last - first), 1e-6)
        along = ((self._centers - first) * (last - first)).sum(-1) / span / (span - self.tool_radius * self.is_tool)
        share = along.clip(0, 1) * (self.is_tool | ((following > 0) & (following < self._chain.joints)))
        return self._centers + share[:, None] * (kinematics.origins[..., :3, 3][..., following, :] - last)


def _spheres(row: _Row, carrier: int, link: int) -> Array:
    """A row for each: its centre, its radius and that of its core, and then `carrier` and `link`."""
    ends = np.array(row.capsule.ends)
    span = float(length(ends[1] - ends[0]))
    gaps = min(int(np.ceil(span / max(_SPACING * row.core, _LEAST_SPACING))), _MOST_SPHERES)
    # Each is a little wider than the capsule, so that none of it shows between two of them.
    radii = np.hypot([row.capsule.radius, row.core], span / max(gaps, 1) / 2)
    return np.hstack([np.linspace(ends[0], ends[1], gaps + 1), np.tile([*radii, carrier, link], (gaps + 1, 1))])


def _skeleton(robot: Robot) -> list[_Row]:
    """A capsule from each joint to the next."""
    steps = robot.chain.origins[1:, :3, 3]
    size = max(length(steps).sum(), _LEAST_SPACING)
    core, rows = _CORE * size, []
    for joint, step, share in zip(robot.joints, steps, np.linspace(*_GENEROUS, len(steps)), strict=True):
        # The last link ends at the flange, and so must its core.
        end = step * max(0, 1 - core / max(float(length(step)), 1e-9)) if joint == robot.joints[-1] else step
        rows.append(_row(f"the link after {joint}", joint, [0 * end, end], share * size, core))
    return rows


def _row(link: str, joint: str, ends: list[Array], radius: float, core: float) -> _Row:
    capsule = {"link": link, "joint": joint, "ends": [end.tolist() for end in ends], "radius": radius}
    return _Row(Capsule.parse(capsule, link), core)
