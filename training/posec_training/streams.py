"""The random streams of training. Each purpose has its own, so that a change in one stage leaves the others alone."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    LEARNING = 1
    BASE_ARMS = 2
    LOCALITY = 3
    PARAMETER_COSTS = 4
    PROBE_SCORE = 5
    PROBE_SEARCH = 6
    INHERITANCE = 7
    TRUST = 8
    IMPORTANCE = 9
    PAPER_BASE_ARMS = 10
    PAPER_WEIGHT_ARMS = 11
    PAPER_WEIGHTS = 12
    PAPER_PROBE_SCORE = 13
    PAPER_PROBE_SEARCH = 14
    STUDENT = 20
    PROBE_STUDY = 21

    def of(self, seed: int, *parts: int) -> np.random.SeedSequence:
        return np.random.SeedSequence([seed, self, *parts])


# The parts of LEARNING, beside the one that draws its arms.
NETWORKS, GENERATIONS = 1, 2
