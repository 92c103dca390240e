"""Timing several things in turns, so that a busy moment hurts none of them alone."""

import time
from collections.abc import Callable

import numpy as np


def race(runners: dict[str, Callable[[], object]], calls: int, rounds: int = 7) -> dict[str, float]:
    """Seconds for one call of each runner, in its best round."""
    best = dict.fromkeys(runners, np.inf)
    for _ in range(rounds):
        for name, runner in runners.items():
            began = time.perf_counter()
            for _ in range(calls):
                runner()
            best[name] = min(best[name], (time.perf_counter() - began) / calls)
    return best
