"""POSEC and FIGAROH on the same poses of the UR10, each from its files to its fit. It needs `pip install figaroh`."""

import json
import tempfile
import time
import warnings
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pinocchio
import typer
from figaroh.calibration.base_calibration import BaseCalibration
from figaroh.calibration.calibration_tools import calc_updated_fkm

import posec
from benchmarks.fit.public import UR10, Table, ur10
from benchmarks.report import report
from posec.schema import Array

# Its default, and the one with priors like ours. Its other three took longer in a trial, and were no more accurate.
METHODS = ("structural", "map")


class Positions(BaseCalibration):
    """FIGAROH asks for a cost function. This is the quickest one that it can have."""

    def cost_function(self, values: Array) -> Array:
        return self.PEE_measured - calc_updated_fkm(self.model, self.data, values, self.q_measured, self.calib_config)


def figaroh(table: Table, rows: np.ndarray, judged: np.ndarray, method: str, scratch: Path) -> tuple[float, float]:
    joints = list(pinocchio.buildModelFromUrdf(str(table.urdf)).names)[1:]
    header = ",".join([*joints, "x1", "y1", "z1"])
    np.savetxt(
        scratch / "poses.csv",
        np.hstack([table.angles, table.positions])[rows],
        delimiter=",",
        header=header,
        comments="",
    )
    task = {
        "kinematics": {"base_frame": "universe", "tool_frame": "tool0"},
        "parameters": {"calibration_level": "full_params", "estimation": {"method": method}},
        "measurements": {"markers": [{"measurable_dof": [True] * 3 + [False] * 3}]},
        "data": {"source_file": str(scratch / "poses.csv"), "number_of_samples": len(rows)},
    }
    (scratch / "task.yaml").write_text(
        json.dumps({"meta": {}, "robot": {"name": "ur10"}, "tasks": {"calibration": task}})
    )
    began = time.process_time()
    with redirect_stdout(StringIO()), warnings.catch_warnings(action="ignore"):
        found = Positions(
            pinocchio.RobotWrapper(pinocchio.buildModelFromUrdf(str(table.urdf))), str(scratch / "task.yaml")
        )
        found.calib_config |= {"known_baseframe": False, "known_tipframe": False}
        found.initialize()
        result = found.solve_optimisation()[0]
    seconds, settings = time.process_time() - began, found.calib_config | {"NbSample": len(judged)}
    predicted = calc_updated_fkm(found.model, found.data, result.x, table.angles[judged], settings)
    return table.error(predicted.reshape(3, -1).T, judged), seconds


def ours(table: Table, rows: np.ndarray, judged: np.ndarray, settings: dict, scratch: Path) -> tuple[float, float]:
    part, began = table.part(rows, scratch), time.process_time()
    found = posec.fit(table.urdf, part, config={"fit": settings})
    assert found.figures
    seconds = time.process_time() - began
    return table.error(found.measurements(table.angles[judged])[:, :3, 3], judged), seconds


def main(folder: Path, poses: int = 100, draws: int = 5, seed: int = 1) -> None:
    table, rng, runs = ur10(folder), np.random.default_rng(seed), {}
    with tempfile.TemporaryDirectory() as name:
        for _ in range(draws):
            split = table, *np.split(rng.permutation(len(table.angles)), [poses])
            for label, settings in ("POSEC", UR10), ("POSEC, positions only", UR10 | {"orientation": []}):
                runs.setdefault(label, []).append(ours(*split, settings, Path(name)))
            for method in METHODS:
                runs.setdefault(f"FIGAROH, {method}", []).append(figaroh(*split, method, Path(name)))
    figures = {label: dict(zip(("mm", "CPU seconds"), np.mean(rows, 0), strict=True)) for label, rows in runs.items()}
    report("fit_rival", {"poses": poses, "draws": draws} | figures)


if __name__ == "__main__":
    typer.run(main)
