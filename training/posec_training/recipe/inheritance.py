"""A shipped parent, fitted to another arm. In the task's frame it sees no joints, so only sizes and speeds differ."""

import numpy as np
import onnx
from onnx import numpy_helper

from posec.bundle import PRETRAINED, Bundle, load
from posec.model.parameters import Delay
from posec.model.robot import Robot
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes
from posec_sim.world import World
from posec_training.collector import parameter_inputs_of
from posec_training.learners.actor import Actor
from posec_training.recipe.parent import Parent
from posec_training.workspace import Arrays

GOOD_ENOUGH = 0.98  # of the episodes, under the poorest trackers and drivers that training practises with
_SHIPPED = "fr3_pusher"
_HOW = {"learner", "curriculum", "reward", "polish", "width"}
_ARMS = 1000  # that the map between two families is fitted on


def inheritable(cell: Cell) -> Bundle | None:
    """The shipped bundle whose parent may do, unless the settings ask for something that it has not learned."""
    if not cell.training.shipped_parent:
        return None
    source = Cell.of(bundle := load(PRETRAINED / _SHIPPED))
    asked, learned = (
        (each.robot.config.task.kind, each.robot.layout.sees_joints, each.training.model_dump(include=_HOW))
        for each in (cell, source)
    )
    return bundle if asked == learned else None


def inherit(cell: Cell, bundle: Bundle, seed: np.random.SeedSequence) -> Arrays:
    """The arrays of a `Parent`, and its `success` on arms of this family."""
    robot, source, rng = cell.robot, bundle.robot, np.random.default_rng(seed)
    # In the order in which `export_base_policies` writes them.
    constants = onnx.load_from_string(bundle.files[bundle.manifest.policies[0].file]).graph.initializer
    mean, deviation, first, _, biases, *rest = map(numpy_helper.to_array, constants)
    arms = robot.family.draw(rng, _ARMS)
    folded = np.linalg.lstsq(_inputs(source, bundle.base_arms), biases, rcond=None)[0]
    folded = np.linalg.lstsq(_inputs(robot, arms), _inputs(source, _alike(robot, arms, source)) @ folded, rcond=None)[0]
    layers = [np.vstack([first, folded]), *map(np.vstack, zip(rest[::2], rest[1::2], strict=True))]
    scale = (_feature_scale(robot) / _feature_scale(source)).astype(np.float32)
    arrays = Actor(layers, "relu").arrays() | {"mean": mean * scale, "deviation": deviation * scale}

    arms = robot.family.draw(rng, 2 * cell.training.mixture_arms, reachable=True)
    episodes = Episodes(World(cell, arms, seed, rough=True), tracker=robot.config.sensors.track_hand, stops=True)
    episodes.set_arm_estimate(arms)
    return arrays | {"success": np.array(episodes.run(Parent(robot, arrays).controller(arms)).success.mean())}


def _inputs(robot: Robot, arms: Array) -> Array:
    return np.column_stack([parameter_inputs_of(robot, arms), np.ones(len(arms))])


def _alike(robot: Robot, arms: Array, source: Robot) -> Array:
    """The arms of the `source`'s family that behave most like `arms`."""
    ours, theirs, unit = robot.family, source.family, robot.family.to_unit(arms)
    alike = np.tile(theirs.nominal, (len(arms), 1))
    for column, parameter in enumerate(theirs.parameters):
        kind = parameter.behaviour
        if not (same := ours.of_kind(type(kind))).any():
            continue
        if kind.logarithmic:
            alike[:, column] = np.exp(np.log(arms[:, same]).mean(1))
        elif isinstance(kind, Delay):
            alike[:, column] = arms[:, same].mean(1)
        else:
            # Lengths and loads grow with the arm, so their place in the range counts.
            alike[:, column] = np.interp(unit[:, same].mean(1), [-1, 1], [parameter.low, parameter.high])
    return alike


def _feature_scale(robot: Robot) -> Array:
    """The hand's speed for its velocity, and the object's radius for distances."""
    config, layout = robot.config, robot.layout
    assert config.task.object
    scale = np.full(layout.feature_size, config.control.hand_speed)
    scale[layout.to_object] = scale[layout.to_goal] = config.task.object.radius
    return scale
