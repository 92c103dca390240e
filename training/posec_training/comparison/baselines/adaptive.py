"""Online adaptation, as in RMA: a network reads the arm from recent history, and the parent is told its guess."""

from collections.abc import Iterator

import numpy as np

from posec.control.features import observer_of
from posec.schema import Array
from posec_training.comparison.baselines.student import Lesson, Student
from posec_training.learners.network import Network

_HISTORY = 3  # steps
_ROUNDS = 3
_PASSES = 12
_BATCH = 128


class Adaptive(Student):
    """Guesses are pooled over the episode by their certainty. Without a tracker they also place the hand."""

    network: Network | None = None

    def begin(self, count: int) -> None:
        self._recent = np.zeros((count, _HISTORY * self.size), np.float32)
        self._sum = np.zeros((count, int(self.robot.family.physical.sum())))
        self._certainty = self._sum + 1e-3

    def act(self, sensed: Array, observation: Array) -> Array:
        robot, family = self.robot, self.robot.family
        self._recent = np.hstack([self._recent[:, self.size :], sensed])
        if self.network:
            mean, log_deviation = np.split(self.network(self._recent), 2, axis=1)
            self._certainty += (certainty := np.exp(-2 * log_deviation.clip(-5, 1)))
            self._sum += certainty * mean
        unit = np.zeros((len(sensed), len(family)))
        unit[:, family.physical] = (self._sum / self._certainty).clip(-1, 1)
        arms = family.from_unit(unit)
        observer = observer_of(robot, robot.chain.of(arms))
        features = observer.features(observer.view(observation))
        return self.parent.act(features, self.parent.parameter_inputs(arms))

    def learn(self, lessons: Iterator[Lesson], count: int, rng: np.random.Generator) -> None:
        histories, truths = [], []
        for done, lesson in enumerate(lessons, 1):
            padded = np.pad(lesson.sensed, [(_HISTORY - 1, 0), (0, 0), (0, 0)])
            histories += list(np.concatenate([padded[i : i + len(lesson.sensed)] for i in range(_HISTORY)], axis=-1))
            truths += list(lesson.unit)
            if done in [count // 4**earlier for earlier in range(_ROUNDS)]:
                self.network = regress_gaussian(np.vstack(histories), np.vstack(truths), rng)


def regress_gaussian(inputs: Array, targets: Array, rng: np.random.Generator) -> Network:
    """A network that gives each target's mean, and then its log deviation."""
    width = targets.shape[1]
    network = Network([inputs.shape[1], 128, 128, 2 * width], rng)
    for done in range(_PASSES):
        for rows in np.array_split(rng.permutation(len(inputs)), max(len(inputs) // _BATCH, 1)):
            tape: list = []
            output = network(inputs[rows], tape)
            error, spread = output[:, :width] - targets[rows], np.exp(output[:, width:].clip(-5, 1))
            # The Gaussian likelihood's slope, scaled by the deviation so that easy parameters do not drown the rest.
            network.backward(tape, np.hstack([error / spread, spread - error**2 / spread]) / len(rows))
            network.descend(2e-3 * (1.01 - done / _PASSES))
    return network
