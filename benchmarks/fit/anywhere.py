"""Simulated cells with the tracker anywhere, in which no fit may end in a local minimum."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import typer
from tqdm import trange

import posec
from benchmarks.report import report
from tests.fitting.cells import SLIM, SLIM_JOINTS, Cell, fr3

_LOCAL_MINIMUM = 2  # times the noise, on the poses that were fitted


def main(cells: int = 1000, first_seed: int = 10_000) -> None:
    outcomes, errors = Counter[str](), []
    with tempfile.TemporaryDirectory() as name:
        arms = fr3(Path(name)), (SLIM, SLIM_JOINTS)
        for seed in trange(first_seed, first_seed + cells):
            rng = np.random.default_rng([seed, 1])
            cell = Cell(*arms[seed % 2], seed, on_wrist=rng.random() < 0.3, scale=rng.uniform(0.99, 1.01))
            angles, noise = cell.angles(rng.integers(20, 101), rng.uniform(0.2, 0.9)), rng.uniform(0.0002, 0.003)
            poses = cell.measure(angles, noise, 3 * noise)[:, : rng.choice([3, 7])]
            wild = rng.random(len(poses)) < 0.05
            poses[wild, :3] += rng.normal(0, 0.3, (wild.sum(), 3))
            try:
                found = posec.fit(cell.urdf, cell.table(Path(name, "poses.csv"), angles, poses))
            except posec.CalibrationError as refusal:
                outcomes[f"{seed}: {refusal}"] += 1
                continue
            errors.append(cell.error(found, angles[~wild]) / noise)
            outcomes["found" if errors[-1] < _LOCAL_MINIMUM else f"{seed}: a local minimum"] += 1
    report("fit_anywhere", {**outcomes, "error over noise": {"median": np.median(errors), "most": max(errors)}})


if __name__ == "__main__":
    typer.run(main)
