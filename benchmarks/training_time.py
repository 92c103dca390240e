"""From a shipped task or a model file to a bundle, by today's commands and by those of release 0.1.0, in turns."""

import json
import os
import subprocess
import sys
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


def trained(posec: Commands, task: str, model: Path | None, seed: int, folder: Path) -> dict[str, Any]:
    config, bundle = folder / "arm.yaml", folder / "bundle"
    folder.mkdir(parents=True)
    if model:
        posec("init", model, "--task", task, "--out", config)
    before = sum(os.times()[2:4])
    posec("train", config if model else task, "--out", bundle, "--seed", seed)
    spent = sum(os.times()[2:4]) - before
    judged = json.loads(posec("evaluate", bundle, "--seed", _UNSEEN, "--json"))
    return {"CPU seconds": spent, "success": judged["success_rate"], "episodes": judged["episodes"]}


def main(
    task: Annotated[str, typer.Argument(help="A shipped task or, with a model, reach or push.")],
    out: Annotated[Path, typer.Option(help="A new folder, for the bundles.")],
    model: Path | None = None,
    release_seeds: Annotated[int, typer.Option(min=1, help="The last one's time stands for any later seed.")] = 3,
) -> None:
    (release := out / "release").mkdir(parents=True)
    source = subprocess.run(["git", "archive", RELEASE], cwd=_ROOT, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x", "-C", release], input=source, check=True)
    runs, ratios = [], []
    for seed in 1, 2, 3:
        run = {"today": trained(Commands(_ROOT, "posec_cli"), task, model, seed, out / f"today_{seed}")}
        if seed <= release_seeds:
            old_task, folder = task.removesuffix("_quick"), out / f"release_{seed}"
            run["release"] = old = trained(Commands(release, "posec.cli"), old_task, model, seed, folder)
        runs.append(run)
        ratios.append(old["CPU seconds"] / run["today"]["CPU seconds"])
    report(f"time_{task}", {"model": model and model.name, "seeds": runs, "times less CPU": ratios})


if __name__ == "__main__":
    typer.run(main)
