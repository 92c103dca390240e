"""Stage 5, in effort mode: the network that reads an arm's dynamics from its motion."""

from collections.abc import Callable

import numpy as np

from posec.calibration.motion_network import motion_features
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes
from posec_sim.evaluation import run_probes
from posec_sim.world import World
from posec_training.learners.network import Network
from posec_training.recipe.export import export_network

CHUNK = 500
# The network also meets arms beyond the family. Otherwise it would place every arm inside.
_WIDER = 1.6
_PASSES = 150
_BATCH = 128


def fit_network(cell: Cell, probes: Array, seed: np.random.SeedSequence, advance: Callable[[float], object]) -> bytes:
    """Learn each dynamic parameter's mean and log deviation from the joints' motion."""
    robot, rng = cell.robot, np.random.default_rng(seed)
    family, count = robot.family, cell.training.estimator_arms
    unit = rng.uniform(-1, 1, (count, len(family)))
    beyond = (rng.random(unit.shape) < 0.25) & family.dynamic
    unit = np.where(beyond, np.sign(unit) + unit * (_WIDER - 1), unit)
    unit = family.to_unit(np.maximum(family.from_unit(unit), family.least_possible))
    parts = []
    for chunk in np.array_split(unit, -(-count // CHUNK)):
        episodes = Episodes(World(cell, family.from_unit(chunk), seed.spawn(1)[0]))
        parts.append(motion_features(robot, run_probes(episodes, probes), chunk))
        advance(0.6 * len(chunk) / count)
    features, targets = np.vstack(parts), unit[:, family.dynamic].astype(np.float32)
    mean, deviation = features.mean(0), features.std(0) + 1e-3
    # The noise stands for what the simulator leaves out, and keeps the network from learning arms by heart.
    network = regress_gaussian((features - mean) / deviation, targets, rng, _PASSES, 0.03, lambda x: advance(0.4 * x))
    return export_network(network, mean, deviation, rng)


def regress_gaussian(
    inputs: Array,
    targets: Array,
    rng: np.random.Generator,
    passes: int,
    noise: float,
    advance: Callable[[float], object] = float,
) -> Network:
    """A network that gives each target's mean, and then its log deviation."""
    width = targets.shape[1]
    network = Network([inputs.shape[1], 128, 128, 2 * width], rng)
    for done in range(passes):
        for rows in np.array_split(rng.permutation(len(inputs)), max(len(inputs) // _BATCH, 1)):
            tape: list = []
            blur = noise and noise * rng.standard_normal((len(rows), inputs.shape[1]), np.float32)
            output = network(inputs[rows] + blur, tape)
            error, spread = output[:, :width] - targets[rows], np.exp(output[:, width:].clip(-5, 1))
            # The Gaussian likelihood's slope, scaled by the deviation so that easy parameters do not drown the rest.
            network.backward(tape, np.hstack([error / spread, spread - error**2 / spread]) / len(rows))
            network.descend(2e-3 * (1.01 - done / passes))
        advance(1 / passes)
    return network
