import os
import subprocess
from itertools import pairwise
from pathlib import Path
from typing import get_args

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import posec
from posec.bundle import open_graph
from posec.calibration.weights import mixture_weights
from posec.choices import Curriculum, Learner
from posec.control.mixture import Mixture
from posec.control.modes import mode_of
from posec_sim.cell import load_cell
from posec_sim.env import ArmEnv
from posec_sim.evaluation import Trial
from posec_sim.init_config import init_config
from posec_sim.tasks import Reach
from posec_training import stages
from posec_training.collector import Collector
from posec_training.comparison.baselines import adaptive
from posec_training.comparison.baselines.student import teach
from posec_training.learners.actor import Actor
from posec_training.learners.learner import Watch
from posec_training.pipeline import train
from posec_training.recipe.export import export_base_policies, export_separate_policies
from posec_training.recipe.parent import Parent, train_parent
from posec_training.stages import own_source
from tests.conftest import DATA, variant


def test_a_users_arm_learns_to_reach(tmp_path):
    init_config(DATA / "slim_arm.urdf", tmp_path / "arm.yaml")
    cell = load_cell(tmp_path / "arm.yaml").with_settings(training={"steps": 30_000})
    parent = Parent(cell.robot, train_parent(Collector(cell, 0), 0, Watch()))
    trial = Trial.draw(cell, 100, 0)
    before = np.median(cell.robot.miss(trial.episodes.reset()))
    trial.run(parent.controller(trial.arms), trial.arms, 1)
    assert np.median(cell.robot.miss(trial.episodes.world.truth())) < 0.01 < 0.1 < before


def random_parent(robot, rng, parameter_inputs, hidden, activation, clipped):
    size = robot.layout.feature_size
    shapes = pairwise([size + parameter_inputs, *hidden, mode_of(robot).actions])
    actor = Actor([rng.normal(0, 0.2, (rows + 1, columns)) for rows, columns in shapes], activation, clipped)
    scales = {"mean": rng.normal(size=size).astype("f"), "deviation": rng.uniform(0.1, 3, size).astype("f")}
    return Parent(robot, actor.arrays() | scales)


@pytest.mark.parametrize("shape", [([8, 8], "relu", False), ([8, 8], "tanh", True), ([], "tanh", False)])
def test_exported_policies_match_the_trained_networks_on_raw_features(shape):
    robot, rng = load_cell("fr3_pusher").robot, np.random.default_rng(0)
    arms, features = robot.family.draw(rng, 5), rng.normal(size=(5, robot.layout.feature_size)).astype("f")
    inputs = {"features": features, "members": np.arange(5)[:, None]}
    parent = random_parent(robot, rng, robot.family.physical.sum(), *shape)
    actions = open_graph(export_base_policies(parent, arms, rng), "graph").run(None, inputs)[0][:, 0]
    np.testing.assert_allclose(actions, parent.act(features, parent.parameter_inputs(arms)), atol=1e-5)
    apart = [random_parent(robot, rng, 0, *shape) for _ in arms]
    actions = open_graph(export_separate_policies(apart, rng), "graph").run(None, inputs)[0][:, 0]
    expected = [policy.act(features, features[:, :0])[row] for row, policy in enumerate(apart)]
    np.testing.assert_allclose(actions, expected, atol=1e-5)


def test_the_adaptive_rival_learns_unit_coordinates_in_the_tasks_frame(monkeypatch):
    cell = load_cell("fr3_pusher").with_settings(training={"steps": 1000, "batch_arms": 8}, task={"duration": 0.5})
    robot, taught = cell.robot, []
    parent = random_parent(robot, np.random.default_rng(0), robot.family.physical.sum(), [8], "relu", False)
    monkeypatch.setattr(adaptive, "regress_gaussian", lambda inputs, targets, rng: taught.append(targets))
    teach(adaptive.Adaptive(parent, robot), cell, np.random.SeedSequence(0))
    assert robot.config.control.frame == "task"
    assert 0.9 < np.abs(taught[-1]).max() <= 1


def test_a_full_disk_harms_no_finished_stage_and_the_same_command_goes_on(tmp_path, monkeypatch):
    task, sync, saves = variant(tmp_path), os.fsync, iter(range(2))
    whole = train(task, tmp_path / "a" / "bundle", smoke=True)

    def filling(file):
        if next(saves, None) is None:
            raise OSError(28, "No space left on device")
        sync(file)

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", filling)
        with pytest.raises(OSError, match="No space"):
            train(task, tmp_path / "bundle", smoke=True)
    finished = {path: path.stat().st_mtime_ns for path in (tmp_path / "posec_work").glob("*.*")}
    assert sorted(path.name.split("-")[0] for path in finished) == ["mixture", "parent"]
    assert not (tmp_path / "bundle").exists()
    assert train(task, tmp_path / "bundle", smoke=True).id == whole.id
    assert finished == {path: path.stat().st_mtime_ns for path in finished}


