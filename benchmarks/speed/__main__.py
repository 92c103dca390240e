"""Every speed and memory figure, each beside its peer in the same run. `training` takes about half an hour."""

from importlib import import_module
from typing import Annotated

import typer

from benchmarks.report import report

PARTS = ["calls", "stepping", "commands", "sizes", "scaling", "training"]


def main(parts: Annotated[list[str] | None, typer.Argument(help=f"[default: {' '.join(PARTS)}]")] = None) -> None:
    for part in parts or PARTS:
        report(f"speed_{part}", import_module(f"benchmarks.speed.{part}").measure())


if __name__ == "__main__":
    typer.run(main)
