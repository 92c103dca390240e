"""The best rectangle among the points of a grid that can be used."""

from collections.abc import Callable

import numpy as np

from posec.schema import Array

_TIE = 1e-3  # of a rectangle's worth, for each metre from the preferred place


def best_rectangle(
    usable: np.ndarray, xs: Array, ys: Array, worth: Callable[[Array], Array], near: Array
) -> tuple[Array, Array] | None:
    """Its centre and its half sides. `usable` is (X, Y), and `worth` judges half sides (k, 2), with 0 for no use."""
    holes = np.pad((~usable).cumsum(0).cumsum(1), (1, 0))
    (left, right), (front, back) = np.triu_indices(len(xs), 1), np.triu_indices(len(ys), 1)
    strips = holes[right + 1] - holes[left]
    x, y = np.nonzero(strips[:, back + 1] == strips[:, front])
    low, high = np.column_stack([xs[left[x]], ys[front[y]]]), np.column_stack([xs[right[x]], ys[back[y]]])
    centers, halves = (high + low) / 2, np.abs(high - low) / 2
    if not (worths := worth(halves)).any():
        return None
    best = np.argmax(worths - _TIE * np.linalg.norm(centers - near, axis=1))
    return centers[best], halves[best]
