import json
import shutil

import numpy as np
import pytest

import posec
from posec.bundle import MANIFEST, PRETRAINED, shipped
from posec.report.describe import describe_bundle
from posec_sim.cell import Cell, load_cell
from posec_sim.evaluation import evaluate
from tests.conftest import DATA


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(PRETRAINED / "pusher", tmp_path / "copy")


@pytest.mark.parametrize("name", shipped())
def test_shipped_bundles_are_small_and_hold_100_policies(name):
    assert len(posec.load(name).base_arms) == 100
    assert sum(path.stat().st_size for path in (PRETRAINED / name).iterdir()) < 5e6


def test_a_saved_bundle_loads_and_nothing_is_overwritten(pusher, tmp_path):
    pusher.save(tmp_path / "a")
    assert posec.load(tmp_path / "a").manifest.model_dump() == pusher.manifest.model_dump()
    with pytest.raises(posec.PosecError, match="already exists"):
        pusher.updated(locality=2.0).save(tmp_path / "a")
    assert posec.load(tmp_path / "a").id == pusher.id
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_a_failed_save_leaves_nothing(pusher, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        pusher.save(tmp_path / "a")
    assert not list(tmp_path.iterdir())


def test_a_manifest_saved_by_another_editor_is_the_same_bundle(pusher, folder):
    text = json.dumps(json.loads((folder / MANIFEST).read_text()), sort_keys=True, indent=4)
    (folder / MANIFEST).write_bytes(text.replace(".0,", ",").replace("\n", "\r\n").encode("utf-8-sig"))
    assert posec.load(folder).id == pusher.id


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("policies.onnx", lambda data: data[:-1], "policies.onnx is damaged"),
        ("arm.xml", lambda data: data.replace(b"0.4", b"0.5"), "arm.xml is damaged"),
        (MANIFEST, lambda data: data[:500], "cannot read .*manifest.json"),
        (MANIFEST, lambda data: data.replace(b'"rate": 20', b'"rate": 40'), "damaged or was edited"),
        (MANIFEST, lambda data: data.replace(b'"format": 1', b'"format": 3'), "Upgrade POSEC"),
        (MANIFEST, lambda _: b"[]", "no format version"),
    ],
)
def test_damage_is_named(folder, name, damage, message):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(posec.PosecError, match=message):
        posec.load(folder)


def test_a_missing_file_or_bundle_is_named(folder):
    (folder / "policies.onnx").unlink()
    with pytest.raises(posec.PosecError, match=r"policies\.onnx: No such file"):
        posec.load(folder)
    with pytest.raises(posec.PosecError, match="Did you mean 'pusher'"):
        posec.load("pushr")


@pytest.mark.parametrize(
    ("folder", "file", "expected"),
    [
        ("bundle", "calibration.json", [1.62876, 1.79357, -0.33185, -1.63403, 0.916, 0.42734, -0.58742]),
        ("paper", "paper.json", [-0.05445, 0.07876, -0.12258, -0.00937, -0.10456, -0.12788, 0.01457]),
        ("refined", "refined.json", [0.26298, 0.71969, 0.47785, -0.17809, 0.15823, 0.25155, 0.39152]),
    ],
)
def test_files_of_format_1_still_open_and_act_the_same(folder, file, expected):
    """These fixtures stand for what users have stored. Never regenerate them."""
    bundle, calibration = posec.load(DATA / "format_1" / folder), posec.Calibration.load(DATA / "format_1" / file)
    assert posec.Policy(bundle, calibration)(np.linspace(-0.3, 0.3, 23)) == pytest.approx(expected, abs=1e-4)
    again = posec.Calibration.from_samples(bundle, calibration.samples)
    assert again.parameters == pytest.approx(calibration.parameters, abs=0.2 * min(calibration.uncertainty.values()))
    assert again.weights == pytest.approx(calibration.weights, abs=0.01)


def test_a_bundle_of_format_1_can_be_saved_again(tmp_path):
    bundle = posec.load(DATA / "format_1" / "bundle")
    bundle.save(tmp_path / "copy")
    assert posec.load(tmp_path / "copy").id == bundle.id


def test_a_bundle_of_format_1_keeps_its_cell_defaults_and_training_settings():
    fr3 = posec.load(DATA / "format_1" / "fr3")
    assert fr3.manifest.cell_defaults.joint_states == "franka/joint_states"
    assert fr3.manifest.cell_defaults.frame == "fr3_link0"
    assert fr3.robot.config.reflex.speed[0] == 2.62
    assert Cell.of(fr3).training.steps == 2_000_000


def test_the_fr3_bundle_of_format_1_opens_its_calibration_and_still_pushes():
    fr3, stored = posec.load(DATA / "format_1" / "fr3"), posec.Calibration.load(DATA / "format_1" / "fr3_pusher.json")
    assert posec.Policy(fr3, stored).calibration.parameters == stored.parameters
    assert evaluate(fr3, arms=12, episodes=2)["success_rate"] > 0.9


def test_a_configuration_that_release_0_1_wrote_still_loads(tmp_path):
    shutil.copy(DATA / "slim_arm.urdf", tmp_path)
    cell = load_cell(shutil.copy(DATA / "format_1" / "init_push.yaml", tmp_path))
    assert (cell.cell_defaults.frame, cell.training.retries, cell.robot.config.task.kind) == ("base_link", 0.3, "push")


def test_the_cells_names_and_the_training_settings_are_no_part_of_the_id(pusher, tmp_path):
    (new := pusher.updated()).save(tmp_path / "new")
    manifest = json.loads((tmp_path / "new" / MANIFEST).read_text())
    assert not {"training", "driver"} & manifest["robot"]["config"].keys()
    manifest["cell_defaults"]["frame"] = "my_base"
    manifest["provenance"]["training"] |= {"gone": 1, "paper": {"gone_too": 2, "budget": 20}}
    (tmp_path / "new" / MANIFEST).write_text(json.dumps(manifest))
    opened = posec.load(tmp_path / "new")
    assert (opened.id, opened.manifest.cell_defaults.frame) == (new.id, "my_base")
    assert Cell.of(opened).training.paper.budget == 20


def test_a18_a_bundle_from_a_checkout_with_windows_line_ends_opens(effort_bundle, tmp_path):
    folder = shutil.copytree(effort_bundle, tmp_path / "copy")
    for name in (MANIFEST, "arm.xml", "source.urdf"):
        (folder / name).write_bytes((folder / name).read_bytes().replace(b"\n", b"\r\n"))
    assert posec.load(folder).files == posec.load(effort_bundle).files


@pytest.mark.parametrize("results", [{"success_rate": "high"}, {"success_rate": 1, "success_interval": 3}, {"note": 1}])
def test_a19_edited_results_are_named_and_do_not_stop_the_bundle_from_running(folder, results):
    (folder / MANIFEST).write_text(json.dumps(json.loads((folder / MANIFEST).read_text()) | {"results": results}))
    with pytest.raises(posec.PosecError, match="`results` in pusher's manifest were edited"):
        describe_bundle(posec.load(folder))
