"""The curriculum over arms: each generation has new ones, from the regions of the family that are improving."""

import numpy as np

from posec_sim.cell import Cell
from posec_training.collector import Collector
from posec_training.curricula.progress import Progress

_SIDE = 3  # regions along each of the first two physical parameters


class Arms(Collector):
    kept = (*Collector.kept, "progress")

    def __init__(self, cell: Cell, seed: int) -> None:
        super().__init__(cell, seed)
        self._split = np.flatnonzero(self.robot.family.physical)[:2]
        self.progress = Progress(_SIDE ** len(self._split), max(self.count // 4, 1), even=0.4)

    def _reset(self, rng: np.random.Generator) -> None:
        family, self._regions = self.robot.family, self.progress.draw(rng, self.count)
        unit = rng.uniform(-1, 1, (self.count, len(family)))
        cells = self._regions[:, None] // _SIDE ** np.arange(len(self._split)) % _SIDE
        unit[:, self._split] = (2 * cells + 1 + unit[:, self._split]) / _SIDE - 1
        self.episodes.world.seed(int(rng.integers(2**63)))
        self.episodes.world.set_arms(arms := family.from_unit(unit))
        self.set_arm_estimate(arms)
        super()._reset(rng)

    def finish(self) -> np.ndarray:
        self.progress.record(self._regions[: self._rows], successes := super().finish())
        return successes
