"""Success in Drake through the real nodes, in real time: one calibration and one episode for each arm."""

import numpy as np
import typer

import posec
from benchmarks.report import report
from benchmarks.second_engine import FINAL_SEED
from posec_drake.setups import draw_setup
from tests.ros.rig import Rig, wait


def failure(bundle: str, condition: str, seed: int) -> str:
    """Drake's own truth decides, and not what the nodes measured."""
    ruler = dict(draw_setup(posec.load(bundle), condition, np.random.default_rng(seed)).ruler)
    with Rig(bundle, driver="external", arm_seed=seed, condition=condition, **ruler) as rig:
        rig.spawn("drake_node")
        wait(lambda: rig.states)
        if (outcome := rig.launch().calibrate()).error_code:
            return f"refused: {outcome.message}"
        rig.wait_ready()
        episode, verdict = rig.episode(), rig.call("sim/judge")
        return episode.message if episode.code else "" if verdict.success else verdict.message


def main(bundle: str = "fr3_pusher", condition: str = "everything", arms: int = 20, seed: int = FINAL_SEED) -> None:
    failures = {each: why for each in range(seed, seed + arms) if (why := failure(bundle, condition, each))}
    opened = posec.load(bundle)
    figures = {"bundle": opened.id, "condition": condition, "arms": arms, "successes": arms - len(failures)}
    report(f"drakenodes_{opened.name}", figures | {"failures": failures})


if __name__ == "__main__":
    typer.run(main)
