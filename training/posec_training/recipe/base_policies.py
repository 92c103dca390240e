"""Stages 2 and 3: the base policies, and the map from an arm's parameters to their weights."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from posec.bundle import MAX_FILE_BYTES, Bundle, open_graph
from posec.bundle.manifest import PolicyFile
from posec.control.controller import Controller
from posec.control.modes import mode_of
from posec.errors import PosecError
from posec.files import read_file
from posec.model.family import Family
from posec.model.robot import Robot
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes, Outcome
from posec_sim.evaluation import mixture_controller
from posec_sim.world import World
from posec_training.recipe.parent import Parent

LOCALITIES = (128.0, 32.0, 8.0, 2.0)
_MOST_SPREAD = 1000
FAILURE_COST = 0.5  # for each step of a failed episode, since a fair return can hide a task that is never done


def worth(robot: Robot, outcome: Outcome) -> Array:
    return outcome.returns + FAILURE_COST * robot.steps(robot.config.task.duration) * outcome.success


def measure_importance(parent: Parent, cell: Cell, seed: np.random.SeedSequence) -> Array:
    """How much the parent's actions vary with each parameter (P,), as a share of the greatest such variance.

    A hundred base arms cannot cover many dimensions, so they are spread, and matched, where it matters.
    """
    family, rng, seen = cell.robot.family, np.random.default_rng(seed), []
    arms = family.draw(rng, min(cell.training.mixture_arms, 64), reachable=True)
    parameter_inputs = parent.parameter_inputs(arms)

    def act(features: Array) -> Array:
        seen.append(features)
        return parent.act(features, parameter_inputs)

    Episodes(World(cell, arms, seed)).run(Controller(cell.robot, arms, act))
    features, parameter_inputs, variance = (
        np.vstack(seen),
        np.tile(parameter_inputs, (len(seen), 1)),
        np.zeros(len(family)),
    )
    widest = parent.parameter_inputs(family.from_unit(np.ones(len(family))))
    for column, index in enumerate(np.flatnonzero(family.physical)):
        other = parameter_inputs.copy()
        other[:, column] = rng.uniform(-1, 1, len(other)) * widest[column]
        variance[index] = ((parent.act(features, other) - parent.act(features, parameter_inputs)) ** 2).mean()
    return variance / max(variance.max(), 1e-12)


def spread_arms(family: Family, importance: Array, count: int, rng: np.random.Generator) -> Array:
    """Arms that are each as far as can be from those before, starting with the corners where those are few."""
    if count > _MOST_SPREAD:
        # Spreading takes quadratic time, and this many arms are close together anyway.
        return np.vstack([spread_arms(family, importance, _MOST_SPREAD, rng), family.draw(rng, count - _MOST_SPREAD)])
    pool = rng.uniform(-1, 1, (4 * _MOST_SPREAD, len(family))) * family.physical
    # With many dimensions that matter, corners would take every place, and the parent has never been near most.
    if 2 ** np.count_nonzero(importance > 0.3) <= count / 4:
        pool[:200] = np.where(importance > 0.3, np.sign(pool[:200]), pool[:200])
    chosen, nearest = [], np.full(len(pool), np.inf)
    for _ in range(count):
        chosen.append(nearest.argmax())
        nearest = np.minimum(nearest, (((pool - pool[chosen[-1]]) * importance) ** 2).sum(-1))
    return family.from_unit(pool[chosen])


def own_policies(cell: Cell, folder: Path) -> tuple[list[PolicyFile], dict[str, bytes]]:
    """Read the user's own ONNX policies, and check that each fits the task."""
    robot, entries, files = cell.robot, [], {}
    layout, actions = robot.layout, mode_of(robot).actions
    widths = {"observation": layout.size, "features": layout.feature_size}
    if cell.training.own_policies and robot.config.control.frame == "task":
        raise PosecError("training.own_policies: they see and act in the base's frame, so set control.frame to base")
    for index, (name, arm) in enumerate(cell.training.own_policies.items()):
        data = read_file(folder / name, MAX_FILE_BYTES)
        session = open_graph(data, name)
        inputs, output = session.get_inputs(), session.get_outputs()[0]
        ports = [(port, widths.get(port.name)) for port in inputs] + [(output, actions)]
        if not all(p.type == "tensor(float)" and p.shape[1:] == [width] and p.shape[0] != 1 for p, width in ports):
            found = ", ".join(f"{port.name} {port.shape}" for port, _ in ports)
            raise PosecError(
                f"training.own_policies: {name} must map float32 `observation` (rows, {layout.size}) or `features` "
                f"(rows, {layout.feature_size}) to (rows, {actions}), for any number of rows. It has {found}"
            )
        entries.append(PolicyFile(file=f"own_{index}.onnx", arms=[robot.family.arm(arm).tolist()]))
        files[entries[-1].file] = data
    return entries, files


def tune_locality(bundle: Bundle, seed: np.random.SeedSequence, advance: Callable[[float], object]) -> float:
    """How strongly the weights prefer nearby base arms: most strongly, unless a wider blend is clearly worth more.

    A wide blend is a little smoother and fails a little more often, which a few hundred episodes can easily miss.
    """
    robot, cell = bundle.robot, Cell.of(bundle)
    arms = robot.family.draw(np.random.default_rng(seed), cell.training.mixture_arms, reachable=True)
    episodes = Episodes(World(cell, arms, seed))
    episodes.set_arm_estimate(arms)
    scores = []
    for locality in LOCALITIES:
        episodes.world.seed(int(seed.generate_state(1)[0]))
        scores.append(worth(robot, episodes.run(mixture_controller(bundle.updated(locality=locality), arms))))
        advance(1)
    gains = np.array(scores[1:]) - scores[0]
    # One unseen failure is allowed for, beside those that were seen.
    doubt = np.sqrt(gains.var(1) * len(arms) + (FAILURE_COST * episodes.length) ** 2) / len(arms)
    return LOCALITIES[int(np.argmax([0, *(gains.mean(1) - 2 * doubt)]))]
