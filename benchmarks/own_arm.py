"""The Panda and iiwa URDFs of `pybullet` (install it first), unedited: init, then train."""

import time
from pathlib import Path
from typing import Literal

import pybullet_data
import typer

from benchmarks.report import report
from posec_sim.init_config import init_config
from posec_training.pipeline import train

MODELS = {"panda": "franka_panda/panda.urdf", "iiwa": "kuka_iiwa/model.urdf"}


def main(arm: Literal["panda", "iiwa"], task: Literal["reach", "push"], out: Path = Path("runs")) -> None:
    began, folder = time.monotonic(), out / f"{arm}_{task}"
    init_config(Path(pybullet_data.getDataPath(), MODELS[arm]), folder.with_suffix(".yaml"), task)
    manifest = train(folder.with_suffix(".yaml"), folder).manifest
    figures = {"minutes": (time.monotonic() - began) / 60, "stages": manifest.provenance["seconds"]}
    report(f"{arm}_{task}", figures | manifest.results)


if __name__ == "__main__":
    typer.run(main)
