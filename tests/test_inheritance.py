"""A user's push starts from the shipped parent, where that does well enough."""

import numpy as np
import pytest

from posec.control.mixture import Mixture
from posec_sim.cell import Cell, load_cell
from posec_sim.init_config import init_config
from posec_training.pipeline import thorough_settings
from posec_training.recipe.fast import parent_policy
from posec_training.recipe.inheritance import inherit, inheritable
from posec_training.recipe.parent import Parent
from posec_training.stages import Stages
from tests.conftest import DATA

QUICK = {"steps": 1000, "batch_arms": 8, "updates": 1, "mixture_arms": 4}


@pytest.fixture(scope="module")
def push(tmp_path_factory):
    init_config(DATA / "slim_arm.urdf", config := tmp_path_factory.mktemp("push") / "arm.yaml", "push")
    return load_cell(config).with_settings(training=QUICK)


def test_another_arm_pushes_without_learning(push, tmp_path):
    assert parent_policy(stages := Stages(push, 0, tmp_path)).source == "fr3_pusher"
    assert list(stages.seconds) == ["shipped parent"]


def test_a_parent_that_fails_on_this_task_is_not_kept(push, tmp_path):
    stages = Stages(push.with_settings(task={"duration": 0.5}), 0, tmp_path)
    assert parent_policy(stages).source is None
    assert list(stages.seconds) == ["shipped parent", "parent policy"]


@pytest.mark.parametrize("asked", [{"learner": "td3"}, {"curriculum": "arms"}, {"shipped_parent": False}])
def test_learning_that_was_asked_for_is_not_skipped(push, asked):
    assert inheritable(push.with_settings(training=asked)) is None


def test_a_push_under_torques_learns_its_own_parent():
    assert inheritable(load_cell("pusher_quick").with_settings(training={"polish": 0})) is None


def test_the_thorough_preset_has_the_settings_of_the_shipped_bundle(fr3):
    shipped = Cell.of(fr3).with_settings(training={"shipped_parent": False})
    assert thorough_settings(load_cell("fr3_pusher")).training == shipped.training


def test_on_its_own_arm_the_parent_keeps_what_the_shipped_base_policies_know_of_each_arm(fr3):
    cell = Cell.of(fr3).with_settings(training=QUICK, task={"duration": 0.1})
    parent = Parent(fr3.robot, inherit(cell, fr3, np.random.SeedSequence(0)))
    features = np.random.default_rng(0).normal(0, 0.05, (len(fr3.base_arms), len(parent.mean))).astype("f")
    shipped = Mixture(fr3, np.eye(len(features)))(features)
    inputs = parent.parameter_inputs(fr3.base_arms)
    # Not all of it, since the joints' frictions count only by their mean.
    right, wrong = (np.abs(parent.act(features, each) - shipped).mean() for each in (inputs, inputs[::-1]))
    assert right < 0.7 * wrong
