"""The Panda and iiwa URDFs of `pybullet` (install it first), unedited: init, then train."""

from pathlib import Path
from typing import Literal

import pybullet_data
import typer

from benchmarks.report import report
from posec_sim.init_config import init_config
from posec_training.pipeline import train

MODELS = {"panda": "franka_panda/panda.urdf", "iiwa": "kuka_iiwa/model.urdf"}


def main(
    arm: Literal["panda", "iiwa"],
    task: Literal["reach", "push"],
    mode: Literal["position", "effort"] = "position",
    out: Path = Path("runs"),
) -> None:
    folder = out / f"{arm}_{task}{'_effort' * (mode == 'effort')}"
    init_config(Path(pybullet_data.getDataPath(), MODELS[arm]), folder.with_suffix(".yaml"), task, mode)
    manifest = train(folder.with_suffix(".yaml"), folder).manifest
    stages = manifest.provenance["seconds"].values()
    figures = {f"{clock} minutes": sum(stage[clock] for stage in stages) / 60 for clock in ("wall", "cpu")}
    report(folder.name, {"bundle": manifest.id} | figures | manifest.results)


if __name__ == "__main__":
    typer.run(main)
