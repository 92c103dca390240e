"""How time and memory grow with ten times the base policies, arms or probes. Each size gets a new process."""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import posec
from posec_sim.cell import Cell
from posec_sim.env import ArmEnv
from posec_sim.evaluation import evaluate
from posec_training.learners.actor import Actor
from posec_training.recipe.base_policies import spread_arms
from posec_training.recipe.export import draft_bundle, export_base_policies
from posec_training.recipe.parent import Parent
from posec_training.recipe.probe_search import ProbeScore, search_probes


def base_policies(bundle: posec.Bundle, count: int) -> None:
    """Choose and export them, calibrate an arm, and run an episode."""
    robot, rng = bundle.robot, np.random.default_rng(0)
    actor = Actor([rng.normal(0, 0.1, shape) for shape in [(38, 128), (129, 128), (129, 7)]], "relu")
    parent = Parent(robot, actor.arrays() | {"mean": np.zeros(35, "f"), "deviation": np.ones(35, "f")})
    arms = spread_arms(robot.family, np.ones(2), count, rng)
    draft = draft_bundle(Cell.of(bundle), export_base_policies(parent, arms, rng), arms, np.ones(2), [], {})
    larger = bundle.seal(bundle.manifest.model_copy(update={"policies": draft.manifest.policies}), draft.files)
    policy = posec.calibrate(larger, env := ArmEnv(task=larger, arm_seed=0), seed=0)
    observation = env.reset()[0]
    for _ in range(100):
        observation = env.step(policy(observation))[0]


def arms(bundle: posec.Bundle, count: int) -> None:
    evaluate(bundle, count, 1)


def probes(bundle: posec.Bundle, count: int) -> None:
    cell, seed = Cell.of(bundle).with_settings(probes={"count": count, "amplitude": 0.1}), np.random.SeedSequence(0)
    search_probes(ProbeScore(cell, np.ones(2), seed), 30, seed, float)


def cost(work: Callable[[posec.Bundle, int], None], count: int) -> tuple[float, float]:
    def peak() -> float:
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3

    bundle, began = posec.load("pusher"), time.process_time()
    work(bundle, count)
    return time.process_time() - began, peak()


def measure() -> dict:
    figures = {}
    for work, sizes in {base_policies: (100, 1000, 10_000), arms: (200, 2000), probes: (5, 50)}.items():
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            costs = {size: pool.submit(cost, work, size).result() for size in sizes}
        figures[work.__name__] = {size: {"seconds": each[0], "peak MB": each[1]} for size, each in costs.items()}
    return figures
