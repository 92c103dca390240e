"""Errors on held-out poses of real arms, in millimetres. It needs `pip install yourdfpy`, which reads the URDFs."""

import tempfile
from collections.abc import Iterable
from io import StringIO
from pathlib import Path

import numpy as np
import typer
import yourdfpy

import posec
from benchmarks.fit.public import SOCKETS, UR10, Table, fr3, ur10
from benchmarks.report import report
from posec.fitting import Fit
from posec.fitting.result import MARKER
from posec.schema import Array

# Universal Robots' lengths, of the UR10 and of the UR10e.
UR10E = {
    "0.1273": "0.1807",
    "0.612": "0.6127",
    "0.5723": "0.57155",
    "0.163941": "0.17415",
    "0.1157": "0.11985",
    "0.0922": "0.11655",
}


def outside_poses(urdf: str, joints: list[str], link: str, angles: Array) -> Array:
    model, poses = yourdfpy.URDF.load(StringIO(urdf), load_meshes=False), []
    for row in angles:
        model.update_cfg(dict(zip(joints, row, strict=True)))
        poses.append(model.get_transform(link))
    return np.array(poses)


def summary(rows: Iterable[tuple[float, float, Fit]]) -> dict[str, float]:
    before, after, fits = zip(*rows, strict=True)
    angles = fits[0].solution.angles
    outside = outside_poses(fits[0].urdf, fits[0].solution.arm.joints, MARKER, angles)
    return {
        "fits": len(fits),
        "nominal": np.mean(before),
        "calibrated": np.mean(after),
        "calibrated, worst fit": max(after),
        "predicted": 1e3 * np.mean([each.figures["predicted_error"] for each in fits]),
        "largest gap to yourdfpy": 1e3 * np.abs(outside - fits[0].marker_poses(angles))[:, :3, 3].max(),
    }


def held_out(table: Table, fitted: np.ndarray, judged: np.ndarray, scratch: Path) -> tuple[float, float, Fit]:
    found = table.fit(fitted, scratch)
    nominal = Fit(found.solution.nominal, found.sources)
    before, after = (
        table.error(each.measurements(table.angles[judged])[:, :3, 3], judged) for each in (nominal, found)
    )
    return before, after, found


def planned(table: Table, candidates: np.ndarray, count: int, scratch: Path) -> np.ndarray:
    """The plan sees only the angles."""
    np.savetxt(scratch / "angles.csv", table.angles[candidates], delimiter=",")
    poses = posec.plan(table.urdf, scratch / "angles.csv", count=count, hand="tool0").angles
    return candidates[np.abs(table.angles[candidates] - poses[:, None]).max(-1).argmin(-1)]


def left_out(urdf: Path, placements: list[Path], index: int) -> tuple[float, float, Fit]:
    """The ball's mean distance from its middle in each socket, by an outside library's kinematics."""
    found = posec.fit(urdf, placements[:index] + placements[index + 1 :], config={"fit": SOCKETS})
    joints, spreads = found.solution.arm.joints, []
    for text in urdf.read_text(), found.urdf:
        holes = [np.loadtxt(file, delimiter=",") for file in placements[index].iterdir()]
        balls = [outside_poses(text, joints, "ball_link", angles)[:, :3, 3] for angles in holes]
        spreads.append(1e3 * np.linalg.norm(np.concatenate([each - each.mean(0) for each in balls]), axis=-1).mean())
    return spreads[0], spreads[1], found


def refusals_of_a_ur10e(table: Table, orders: list[np.ndarray], scratch: Path) -> int:
    text, refused = table.urdf.read_text(), 0
    for old, new in UR10E.items():
        text = text.replace(old, new)
    (urdf := scratch / "ur10e.urdf").write_text(text)
    for order in orders:
        try:
            posec.fit(urdf, table.part(order, scratch), config={"fit": UR10})
        except posec.CalibrationError as refusal:
            refused += "model of another arm" in str(refusal)
    return refused


def main(folder: Path, draws: int = 20, seed: int = 1) -> None:
    rng, laser, camera, figures = np.random.default_rng(seed), ur10(folder), fr3(folder), {}
    orders = [rng.permutation(len(laser.angles)) for _ in range(draws)]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for count in 100, 8:
            figures[f"UR10, {count} random poses"] = summary(
                held_out(laser, o[:count], o[count:], scratch) for o in orders
            )
            figures[f"UR10e refused, {count} poses"] = refusals_of_a_ur10e(laser, [o[:count] for o in orders], scratch)
        halves = [np.array_split(order, 2) for order in orders]
        figures["UR10, 8 planned poses"] = summary(
            held_out(laser, planned(laser, a, 8, scratch), b, scratch) for a, b in halves
        )
        rows = np.arange(len(camera.angles))
        folds = [fold for _ in range(draws // 4) for fold in np.array_split(rng.permutation(rows), 5)]
        figures["FR3, five folds"] = summary(
            held_out(camera, np.setdiff1d(rows, fold), fold, scratch) for fold in folds
        )
    for arm, data in ("panda", "panda_2_clean"), ("iiwa14", "kuka_14"):
        urdf, placements = folder / f"sockets/{arm}.urdf", sorted((folder / "sockets" / data).iterdir())
        figures[f"{arm}, a placement left out"] = summary(left_out(urdf, placements, i) for i in range(len(placements)))
    report("fit_real_arms", figures)


if __name__ == "__main__":
    typer.run(main)
