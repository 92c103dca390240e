"""Laying a push out around an arm: on which table, where on it, and from which start pose."""

from collections.abc import Iterator
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from posec.errors import PosecError
from posec.schema import Array
from posec_sim.init_config.placement import AWKWARD, JOINTS_TO_POINT, SIDES, Placer, Start
from posec_sim.init_config.rectangle import best_rectangle
from posec_sim.init_config.tables import Mount, Table, free_tables, own_tables

# Shares of the arm's reach.
PUCK = 0.038  # its radius
_BEHIND = 1.5 * PUCK  # the room that the tool needs, from the puck's centre
_WIDEST = (0.2, 0.36)  # half sides of the area that the tool sweeps: outward and across
_NARROWEST = (2.25 * PUCK, 4 * PUCK)  # its shorter and its longer half side. In less, the puck starts at its goal
_USUAL_DISTANCES = (0.48, 0.58, 0.68)  # from the first joint to the area's middle
_SEED_DISTANCES = (0.48, 0.38, 0.58, 0.28, 0.2)  # at which a first pose is sought, from which to map the table
# Of the tip at the start pose. A long wrist cannot point down from the first. The last still clears a puck, with the
# longest tool and on the highest table.
_HEIGHTS = (0.32, 0.26, 0.2)
_OUTWARD, _ACROSS = np.linspace(0.1, 0.9, 41), np.linspace(-0.6, 0.6, 31)  # the points of that map
_FACING = 0.15  # by which the hand lies further towards another side than towards +x, on average
# Merits, as shares of the width of the widest goal area.
_AMPLE, _ROOMY = 0.7, 0.45  # with these no other place on the table, and no other table or side, is tried
_ASIDE = 0.8  # what an area is worth that is not in front of the arm
_LEANS = np.radians([0, 20, 35])  # of the tool, from upright. If none can be had, it points wherever it may
_ROUNDING = 1e-9  # m
_USUAL_SHARE = 0.8  # of the widest area, which is ample


class _Push(NamedTuple):
    """`center` and `half`, both (2,), are the middle and the half sides of the area that the tool can sweep."""

    start: Start
    table: Table
    center: Array
    half: Array
    merit: float


def lay_out_push(placer: Placer, mount: Mount) -> tuple[dict[str, Any], str]:
    """The values for the templates, and a remark on what falls short.

    A table that the model has counts most, and then an upright tool. The arm's front comes before its other sides.
    """
    own, leans = own_tables(placer, mount), [*_LEANS, None] if placer.can_point else [None]
    for tables, lean in product((own, free_tables(placer, mount)), leans):
        if best := _best(placer, tables, lean):
            return _values(placer, best), _on_the_table(best, bool(own)) + _on_the_tilt(placer, best.start, lean)
    raise PosecError(
        "this arm cannot sweep enough of a level table to push a puck, at any height or on any side that was tried. "
        "Its joints' limits or the rest of the model leave too little room. Try --task reach"
    )


def _on_the_table(push: _Push, has_own: bool) -> str:
    if push.table.solids:
        return " The push lies on the model's own table."
    return " The model's own table has too little room for that, so the push needs another." * has_own


def _on_the_tilt(placer: Placer, start: Start, lean: float | None) -> str:
    if lean == 0:
        return ""
    why = "too little room within its joints' limits" if placer.can_point else "too few joints"
    what = "is held at" if _holds(placer, start) else "tilts as the arm moves, and starts at"
    return (
        f" The arm has {why} to hold the tool upright. The tool {what} "
        f"{np.degrees(placer.tilt(start.angles)):.0f} degrees from that, so check how it meets the puck."
    )


def _holds(placer: Placer, start: Start) -> bool:
    """With fewer than six joints, a tool that leans must swing round with the arm."""
    return start.aim is not None and (len(start.angles) >= JOINTS_TO_POINT or not start.aim[:2].any())


def _best(placer: Placer, tables: list[Table], lean: float | None) -> _Push | None:
    found: list[_Push] = []
    front = _front(placer)
    for index, (side, table) in enumerate(product(sorted(SIDES, key=lambda side: side != front), tables)):
        heading = SIDES[side]
        usual = () if index else _in_usual_places(placer, heading, table, lean)
        for push in chain(usual, _where_there_is_room(placer, heading, table, lean)):
            found.append(push._replace(merit=push.merit * _ASIDE ** (side != front)))
            if push.merit >= _AMPLE:
                break
        if any(push.merit >= _ROOMY for push in found):
            break
    return max(found, key=lambda push: push.merit, default=None)


def _front(placer: Placer) -> str:
    """By convention +x, unless the joints' ranges clearly face another way."""
    mean = (placer.kinematics.hand(placer.poses).mean(0) - placer.base)[:2] / placer.size
    side = max(SIDES, key=lambda side: mean @ SIDES[side])
    return side if mean @ SIDES[side] - max(mean[0], 0) > _FACING else "+x"


