"""Policies that never get the arm's parameters, and learn to stand in for the parent from what they sense."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from posec.control.controller import Controller
from posec.control.modes import mode_of
from posec.model.robot import Robot
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes
from posec_sim.world import World
from posec_training.recipe.parent import Parent

_SHARE = 0.15  # of the parent's steps, which a student gets on top of those


class Lesson(NamedTuple):
    """Episodes of a student, each (T, n, ...): what it sensed, and the parent's inputs and actions at those steps.

    `unit` holds the arm's physical parameters in unit coordinates, which the parent's inputs may be a multiple of.
    """

    sensed: Array
    features: Array
    parameter_inputs: Array
    actions: Array
    unit: Array


class Student(ABC):
    """Call it with each observation of whole episodes. It forgets the arm after each."""

    def __init__(self, parent: Parent, robot: Robot) -> None:
        self.parent, self.robot, self._calls = parent, robot, 0
        self.uncalibrated = Controller(robot, robot.family.center, lambda features: features)
        self.actions = mode_of(robot).actions
        self.size = robot.layout.feature_size + 3 + len(robot.joints) + self.actions

    @abstractmethod
    def begin(self, count: int) -> None: ...

    @abstractmethod
    def act(self, sensed: Array, observation: Array) -> Array: ...

    @abstractmethod
    def learn(self, lessons: Iterator[Lesson], count: int, rng: np.random.Generator) -> None: ...

    def __call__(self, observation: Array) -> Array:
        robot, parent, layout = self.robot, self.parent, self.robot.layout
        velocities = observation[:, layout.velocities]
        if self._calls % robot.steps(robot.config.task.duration) == 0:
            self._action, self._velocities = np.zeros((len(observation), self.actions)), velocities
            self.begin(len(observation))
        self._calls += 1
        view = self.uncalibrated.observer.view(observation)
        features = self.uncalibrated.observer.features(view)
        # How far the hand is from the middle arm's, and how the last action moved the joints, show the arm best.
        clues = [10 * (observation[:, layout.hand] - view.frames[-1][:, :3, 3]), 3 * (velocities - self._velocities)]
        parts = [(features - parent.mean) / parent.deviation, *clues, self._action]
        self.sensed = np.concatenate(parts, axis=1, dtype=np.float32)
        self._action, self._velocities = self.act(self.sensed, observation), velocities
        return self.uncalibrated.command(view, self._action)


def teach(student: Student, cell: Cell, seed: np.random.SeedSequence) -> None:
    """Each lesson is played by the student as it then is, on new arms."""
    robot, parent, rng = student.robot, student.parent, np.random.default_rng(seed)
    settings = cell.training
    episodes = Episodes(World(cell, robot.family.draw(rng, settings.batch_arms), seed), robot.config.sensors.track_hand)

    def lesson() -> Lesson:
        episodes.world.set_arms(arms := robot.family.draw(rng, settings.batch_arms, reachable=True))
        knowing, parameter_inputs, steps = parent.controller(arms), parent.parameter_inputs(arms), []
        unit = robot.family.to_unit(arms)[:, robot.family.physical].astype(np.float32)

        def watched(observation: Array) -> Array:
            command = student(observation)
            features = knowing.observer.features(knowing.observer.view(observation))
            steps.append(
                (
                    student.sensed,
                    (features - parent.mean) / parent.deviation,
                    parameter_inputs,
                    parent.act(features, parameter_inputs),
                    unit,
                )
            )
            return command

        episodes.run(watched)
        return Lesson(*map(np.array, zip(*steps, strict=True)))

    count = max(round(_SHARE * settings.steps / settings.batch_arms / episodes.length), 1)
    student.learn((lesson() for _ in range(count)), count, rng)
