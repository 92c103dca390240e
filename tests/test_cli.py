import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from ament_index_python import get_package_share_directory

import posec
from posec.cell_file import Settings
from posec_ros.bringup import plan
from posec_sim.env import ArmEnv

ROOT = Path(__file__).parents[1]
CONFIG = Path(get_package_share_directory("posec_ros"), "config")


def test_train_inspect_and_evaluate(cli):
    trained = cli("train", "pusher", "--out", "bundle", "--preset", "smoke")
    assert trained.returncode == 0, trained.stderr
    assert "left" in trained.stderr
    assert "base policies: 100" in cli("inspect", "bundle").stdout
    results = json.loads(cli("evaluate", "bundle", "--arms", 9, "--episodes", 1, "--json").stdout)
    assert (results["arms"], results["success_rate"]) == (9, 0)
    assert 0 < results["reachable_arms"] <= 9
    assert results["mean_return"] < -30


def test_the_version_and_the_shipped_bundles_are_shown(cli):
    assert cli("--version").stdout == f"posec {importlib.metadata.version('posec')}\n"
    assert "thrower" in cli("inspect").stdout.split()


def test_inspect_plots_a_calibration_and_exports_its_urdf(cli, tmp_path):
    posec.calibrate("pusher", ArmEnv(arm={"forearm_length": 0.25}), seed=0).calibration.save(tmp_path / "arm.json")
    shown = cli("inspect", "arm.json", "--plot", "fit.png", "--urdf", "arm.urdf")
    assert shown.returncode == 0, shown.stderr
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    assert '<joint name="wrist_flex"' in (tmp_path / "arm.urdf").read_text()
    retrained = (tmp_path / "arm.json").read_text().replace(posec.load("pusher").id, "0" * 16)
    (tmp_path / "older.json").write_text(retrained)
    assert "Fitted again for pusher" in cli("inspect", "older.json").stdout
    (tmp_path / "other.json").write_text(retrained.replace('"pusher"', '"mine"'))
    assert "Give its folder with --bundle" in cli("inspect", "other.json").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train pushr --out b", "Did you mean 'pusher'"),
        ("train pusher --out taken", "already exists"),
        ("train pusher --out b --work b/work", "would hold the work folder"),
        ("train pusher --out b --preset quick", "'quick' is not one of"),
        ("train pusher --out b --learner td4", "Did you mean 'td3'"),
        ("train pusher --out b --learner pathlib:Path", "not a subclass"),
        ("evaluate nowhere", "unknown bundle"),
        ("evaluate pusher --arms 0", "from 1 to 5000"),
        ("inspect taken", "manifest.json: No such file"),
        ("inspect taken/notes.txt", "cannot read taken/notes.txt"),
        ("init missing.urdf --out a.yaml", "No such file"),
        ("run --bundle nowhere", "unknown bundle"),
        ("run --speed 3", "speed"),
        ("run --namespace a;b", "namespace"),
    ],
)
def test_bad_input_gets_a_clear_error_and_loses_nothing(cli, tmp_path, arguments, message):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "notes.txt").write_text("mine")
    failed = cli(*arguments.split())
    assert failed.returncode
    assert message in failed.stderr
    assert "Traceback" not in failed.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["taken", "notes.txt"]


