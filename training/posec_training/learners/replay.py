"""The replay buffer that all off-policy learners share."""

import numpy as np

from posec.schema import Array
from posec_training.learners.problem import Played


class Replay:
    """A row is what was seen, the action, a pair of rewards over `lookahead` steps, a discount, and what came then."""

    kept = ("added", "filled")

    def __init__(self, capacity: int, seen: int, actions: int, discount: float, lookahead: int) -> None:
        self._rows = np.empty((capacity, 2 * seen + actions + 3), np.float32)
        self.added = np.zeros((), int)
        self._discount, self._lookahead = discount, lookahead

    def __len__(self) -> int:
        return min(int(self.added), len(self._rows))

    @property
    def filled(self) -> Array:
        return self._rows[: len(self)]

    def add(self, played: Played) -> None:
        step, row = np.nonzero(played.live)
        span = np.minimum(played.live.sum(0)[row] - step, self._lookahead)
        earned, total = played.rewards * played.live[..., None], np.zeros_like(played.rewards)
        for ahead in range(min(self._lookahead, len(total))):
            total[: len(total) - ahead] += self._discount**ahead * earned[ahead:]
        discount = self._discount**span * ~played.terminal[step + span - 1, row]
        now = [played.seen[step, row], played.actions[step, row], total[step, row], discount[:, None]]
        where = (self.added + np.arange(len(step))) % len(self._rows)
        self._rows[where] = np.concatenate([*now, played.seen[step + span, row]], axis=1, dtype=np.float32)
        self.added += len(step)

    def sample(self, rng: np.random.Generator, batches: int, size: int) -> Array:
        return self._rows.take(rng.integers(len(self), size=(batches, size)), axis=0)