def _starts(placer: Placer, points: list[Array], table: Table, lean: float | None) -> Iterator[Start]:
    for start in placer.starts(points, table.height, lean):
        yield start if _holds(placer, start) else start._replace(aim=None)


def _in_usual_places(placer: Placer, heading: Array, table: Table, lean: float | None) -> Iterator[_Push]:
    """Most arms have ample room straight ahead, which is quicker to check than a map is to make."""
    widest = placer.along(heading, *_WIDEST, 0)
    points = placer.ahead(heading, _USUAL_DISTANCES, table.height + _HEIGHTS[0] * placer.size)
    for start in _starts(placer, points, table, lean):
        center = placer.kinematics.hand(start.angles)[:2]
        half = placer.box(start, np.array([*center, _rod_height(placer, table)]), widest, table.height, _USUAL_SHARE)
        if half[:2].all() and _on_top(placer, table, center + half[:2] * list(product((-1, 1), repeat=2))).all():
            yield _push(placer, heading, start, table, center, half[:2])


def _where_there_is_room(placer: Placer, heading: Array, table: Table, lean: float | None) -> Iterator[_Push]:
    """A first pose shows roughly where. The posture and the guard's pairs depend on the start, so each gets a map."""
    size = placer.size
    points = placer.ahead(heading, _SEED_DISTANCES, table.height + _HEIGHTS[-1] * size)
    if not (seed := next(_starts(placer, points, table, lean), None)):
        return
    if not (rough := _mapped(placer, heading, seed, table, points[0][:2], np.full(2, np.inf))):
        return
    points = [np.array([*rough.center, table.height + height * size]) for height in _HEIGHTS]
    for start in _starts(placer, points, table, lean):
        if push := _mapped(placer, heading, start, table, rough.center, placer.along(heading, *_WIDEST, 0)[:2]):
            yield push
    yield rough


def _mapped(placer: Placer, heading: Array, start: Start, table: Table, near: Array, within: Array) -> _Push | None:
    """The best area on one side of the arm, of those that lie `within` (2,) of the place `near`."""
    offsets = (_OUTWARD * heading[0], _ACROSS) if heading[0] else (_ACROSS, _OUTWARD * heading[1])
    xs, ys = (placer.base[axis] + placer.size * offsets[axis] for axis in range(2))
    grid = np.array(list(product(xs, ys, [_rod_height(placer, table)])))
    usable = _on_top(placer, table, grid[:, :2]) & (np.abs(grid[:, :2] - near) <= within + _ROUNDING).all(1)
    usable[usable] = placer.reaches(start, grid[usable], table.height)
    area = best_rectangle(usable.reshape(len(xs), -1), xs, ys, lambda half: _worth(placer, heading, half), near)
    return area and _push(placer, heading, start, table, *area)


def _on_top(placer: Placer, table: Table, places: Array) -> np.ndarray:
    """A puck may stray, so the area stays off the table's edge."""
    return np.all([table.covers(places + PUCK * placer.size * side) for side in SIDES.values()], axis=0)


def _push(placer: Placer, heading: Array, start: Start, table: Table, center: Array, half: Array) -> _Push:
    merit = float(_worth(placer, heading, half)) * AWKWARD ** placer.is_awkward(start)
    return _Push(start, table, center, np.minimum(half, placer.along(heading, *_WIDEST, 0)[:2]), merit)


def _rod_height(placer: Placer, table: Table) -> float:
    return table.height + PUCK * placer.size / 2


def _worth(placer: Placer, heading: Array, half: Array) -> Array:
    """How wide the goals of an area with `half` sides (..., 2) are, as a share of the widest."""
    most = placer.along(heading, *_WIDEST, 0)[:2] / placer.size
    half = np.minimum(half / placer.size, most)
    enough = (np.sort(half) >= _NARROWEST).all(-1)
    return enough * np.sqrt(((half - _BEHIND).clip(0) / (most - _BEHIND)).prod(-1))


def _values(placer: Placer, push: _Push) -> dict[str, Any]:
    size, puck = placer.size, PUCK * placer.size
    # Of the room that the tool leaves, a third is for the goal and two thirds for the puck.
    room = np.array([*push.half - _BEHIND * size, 0]) / 3
    center = np.array([*push.center, push.table.height + 0.001])
    return {
        "start": push.start.angles,
        "keep_orientation": push.start.aim is not None,
        "table": push.table.height,
        "goal": np.column_stack([center - room, center + room]),
        "radius": 0.75 * puck,
        "puck": puck,
        "puck_mass": np.array([0.05, 0.2]) * min(size, 1) ** 3,
        "offset": 2 * np.column_stack([-room[:2], room[:2]]),
        "distance": np.array([max(0.8 * room.max(), puck), 2 * room.max()]),
    }
