"""Success through the real nodes, in real time: new processes, one calibration and one episode for each arm."""

from pathlib import Path

import numpy as np
import typer

import posec
from benchmarks.report import report
from tests.ros.outside_driver import OutsideDriver
from tests.ros.rig import Rig

FIRST_SEED = 1000


def main(bundle: str, arms: int = 30, outside: bool = False) -> None:
    """With --outside, the driver is Gymnasium's Pusher."""
    opened, failures, errors, held = posec.load(bundle), [], [], []
    family = opened.robot.family
    for seed in range(FIRST_SEED, FIRST_SEED + arms):
        truth = family.draw(np.random.default_rng(seed), 1, reachable=True)[0]
        rig = Rig(bundle, arm_seed=seed, driver="external" if outside else "sim")
        if outside:
            OutsideDriver(rig.node, truth, seed=seed)
        with rig:
            outcome = rig.launch().calibrate()
            if outcome.error_code:
                failures.append(f"{seed}: {outcome.message}")
                continue
            errors.append(outcome.calibration.values - truth)
            held.append(np.abs(errors[-1]) <= 1.96 * np.array(outcome.calibration.uncertainties))
            rig.wait_ready()
            episode = rig.episode()
            if not episode.success:
                failures.append(f"{seed}: {episode.message or f'missed by {episode.distance:.3f} m'}")
    figures = {"bundle": opened.id, "arms": arms, "successes": arms - len(failures), "failures": failures}
    figures |= {
        "intervals hold the truth": np.mean(held),
        "RMS error": family.named(np.sqrt(np.mean(np.square(errors), 0))),
    }
    report(f"nodes_{Path(bundle).name}{'_outside' * outside}", figures)


if __name__ == "__main__":
    typer.run(main)
