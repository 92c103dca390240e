"""The paper's recipe, refinement and the comparison, at sizes that only prove the wiring."""

import json

import numpy as np
import pytest

import posec
from posec.calibration.weights import mixture_weights, probe_features, regress
from posec.control.mixture import Mixture
from posec_sim.env import ArmEnv
from posec_training import refinement
from posec_training.comparison import compare
from posec_training.comparison.report.figures import LABELS
from posec_training.comparison.report.page import write_report
from posec_training.pipeline import train
from posec_training.recipe.sracos import minimise
from tests.conftest import variant


@pytest.mark.parametrize("at_once", [1, 4])
def test_searches_in_step_each_find_their_own_minimum_within_the_budget(at_once):
    centres, asked = np.array([[0.5, -0.2], [-0.7, 0.1]]), []

    def score(points):
        asked.append(len(points))
        return ((points - centres) ** 2).sum(-1)

    best, _ = minimise(score, 2, 250, np.random.SeedSequence(0), searches=2, at_once=at_once)
    np.testing.assert_allclose(best, centres, atol=0.05)
    assert (sum(asked), asked[1]) == (250, at_once)


def test_the_papers_bundle_takes_its_weights_from_the_wrists_positions(tmp_path):
    train(variant(tmp_path), tmp_path / "bundle", smoke=True, recipe="paper")
    bundle = posec.load(tmp_path / "bundle")
    policy = posec.calibrate(bundle, env := ArmEnv(task=bundle, arm_seed=0), seed=0)
    samples, observation = policy.calibration.samples, env.reset()[0]
    assert samples.pose_times[-1] == pytest.approx(5 * 0.05)
    np.testing.assert_array_equal(probe_features(bundle.robot, samples), samples.hands[1:].ravel())
    weights = regress(np.array(bundle.manifest.regression), samples.hands[1:].ravel())
    np.testing.assert_allclose(policy.calibration.weights, weights)
    assert np.isfinite(policy(observation)).all()
    observation[14] = np.nan
    with pytest.raises(posec.PosecError, match=r"not finite at \[14\]"):
        policy(observation)
    with pytest.raises(posec.PosecError, match="TRPO alone"):
        train("pusher", tmp_path / "other", recipe="paper", training={"learner": "cem"})


def test_refinement_starts_as_good_as_the_mixture(cli, tmp_path, pusher):
    assert "either --calibration or --arm-seed" in cli("refine", "pusher", "--out", "new").stderr
    quick = pusher.manifest.provenance["training"] | {"evaluation_episodes": 1, "a_key_that_was_removed": 3}
    pusher.updated(provenance={"training": quick}).save(tmp_path / "old")
    run = cli("refine", "old", "--arm-seed", 7, "--steps", 1000, "--out", "new")
    assert "Wrote new" in run.stdout, run.stderr
    assert posec.load(tmp_path / "new").manifest.results["refinement"]["refined"]["success_rate"] > 0.85


def test_a_refined_policy_runs_only_on_its_own_arm_and_only_if_it_is_better(tmp_path, monkeypatch):
    bundle, worths = train(variant(tmp_path), tmp_path / "old", smoke=True), iter(np.array([1, 0, 0, 1]))
    monkeypatch.setattr(refinement, "worth", lambda *_: next(worths))
    env = ArmEnv(task=bundle, arm_seed=7)
    calibration = posec.calibrate(bundle, env, seed=0).calibration
    refinement.refine(bundle, calibration, tmp_path / "new", 3000)
    refined, other = posec.load(tmp_path / "new"), np.array([0.25, 0.45])
    weights = posec.calibrate(refined, env, seed=1).calibration.weights
    assert weights.tolist() == [0] * 100 + [1]
    assert np.isfinite(Mixture(refined, weights)(np.zeros(35, "f"))).all()
    np.testing.assert_array_equal(mixture_weights(refined, other), [*mixture_weights(bundle, other), 0])
    assert refinement.refine(bundle, calibration, tmp_path / "no_gain", 3000).id == bundle.id


def test_the_comparison_covers_every_method_and_reuses_finished_runs(tmp_path):
    task = variant(tmp_path, "training: {", "training: {width: 16, ")
    results = compare([task], tmp_path / "first", smoke=True)
    figures = json.loads((tmp_path / "first" / "comparison.json").read_text())["tasks"]["pusher"]
    assert set(figures["methods"]) == set(LABELS)
    assert len({figures["methods"][name]["return"][0] for name in ("posec", "paper", "scratch")}) == 3
    assert figures["probe_counts"]["10 learned"]["length_error"] < figures["probe_counts"]["1 random"]["length_error"]
    page = (tmp_path / "first" / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 4
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "posec_work").glob("*.npz")}
    assert train(task, tmp_path / "bundle", smoke=True).id == figures["bundle"]
    again = compare([task], tmp_path / "second", smoke=True, only=["uniform"])["tasks"]["pusher"]["methods"]
    assert again == {name: figures["methods"][name] for name in ("posec", "oracle", "uniform")}
    assert kept == {path: path.stat().st_mtime_ns for path in (tmp_path / "posec_work").glob("*.npz")}
    marked_up = {key: value for key, value in figures.items() if key != "refinement"}
    write_report(results | {"tasks": {"<b>": marked_up}}, tmp_path / "third")
    assert "<b>" not in (tmp_path / "third" / "report.html").read_text()
    with pytest.raises(posec.PosecError, match="Did you mean 'lstm'"):
        compare([task], tmp_path / "fourth", only=["ltsm"])
