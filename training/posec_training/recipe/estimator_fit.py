"""Stage 5: the estimator's network, and the figures that tell when to believe a calibration."""

from collections.abc import Callable

import numpy as np

from posec.bundle import Bundle
from posec.bundle.manifest import Trust
from posec.calibration.dynamics_fit import motion_features
from posec.calibration.estimate import estimate
from posec.calibration.family_fit import UNINFORMED
from posec.calibration.recording import Recording
from posec.calibration.weights import mixture_weights
from posec.monitor import Monitor
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes
from posec_sim.evaluation import mixture_controller, run_probes
from posec_sim.world import World
from posec_training.learners.network import Network
from posec_training.recipe.export import export_network

CHUNK = 500
# The network also meets arms beyond the family. Otherwise it would place every arm inside.
_WIDER = 1.6
_PASSES = 150
_BATCH = 128
_UNWATCHED = 10.0  # m


def _probe(cell: Cell, unit: Array, probes: Array, seed: np.random.SeedSequence) -> tuple[Episodes, Recording]:
    episodes = Episodes(World(cell, cell.robot.family.from_unit(unit), seed))
    return episodes, run_probes(episodes, probes)


def fit_network(cell: Cell, probes: Array, seed: np.random.SeedSequence, advance: Callable[[float], object]) -> bytes:
    """Learn each dynamic parameter's mean and log deviation from the joints' motion."""
    robot, rng = cell.robot, np.random.default_rng(seed)
    family, count = robot.family, cell.training.estimator_arms
    unit = rng.uniform(-1, 1, (count, len(family)))
    beyond = (rng.random(unit.shape) < 0.25) & ~family.geometric
    unit = np.where(beyond, np.sign(unit) + unit * (_WIDER - 1), unit)
    unit = family.to_unit(np.maximum(family.from_unit(unit), family.least_possible))
    parts = []
    for chunk in np.array_split(unit, -(-count // CHUNK)):
        parts.append(motion_features(robot, _probe(cell, chunk, probes, seed.spawn(1)[0])[1], chunk))
        advance(0.6 * len(chunk) / count)
    features, targets = np.vstack(parts), unit[:, ~family.geometric].astype(np.float32)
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


def fit_trust(bundle: Bundle, seed: np.random.SeedSequence) -> tuple[Trust, list[str]]:
    """Calibrate and run new arms, and note how far good ones stray. Also lists the parameters that stay unknown."""
    robot, rng = bundle.robot, np.random.default_rng(seed)
    unit = rng.uniform(-1, 1, (4 * Cell.of(bundle).training.mixture_arms, len(robot.family)))
    episodes, samples = _probe(Cell.of(bundle), unit, np.array(bundle.manifest.probes), seed)
    found = estimate(bundle, samples)
    error = np.abs(found.unit - unit)
    scale = np.quantile(error / found.deviation, 0.95, axis=0) / 1.96 * bundle.manifest.trust.deviation_scale
    noise = max(float(np.quantile(found.residual, 0.99)), 1e-3)
    trust = Trust(deviation_scale=scale.tolist(), max_residual=2.5 * noise, max_hand_gap=max(0.012, 6 * noise))
    if robot.config.sensors.track_hand:
        # Policies that follow the tracker do not rest on the fitted lengths, which short probes leave vague.
        trust = trust.model_copy(update={"max_hand_gap": _UNWATCHED})
    hidden = np.sqrt((error**2).mean(0)) > 0.7 * UNINFORMED
    if any(robot.gravity):
        estimates = robot.family.from_unit(found.unit)
        weights = mixture_weights(bundle, estimates, samples)
        trust = trust.model_copy(update={"max_load": _most_load(bundle, episodes, estimates, weights, found.latency)})
    return trust, [name for name, lost in zip(robot.family.names, hidden, strict=True) if lost]


def _most_load(bundle: Bundle, episodes: Episodes, estimates: Array, weights: Array, latency: Array) -> float:
    policy = mixture_controller(bundle, estimates, weights)
    monitor, loads = Monitor(bundle.robot, bundle.manifest.trust, estimates, latency), []

    def watched(observation: Array) -> Array:
        command = policy(observation)
        monitor.update(observation, command)
        loads.append(monitor.load)
        return command

    episodes.set_arm_estimate(estimates)
    episodes.run(watched)
    return max(1.5 * float(np.quantile(np.max(loads, axis=0), 0.998)), 0.5)