def test_the_wheel_works_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    script = (
        "import gymnasium, posec, posec_sim, posec_training;"
        "policy = posec.calibrate(posec.load('pusher'), gymnasium.make('posec/Pusher-v0'));"
        "print(posec.__file__, posec_sim.__file__, posec_training.__file__, flush=True);"
        "import sys, posec_cli; sys.argv[1:] = ['run']; posec_cli.main()"
    )
    run = subprocess.run(
        [sys.executable, "-c", script],
        env={"PYTHONPATH": tmp_path / "site"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert [Path(path).parents[1] for path in run.stdout.split()] == [tmp_path / "site"] * 3
    assert "need the colcon workspace" in run.stderr


def test_the_parameter_file_shows_every_parameter_and_its_default():
    text = (CONFIG / "posec.yaml").read_text()
    assert all(f" {key}: " in text for key in Settings.model_fields)
    assert plan({"config": str(CONFIG / "posec.yaml"), "arm_seed": 1}).parameters == {"driver": "sim", "arm_seed": 1}


def test_only_a_simulation_starts_by_itself_and_it_stays_on_loopback():
    simulated, real = plan({}), plan({"config": str(CONFIG / "fr3.yaml")})
    assert ("posec_ros", "autostart_node") in simulated.executables
    assert simulated.environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert [name for _, name in real.executables] == ["guard_node", "calibration_node", "policy_node"]
    assert "ROS_AUTOMATIC_DISCOVERY_RANGE" not in real.environment


def test_a_missing_rviz_is_named_before_anything_starts():
    with pytest.raises(posec.PosecError, match="rviz2 is not installed"):
        plan({"rviz": "true"})


@pytest.mark.parametrize(
    ("section", "applies"),
    [
        *((section, True) for section in ("/**", "/arm2/**", "/*/policy_node", "/**/autostart_node", "arm2/*")),
        *((section, False) for section in ("/arm/**", "/arm2/other_node", "/policy_node", "/arm2/left/**", "/arm.")),
    ],
)
def test_a_section_applies_only_to_the_nodes_that_it_names(tmp_path, section, applies):
    (file := tmp_path / "cell.yaml").write_text(
        f"/arm2/guard_node: {{ros__parameters: {{speed: 0.2}}}}\n{section}: {{ros__parameters: {{speed: 0.9}}}}"
    )
    assert plan({"config": str(file), "namespace": "arm2"}).parameters["speed"] == (0.9 if applies else 0.2)


@pytest.mark.parametrize("indent", ["", "  "])
def test_a_key_beside_the_sections_is_refused_and_not_dropped(tmp_path, indent):
    (file := tmp_path / "cell.yaml").write_text(f"{(CONFIG / 'posec.yaml').read_text()}{indent}speed: 0.2\n")
    with pytest.raises(posec.PosecError, match="'speed' is not in a mapping under ros__parameters"):
        plan({"config": str(file)})


def test_each_namespace_gets_its_own_section_of_a_parameter_file(tmp_path):
    shutil.copytree(posec.bundle.PRETRAINED / "pusher", tmp_path / "mine")
    (file := tmp_path / "cell.yaml").write_text(
        "/left/**: {ros__parameters: {speed: 5e-1, bundle: mine}}\n"
        "right: {guard_node: {ros__parameters: {goal: [0, 0.5, 0]}}}"
    )
    left, right = (plan({"config": str(file), "namespace": side}).parameters for side in ("left", "right"))
    assert (left["speed"], left["bundle"], "goal" in left) == (0.5, str(tmp_path / "mine"), False)
    assert (right["goal"], "speed" in right) == ([0, 0.5, 0], False)
    with pytest.raises(posec.PosecError, match="none of its sections"):
        plan({"config": str(file)})
    file.write_text("sped: 0.2")
    with pytest.raises(posec.PosecError, match=r"cell\.yaml: unknown key 'sped'\. Did you mean 'speed'"):
        plan({"config": str(file)})


NESTED = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(30))
MERGED = "a0: &a0 {k: 1}\n" + "".join(f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}, *a{i}]}}\n" for i in range(30))


@pytest.mark.parametrize("text", [NESTED, MERGED, "a: &a {b: *a}"], ids=["nested", "merged", "endless"])
def test_a19_aliases_that_never_end_are_refused_unexpanded(tmp_path, text):
    (tmp_path / "cell.yaml").write_text(text)
    with pytest.raises(posec.PosecError, match=r"cell\.yaml: its aliases refer to themselves, or expand"):
        plan({"config": str(tmp_path / "cell.yaml")})


def test_ordinary_aliases_work(tmp_path):
    (tmp_path / "cell.yaml").write_text("state_timeout: &patience 0.2\nheartbeat_timeout: *patience")
    assert plan({"config": str(tmp_path / "cell.yaml")}).parameters["heartbeat_timeout"] == 0.2


def test_a19_a_video_with_nothing_to_render_it_is_refused(cli, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "glfw")
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    failed = cli("evaluate", "pusher", "--video", "a.mp4")
    assert "install libosmesa6" in failed.stderr
    assert "Traceback" not in failed.stderr


def test_mujoco_is_required_by_the_name_under_which_pip_replaces_version_3():
    required = [
        re.match(r"[\w.-]+", each)[0]
        for each in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    ]
    assert "mujoco" in required
    assert "mujoco-core" not in required
