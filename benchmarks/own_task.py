"""From a model file to a bundle, by today's commands and by those of release 0.1.0, in turns."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
import typer

from benchmarks.report import report

RELEASE = "5ab7489"
_ROOT = Path(__file__).parents[1]
_UNSEEN = 18_000  # the seed of the arms that success is judged on


class Commands:
    """The `posec` command of the source in `tree`."""

    def __init__(self, tree: Path, module: str) -> None:
        packages = [str(tree / each) for each in ("src/posec", "src/posec_sim", "training")]
        self._variables = os.environ | {"PYTHONPATH": os.pathsep.join(packages)}
        self._line = [sys.executable, "-P", "-c", f"from {module} import main; main()"]

    def __call__(self, *arguments: object) -> str:
        line = [*self._line, *map(str, arguments)]
        return subprocess.run(line, env=self._variables, check=True, stdout=subprocess.PIPE, text=True).stdout


def trained(posec: Commands, model: Path, task: str, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        config, bundle = Path(folder, "arm.yaml"), Path(folder, "bundle")
        posec("init", model, "--task", task, "--out", config)
        before = os.times()
        posec("train", config, "--out", bundle, "--seed", seed)
        spent = np.subtract(os.times(), before)
        judged = json.loads(posec("evaluate", bundle, "--seed", _UNSEEN, "--json"))
    return {"CPU seconds": spent[2:4].sum(), "success": judged["success_rate"], "episodes": judged["episodes"]}


def main(model: Path, task: Literal["reach", "push"], seeds: int = 3) -> None:
    with tempfile.TemporaryDirectory() as release:
        source = subprocess.run(["git", "archive", RELEASE], cwd=_ROOT, check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x", "-C", release], input=source, check=True)
        versions = {"today": Commands(_ROOT, "posec_cli"), "release": Commands(Path(release), "posec.cli")}
        runs = [
            {name: trained(posec, model, task, seed) for name, posec in versions.items()}
            for seed in range(1, seeds + 1)
        ]
    ratios = [run["release"]["CPU seconds"] / run["today"]["CPU seconds"] for run in runs]
    report(f"own_{task}", {"model": model.name, "seeds": runs, "times less CPU": ratios})


if __name__ == "__main__":
    typer.run(main)
