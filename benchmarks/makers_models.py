"""`posec init`, and then a smoke bundle, for each of a list of model files.

Each line of the list has a model's path, relative to the list, and then any name:=value arguments.
"""

import shlex
import time
from pathlib import Path
from typing import Any

import typer

from benchmarks.report import report
from posec.errors import PosecError
from posec_sim.cell import load_cell
from posec_sim.init_config import init_config, parse_arguments
from posec_training.pipeline import train


def attempt(model: Path, arguments: dict[str, str], folder: Path, smoke: bool) -> dict[str, Any]:
    """An error that is no PosecError ends the benchmark, since a user would get a traceback."""
    figures: dict[str, Any] = {}
    try:
        started = time.process_time()
        init_config(model, task := folder / "reach.yaml", arguments=arguments, picture=True)
        figures["cpu seconds"] = time.process_time() - started
        arm, goal = (config := load_cell(task).robot.config).arm, config.task.goal
        figures |= {"hand": arm.hand, "goal box": [high - low for low, high in goal]}
        figures |= {"joints": len(arm.joints), "capsules": len(arm.body), "surroundings": len(arm.surroundings)}
        if smoke:
            figures["smoke bundle"] = train(task, folder / "bundle", smoke=True).id
        init_config(model, folder / "push.yaml", "push", arguments=arguments, picture=True)
        figures["push"] = True
    except PosecError as error:
        figures["refused"] = str(error)
    return figures


def main(models: Path, out: Path = Path("runs/makers_models"), smoke: bool = True) -> None:
    outcomes, root = {}, models.resolve().parent
    for number, line in enumerate(filter(str.strip, models.read_text().splitlines()), 1):
        path, *words = shlex.split(line)
        found = attempt(
            root / path, parse_arguments(words), out / f"{number:02}_{Path(path).name.split('.')[0]}", smoke
        )
        print(number, line, found, flush=True)
        # The results name no folder of the computer that made them, and none of a file's own settings.
        if "refused" in found:
            found["refused"] = found["refused"].replace(f"{root}/", "").partition(". Arguments left")[0]
        outcomes[line] = found
    counts = {key: sum(key in each for each in outcomes.values()) for key in ("joints", "smoke bundle", "push")}
    summary = {"models": len(outcomes), "configured": counts.pop("joints")} | counts
    report("makers_models", {"summary": summary, "models": outcomes}, "summary")


if __name__ == "__main__":
    typer.run(main)
