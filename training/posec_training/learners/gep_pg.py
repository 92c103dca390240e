"""GEP-PG: goal exploration fills the replay buffer, and DDPG goes on from there."""

import numpy as np

from posec_training.learners.ddpg import Ddpg
from posec_training.learners.gep import Gep
from posec_training.learners.problem import Played


class GepPg(Ddpg):
    kept = (*Ddpg.kept, "exploration")

    def build(self, rng: np.random.Generator) -> None:
        super().build(rng)
        self.exploration = Gep(self.problem, self.settings, rng)

    def generation(self, rng: np.random.Generator, progress: float) -> Played:
        if progress >= self.settings.exploration:
            return super().generation(rng, progress)
        self.remember(played := self.exploration.generation(rng, progress / self.settings.exploration), rng)
        return played
