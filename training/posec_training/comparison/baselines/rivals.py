"""The rivals that are trained as the parent is, or made from it. Each is a job that returns its episodes."""

from collections.abc import Callable

import numpy as np

from posec.bundle import Bundle
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.evaluation import mixture_controller
from posec_training.collector import Collector
from posec_training.comparison.baselines.adaptive import Adaptive
from posec_training.comparison.baselines.student import teach
from posec_training.learners.learner import Watch
from posec_training.pipeline import unseen
from posec_training.recipe.parent import Parent, train_parent
from posec_training.streams import Stream
from posec_training.workspace import Arrays


def randomised(cell: Cell, seed: int, parent: Arrays, watch: Watch) -> Arrays:
    """One policy for the whole family. Its critic is told the arm, and it is not."""
    middle = cell.robot.family.center
    arrays = train_parent(Collector(cell, seed, assumed_parameters=middle), seed, watch)
    return _judged(cell, seed, lambda arms: Parent(cell.robot, arrays).controller(np.broadcast_to(middle, arms.shape)))


def nominal(cell: Cell, seed: int, parent: Arrays, watch: Watch) -> Arrays:
    """The base policy of the arm as its model has it."""
    arm = cell.robot.family.nominal
    return _judged(cell, seed, lambda arms: Parent(cell.robot, parent).controller(np.broadcast_to(arm, arms.shape)))


def adaptive(cell: Cell, seed: int, parent: Arrays, watch: Watch) -> Arrays:
    return _taught(Adaptive, cell, seed, parent)


def lstm(cell: Cell, seed: int, parent: Arrays, watch: Watch) -> Arrays:
    from posec_training.comparison.baselines.recurrent import Recurrent

    return _taught(Recurrent, cell, seed, parent)


def uniform(bundle: Bundle, seed: int, watch: Watch) -> Arrays:
    """It still gets the true kinematics, so that only the weights differ."""
    size = len(bundle.base_arms)
    return _judged(Cell.of(bundle), seed, lambda arms: mixture_controller(bundle, arms, np.ones((len(arms), size))))


def _taught(kind: type, cell: Cell, seed: int, arrays: Arrays) -> Arrays:
    untracked = cell.with_settings(sensors={"track_hand": False}).robot
    teach(student := kind(Parent(untracked, arrays), cell.robot), cell, Stream.STUDENT.of(seed))
    return _judged(cell, seed, lambda _: student)


def _judged(cell: Cell, seed: int, policy_for: Callable[[Array], Callable[[Array], Array]]) -> Arrays:
    trial = unseen(cell, seed)
    outcome = trial.run(policy_for(trial.arms), trial.arms, cell.training.evaluation_episodes)
    return {"success": outcome.success, "returns": outcome.returns}
