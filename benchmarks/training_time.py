"""From a shipped task or a model file to a bundle, by today's commands and by those of release 0.1.0, in turns."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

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


def trained(posec: Commands, task: str, model: Path | None, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        config, bundle = Path(folder, "arm.yaml"), Path(folder, "bundle")
        if model:
            posec("init", model, "--task", task, "--out", config)
        before = sum(os.times()[2:4])
        posec("train", config if model else task, "--out", bundle, "--seed", seed)
        spent = sum(os.times()[2:4]) - before
        judged = json.loads(posec("evaluate", bundle, "--seed", _UNSEEN, "--json"))
    return {"CPU seconds": spent, "success": judged["success_rate"], "episodes": judged["episodes"]}


def main(
    task: Annotated[str, typer.Argument(help="A shipped task or, with a model, reach or push.")],
    model: Path | None = None,
    seeds: int = 3,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = subprocess.run(["git", "archive", RELEASE], cwd=_ROOT, check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
        today, release = Commands(_ROOT, "posec_cli"), Commands(Path(folder), "posec.cli")
        runs = [
            {
                "today": trained(today, task, model, seed),
                "release": trained(release, task.removesuffix("_quick"), model, seed),
            }
            for seed in range(1, seeds + 1)
        ]
    ratios = [run["release"]["CPU seconds"] / run["today"]["CPU seconds"] for run in runs]
    report(f"time_{task}", {"model": model and model.name, "seeds": runs, "times less CPU": ratios})


if __name__ == "__main__":
    typer.run(main)
