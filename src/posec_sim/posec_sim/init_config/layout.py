"""Laying a task out around an arm: its table, its start pose and its goals."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from posec.errors import PosecError
from posec.schema import Array
from posec_sim.init_config.placement import Placer, Start

# Shares of the arm's reach.
PUCK = 0.038  # its radius
_BELOW_CEILING, _BELOW_SHOULDER = 0.75, 0.6  # from a mount to the table
_HANGING = 0.05  # by which the arm is below its mount on average
_OFF_THE_FLOOR = 0.5  # from which a mount that faces sideways is on a wall or a torso
_LEVEL = 0.7  # cosine, below which a first joint's axis lies sideways
_OFF_CENTRE = 0.7  # of its half range, from which the first joint is turned too far to work that way
_ROOMY = 0.6  # of the widest goal box, with which no other side is tried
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
    found = {}
    for side, heading in _SIDES.items():
        if layout := {"reach": _reach, "push": _push}[task](placer, np.array(heading), floor):
            found[side] = layout
            if layout.merit >= _ROOMY:
                break
    if not found and task == "push":
        raise PosecError("this arm cannot sweep enough of a level table to push a puck. Try --task reach")
    if not found:
        raise PosecError(
            "in every pose that was tried, the arm touches itself, the table or the rest of the model. "
            "Check its collision shapes, or choose the arm with --base and --hand"
        )
    side = max(found, key=lambda side: found[side].merit)
    values = found[side].values
    sides = " by ".join(f"{100 * width:.0f}" for width in np.ptp(values["goal"], axis=1)[: 3 - (task == "push")])
    why = "" if side == "+x" else ", where it has more room than towards +x"
    return values, (
        f"The table is at a height of {values['table'] + 0:.3f} m. The goals span {sides} cm, towards {side} of the "
        f"arm{why}. There and at the start pose, the arm is clear of itself, the table and the rest of the model."
    )


def _start(placer: Placer, heading: Array, distance: float, height: float, floor: float) -> Start | None:
    point = [*(placer.base[:2] + distance * placer.size * heading), floor + height * placer.size]
    return placer.start(np.array(point), floor)


def _widest(placer: Placer, heading: Array, outward: float, across: float, up: float) -> Array:
    return placer.size * np.array([outward, across, up] if heading[0] else [across, outward, up])


def _merit(placer: Placer, start: Start, half: Array, widest: Array) -> float:
    low, high = placer.limits[:, 0]
    turned = abs(2 * start.angles[0] - low - high) > _OFF_CENTRE * (high - low)
    return float(half.sum() / widest.sum() * (0.5 if turned or not start.as_asked else 1))


def _reach(placer: Placer, heading: Array, floor: float) -> Layout | None:
    if (start := _start(placer, heading, 0.5, 0.35, floor)) is None:
        return None
    hand, widest = placer.kinematics.hand(start.angles), _widest(placer, heading, 0.15, 0.25, 0.15)
    table = min(floor, hand[2] - 0.25 * placer.size)
    half = placer.box(start, hand, widest, False, table)
    goal = np.column_stack([hand - 0.85 * half, hand + 0.85 * half])
    values = {"start": start.angles, "keep_orientation": False, "table": table, "goal": goal}
    return Layout(values, _merit(placer, start, half, widest))


def _push(placer: Placer, heading: Array, floor: float) -> Layout | None:
    size, puck, widest = placer.size, PUCK * placer.size, _widest(placer, heading, 0.2, 0.36, 0)
    starts: dict[float, Start | None] = {}
    # The table is under the base if the hand can get down to that, and otherwise raised to meet it.
    for drop, distance in product((None, 0.32, 0.22), (0.48, 0.58, 0.68)):
        if distance not in starts:
            starts[distance] = _start(placer, heading, distance, 0.32, floor)
        if (start := starts[distance]) is None:
            continue
        hand = placer.kinematics.hand(start.angles)
        table = floor if drop is None else hand[2] - drop * size
        half = placer.box(start, np.array([*hand[:2], table + puck / 2]), widest, start.downward, table)
        if half[:2].min() > 3 * puck:
            break
    else:
        return None
    # The hand needs room behind the puck. Of the rest, a third is for the goal and two thirds for the puck.
    room = (half - 1.5 * puck).clip(0) / 3
    center = np.array([*hand[:2], table + 0.001])
    values = {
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
    return Layout(values, _merit(placer, start, half, widest))
