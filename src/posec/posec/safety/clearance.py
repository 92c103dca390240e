"""How far each part of an arm is from the obstacles, the table and the arm's other parts."""

from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from posec.control.modes import mode_of
from posec.errors import PosecError
from posec.model.body import Body
from posec.model.kinematics import Kinematics, cross, length, matvec
from posec.model.robot import Robot
from posec.model.shapes import Obstacle, parse_obstacles
from posec.model.solids import Solids
from posec.schema import Array

TABLE = "the table"
_SELF_MARGIN = 0.01  # m, between two links, and from a link to the table
_BY_DESIGN = 0.015  # m: parts that are nearer than this to their margin at the start pose were built that way
_FLUSH = 0.005  # m above the table, up to which an obstacle is part of it
_MOUNTED = 0.03  # m: an obstacle that a part never gets this clear of is what the arm stands on
_SHOULDER = 2  # joints, whose links may touch that
_NOT_NEIGHBOURS = 2  # joints between two links. Neighbours are kept apart by their joint's range
_ROUNDING = 1e-12  # m²
_EVEN_SPREAD = 3**-0.5  # the deviation of an error that lies anywhere within 1 to each side
_SAMPLES = 64  # poses


class Placed(NamedTuple):
    """The spheres' centres (..., S, 3) and the joints' frames (..., n, 4, 4), in the task's frame."""

    points: Array
    frames: Array


