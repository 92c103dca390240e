"""ZOOpt's SRACOS, arranged so that many candidates can be scored at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from zoopt import Dimension, Parameter
from zoopt.algos.opt_algorithms.racos.sracos import SRacosTune

from posec.schema import Array


def minimise(
    score: Callable[[Array], Array],
    size: int,
    budget: int,
    seed: np.random.SeedSequence,
    *,
    searches: int = 1,
    at_once: int = 1,
    starts: Sequence[Array] = (),
    changed: int | None = None,
) -> tuple[Array, Array]:
    """The best point (searches, size) in [-1, 1] that each search finds in `budget` evaluations, and its value.

    The searches keep in step: `score` maps candidates (any, searches, size) to finite values (any, searches).
    After its first draws, a search has `at_once` candidates under way, and each changes `changed` coordinates.
    """
    space = Dimension(size, [[-1.0, 1.0]] * size, [True] * size)
    first = [start.tolist() for start in starts] or None
    settings = {"budget": budget, "init_samples": first, "uncertain_bits": changed and min(changed, size)}
    running = [SRacosTune(space, Parameter(**settings), parallel_num=at_once) for _ in range(searches)]
    best, least = np.zeros((searches, size)), np.full(searches, np.inf)
    # ZOOpt draws from NumPy's global generator.
    np.random.seed(seed.generate_state(1))  # noqa: NPY002
    while budget > 0 and (asked := list(zip(*map(_ask, running), strict=False))[:budget]):
        points = np.array([[candidate.get_x() for candidate in row] for row in asked])
        for row, places, values in zip(asked, points, score(points), strict=True):
            for search, candidate, value in zip(running, row, values, strict=True):
                search.complete(candidate, float(value))
            best, least = np.where((values < least)[:, None], places, best), np.minimum(values, least)
        budget -= len(asked)
    return best, least


def _ask(search: SRacosTune) -> list[Any]:
    candidates = []
    while not isinstance(candidate := search.suggest(), str | None):
        candidates.append(candidate)
    return candidates
