"""A replay buffer of n-step transitions, filled by many environments at once."""

from collections import deque

import numpy as np

from posec.schema import Array


class Replay:
    """Episodes end only when time is up, so every transition bootstraps. Rewards come in pairs, to be mixed later."""

    def __init__(self, capacity: int, inputs: int, actions: int, discount: float, horizon: int) -> None:
        self.rows = np.empty((capacity, 2 * inputs + actions + 2), np.float32)
        self.added = 0
        self._discounts = discount ** np.arange(horizon)
        self._recent: deque[tuple[Array, Array, Array]] = deque(maxlen=horizon)

    def __len__(self) -> int:
        return min(self.added, len(self.rows))

    def add(self, inputs: Array, actions: Array, rewards: Array, next_inputs: Array, last: bool) -> None:
        self._recent.append((inputs, actions, rewards))
        if len(self._recent) == self._recent.maxlen:
            total = np.tensordot(self._discounts, [step[2] for step in self._recent], 1)
            where = (self.added + np.arange(len(inputs))) % len(self.rows)
            self.rows[where] = np.column_stack([*self._recent[0][:2], total, next_inputs])
            self.added += len(inputs)
        if last:
            self._recent.clear()

    def sample(self, rng: np.random.Generator, batches: int, size: int) -> Array:
        """(batches, size, width): each row is inputs, action, two n-step rewards and later inputs."""
        return self.rows.take(rng.integers(len(self), size=(batches, size)), axis=0)

    def state(self) -> dict[str, np.ndarray]:
        return {"rows": self.rows[: len(self)], "added": np.array(self.added)}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.added = int(state["added"])
        self.rows[: len(self)] = state["rows"]