class Space:
    """An arm's body among its `things`: the cell's obstacles, the rest of the robot, the table, and its own spheres.

    An arm that has neither a body nor a workspace is one of the paper's, which may rest on its table.
    """

    def __init__(self, robot: Robot, obstacles: Mapping[str, Any] | None = None) -> None:
        config, self.robot, self.body = robot.config, robot, Body(robot)
        self.stated = parse_obstacles(obstacles or {})
        self.obstacles = config.arm.surroundings | self.stated
        self._has_table, self._watches_itself = bool(config.limits.workspace), bool(config.arm.body)
        self._watches_itself |= self._has_table
        table = Obstacle(shape="plane", position=(0, 0, config.task.table), normal=(0, 0, 1))
        self.solids = Solids([*self.obstacles.values(), table])
        self.solid_count = len(self.obstacles) + 1
        # Each pair of spheres counts once, under the one that is nearer the base.
        inner = self.body.link_of[self.body.carriers < len(robot.joints) - _NOT_NEIGHBOURS]
        self.things = [*self.obstacles, TABLE, *(self.body.links[link] for link in inner)]
        self._unwatched = np.zeros((len(self.things), len(self.body.radii)), bool)
        self._doubts = self._measure_doubts()
        self._leave_the_table_to_calibration()
        self._leave_out_what_is_built_close()

    def clearance(self, arms: Array | None) -> "Clearance | None":
        """For what calibration found, (..., P), or for any arm of the family. None means that nothing is watched."""
        return self._clearance(arms) if self.obstacles or self._watches_itself else None

    def _clearance(self, arms: Array | None) -> "Clearance":
        body, (turned, stretched) = self.body, self._doubts
        kinematics = self.robot.chain.of(self.robot.family.assumed(arms))
        stretched = stretched * (arms is None)
        margins = np.array([each.margin for each in self.obstacles.values()]).reshape(-1, 1)
        margins = margins + mode_of(self.robot).extra_margin
        around = np.vstack([margins + body.radii + turned + stretched, body.cores])
        # The tool works close to the table, however the cell file describes that.
        table = self.robot.config.task.table + kinematics.table_rise[..., None]
        flush = (self.solids.tops() <= table + _FLUSH) & self._has_table
        flush[..., -1] = True
        above = np.where(body.is_tool, body.tool_radius, body.cores + _SELF_MARGIN) if self._has_table else -np.inf
        around = np.where(flush[..., None], above, around)
        inner = np.s_[: len(self.things) - self.solid_count, None]
        between = body.cores[inner] + body.cores + _SELF_MARGIN + np.abs(stretched[inner] - stretched)
        # Obstacles stay with the base when the table is higher or lower.
        around[..., -1, :] += kinematics.table_rise[..., None]
        between = np.broadcast_to(between, (*table.shape[:-1], *between.shape))
        return Clearance(self, kinematics, np.where(self._unwatched, -np.inf, np.concatenate([around, between], -2)))

    def _measure_doubts(self) -> Array:
        """How far (2, S) each sphere may be off: by the joints' small errors, and by the links' unknown lengths."""
        robot, family, body = self.robot, self.robot.family, self.body
        high, low = family.greatest, family.effects(family.from_unit(-np.ones(len(family))))
        offsets, tilts, shifts, lengths = (
            (getattr(high, part) - getattr(low, part)) / 2
            for part in ("encoder_offsets", "joint_tilts", "joint_shifts", "lengthening")
        )
        turns = np.hypot(offsets, tilts.reshape(-1, 3).max(-1))
        placed = place(body, kinematics := robot.chain.of(family.cautious), body.centers(kinematics), robot.start)
        axes = matvec(placed.frames[:, :3, :3], robot.chain.axes)
        levers = np.where(robot.chain.slides, 1, length(cross(axes, placed.points[:, None] - placed.frames[:, :3, 3])))
        squares = (levers * turns) ** 2 + shifts.reshape(-1, 3).max(-1) ** 2
        stretches = np.cumsum([*lengths[:-1], 0])[body.carriers + 1]
        return np.array([_EVEN_SPREAD * np.sqrt((squares * body.moved_by).sum(-1)), stretches])

    def _leave_the_table_to_calibration(self) -> None:
        """An obstacle right under the goals is the table. The tool goes by its measured height, and may touch it."""
        robot, tops = self.robot, self.solids.tops()
        for solid in np.flatnonzero(tops[:-1] <= robot.highest_table + _FLUSH) if self._has_table else ():
            corners = np.array(list(product(*robot.config.task.goal[:2], [tops[solid]])))
            self._unwatched[solid] |= self.body.is_tool & (self.solids.distances(corners)[solid] < _FLUSH).all()

    def _leave_out_what_is_built_close(self) -> None:
        robot, body, count = self.robot, self.body, self.solid_count
        unwatched, carriers = self._unwatched, body.carriers
        unwatched[:, carriers < 0] = True
        apart = carriers - carriers[: len(unwatched) - count, None]
        unwatched[count:] |= (apart < _NOT_NEIGHBOURS) | (not self._watches_itself)
        names = np.array(body.links)[body.link_of]
        for pair in robot.config.arm.never_touch:
            first, second = (names == link for link in pair)
            unwatched[count:] |= (np.outer(first, second) | np.outer(second, first))[: len(apart)]
        clearance, uncalibrated = self._clearance(robot.family.center), self._clearance(None).at(robot.start)
        unwatched[count - 1 :] |= uncalibrated[count - 1 :] < _BY_DESIGN
        # A shorter tool lies nearer the wrist. No arm of the family may begin inside a margin of its own.
        shortest = self._clearance(robot.family.from_unit(-robot.family.towards_caution)).at(robot.start)
        unwatched[count:] |= shortest[count:] < 0
        if not (touching := np.minimum(clearance.at(robot.start), uncalibrated)[: count - 1] < 0).any():
            return
        low, high = robot.ranges.clip(-np.pi, np.pi)
        poses = np.random.default_rng(0).uniform(low, high, (_SAMPLES, len(robot.joints)))
        mounted = (clearance.at(poses).max(0)[: count - 1] < _MOUNTED) & (carriers < _SHOULDER)
        for thing, sphere in np.argwhere(touching & ~mounted).tolist():
            if (name := self.things[thing]) in self.stated:
                raise PosecError(
                    f"obstacles.{name}: at the start pose, and with the longest tool that the bundle allows, "
                    f"{body.links[body.link_of[sphere]]} is inside it or its margin. Check its position and size, in "
                    "metres in the base's frame, and that a plane's normal points at the arm. Otherwise move it, or "
                    "train with another arm.start"
                )
        unwatched[: count - 1] |= touching


