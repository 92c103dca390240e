"""A real Ray cluster of two nodes on 127.0.0.1."""

import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

import posec
from posec_training.pipeline import train
from tests.conftest import variant
from tests.ros.rig import wait

CLUSTER = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
for _ in range(2):
    cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture(autouse=True)
def kept_local(tmp_path, monkeypatch):
    # Without this file, Ray's head asks cloud metadata servers where it runs, even with usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Off, this makes Ray take 127.0.0.1 as the machine's address, on Linux too.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    # Workers otherwise run at a low priority, and starve on a busy computer.
    monkeypatch.setenv("RAY_worker_niceness", "0")


@pytest.fixture
def cluster():
    with subprocess.Popen([sys.executable, "-c", CLUSTER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as head:
        address, process = head.stdout.readline().decode().strip(), psutil.Process(head.pid)
        yield address, process
        children = process.children(recursive=True)
    for child in psutil.wait_procs(children, 5)[1]:
        child.kill()


def busy_workers(head):
    busy = []
    for child in head.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            busy += [child] * " ".join(child.cmdline()).startswith("ray::_call")
    return busy


def test_a_bad_address_is_refused_before_any_training(cli, tmp_path):
    run = cli("train", "pusher", "--ray", "127.0.0.1", "--out", "bundle")
    assert run.returncode == 1
    assert "cannot join a cluster at '127.0.0.1'" in run.stderr
    assert "parent policy" not in run.stderr
    assert not (tmp_path / "bundle").exists()


def test_a_cluster_that_loses_a_worker_makes_the_same_bundle(cluster, tmp_path):
    (address, head), task = cluster, variant(tmp_path)
    assert address.startswith("127.0.0.1:")
    line = ["posec", "train", task, "--recipe", "paper", "--preset", "smoke", "--ray", address, "--out", "ray/bundle"]
    with subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        wait(lambda: len(busy_workers(head)) == 2 or run.poll() is not None, 90)
        busy_workers(head)[0].kill()
        local = train(task, tmp_path / "local" / "bundle", smoke=True, recipe="paper")
        output = run.stdout.read()
    assert run.returncode == 0, output
    assert posec.load(tmp_path / "ray" / "bundle").id == local.id
