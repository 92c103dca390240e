import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import posec
from posec.mixture import Mixture, weigh
from posec_sim.cell import ASSETS, load_cell
from posec_sim.evaluation import Trial
from posec_sim.init_config import init_config
from posec_sim.tasks import Reach
from posec_training import parent as parent_stage
from posec_training.export import export_base_policies
from posec_training.learners.network import Network
from posec_training.learners.replay import Replay
from posec_training.learners.sac import Sac
from posec_training.parent import Parent, train_parent
from posec_training.pipeline import SMOKE, train
from tests.conftest import DATA


def slope(loss, values, indices, step=1e-3):
    slopes = []
    for index in indices:
        values[index] += step
        above = loss()
        values[index] -= 2 * step
        slopes.append((above - loss()) / (2 * step))
        values[index] += step
    return slopes


@pytest.mark.parametrize("normalised", [False, True])
def test_backward_matches_finite_differences(normalised):
    rng = np.random.default_rng(1)
    network, inputs, tape = Network([3, 6, 6, 2], rng, normalised), rng.normal(size=(4, 3)), []
    output = network(inputs, tape)
    expected = slope(lambda: (network(inputs) ** 2).sum() / 2, network.values, range(len(network.values)), 1e-4)
    np.testing.assert_allclose(network.backward(tape, output), expected, atol=3e-3)


def test_the_actors_gradient_matches_finite_differences():
    learner = Sac(3, 2, 6, 0.9, np.random.default_rng(2))
    learner.temperature, inputs = 0.3, learner.rng.normal(size=(5, 3))

    def loss():
        learner.rng = np.random.default_rng(3)
        action, log_probability = learner.sample(inputs)
        value = learner.critic(np.hstack([inputs, action]))[:, 0] - 0.7 * (action**2).sum(-1)
        return (0.3 * log_probability - value).mean()

    expected = slope(loss, learner.actor.values, range(len(learner.actor.values)), 1e-4)
    learner.rng = np.random.default_rng(3)
    learner.actor_gradient(inputs, cost=0.7)
    np.testing.assert_allclose(learner.actor.gradient, expected, atol=3e-3)


def test_replay_sums_n_steps_and_never_across_episodes():
    replay = Replay(10, 1, 1, discount=0.5, horizon=2)
    for step, reward in enumerate([1, 2, 4, 8]):
        replay.add(
            np.array([[step]]), np.array([[-step]]), np.array([[reward, 0]]), np.array([[step + 1]]), last=step == 2
        )
    assert replay.rows[: len(replay)].tolist() == [[0, 0, 2, 0, 2], [1, -1, 4, 0, 3]]


def test_a_users_arm_learns_to_reach(tmp_path):
    init_config(DATA / "slim_arm.urdf", tmp_path / "arm.yaml")
    cell = load_cell(tmp_path / "arm.yaml").with_settings(
        training={"steps": 60_000, "batch_arms": 64, "updates": 6, "width": 64}
    )
    parent = Parent(cell.robot, train_parent(cell, 0, tmp_path / "checkpoint", lambda *_: None))
    trial = Trial.draw(cell, 100, 0)
    before = np.median(cell.robot.miss(trial.episodes.reset()))
    trial.run(parent.oracle(trial.arms), trial.arms, 1)
    assert np.median(cell.robot.miss(trial.episodes.world.truth())) < 0.03 < 0.1 < before


def test_exported_policies_match_the_trained_network_on_raw_features():
    robot, rng = load_cell("fr3_pusher").robot, np.random.default_rng(0)
    size = robot.layout.feature_size
    parent = Parent(
        robot, {"mean": rng.normal(size=size).astype("f"), "deviation": rng.uniform(0.1, 3, size).astype("f")}
    )
    parent.actor.values[:] = rng.normal(0, 0.1, len(parent.actor.values))
    arms, features = robot.family.draw(rng, 5), rng.normal(size=(5, size)).astype("f")
    session = posec.bundle.open_graph(export_base_policies(parent, arms, rng), "graph")
    actions = session.run(None, {"features": features, "members": np.arange(5)[:, None]})[0][:, 0]
    np.testing.assert_allclose(actions, parent.act(features, parent.told(arms)), atol=1e-5)


def test_a_killed_run_goes_on_to_the_same_result(tmp_path, monkeypatch):
    cell = load_cell("pusher").with_settings(training=SMOKE)
    whole = train_parent(cell, 4, tmp_path / "whole", lambda *_: None)
    monkeypatch.setattr(parent_stage, "CHECKPOINT_SECONDS", 0)

    def kill(steps, *_):
        if steps > 9000:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_parent(cell, 4, tmp_path / "checkpoint", kill)
    reports = []
    resumed = train_parent(cell, 4, tmp_path / "checkpoint", lambda steps, *_: reports.append(steps))
    assert reports == [9600]
    np.testing.assert_array_equal(resumed["values"], whole["values"])


def variant(tmp_path, old, new):
    text = (ASSETS / "pusher.yaml").read_text().replace("paper_arm.xml", str(ASSETS / "paper_arm.xml"))
    assert old in text
    (tmp_path / "task.yaml").write_text(text.replace(old, new))
    return tmp_path / "task.yaml"


def test_one_seed_gives_one_bundle_and_a_change_redoes_only_what_follows(tmp_path):
    first = train("pusher", tmp_path / "a" / "bundle", smoke=True)
    assert train("pusher", tmp_path / "b" / "bundle", smoke=True).id == first.id
    assert (
        len(train(variant(tmp_path, "count: 5", "count: 3"), tmp_path / "a" / "fewer", smoke=True).manifest.probes) == 3
    )
    stages = sorted(path.name.split("-")[0] for path in (tmp_path / "a" / "posec_work").glob("*.npz"))
    assert stages == ["evaluation", "evaluation", "mixture", "parent", "probes", "probes"]
    assert list((tmp_path / "a" / "posec_work" / "curves").rglob("events.out.tfevents.*"))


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
    assert weigh(bundle, np.array([0.31, 0.3]))[100] > 0.03
    assert Mixture(bundle, np.eye(101)[100])(np.zeros(35, "f")).tolist() == [0.25] * 7


class Hover(Reach):
    def reward(self, state):
        return np.full(len(state.hand), 0.5)


def test_a_task_of_ones_own_is_trained_and_scored(tmp_path):
    init_config(DATA / "slim_arm.urdf", task := tmp_path / "arm.yaml")
    task.write_text(task.read_text().replace("kind: reach", f"kind: {__name__}:Hover"))
    results = train(task, tmp_path / "bundle", smoke=True).manifest.results
    assert results["mean_return"] == 0.5 * 40
    assert "encoder_offset_roll" in results["unresolved_parameters"]
