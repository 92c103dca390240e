"""A checked path to the start pose: out of any margin, and then straight if that is free, or else by RRT-Connect.

Its functions are generators that pause every few milliseconds, so that a node can go on with its heartbeat.
"""

from collections.abc import Generator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import default_rng  # now, since a first import would hold a node up in mid-move

from posec.errors import CalibrationError
from posec.homing.free_space import ROOM, FreeSpace
from posec.safety.limits import Constraint
from posec.safety.solver import nearest
from posec.schema import Array

type Planning[Result] = Generator[None, None, Result]

_SEED = 0  # so that an arm takes the same path from the same pose
_ESCAPE_STEPS = 80
_ESCAPE_GAIN, _ESCAPE_TURN = 0.008, 0.05  # m and rad in one step
_WATCHED = 0.03  # m: gaps below this are looked after on the way out
_SLIP = 0.002  # m that a step may lose, since it is only linear
_CLOSING_TIME = 0.5  # s in which a gap may shrink by a factor of e
_FAR = 10.0  # m
_EXTENSIONS = 5000
_LONGEST_EDGE = 1.5  # m that any point can move
_SHORTCUTS = 12


class Path(NamedTuple):
    """`waypoints` (k, n), and the least `seconds` (k - 1,) that each leg must take for the guard to leave it alone."""

    waypoints: Array
    seconds: Array


def plan(free: FreeSpace, origin: Array) -> Planning[Path]:
    """From `origin` to the start pose, or a CalibrationError that says what is in the way."""
    way_out = yield from _escape(free, origin)
    gaps = free.gaps(way_out[-1])
    if (gaps < np.minimum(free.least, 0) - _SLIP).any():
        raise _no_path(f"{free.describe(way_out[-1])}, and no small move gets it clear")
    free.least = np.minimum(free.least, gaps - _SLIP)
    return (yield from _paced(free, [*way_out[:-1], *(yield from _search(free, way_out[-1], free.robot.start))]))


def _search(free: FreeSpace, a: Array, b: Array) -> Planning[list[Array]]:
    _, blocked = yield from _advance(free, a, b)
    if blocked is None:
        return [a, b]
    rng = default_rng(_SEED)
    for room in ROOM, _SLIP:
        free.least = np.minimum(free.least, room)
        if path := (yield from _connect(free, a, b, rng)):
            return (yield from _shorten(free, path, rng))
    raise _no_path(f"on the straight way {free.describe(blocked)}, and no way round was found")


def _paced(free: FreeSpace, corners: list[Array]) -> Planning[Path]:
    """The guard lets a gap close only in proportion to its size, and would bend a quicker arm off its path."""
    poses = np.vstack([corners[0], *(free.line(a, b) for a, b in pairwise(corners))])
    seconds, last = [], free.gaps(poses[:1])
    for chunk in free.in_chunks(poses[1:]):
        gaps = np.vstack([last, free.gaps(chunk)]).clip(_SLIP, _FAR)
        seconds.append(_CLOSING_TIME * np.log((gaps[:-1] / gaps[1:]).max(-1, initial=1)))
        last = gaps[-1:]
        yield
    return Path(poses, np.concatenate(seconds))


def _no_path(reason: str) -> CalibrationError:
    return CalibrationError(
        "NO_PATH", f"the arm has no clear path to its start pose: {reason}. Guide it nearer to that pose by hand"
    )


def _escape(free: FreeSpace, origin: Array) -> Planning[list[Array]]:
    """An arm that was left inside a margin may be nearly touching, so it first moves in a way that widens such gaps."""
    path, gaps = [origin], free.gaps(origin)
    for _ in range(_ESCAPE_STEPS):
        if (gaps >= free.least - _SLIP).all():
            break
        pose, close = path[-1], gaps < _WATCHED
        wanted = np.minimum(free.least[close] + ROOM / 4 - gaps[close], _ESCAPE_GAIN)
        limits = np.clip(free.bounds - pose, -_ESCAPE_TURN, _ESCAPE_TURN)
        box = Constraint(np.minimum(limits[0], 0), np.maximum(limits[1], 0))
        rows = Constraint(wanted, np.full(len(wanted), np.inf), free.slopes(pose, close))
        step = nearest(0 * pose, [box, rows], np.ones(len(pose)))
        after = free.gaps(pose + step)
        short, left = (np.minimum(each - free.least, 0) for each in (gaps, after))
        # Once it is out of every margin, more room is only worth a small move.
        least_gain = ROOM / 4 * (gaps >= 0).all()
        if left.sum() <= short.sum() + least_gain or (after < np.minimum(gaps, 0) - _SLIP).any():
            break
        path, gaps = [*path, pose + step], after
        yield
    return path


