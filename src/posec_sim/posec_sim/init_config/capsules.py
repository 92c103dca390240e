"""Fitting a few tight capsules around a surface of triangles (m, 3, 3)."""

from functools import cache
from typing import NamedTuple

import numpy as np

from posec.model.kinematics import length
from posec.schema import Array

_WORTHWHILE = 0.9  # another capsule must cut the volume to this share
_EDGE_SHARE = 1 / 14  # of the surface's diagonal: a longer triangle would tie two capsules together
_GRID_SHARE = 1 / 30  # of the diagonal: the search sees one triangle in each cell of this size
_MOST_TRIANGLES = 200_000  # beyond which no more are split
_DIGITS = 4  # of a metre
_SEARCH_ROUNDS, _SEARCH_TRIALS, _SEARCH_KEPT = 24, 40, 6
# Along which principal axis, and how far along it.
_CUTS = ((0, 0.3), (0, 0.5), (0, 0.7), (1, 0.5))


class Hull(NamedTuple):
    """A capsule, with `ends` (2, 3)."""

    ends: Array
    radius: float


def fit_capsules(triangles: Array, most: int = 3) -> list[Hull]:
    """Each triangle lies whole inside one of the capsules, so together they hold the surface and not only its corners.

    Their numbers are already rounded to 0.1 mm.
    """
    corners = triangles.reshape(-1, 3)
    diagonal = max(float(length(np.ptp(corners, axis=0))), 1e-3)
    triangles = split_long(triangles, _EDGE_SHARE * diagonal)
    cells = ((triangles.mean(1) - corners.min(0)) / (_GRID_SHARE * diagonal)).astype(int) @ [1, 2**8, 2**16]
    sample = triangles[np.unique(cells, return_index=True)[1]]
    best = hulls = [_fit_one(sample)]
    while len(hulls) < most and (splits := _with_one_more(hulls, sample)):
        hulls = min(splits, key=_volume)
        # Sharing by distance alone lets a fat capsule hand over what made it fat.
        for by_depth in (False, False, True, True):
            shares = _shares([Hull(hull.ends, hull.radius * by_depth) for hull in hulls], sample)
            hulls = min(hulls, [_fit_one(part) for part in shares if len(part)], key=_volume)
        if _volume(hulls) < _WORTHWHILE ** (len(hulls) - len(best)) * _volume(best):
            best = hulls
        elif len(hulls) > len(best) + 1 or len(hulls) <= len(best):
            break
    return [_around(hull.ends, part) for hull, part in zip(best, _shares(best, triangles), strict=True) if len(part)]


def nearest_hull(hulls: list[Hull], triangles: Array) -> np.ndarray:
    """For each triangle, which capsule holds it most deeply."""
    outside = [distances(hull.ends, triangles.reshape(-1, 3)).reshape(-1, 3).max(1) - hull.radius for hull in hulls]
    return np.argmin(outside, axis=0)


def distances(ends: Array, points: Array) -> Array:
    """From segments (..., 2, 3) to points (m, 3): (..., m)."""
    return np.sqrt(_squared_distances(ends, points).clip(0))


def _squared_distances(ends: Array, points: Array) -> Array:
    start, along = ends[..., 0, :], ends[..., 1, :] - ends[..., 0, :]
    squared = (along**2).sum(-1, keepdims=True) + 1e-18
    ahead = along @ points.T - (along * start).sum(-1, keepdims=True)
    share = (ahead / squared).clip(0, 1)
    from_start = np.einsum("ij,ij->i", points, points) - 2 * start @ points.T + (start**2).sum(-1, keepdims=True)
    return from_start - share * (2 * ahead - share * squared)


def _around(ends: Array, triangles: Array) -> Hull:
    ends = ends.round(_DIGITS)
    farthest = distances(ends, triangles.reshape(-1, 3)).max()
    return Hull(ends, float(np.floor(farthest * 10**_DIGITS + 1.01)) / 10**_DIGITS)


def split_long(triangles: Array, longest: float) -> Array:
    """The same surface, with no edge longer than `longest` unless that would take too many triangles."""
    done: list[Array] = []
    while 0 < len(triangles) < _MOST_TRIANGLES - sum(map(len, done)):
        edges = length(triangles - np.roll(triangles, -1, axis=1))
        long = edges.max(1) > longest
        done.append(triangles[~long])
        order = (edges[long].argmax(1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[long], order[..., None], 1).swapaxes(0, 1)
        triangles = np.concatenate([np.stack([a, (a + b) / 2, c], 1), np.stack([(a + b) / 2, b, c], 1)])
    return np.concatenate([*done, triangles])


def _shares(hulls: list[Hull], triangles: Array) -> list[Array]:
    owner = nearest_hull(hulls, triangles)
    return [triangles[owner == index] for index in range(len(hulls))]


def _with_one_more(hulls: list[Hull], triangles: Array) -> list[list[Hull]]:
    choices = []
    for index, part in enumerate(_shares(hulls, triangles)):
        if len(part) < 2:
            continue
        along = part.mean(1) @ _principal_axes(part.reshape(-1, 3)).T
        for axis, share in _CUTS:
            near = along[:, axis] < along[:, axis].min() + share * np.ptp(along[:, axis])
            if near.any():
                choices.append([*hulls[:index], _fit_one(part[near]), _fit_one(part[~near]), *hulls[index + 1 :]])
    return choices


def _principal_axes(points: Array) -> Array:
    """As rows, the longest first."""
    return np.linalg.eigh(np.cov(points.T))[1].T[::-1]


def _fit_one(triangles: Array) -> Hull:
    """A cross-entropy search over both ends, against the outermost corners alone."""
    directions, noise, _ = _random_numbers()
    corners = triangles.reshape(-1, 3)
    axes = _principal_axes(corners)
    local = corners @ axes.T
    middle, half = (local.max(0) + local.min(0)) / 2, np.ptp(local, axis=0) / 2 + 1e-6
    outer = corners[np.unique(((directions / half) @ local.T).argmax(1))]
    lengthwise = np.array([max(half[0] - 0.7 * half[1], 0), 0, 0])
    best = mean = np.array([middle - lengthwise, middle + lengthwise]) @ axes
    spread = np.full((2, 3), 0.3 * half[1] + 0.02 * half[0])
    for draws in noise:
        trials = np.concatenate([[best], mean + spread * draws])
        radii = np.sqrt(_squared_distances(trials, outer).max(-1).clip(0))
        kept = trials[np.argsort(radii**2 * (length(trials[:, 1] - trials[:, 0]) + 4 / 3 * radii))[:_SEARCH_KEPT]]
        spread = 0.6 * spread + 0.4 * np.sqrt(((kept - mean) ** 2).mean(0))
        best, mean = kept[0], kept.mean(0)
    return Hull(best, float(distances(best, corners).max()))


def _volume(hulls: list[Hull]) -> float:
    """Of their union, by counting points."""
    low = np.min([hull.ends.min(0) - hull.radius for hull in hulls], axis=0)
    high = np.max([hull.ends.max(0) + hull.radius for hull in hulls], axis=0)
    points = low + (high - low) * _random_numbers()[2]
    return np.any([distances(hull.ends, points) < hull.radius for hull in hulls], axis=0).mean() * np.prod(high - low)


@cache
def _random_numbers() -> tuple[Array, Array, Array]:
    """The same for every fit, so that a model always gives the same capsules."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(300, 3)), rng.normal(size=(_SEARCH_ROUNDS, _SEARCH_TRIALS, 2, 3)), rng.random((20_000, 3))
