"""From nothing to a Pusher bundle, beside the paper's recipe and SBX's SAC."""

import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from posec_sim.cell import load_cell
from posec_training import paper
from posec_training.pipeline import train
from posec_training.stages import Stages

STEPS = 900_000  # the task itself trains for longer, to pass 98%
_QUICKEST = {"steps": STEPS, "polish": 0}  # the shaped reward alone, as the peer gets it
_GOAL, _MULTIPLES = 0.95, (1.25, 1.6, 2)
_SAMPLE = 200_000


def ours(seed: int, device: str = "cpu") -> dict:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "new")
        manifest = train("pusher_quick", out, seed=seed, device=device, training=_QUICKEST).manifest
    return {
        "success": manifest.results["success_rate"],
        "return": manifest.results["mean_return"],
        "CPU seconds": time.process_time(),
        "of which the learner": manifest.provenance["seconds"]["parent policy"]["cpu"],
        "wall seconds": time.monotonic() - began,
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
    }


def paper_seconds() -> float:
    """Its base policies alone, extrapolated from a sample of one."""
    cell = paper.as_written(load_cell("pusher"))
    full = cell.training.paper
    with tempfile.TemporaryDirectory() as folder:
        # The first run pays for the imports.
        for steps in (1000, _SAMPLE):
            stages = Stages(cell.with_settings(training={"paper": {"base_arms": 1, "steps": steps}}), 0, Path(folder))
            paper.base_policies(stages)
    return stages.seconds["base policies"]["cpu"] * full.base_arms * full.steps / _SAMPLE


def measure() -> dict:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        seeds = list(pool.map(ours, (1, 2, 3)))
    slowest = max(seeds, key=lambda each: each["CPU seconds"])
    figures = {"cores": len(os.sched_getaffinity(0)), "seeds": seeds, "paper, CPU seconds": paper_seconds()}
    figures["times less CPU than the paper"] = figures["paper, CPU seconds"] / slowest["CPU seconds"]

    import torch

    from benchmarks.speed.sbx_sac import success_after

    if torch.cuda.is_available():
        figures["with a GPU"] = ours(1, "cuda")
    peer = figures["SBX, by the multiple of our learner's time"] = {}
    for multiple in _MULTIPLES:
        peer[multiple] = success_after(multiple * slowest["of which the learner"])
        if peer[multiple]["success_rate"] >= _GOAL:
            break
    return figures
