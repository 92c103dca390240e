"""What every learner has in common, and the loop that runs one."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from posec.errors import PosecError
from posec.model.training_settings import Learning
from posec.schema import Array
from posec_training.learners.actor import Actor
from posec_training.learners.device import CPU, Device
from posec_training.learners.problem import Played, Problem
from posec_training.streams import GENERATIONS, Stream
from posec_training.workspace import restore, save

CHECKPOINT_SECONDS = 90.0


class Learner(ABC):
    """`kept` names what a checkpoint holds: arrays, objects with their own `kept`, or lists of those."""

    kept: tuple[str, ...] = ()

    def __init__(self, problem: Problem, settings: Learning, rng: np.random.Generator, device: Device = CPU) -> None:
        self.problem, self.settings, self.device = problem, settings, device
        self.build(rng)

    @abstractmethod
    def build(self, rng: np.random.Generator) -> None:
        """Make the networks, and all else that is `kept`."""

    @abstractmethod
    def generation(self, rng: np.random.Generator, progress: float) -> Played:
        """Play one batch of episodes, and learn. `progress` runs from 0 to 1."""

    @abstractmethod
    def policy(self) -> Actor: ...

    def mix(self, progress: float) -> float:
        """The second reward's share, which rises in mid-training."""
        return self.settings.polish * min(max(3 * progress - 0.75, 0), 1)

    def population(self, usual: int, spare: int = 0) -> tuple[int, int]:
        """The number of members, and of episodes that each plays in a generation beside `spare` other players."""
        size = self.settings.population or min(usual, (self.problem.count - spare) // 2 * 2)
        if not 4 <= size <= self.problem.count - spare:
            raise PosecError(
                f"{self.settings.learner} needs an episode for each of {max(size, 4) + spare} players, but only "
                f"{self.problem.count} run side by side. Lower `population`, or raise `batch_arms` "
                "(`envs` in learn()), which --preset smoke overrides"
            )
        return size, self.problem.count // (size + spare)


class Watch(NamedTuple):
    """Where a run saves itself, and whom it tells of each generation, or of other progress."""

    checkpoint: Path | None = None
    report: Callable[[int, Played], object] = lambda *_: None
    advance: Callable[[float], object] = lambda _: None


def run(learner: Learner, seed: int, watch: Watch) -> Actor:
    """Neither timing nor a restart changes the result."""
    counts, saved, device = np.zeros(2, int), time.monotonic(), learner.device
    if watch.checkpoint and (state := restore(watch.checkpoint)):
        counts = state.pop("counts")
        for name, array in _arrays(learner, ""):
            array[...] = state.pop(name) if isinstance(array, np.ndarray) else device.put(state.pop(name))
    # The networks are too small to gain from BLAS threads, which would only take cores from the physics.
    with threadpool_limits(1):
        while counts[1] < learner.settings.steps:
            rng = np.random.default_rng(Stream.LEARNING.of(seed, GENERATIONS, counts[0]))
            played = learner.generation(rng, float(counts[1] / learner.settings.steps))
            counts += [1, played.live.sum()]
            watch.report(int(counts[1]), played)
            if watch.checkpoint and time.monotonic() - saved > CHECKPOINT_SECONDS:
                state = {name: a if isinstance(a, np.ndarray) else device.get(a) for name, a in _arrays(learner, "")}
                save(watch.checkpoint, state | {"counts": counts})
                saved = time.monotonic()
    return learner.policy()


def _arrays(owner: Any, path: str) -> Iterator[tuple[str, Array]]:
    """Lazily and in order, so that a restored count decides the size of the array after it."""
    if isinstance(owner, list):
        for index, part in enumerate(owner):
            yield from _arrays(part, f"{path}.{index}")
    elif hasattr(owner, "kept"):
        for name in (*owner.kept, *["problem"] * (not path)):
            yield from _arrays(getattr(owner, name), f"{path}.{name}")
    else:
        yield path, owner
