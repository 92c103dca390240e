import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

import posec
from posec_sim.cell import ASSETS
from posec_sim.init_config import init_config
from posec_training.pipeline import train

DATA = Path(__file__).parent / "data"


def variant(folder, old="", new=""):
    """Pusher with episodes of half a second, for tests of training that need no skill."""
    text = (ASSETS / "pusher.yaml").read_text().replace("paper_arm.xml", str(ASSETS / "paper_arm.xml"))
    assert old in text
    (folder / "task.yaml").write_text(text.replace("duration: 5\n", "duration: 0.5\n").replace(old, new))
    return folder / "task.yaml"


@pytest.fixture(scope="session")
def pusher():
    return posec.load("pusher")


@pytest.fixture(scope="session")
def fr3():
    return posec.load("fr3_pusher")


@pytest.fixture(scope="session")
def effort_bundle(tmp_path_factory, testrun_uid):
    """An untrained bundle's folder, for a five-joint arm under gravity in effort mode."""
    folder = tmp_path_factory.getbasetemp().parent / f"effort-{testrun_uid}"
    # The workers of one run share it.
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            init_config(DATA / "slim_arm.urdf", folder / "arm.yaml", mode="effort")
            train(folder / "arm.yaml", folder / "bundle", smoke=True)
    return folder / "bundle"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))
    return lambda *arguments: subprocess.run(
        ["posec", *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True
    )
