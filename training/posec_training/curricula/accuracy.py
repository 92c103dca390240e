"""The accuracy curriculum: the learner is told how close is close enough, and is rewarded for nothing else."""

import numpy as np

from posec.schema import Array
from posec_sim.cell import Cell
from posec_training.collector import Collector
from posec_training.curricula.progress import Progress

LEVELS = np.array([1, 1.5, 2, 2.5])  # times the task's radius


class Accuracy(Collector):
    kept = (*Collector.kept, "progress")
    curriculum_inputs = np.array([-1.0])
    sparse_entropy = Collector.entropy  # the loose radii find the reward, and the strict one needs precision

    def __init__(self, cell: Cell, seed: int) -> None:
        super().__init__(cell.with_settings(training={"reward": "success"}), seed)
        self.progress = Progress(len(LEVELS), max(self.count // 2, 1), even=0.2, sharpness=4)

    def _reset(self, rng: np.random.Generator) -> None:
        super()._reset(rng)
        self._levels = self.progress.draw(rng, self.count)
        self._curriculum_inputs[:, 0] = np.linspace(-1, 1, len(LEVELS))[self._levels]

    def _rewards(self) -> Array:
        return np.tile(self._met()[:, None] - 1.0, 2)

    def finish(self) -> np.ndarray:
        self.progress.record(self._levels[: self._rows], self._met()[: self._rows])
        return super().finish()

    def _met(self) -> np.ndarray:
        return self.episodes.judge.success(LEVELS[self._levels] * self.task.config.radius) & ~self.episodes.stopped
