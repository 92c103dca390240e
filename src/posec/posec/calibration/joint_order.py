"""The order and the signs of the joints that would explain the measured poses best."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Protocol

import numpy as np

from posec.schema import Array


class _Scored(Protocol):
    @property
    def variant(self) -> int: ...

    @property
    def misfit(self) -> float: ...


def best_order[Found: _Scored](
    angles: Array, joints: list[str], best: Callable[[list[Array]], Found], found: Found
) -> tuple[np.ndarray, Found]:
    """That order, and how it fits. `best` picks among variants of `angles`, and `found` is their own fit."""
    # Several mistakes may have been made, so the best change is kept, and the next is tried on top of it.
    order = np.arange(1, len(joints) + 1)
    for _ in joints:
        orders = list(_neighbours(order, joints))
        better = best([reordered(angles, each) for each in orders])
        if better.misfit > 0.9 * found.misfit:
            break
        order, found = orders[better.variant], better
    return order, found


def reordered(values: Array, order: np.ndarray) -> Array:
    return values[:, np.abs(order) - 1] * np.sign(order)


def _neighbours(order: np.ndarray, joints: list[str]) -> Iterator[np.ndarray]:
    """An order holds each joint's column, counted from 1, and negative where its sign is flipped."""
    alphabetical = np.argsort(joints)
    yield from (order[::-1], order[alphabetical], order[np.argsort(alphabetical)], -order)
    yield from (np.roll(order, shift) for shift in (1, -1))
    yield from order * (1 - 2 * np.eye(len(order), dtype=int))
    yield from (order[swap - 1] for swap in swaps(len(order)))


def swaps(joints: int) -> Iterator[np.ndarray]:
    """The orders in which two joints have changed places."""
    for pair in map(list, combinations(range(joints), 2)):
        order = np.arange(1, joints + 1)
        order[pair] = order[pair[::-1]]
        yield order


def describe_order(order: np.ndarray, joints: list[str]) -> str:
    changes = [
        f"{joint} is {'minus ' * (column < 0)}what is recorded as {joints[abs(column) - 1]}"
        for index, (joint, column) in enumerate(zip(joints, order.tolist(), strict=True))
        if column != index + 1
    ]
    mistake = "have the wrong sign" if (np.diff(np.abs(order)) == 1).all() else "are in the wrong order"
    return f"the joints {mistake}: the poses fit if {', and '.join(changes)}"
