"""The three public sets, in a folder that is laid out as docs/fit.md says, and parts of them as tables of their own."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import posec
from posec.fitting import Fit
from posec.schema import Array

UR10 = {
    "position": [f"measurement_{axis}" for axis in "xyz"],
    "length_unit": "mm",
    "orientation": [f"measurement_r{axis}" for axis in "xyz"],
    "euler_axes": "XYZ",
    "euler_unit": "deg",
}
FR3 = {
    "joints": [f"q{joint}" for joint in range(1, 8)],
    "position": [f"cam_{row}3" for row in range(3)],
    "orientation": [f"cam_{row}{column}" for row in range(3) for column in range(3)],
}
SOCKETS = {"socket_distance": 0.05}


class Table(NamedTuple):
    urdf: Path
    path: Path
    settings: dict[str, Any]
    angles: Array
    positions: Array

    @classmethod
    def read(cls, urdf: Path, path: Path, settings: dict[str, Any]) -> "Table":
        recording = posec.fit(urdf, path, config={"fit": settings}).sources[0].recording
        assert len(recording.angles) == len(path.read_text().splitlines()) - 1
        return cls(urdf, path, settings, recording.angles, recording.hands)

    def part(self, rows: np.ndarray, scratch: Path) -> Path:
        header, *lines = self.path.read_text().splitlines(keepends=True)
        (path := scratch / "part.csv").write_text("".join([header, *(lines[row] for row in rows)]))
        return path

    def fit(self, rows: np.ndarray, scratch: Path) -> Fit:
        return posec.fit(self.urdf, self.part(rows, scratch), config={"fit": self.settings})

    def error(self, predicted: Array, rows: np.ndarray) -> float:
        """In millimetres, with no pose left out as wild."""
        return 1e3 * np.linalg.norm(predicted - self.positions[rows], axis=-1).mean()


def ur10(folder: Path) -> Table:
    return Table.read(folder / "ur10_laser/ur10.urdf", folder / "ur10_laser/measurements_random_poses.csv", UR10)


def fr3(folder: Path) -> Table:
    return Table.read(folder / "fr3_camera/fr3.urdf", folder / "fr3_camera/samples.csv", FR3)
