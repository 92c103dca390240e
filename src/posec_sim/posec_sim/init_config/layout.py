"""Laying a task out around an arm: its table, its start pose and its goals."""

from collections.abc import Iterator
from itertools import tee
from typing import Any, NamedTuple

import numpy as np

from posec.errors import PosecError
from posec.schema import Array
from posec_sim.init_config.placement import JOINTS_TO_POINT, Placer, Start

# Shares of the arm's reach.
PUCK = 0.038  # its radius
_BELOW_CEILING, _BELOW_SHOULDER = 0.75, 0.6  # from a mount to the table
_HANGING = 0.05  # by which the arm is below its mount on average
_OFF_THE_FLOOR = 0.5  # from which a mount that faces sideways is on a wall or a torso
_LEVEL = 0.7  # cosine, below which a first joint's axis lies sideways
_OFF_CENTRE = 0.7  # of its half range, from which the first joint is turned too far to work that way
_ROOMY, _AMPLE = 0.55, 0.75  # of the widest goal box: with these no other side, and no other pose, is tried
_RAISED, _AWKWARD = 0.8, 0.5  # what a box is worth on a raised table, and from a poor start pose
_SIDES = {"+x": (1, 0), "-y": (0, -1), "+y": (0, 1), "-x": (-1, 0)}


class Mount(NamedTuple):
    """`floor` is the height of the table, unless the arm cannot work on it."""

    height: float
    floor: float
    hangs: bool
    remark: str


class Layout(NamedTuple):
    """`values` fill the templates. `merit` compares the sides of one arm."""

    values: dict[str, Any]
    merit: float


def find_mount(placer: Placer, link: str, height: float) -> Mount:
    size, kinematics = placer.size, placer.kinematics
    heights = [frame[:, 2, 3] for frame in kinematics.frames(placer.poses)[1:]]
    upright = abs(kinematics.origins[0, 2, :3] @ kinematics.chain.axes[0]) > _LEVEL
    raised = height > _OFF_THE_FLOOR * size
    if np.mean(heights) < height - _HANGING * size and np.mean(heights[0]) < height:
        floor, how = height - _BELOW_CEILING * size, "hangs from"
    elif raised and not upright:
        floor, how = height - _BELOW_SHOULDER * size, "reaches sideways from"
    else:
        return Mount(height, height, False, f"The arm stands on {link}, at a height of {height + 0:.3f} m.")
    remark = f"The arm {how} {link}, at a height of {height:.3f} m, so it works below that."
    return Mount(height, max(floor, 0) if raised else floor, how == "hangs from", remark)


def lay_out(placer: Placer, task: str, floor: float) -> tuple[dict[str, Any], str]:
    """In front of the base where there is room, and otherwise on the best other side."""
    found, layouts = [], {"reach": _reaches, "push": _pushes}[task]
    for heading in _SIDES.values():
        for layout in layouts(placer, np.array(heading), floor):
            found.append(layout)
            if layout.merit >= _AMPLE:
                break
        if any(layout.merit >= _ROOMY for layout in found):
            break
    if not found and task == "push":
        raise PosecError("this arm cannot sweep enough of a level table to push a puck. Try --task reach")
    if not found:
        raise PosecError(
            "around every pose that was tried, the arm touches itself, the table or the rest of the model. "
            "Check its collision shapes, or choose the arm with --base and --hand"
        )
    values = max(found, key=lambda layout: layout.merit).values
    toward = values["goal"].mean(1)[:2] - placer.base[:2]
    side = max(_SIDES, key=lambda side: toward @ _SIDES[side])
    sides = " by ".join(f"{100 * width:.0f}" for width in np.ptp(values["goal"], axis=1)[: 3 - (task == "push")])
    why = "" if side == "+x" else ", where it has more room than towards +x"
    tilts = " The arm has too few joints or too little room to hold the tool upright. Check how it meets the puck."
    return values, (
        f"The table is at a height of {values['table'] + 0:.3f} m. The goals span {sides} cm, towards {side} of the "
        f"arm{why}. There and at the start pose, the arm is clear of itself, the table and the rest of the model."
        + tilts
        * (task == "push" and not values["keep_orientation"])
    )


def _starts(placer: Placer, heading: Array, distances: list[float], height: float, floor: float) -> Iterator[Start]:
    places = placer.base[:2] + placer.size * np.outer(distances, heading)
    return placer.starts([np.array([*place, floor + height * placer.size]) for place in places], floor)


def _widest(placer: Placer, heading: Array, outward: float, across: float, up: float) -> Array:
    return placer.size * np.array([outward, across, up] if heading[0] else [across, outward, up])


def _merit(placer: Placer, start: Start, half: Array, widest: Array) -> float:
    low, high = placer.limits[:, 0]
    turned = abs(2 * start.angles[0] - low - high) > _OFF_CENTRE * (high - low)
    awkward = bool(turned) or not start.as_asked or not half[widest > 0].all()
    return float(half.sum() / widest.sum() * _AWKWARD**awkward)


def _reaches(placer: Placer, heading: Array, floor: float) -> Iterator[Layout]:
    widest = _widest(placer, heading, 0.15, 0.25, 0.15)
    for start in _starts(placer, heading, [0.5, 0.6, 0.7], 0.35, floor):
        hand = placer.kinematics.hand(start.angles)
        table = min(floor, hand[2] - 0.25 * placer.size)
        half = placer.box(start, hand, widest, False, table)
        goal = np.column_stack([hand - 0.85 * half, hand + 0.85 * half])
        values = {"start": start.angles, "keep_orientation": False, "table": table, "goal": goal}
        if half.any():
            yield Layout(values, _merit(placer, start, half, widest))


def _pushes(placer: Placer, heading: Array, floor: float) -> Iterator[Layout]:
    size, puck, widest = placer.size, PUCK * placer.size, _widest(placer, heading, 0.2, 0.36, 0)
    # The table is under the base if the hand can get down to that, and otherwise raised to meet it.
    drops, again = (None, 0.32, 0.22), _starts(placer, heading, [0.48, 0.58, 0.68], 0.32, floor)
    for drop, starts in zip(drops, tee(again, len(drops)), strict=True):
        for start in starts:
            hand = placer.kinematics.hand(start.angles)
            table = floor if drop is None else hand[2] - drop * size
            # That height has been tried.
            if drop and abs(table - floor) < puck / 2:
                continue
            half = placer.box(start, np.array([*hand[:2], table + puck / 2]), widest, start.downward, table)
            if half[:2].min() > 3 * puck:
                tilted = not start.downward and len(start.angles) >= JOINTS_TO_POINT
                merit = _merit(placer, start, half, widest) * _RAISED ** (drop is not None) * _AWKWARD**tilted
                yield Layout(_push(start, hand, table, half, size), merit)


def _push(start: Start, hand: Array, table: float, half: Array, size: float) -> dict[str, Any]:
    puck = PUCK * size
    # The hand needs room behind the puck. Of the rest, a third is for the goal and two thirds for the puck.
    room = (half - 1.5 * puck).clip(0) / 3
    center = np.array([*hand[:2], table + 0.001])
    return {
        "start": start.angles,
        "keep_orientation": start.downward,
        "table": table,
        "goal": np.column_stack([center - room, center + room]),
        "radius": 0.75 * puck,
        "puck": puck,
        "puck_mass": np.array([0.05, 0.2]) * min(size, 1) ** 3,
        "offset": 2 * np.column_stack([-room[:2], room[:2]]),
        "distance": room.max() * np.array([0.8, 2]),
    }
