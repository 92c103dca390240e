"""An arm's body as a row of spheres along each of its capsules, and along its tool."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from posec.model.kinematics import Chain, Kinematics, cross, length
from posec.model.robot import Robot
from posec.model.shapes import Capsule
from posec.schema import Array

TOOL = "the tool"
_SPACING = 0.8  # radii between the centres of two spheres
_LEAST_SPACING = 0.02  # m
_MOST_SPHERES = 40  # along one capsule
# Shares of a skeleton's length. They hold the arms of benchmarks/makers_models.py.
_GENEROUS = (0.17, 0.145)  # how thick its first and its last link may be
_GENEROUS_CORE = (0.12, 0.07)  # the same, where `posec init` cannot read the shape of one link
_CORE = 0.04  # how thick any link surely is
_ASIDE = 0.02  # from which two points are not at one place
_TURRET = 0.14  # by which the first link may run on along its axis, each way
_ALONG_AXES = 0.07  # by which a link may lie to either side, along two parallel axes
_BOW = 1.5  # times as far to one side as its centre of mass, at which a bent link may lie
_PARALLEL = 0.99  # cosine


class _Row(NamedTuple):
    capsule: Capsule
    core: float  # 0 for none


class Body:
    """Arrays have an entry for each sphere, from the base outwards. `carriers` are joints, or -1 for the base.

    `radii` surely hold the arm. `cores` are the same, unless the bundle has only a skeleton: generous spheres would
    keep such an arm from folding up, and from coming near its table. Those beside the skeleton have a core of -inf.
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


def generous_radius(joint: int, joints: int, size: float, as_core: bool = False) -> float:
    """For a link of unknown shape, which the `joint`th of an arm's `joints` moves. `size` is the skeleton's length.

    A capsule in `arm.body` also counts `as_core`, against the table and the arm itself, so it must be slimmer.
    """
    return float(np.interp(joint, [0, joints - 1], _GENEROUS_CORE if as_core else _GENEROUS)) * size


def _spheres(row: _Row, carrier: int, link: int) -> Array:
    """A row for each: its centre, its radius and that of its core, and then `carrier` and `link`."""
    ends = np.array(row.capsule.ends)
    span = float(length(ends[1] - ends[0]))
    spacing = max(_SPACING * (row.core or row.capsule.radius), _LEAST_SPACING)
    gaps = min(int(np.ceil(span / spacing)), _MOST_SPHERES)
    # Each is a little wider than the capsule, so that none of it shows between two of them.
    radius, core = np.hypot([row.capsule.radius, row.core], span / max(gaps, 1) / 2)
    numbers = [radius, core if row.core else -np.inf, carrier, link]
    return np.hstack([np.linspace(ends[0], ends[1], gaps + 1), np.tile(numbers, (gaps + 1, 1))])


def _skeleton(robot: Robot) -> list[_Row]:
    """A capsule from each joint to the next, and others with no core wherever else the link may lie."""
    steps = robot.chain.origins[1:, :3, 3]
    size = max(length(steps).sum(), _LEAST_SPACING)
    core, rows = _CORE * size, []
    for index, (joint, step) in enumerate(zip(robot.joints, steps, strict=True)):
        link, radius = f"the link after {joint}", generous_radius(index, len(steps), size)
        rows += [_row(link, joint, list(ends), radius, 0) for ends in _beside(robot.chain, index, size)]
        # The last link ends at the flange, and so must its core.
        end = step * max(0, 1 - core / max(float(length(step)), 1e-9)) if joint == robot.joints[-1] else step
        rows.append(_row(link, joint, [0 * end, end], radius, core))
    return rows


def _beside(chain: Chain, joint: int, size: float) -> Iterator[Array]:
    """The ends (2, 3) of lines along which a link may lie, other than the one from its joint to the next."""
    axis, center, (*turn, step) = chain.axes[joint], chain.centers[joint], chain.origins[joint + 1, :3].T
    line = np.array([0 * step, step])
    if joint == 0:
        # The first link is a turret. It reaches down to the base, and may carry a motor or a head above.
        along = line @ axis
        yield np.outer([along.min() - _TURRET * size, along.max() + _TURRET * size], axis)
    if length(step) > _ASIDE * size:
        if length(aside := center - step * np.clip(center @ step / (step @ step), 0, 1)) > _ASIDE * size:
            yield line + _BOW * aside
    elif length(center) > _ASIDE * size:
        # Both joints are at one place, so the link runs along its own axis, to beyond its centre of mass.
        along = axis * (center @ axis)
        yield np.outer([0, 2], along) + _BOW * (center - along)
    # A link may lie anywhere along two parallel axes, and models often give it no true centre of mass.
    parallel = joint + 1 < chain.joints and abs(chain.axes[joint + 1] @ turn @ axis) > _PARALLEL
    if parallel and length(cross(step, axis)) > _ASIDE * size:
        yield from (line + side * _ALONG_AXES * size * axis for side in (-1, 1))


def _row(link: str, joint: str, ends: list[Array], radius: float, core: float) -> _Row:
    capsule = {"link": link, "joint": joint, "ends": [end.tolist() for end in ends], "radius": radius}
    return _Row(Capsule.parse(capsule, link), core)
