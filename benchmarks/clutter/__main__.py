"""The FR3 among obstacles. MODEL is franka_fr3/fr3.xml of MuJoCo Menagerie, whose meshes judge contact."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal

import typer

import posec
from benchmarks.clutter import homing, hostile, timing
from benchmarks.report import report

FINAL_SEED = 17_100  # tuning used seeds below 100, and two faults were found from 17,000 on
_ARMS = 50  # in each cell


def main(
    what: Literal["homing", "hostile", "timing"],
    model: Path = Path("franka_fr3/fr3.xml"),
    bundle: str = "fr3_pusher",
    cells: int = 20,
    seed: int = FINAL_SEED,
    workers: int | None = None,
) -> None:
    opened = posec.load(bundle)
    if what == "timing":
        return report("clutter_timing", {"bundle": opened.id} | timing.measure(opened))
    study = {"homing": homing, "hostile": hostile}[what]
    with ProcessPoolExecutor(workers) as pool:
        each = pool.map(partial(study.one_cell, opened, model, _ARMS), range(seed, seed + cells))
        figures = study.summary([result for cell in each for result in cell])
    report(f"clutter_{what}", {"bundle": opened.id, "seed": seed} | figures)


if __name__ == "__main__":
    typer.run(main)
