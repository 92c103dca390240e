"""The time and the memory that `posec fit` takes for long bags, with joint states and poses both at 1 kHz."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import typer

from benchmarks.report import report
from tests.fitting.bags import write_bag
from tests.fitting.cells import Cell, fr3

RUNS = [(".mcap", 10), (".db3", 10), (".bag", 10), (".mcap", 100)]


def main() -> None:
    figures = {}
    for suffix, minutes in RUNS:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            cell = Cell(*fr3(folder))
            bag, began = write_bag(folder / f"run{suffix}", cell, 60 * minutes, (1000, 1000)), time.monotonic()
            # Through `time`, since the peak that the kernel counts for a child starts from its parent's memory.
            line = [
                "time",
                "--format=%U %S %M",
                f"--output={folder / 'usage'}",
                "posec",
                "fit",
                cell.urdf,
                bag,
                "--out",
                folder,
            ]
            subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
            user, system, peak = map(float, (folder / "usage").read_text().split())
            figures[f"{minutes} minutes, {suffix}"] = {
                "seconds": time.monotonic() - began,
                "CPU seconds": user + system,
                "peak MB": peak / 1024,
                "latency found": json.loads((folder / "fit.json").read_text())["latency"]["value"],
            }
    report("fit_long_bags", figures)


if __name__ == "__main__":
    typer.run(main)
