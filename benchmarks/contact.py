"""The contact stop, on FR3s whose rod is longer than their calibration says, with no tracker on the hand."""

import numpy as np
import typer

import posec
from benchmarks.report import report
from tests.lockstep import press_on_table

FORCE = 30  # N


def main(arms: int = 50) -> None:
    figures: dict[str, object] = {"bundle": posec.load("fr3_pusher").id, "arms": arms}
    for name, speed, gain in ("speed 1", 1, 1), ("speed 0.3", 0.3, 1), ("stiff servo", 1, 15):
        runs = [press_on_table(seed, speed, gain) for seed in range(arms)]
        # Each row is the mean force over one control period, up to the stop.
        forces = [force[len(force) % 10 :].reshape(-1, 10).mean(1) for _, force in runs]
        delays = [(len(force) - (force > 0).argmax()) / 100 for _, force in runs if force.any()]
        figures[name] = {
            "touched": len(delays),
            "stopped": sum(bool(error) for error, force in runs if force.any()),
            "seconds from the first touch to the stop": {"median": np.median(delays), "most": max(delays)},
            f"longest seconds in a row above {FORCE} N": max(_longest_run(each > FORCE) for each in forces) / 10,
            "median force while touching": np.median(np.concatenate([each[each > 0] for each in forces])),
        }
    report("contact", figures)


def _longest_run(flags: np.ndarray) -> int:
    return int(np.diff(np.flatnonzero(~np.pad(flags, 1))).max()) - 1


if __name__ == "__main__":
    typer.run(main)