def place(body: Body, kinematics: Kinematics, centers: Array, angles: Array) -> Placed:
    links = kinematics.frames(angles)
    # The base comes last, where a carrier of -1 finds it.
    links[-1] = np.zeros_like(links[0]) + np.eye(4)
    links[-1][..., 2, 3] = -kinematics.table_rise
    frames = np.concatenate(links, axis=-2).reshape(*links[0].shape[:-2], -1, 4, 4)
    carried = frames[..., body.carriers, :3, :]
    points = np.einsum("...ij,...j->...i", carried[..., :3], centers) + carried[..., 3]
    return Placed(points, frames[..., :-1, :, :])


class Clearance:
    """For particular arms (...). A gap is a distance less its margin, from each thing to each sphere: (..., T, S)."""

    def __init__(self, space: Space, kinematics: Kinematics, kept: Array) -> None:
        self.space, self.kinematics, self._body = space, kinematics, space.body
        self._centers, self._kept = space.body.centers(kinematics), kept
        self._rise = np.multiply.outer(kinematics.table_rise, [0, 0, 1])[..., None, :]

    def place(self, angles: Array) -> Placed:
        return place(self._body, self.kinematics, self._centers, angles)

    def at(self, angles: Array) -> Array:
        return self.gaps(self.place(angles))

    def gaps(self, placed: Placed) -> Array:
        gaps = self._with_pairs(self.space.solids.distances(placed.points + self._rise), placed.points)
        gaps -= self._kept
        return gaps

    def travel(self, moved: Array) -> Array:
        """The most (..., T, S) that each gap closes by, when the spheres have `moved` (..., S, 3)."""
        return self._with_pairs(length(moved)[..., None, :], moved)

    def _with_pairs(self, solids: Array, points: Array) -> Array:
        """The rows of the solids, and below them the distances between `points`, by one product of matrices."""
        squares, count = np.einsum("...i,...i", points, points)[..., None], self.space.solid_count
        ones, whole = np.ones_like(squares), np.empty((*points.shape[:-2], *self._kept.shape[-2:]))
        left = np.concatenate([-2 * points, squares + _ROUNDING, ones], axis=-1)[..., : whole.shape[-2] - count, :]
        right = np.concatenate([points, ones, squares], axis=-1)
        whole[..., :count, :] = solids
        np.sqrt(left @ right.swapaxes(-1, -2), out=whole[..., count:, :])
        return whole

    def slopes(self, placed: Placed, pairs: tuple[np.ndarray, ...], moved: Array | None = None) -> tuple[Array, Array]:
        """How the gaps at the indices `pairs` widen with each joint, (m, n), and with spheres that `moved`, (m,).

        Obstacles are convex, so a true gap is never less than the second says.
        """
        (*arm, thing, sphere), chain = pairs, self.kinematics.chain
        other = thing - self.space.solid_count
        solid, other = other < 0, other.clip(0)
        points = placed.points[*arm, sphere]
        normals = points - placed.points[*arm, other]
        normals /= length(normals)[:, None] + 1e-12
        if solid.any():
            in_base = (placed.points + self._rise)[*arm, sphere]
            normals[solid] = self.space.solids.normals(in_base[solid], thing[solid])
        axes = matvec(placed.frames[..., :3, :3], chain.axes)
        turning = axes * ~chain.slides[:, None]
        screws = np.concatenate([turning, cross(placed.frames[..., :3, 3], turning) + axes - turning], axis=-1)
        rows = matvec(screws[*arm], np.concatenate([cross(points, normals), normals], axis=-1))
        rows *= self._body.moved_by[sphere] & (solid[:, None] | ~self._body.moved_by[other])
        if moved is None:
            return rows, np.zeros(len(rows))
        return rows, (normals * (moved[*arm, sphere] - moved[*arm, other] * ~solid[:, None])).sum(-1)

    def names(self, pair: int) -> tuple[str, str]:
        """The link and the thing of one arm's gap, by its flat index."""
        thing, sphere = divmod(int(pair), len(self._body.radii))
        return self._body.links[self._body.link_of[sphere]], self.space.things[thing]
