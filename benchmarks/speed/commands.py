"""Whole commands, and the nodes' start-up and memory."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from benchmarks.speed.race import race

URDF = Path(__file__).parents[2] / "tests" / "data" / "slim_arm.urdf"


def nodes(bundle: str) -> dict[str, float]:
    began, figures = time.monotonic(), {}
    line = ["posec", "run", "--bundle", bundle, "--arm-seed", "7", "--episodes", "2"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as run:
        for text in run.stdout:
            if text.startswith("Calibrating"):
                figures["seconds to the first move"] = time.monotonic() - began
            if text.startswith("Episode 1"):
                sizes = [child.memory_info().rss for child in psutil.Process(run.pid).children()]
                figures["largest node, MB"] = max(sizes) / 1e6
    return figures


def in_new_folder(line: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(line, check=True, capture_output=True, cwd=folder)


def measure() -> dict:
    typed = ["--help", "inspect thrower", "evaluate striker --arms 5", "train thrower --preset smoke --out new"]
    lines = {f"posec {each}": ["posec", *each.split()] for each in typed}
    lines |= {"posec init": ["posec", "init", str(URDF), "--out", "arm.yaml"], "python": [sys.executable, "-c", ""]}
    seconds = race({name: partial(in_new_folder, line) for name, line in lines.items()}, 1, 2)
    return {"seconds": seconds} | {name: nodes(name) for name in ("thrower", "fr3_pusher")}
