"""Stage 1: one policy for the whole family, which is told each arm's parameters."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from posec.control import Controller
from posec.robot import Robot
from posec.schema import Array
from posec_sim.cell import Cell
from posec_training.collector import Collector
from posec_training.learners.network import Network
from posec_training.learners.replay import Replay
from posec_training.learners.sac import BATCH, HORIZON, Sac
from posec_training.workspace import Arrays, restore, save

CHECKPOINT_SECONDS = 90.0
_RATE = 1.5e-3
_MEMORY = 1_500_000


class Parent:
    """Maps raw features and an arm's physical parameters, in unit coordinates, to the mean action."""

    def __init__(self, robot: Robot, arrays: Arrays) -> None:
        self.robot, self.mean, self.deviation = robot, arrays["mean"], arrays["deviation"]
        self.size, width = len(self.mean) + int(robot.family.physical.sum()), robot.config.training.width
        self.actor = Network([self.size, width, width, 2 * robot.actions], np.random.default_rng(0))
        self.actor.values[:] = arrays.get("values", 0)

    def told(self, arms: Array) -> Array:
        return self.robot.family.to_unit(arms)[..., self.robot.family.physical].astype(np.float32)

    def inputs(self, features: Array, told: Array) -> Array:
        return np.concatenate([(features - self.mean) / self.deviation, told], axis=-1)

    def act(self, features: Array, told: Array) -> Array:
        return np.tanh(self.actor(self.inputs(features, told))[:, : self.robot.actions])

    def oracle(self, arms: Array) -> Controller:
        """The parent, told the truth."""
        told = self.told(arms)
        return Controller(self.robot, arms, lambda features: self.act(features, told))


def train_parent(cell: Cell, seed: int, checkpoint: Path, report: Callable[[int, float, float], None]) -> Arrays:
    """Returns the arrays of a `Parent`. `report` gets the steps so far, and the last episodes' success and reward.

    Physics runs in a thread while the learner takes its steps. Neither timing nor a restart changes the result.
    """
    robot, settings = cell.robot, cell.robot.config.training
    collector, rng = Collector(cell, np.random.SeedSequence([seed, 1])), np.random.default_rng([seed, 1, 1])
    scales = _normalisation(collector, rng)
    parent, length = Parent(robot, scales), collector.episodes.length
    told = parent.told(collector.arms)
    learner = Sac(parent.size, robot.actions, settings.width, settings.discount, rng)
    replay = Replay(min(_MEMORY, settings.steps), parent.size, robot.actions, settings.discount, HORIZON)
    first, total, saved = 0, max(1, round(settings.steps / settings.batch_arms / length)), time.monotonic()
    if checkpoint.exists():
        state = restore(checkpoint)
        learner.restore(state)
        replay.restore(state)
        first = int(state.pop("episodes"))
        del state
    # The networks are too small to gain from BLAS threads, which would only take cores from the physics.
    with ThreadPoolExecutor(1) as physics, threadpool_limits(1):
        for episode in range(first, total):
            rng = learner.rng = np.random.default_rng([seed, 1, 2, episode])
            rate = _RATE * min(1, 0.02 + 1.6 * (1 - episode / total))
            mix = settings.polish * min(max(3 * episode / total - 0.75, 0), 1)
            inputs, earned = parent.inputs(collector.start(rng), told), 0.0
            for step in range(length):
                actions = learner.sample(inputs)[0]
                stepping = physics.submit(collector.step, actions)
                if len(replay) >= BATCH:
                    learner.learn(replay.sample(rng, settings.updates, BATCH), rate, mix, collector.action_cost(mix))
                features, rewards = stepping.result()
                before, inputs = inputs, parent.inputs(features, told)
                replay.add(before, actions, rewards, inputs, last=step == length - 1)
                earned += rewards[:, 0].mean()
            report((episode + 1) * length * settings.batch_arms, collector.episodes.success().mean(), earned)
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                save(checkpoint, learner.state() | replay.state() | {"episodes": np.array(episode + 1)})
                saved = time.monotonic()
    return scales | {"values": learner.actor.values}


def _normalisation(collector: Collector, rng: np.random.Generator) -> Arrays:
    """The features' mean and deviation in one episode of smooth random motion."""
    robot, seen = collector.robot, [collector.start(rng)]
    actions = np.zeros((len(collector.arms), robot.actions))
    for _ in range(collector.episodes.length):
        actions = 0.9 * actions + 0.2 * rng.standard_normal(actions.shape)
        seen.append(collector.step(actions.clip(-1, 1))[0])
    mean, deviation = np.mean(seen, (0, 1)), np.std(seen, (0, 1)).clip(0.1)
    # Success turns on the last few centimetres between hand, object and goal.
    gaps = 3 * (len(robot.layout.points) - 1)
    mean[-gaps:], deviation[-gaps:] = 0, 0.1
    return {"mean": mean, "deviation": deviation}
