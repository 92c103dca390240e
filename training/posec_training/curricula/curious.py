"""CURIOUS: one learner for several tasks and goals, rewarded only for success, with hindsight replay."""

import numpy as np

from posec.errors import PosecError
from posec.kinematics import length
from posec.schema import Array
from posec_sim.cell import Cell
from posec_training.collector import Collector
from posec_training.curricula.progress import Progress
from posec_training.learners.problem import Played

MOVE, REACH, FAR = range(3)
_RELABELLED = 4  # copies of an episode, so that 80% of what is replayed has a later outcome as its goal


class Curious(Collector):
    """The tasks are to move the object to a goal, to bring the hand to one, and to move an object that is out of reach.

    The learner sees the task one-hot. The goal among its features is that task's, and so is the step to it.
    """

    kept = (*Collector.kept, "progress")
    posed = np.eye(3)[MOVE]

    def __init__(self, cell: Cell, seed: int) -> None:
        task = cell.robot.config.task
        if task.object is None or task.judged != "end":
            raise PosecError("the curious curriculum needs a task whose object must end at the goal, such as push")
        super().__init__(cell.with_settings(training={"reward": "success"}), seed)
        self.progress = Progress(3, max(self.count, 1), even=0.4)

    def _reset(self, rng: np.random.Generator) -> None:
        super()._reset(rng)
        self._tasks, layout = self.progress.draw(rng, self.count), self.robot.layout
        self._posed[:] = np.eye(3)[self._tasks]
        features = super()._features()
        around = features[:, layout.object] + rng.uniform([-0.15, -0.15, 0], 0.15, (self.count, 3))
        goals = np.stack([features[:, layout.goal], around, features[:, layout.goal]], axis=1)
        # The object that is out of reach is given in its own frame, where it lies as the other one starts.
        self._far = features[:, layout.object].copy()
        self._goals = goals[np.arange(self.count), self._tasks]

    def _features(self) -> Array:
        self._now = self._aimed(super()._features(), self._tasks, self._goals)
        return self._now

    def _rewards(self) -> Array:
        return np.tile(self._met(self._now, self._tasks)[:, None] * 1.0, 2)

    def finish(self) -> np.ndarray:
        met = (self._met(self._now, self._tasks) & ~self.episodes.stopped)[: self._rows]
        self.progress.record(self._tasks[: self._rows], met)
        return met

    def hindsight(self, played: Played, rng: np.random.Generator) -> list[Played]:
        """Each copy takes a task as acting does, and as its goal what that task had reached at some later step."""
        size, (steps, rows), copies = len(self.mean), played.live.shape, [played]
        features = played.seen[..., :size] * self.deviation + self.mean
        for _ in range(_RELABELLED):
            tasks, later = self.progress.draw(rng, rows), rng.integers(1, steps + 1, rows)
            goals = self._achieved(features[later, np.arange(rows)], tasks)
            goals[:, 2] = np.where(tasks == REACH, goals[:, 2], np.mean(self.task.config.goal[2]))
            aimed, seen = self._aimed(features, tasks, goals), played.seen.copy()
            seen[..., :size] = (aimed - self.mean) / self.deviation
            seen[..., self.inputs - 3 : self.inputs] = np.eye(3)[tasks]
            met = self._met(aimed, tasks)
            # A goal that was met before the arm moved teaches nothing.
            live = played.live & ~met[0] & (np.arange(steps)[:, None] < later + self.settings.lookahead)
            copies.append(played._replace(seen=seen, rewards=np.tile(met[1:, :, None] * 1.0, 2), live=live))
        return copies

    def _achieved(self, features: Array, tasks: Array) -> Array:
        layout, tasks = self.robot.layout, tasks[:, None]
        moved = np.where(tasks == MOVE, features[..., layout.object], self._far[: len(tasks)])
        return np.where(tasks == REACH, features[..., layout.hand], moved)

    def _aimed(self, features: Array, tasks: Array, goals: Array) -> Array:
        aimed = features.copy()
        aimed[..., self.robot.layout.goal], aimed[..., -3:] = goals, goals - self._achieved(features, tasks)
        return aimed

    def _met(self, aimed: Array, tasks: Array) -> np.ndarray:
        """Objects are judged in the plane."""
        step = aimed[..., -3:] * np.where(tasks[:, None] == REACH, 1, [1, 1, 0])
        return length(step) < self.task.config.radius
