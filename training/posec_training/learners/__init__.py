"""Policy searches, on a batch of arms or on any Gymnasium environment."""

from pkgutil import resolve_name

import numpy as np

from posec.model.training_settings import Learning
from posec.own_class import import_class
from posec_training.learners.device import CPU, Device
from posec_training.learners.learner import Learner
from posec_training.learners.problem import Problem
from posec_training.streams import NETWORKS, Stream


def learner_class(name: str) -> type[Learner]:
    """The learner `cem-rl` is the class `CemRl` in cem_rl.py, and so on. Only the one that is used gets imported."""
    if ":" in name:
        return import_class("learner", name, Learner)
    return resolve_name(f"{__name__}.{name.replace('-', '_')}:{name.title().replace('-', '')}")


def make_learner(problem: Problem, settings: Learning, seed: int, device: Device = CPU) -> Learner:
    return learner_class(settings.learner)(
        problem, settings, np.random.default_rng(Stream.LEARNING.of(seed, NETWORKS)), device
    )
