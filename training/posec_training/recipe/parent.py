"""Stage 1: one policy for the whole family, which has each arm's parameters among its inputs."""

import numpy as np

from posec.control.controller import Controller
from posec.model.robot import Robot
from posec.schema import Array
from posec_training.collector import Collector, parameter_inputs_of
from posec_training.learners import make_learner
from posec_training.learners.actor import Actor
from posec_training.learners.device import CPU, Device
from posec_training.learners.learner import Watch, run
from posec_training.workspace import Arrays


class Parent:
    """Maps raw features and an arm's parameters to the mean action. One that learned without them takes none.

    `source` names the shipped bundle that it was taken from, if it was not learned on this arm.
    """

    def __init__(self, robot: Robot, arrays: Arrays, source: str | None = None) -> None:
        self.source = source
        self.robot, self.mean, self.deviation = robot, arrays["mean"], arrays["deviation"]
        self.actor, self.arrays = Actor.of(arrays), arrays

    def __reduce__(self) -> tuple[type, tuple]:
        return Parent, (self.robot, self.arrays, self.source)

    def parameter_inputs(self, arms: Array) -> Array:
        return parameter_inputs_of(self.robot, arms)[..., : self.actor.network.sizes[0] - len(self.mean)]

    def act(self, features: Array, parameter_inputs: Array) -> Array:
        return self.actor(np.concatenate([(features - self.mean) / self.deviation, parameter_inputs], axis=-1))

    def controller(self, arms: Array) -> Controller:
        """The parent, on arms that it takes for these."""
        parameter_inputs = self.parameter_inputs(arms)
        return Controller(self.robot, arms, lambda features: self.act(features, parameter_inputs))


def train_parent(collector: Collector, seed: int, watch: Watch, device: Device = CPU) -> Arrays:
    """Returns the arrays of a `Parent`."""
    actor = run(make_learner(collector, collector.settings, seed, device), seed, watch)
    return actor.given(collector.curriculum_inputs).arrays() | {
        "mean": collector.mean,
        "deviation": collector.deviation,
    }