def test_a_change_redoes_only_what_follows(tmp_path):
    task, folder = variant(tmp_path), tmp_path / "a"
    train(task, folder / "bundle", smoke=True)
    fewer = train(task, folder / "fewer", smoke=True, probes={"count": 1, "random": True})
    assert len(fewer.manifest.probes) == 1
    assert posec.calibrate(fewer, ArmEnv(task=fewer, arm_seed=0), seed=0).calibration.weights.sum() == pytest.approx(1)
    kept = sorted(path.name.split("-")[0] for path in (folder / "posec_work").glob("*.npz"))
    assert kept == ["evaluation", "evaluation", "mixture", "parent", "probes", "probes"]
    assert list((folder / "posec_work" / "curves").rglob("events.out.tfevents.*"))


@pytest.mark.parametrize(
    "choice",
    [{"learner": name} for name in get_args(Learner)[1:]] + [{"curriculum": c} for c in get_args(Curriculum)],
    ids=str,
)
def test_each_learner_and_curriculum_makes_an_ordinary_bundle(choice, tmp_path):
    train(variant(tmp_path), tmp_path / "bundle", smoke=True, training=choice | {"steps": 2000, "width": 16})
    bundle = posec.load(tmp_path / "bundle")
    policy = posec.calibrate(bundle, env := ArmEnv(task=bundle, arm_seed=0), seed=0)
    assert bundle.manifest.provenance["learner"] == choice.get("learner", "sac")
    assert 0 < np.abs(policy(env.reset()[0])).max() <= 2


def constant_policy(path, width):
    ports = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", n])
        for name, n in (("observation", width), ("y", 7))
    ]
    constants = [
        numpy_helper.from_array(np.zeros((width, 7), "f"), "w"),
        numpy_helper.from_array(np.full(7, 0.25, "f"), "b"),
    ]
    graph = helper.make_graph(
        [helper.make_node("Gemm", ["observation", "w", "b"], ["y"])], "own", ports[:1], ports[1:], constants
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)


def test_a_base_policy_of_ones_own_joins_the_mixture(tmp_path):
    task = variant(tmp_path, "training: {", "training: {own_policies: {mine.onnx: {upper_arm_length: 0.31}}, ")
    constant_policy(tmp_path / "mine.onnx", 20)
    with pytest.raises(posec.PosecError, match=r"mine.onnx must map .*\(rows, 23\)"):
        train(task, tmp_path / "bundle", smoke=True)
    constant_policy(tmp_path / "mine.onnx", 23)
    train(task, tmp_path / "bundle", smoke=True)
    bundle = posec.load(tmp_path / "bundle")
    assert mixture_weights(bundle, np.array([0.31, 0.3]))[100] > 0.03
    assert Mixture(bundle, np.eye(101)[100])(np.zeros(35, "f")).tolist() == [0.25] * 7


class Hover(Reach):
    def reward(self, state):
        return np.full(len(state.hand), 0.5)


def test_a_task_of_ones_own_is_trained_and_scored(tmp_path):
    init_config(DATA / "slim_arm.urdf", task := tmp_path / "arm.yaml")
    task.write_text(task.read_text().replace("kind: reach", f"kind: {__name__}:Hover"))
    results = train(task, tmp_path / "bundle", smoke=True, probes={"random": True}).manifest.results
    assert results["mean_return"] == 0.5 * 40
    assert "encoder_offset_roll" in results["unresolved_parameters"]


def test_the_stages_depend_on_the_whole_module_of_a_task_of_ones_own():
    assert own_source(Reach) == []
    assert own_source(Hover) == [Path(__file__).read_text()]


def test_a17_two_trainings_share_a_work_folder_and_each_stage_is_done_once(tmp_path):
    line = ["posec", "train", variant(tmp_path), "--preset", "smoke", "--out"]
    runs = [subprocess.Popen([*line, tmp_path / name], stderr=subprocess.PIPE, text=True) for name in "ab"]
    assert [(run.communicate()[1][-300:] * bool(run.returncode)) for run in runs] == ["", ""]
    first, second = (posec.load(tmp_path / name) for name in "ab")
    assert (first.id, first.manifest.provenance["seconds"]) == (second.id, second.manifest.provenance["seconds"])


def test_a17_a_damaged_stage_or_one_from_other_source_code_is_done_again(tmp_path, monkeypatch):
    task = variant(tmp_path)
    first, files = train(task, tmp_path / "a", smoke=True), sorted((tmp_path / "posec_work").glob("*.npz"))
    for path, kept in zip(files, (0, 0.1, 0.5, 0.99), strict=True):
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
        path.with_suffix(".partial").write_bytes(path.read_bytes())
    assert train(task, tmp_path / "b", smoke=True).id == first.id
    (edited := tmp_path / "posec_sim").mkdir()
    (edited / "__init__.py").write_text("# edited")
    monkeypatch.setattr("posec_sim.__file__", str(edited / "__init__.py"))
    monkeypatch.setattr(stages, "posec_source", stages.posec_source.__wrapped__)
    train(task, tmp_path / "c", smoke=True)
    assert len(list((tmp_path / "posec_work").glob("*.npz"))) == 2 * len(files)
