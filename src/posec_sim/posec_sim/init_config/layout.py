"""Laying a task out around an arm: its table, its start pose and its goals."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from posec.errors import PosecError
from posec.schema import Array
from posec_sim.init_config.placement import AWKWARD, SIDES, Placer
from posec_sim.init_config.push_layout import lay_out_push
from posec_sim.init_config.tables import Mount

_ROOMY, _AMPLE = 0.55, 0.75  # of the widest goal box: with these no other side, and no other pose, is tried


class _Reach(NamedTuple):
    """`values` fill the templates. `merit` compares the sides of one arm."""

    values: dict[str, Any]
    merit: float


def lay_out(placer: Placer, task: str, mount: Mount) -> tuple[dict[str, Any], str]:
    """The values for the templates, and what was chosen."""
    values, remark = lay_out_push(placer, mount) if task == "push" else (_best_reach(placer, mount.floor), "")
    toward = values["goal"].mean(1)[:2] - placer.base[:2]
    side = max(SIDES, key=lambda side: toward @ SIDES[side])
    sides = " by ".join(f"{100 * width:.0f}" for width in np.ptp(values["goal"], axis=1)[: 3 - (task == "push")])
    why = "" if side == "+x" else ", where it has more room than towards +x"
    return values, (
        f"The table is at a height of {values['table'] + 0:.3f} m. The goals span {sides} cm, towards {side} of the "
        f"arm{why}. There and at the start pose, the arm is clear of itself, the table and the rest of the model."
        + remark
    )


def _best_reach(placer: Placer, floor: float) -> dict[str, Any]:
    """In front of the base where there is room, and otherwise on the best other side."""
    found = []
    for heading in SIDES.values():
        for reach in _reaches(placer, heading, floor):
            found.append(reach)
            if reach.merit >= _AMPLE:
                break
        if any(reach.merit >= _ROOMY for reach in found):
            break
    if not found:
        raise PosecError(
            "around every pose that was tried, the arm touches itself, the table or the rest of the model. "
            "Check its collision shapes, or choose the arm with --base and --hand"
        )
    return max(found, key=lambda reach: reach.merit).values


def _reaches(placer: Placer, heading: Array, floor: float) -> Iterator[_Reach]:
    widest = placer.along(heading, 0.15, 0.25, 0.15)
    for start in placer.any_starts(placer.ahead(heading, (0.5, 0.6, 0.7), floor + 0.35 * placer.size), floor):
        hand = placer.kinematics.hand(start.angles)
        table = min(floor, hand[2] - 0.25 * placer.size)
        half = placer.box(start._replace(aim=None), hand, widest, table)
        goal = np.column_stack([hand - 0.85 * half, hand + 0.85 * half])
        values = {"start": start.angles, "keep_orientation": False, "table": table, "goal": goal}
        if half.any():
            awkward = placer.is_awkward(start) or not half.all()
            yield _Reach(values, float(half.sum() / widest.sum() * AWKWARD**awkward))