def _advance(free: FreeSpace, a: Array, b: Array) -> Planning[tuple[Array, Array | None]]:
    """The last free pose on the line from `a` to `b`, and the first that is not."""
    for chunk in free.in_chunks(free.line(a, b)):
        clear = free.is_free(chunk)
        yield
        if not clear.all():
            index = int(clear.argmin())
            return (chunk[index - 1] if index else a), chunk[index]
        a = chunk[-1]
    return b, None


class _Tree:
    def __init__(self, root: Array) -> None:
        self.poses, self.parents = root[None], [-1]

    def grow(self, free: FreeSpace, towards: Array, most: float) -> Planning[tuple[bool, bool]]:
        """Whether a pose was added, and whether that is `towards`."""
        distances = np.sqrt((((towards - self.poses) * free.levers) ** 2).sum(-1))
        near = self.poses[parent := int(distances.argmin())]
        share = min(1, most / (np.abs(towards - near) @ free.levers + 1e-9))
        reached, blocked = yield from _advance(free, near, near + (towards - near) * share)
        if blocked is not None:
            # A pose right at an obstacle would block most edges that start from it.
            reached = near + (reached - near) * 0.75
            if np.abs(reached - near) @ free.levers < ROOM:
                return False, False
        self.poses, self.parents = np.vstack([self.poses, reached]), [*self.parents, parent]
        return True, blocked is None and share == 1

    def branch(self) -> list[Array]:
        """From the newest pose back to the root."""
        index, poses = len(self.parents) - 1, []
        while index >= 0:
            poses.append(self.poses[index])
            index = self.parents[index]
        return poses


def _connect(free: FreeSpace, a: Array, b: Array, rng: np.random.Generator) -> Planning[list[Array] | None]:
    trees = _Tree(a), _Tree(b)
    for _ in range(_EXTENSIONS):
        # The tree that is hemmed in gets the tries.
        growing, other = sorted(trees, key=lambda tree: len(tree.parents) * rng.random())
        if (yield from growing.grow(free, rng.uniform(*free.bounds), _LONGEST_EDGE))[0] and (
            yield from other.grow(free, growing.poses[-1], np.inf)
        )[1]:
            return trees[0].branch()[::-1] + trees[1].branch()[1:]
    return None


def _shorten(free: FreeSpace, path: list[Array], rng: np.random.Generator) -> Planning[list[Array]]:
    """Skip what waypoints can be skipped, spare each joint a detour that it need not make, and cut corners."""
    kept, index = path[:1], 0
    while index < len(path) - 1:
        farther = len(path) - 1
        while farther > index + 1 and not (yield from _joins(free, path[index], path[farther])):
            farther = (farther + index + 1) // 2
        kept.append(path[index := farther])
    if len(kept) < 3:
        return kept
    for joint in np.argsort(free.levers):
        tidier = np.array(kept)
        shares = np.cumsum([0, *np.abs(np.diff(tidier, axis=0)) @ free.levers])
        tidier[:, joint] = np.interp(shares, shares[[0, -1]], tidier[[0, -1], joint])
        for a, b in pairwise(tidier):
            if not (yield from _joins(free, a, b)):
                break
        else:
            kept = list(tidier)
    for _ in range(_SHORTCUTS):
        first, second = sorted(rng.choice(len(kept) - 1, 2, replace=False))
        a, b = (kept[leg] + (kept[leg + 1] - kept[leg]) * rng.random() for leg in (first, second))
        if (yield from _joins(free, a, b)):
            kept = [*kept[: first + 1], a, b, *kept[second + 1 :]]
    return kept


def _joins(free: FreeSpace, a: Array, b: Array) -> Planning[bool]:
    for is_free in free.checks(a, b):
        yield
        if not is_free:
            return False
    return True
