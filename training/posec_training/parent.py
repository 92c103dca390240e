"""Stage 1: one policy for the whole family, which is told each arm's parameters."""

import numpy as np

from posec.control import Controller
from posec.robot import Robot
from posec.schema import Array
from posec_training.collector import Collector, told_of
from posec_training.learners import make_learner
from posec_training.learners.actor import Actor
from posec_training.learners.device import CPU, Device
from posec_training.learners.learner import Watch, run
from posec_training.workspace import Arrays


class Parent:
    """Maps raw features, and what it is told of an arm, to the mean action. One that learned blind is told nothing."""

    def __init__(self, robot: Robot, arrays: Arrays) -> None:
        self.robot, self.mean, self.deviation = robot, arrays["mean"], arrays["deviation"]
        self.actor, self.arrays = Actor.of(arrays), arrays

    def __reduce__(self) -> tuple[type, tuple]:
        return Parent, (self.robot, self.arrays)

    def told(self, arms: Array) -> Array:
        return told_of(self.robot, arms)[..., : self.actor.network.sizes[0] - len(self.mean)]

    def act(self, features: Array, told: Array) -> Array:
        return self.actor(np.concatenate([(features - self.mean) / self.deviation, told], axis=-1))

    def controller(self, arms: Array) -> Controller:
        """The parent, on arms that it takes for these."""
        told = self.told(arms)
        return Controller(self.robot, arms, lambda features: self.act(features, told))


def train_parent(collector: Collector, seed: int, watch: Watch, device: Device = CPU) -> Arrays:
    """Returns the arrays of a `Parent`."""
    actor = run(make_learner(collector, collector.settings, seed, device), seed, watch)
    return actor.given(collector.posed).arrays() | {"mean": collector.mean, "deviation": collector.deviation}
