"""CURIOUS: one learner for several tasks and goals, rewarded only for success, with hindsight replay."""

import numpy as np

from posec.control.judge import Judge
from posec.errors import PosecError
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.tasks.task import State, distance
from posec_training.collector import Collector
from posec_training.curricula.progress import Progress
from posec_training.learners.problem import Played

MOVE, REACH, FAR = range(3)
_RELABELLED = 4  # copies for each episode, so that up to 80% of what is replayed has a later outcome as its goal
_MOST_COPIES = 8  # of any one episode, on average
_BLUR = 0.8  # radii, around a hindsight goal: a critic that saw no near misses could not tell what success takes
_AROUND = 0.15  # m from the object, to the goals of reaching


class Curious(Collector):
    """The tasks are to move the object to a goal, to bring the hand to one, and to move an object that is out of reach.

    The learner sees the task one-hot. A goal for the hand stands where the object would, so that reaching for it
    teaches how to approach the object. The object that is out of reach stays where the other one starts.
    """

    kept = (*Collector.kept, "progress")
    curriculum_inputs = np.eye(3)[MOVE]

    def __init__(self, cell: Cell, seed: int) -> None:
        if cell.robot.config.task.object is None:
            raise PosecError("the curious curriculum needs a task with an object, such as push. Try accuracy")
        super().__init__(cell.with_settings(training={"reward": "success"}), seed)
        self.progress = Progress(3, max(self.count, 1), even=0.4)

    def _reset(self, rng: np.random.Generator) -> None:
        super()._reset(rng)
        self._tasks, start = self.progress.draw(rng, self.count), self.episodes.state
        self._curriculum_inputs[:] = np.eye(3)[self._tasks]
        around = start.object + rng.uniform([-_AROUND, -_AROUND, 0], _AROUND, (self.count, 3))
        self._goals = np.where(self._tasks[:, None] == REACH, around, start.goal)
        self._sensed: list[Array] = []
        self._states: list[State] = []

    def _features(self) -> Array:
        self._sensed.append(super()._features())
        state = self.episodes.state
        self._states.append(state._replace(landed=np.broadcast_to(state.landed, self.count)))
        return self._aimed(self._sensed[-1], self._sensed[0], self._tasks[:, None], self._goals)

    def _rewards(self) -> Array:
        return np.tile(self._met()[:, None] * 1.0, 2)

    def finish(self) -> np.ndarray:
        self.progress.record(self._tasks[: self._rows], met := self._met()[: self._rows])
        return met

    def hindsight(self, played: Played, rng: np.random.Generator) -> list[Played]:
        states, sensed = State(*map(np.array, zip(*self._states, strict=True))), np.array(self._sensed)
        copies = [relabel(played, states, sensed, rng) for relabel in (self._as_moving, self._as_reaching)]
        return [played, *filter(None, copies)]

    def _as_moving(self, played: Played, states: State, sensed: Array, rng: np.random.Generator) -> Played | None:
        # An object that was knocked farther from its goal than any starts gives a goal that is never asked for.
        rows, later = self._pick(MOVE, states.object, states.miss[-1] < states.miss[0].max(), rng)
        if not len(rows):
            return None
        # Where the object first landed is what counts. Else half are where it ended, to teach stopping.
        later = np.where(rng.random(len(rows)) < 0.5, len(played.live), later)
        later = np.where(states.landed[-1, rows], states.landed.argmax(0)[rows], later)
        goals, layout = self._blurred(states.object[later, rows], rng), self.robot.layout
        goals[:, 2], judge, truth = states.goal[0, rows, 2], Judge(self.robot), np.zeros((len(rows), layout.size))
        met, hints = [], []
        for state in map(State._make, zip(*(each[:, rows] for each in states), strict=True)):
            truth[:, layout.object], truth[:, layout.goal] = state.object, goals
            judge.update(truth)
            met.append(judge.success())
            hints.append(self.task.hints(state._replace(goal=goals, miss=judge.miss)))
        copy = self._relabelled(played, sensed, rows, MOVE, goals, np.array(met))
        copy.seen[..., self.inputs :] = hints
        return copy

    def _as_reaching(self, played: Played, states: State, sensed: Array, rng: np.random.Generator) -> Played | None:
        rows, later = self._pick(REACH, states.hand, True, rng)
        if not len(rows):
            return None
        goals = self._blurred(states.hand[later, rows], rng)
        met = distance(states.hand[:, rows], goals) < self.task.config.radius
        copy = self._relabelled(played, sensed, rows, REACH, goals, met)
        copy.live[np.arange(len(played.live))[:, None] >= later + self.settings.lookahead] = False
        return copy

    def _pick(self, task: int, path: Array, fit: Array | bool, rng: np.random.Generator) -> tuple[Array, Array]:
        """The task's share of copies, from the `fit` rows whose `path` went somewhere, and a step after each left."""
        away = distance(path, path[0]) > self.task.config.radius
        useful = np.flatnonzero((away[-1] & fit)[: self._rows])
        size = min(_RELABELLED * self._rows * self.progress.shares()[task], _MOST_COPIES * len(useful))
        rows = rng.choice(useful, int(size))
        return rows, rng.integers(away.argmax(0)[rows], len(path))

    def _blurred(self, points: Array, rng: np.random.Generator) -> Array:
        return points + rng.normal(0, _BLUR * self.task.config.radius, points.shape)

    def _relabelled(self, played: Played, sensed: Array, rows: Array, task: int, goals: Array, met: Array) -> Played:
        """The episodes in `rows`, as if they had been set `task` and `goals`, which were `met` (T + 1, rows)."""
        seen, aimed = played.seen[:, rows], self._aimed(sensed[:, rows], sensed[0, rows], task, goals)
        seen[..., : len(self.mean)] = (aimed - self.mean) / self.deviation
        seen[..., self.inputs - 3 : self.inputs] = np.eye(3)[task]
        # A goal that was met before the arm moved teaches nothing.
        live, rewards = played.live[:, rows] & ~met[0], np.tile(met[1:, :, None] * 1.0, 2)
        return Played(seen, played.actions[:, rows], rewards, live, played.terminal[:, rows], met[-1])

    def _aimed(self, features: Array, first: Array, tasks: Array | int, goals: Array) -> Array:
        aimed, layout = features.copy(), self.robot.layout
        thing = np.choose(tasks, [features[..., layout.object], goals, first[:, layout.object]])
        aimed[..., layout.object], aimed[..., layout.goal] = thing, goals
        hand = features[..., layout.hand]
        to_object, to_goal = thing - hand, goals - thing
        aimed[..., layout.to_object], aimed[..., layout.to_goal] = to_object, to_goal
        return aimed

    def _met(self) -> np.ndarray:
        episodes = self.episodes
        reached = distance(episodes.state.hand, self._goals) < self.task.config.radius
        return np.choose(self._tasks, [episodes.judge.success(), reached, False]) & ~episodes.stopped
