"""The claims about learners and curricula, each over five seeds. Finished runs are kept in runs/learners."""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import gymnasium
import numpy as np
import typer
from gymnasium.spaces import Box
from matplotlib.figure import Figure

from benchmarks.report import RESULTS, report
from benchmarks.speed.commands import URDF
from posec.model.training_settings import Learning
from posec_sim.cell import Cell, load_cell
from posec_sim.evaluation import Trial
from posec_sim.init_config import init_config
from posec_sim.intervals import mean_over_arms
from posec_training import fast
from posec_training.curricula import make_collector
from posec_training.gym_problem import GymPolicy, GymProblem
from posec_training.learners import make_learner
from posec_training.learners.learner import Learner, Watch, run
from posec_training.recipe.parent import Parent
from posec_training.stages import Stages

KEPT, PICTURE = Path("runs/learners"), Path(__file__).parents[1] / "docs" / "learners.png"
Curve = list[tuple[int, float]]


def curve(learner: Learner, seed: int, score: Callable[[bool], float], points: int = 5) -> Curve:
    """The score of the mean actions at even shares of the steps. The last is measured most closely."""
    found, total = [], learner.settings.steps

    def mark(steps: int, _: object) -> None:
        while len(found) < points and steps >= total * (len(found) + 1) / points:
            found.append((total * (len(found) + 1) // points, score(len(found) == points - 1)))

    run(learner, seed, Watch(None, mark))
    return found


def on_gym(env: object, envs: int, seed: int, points: int = 5, **settings: object) -> Curve:
    learner = make_learner(GymProblem(env, envs), Learning(**{"width": 64, "updates": 1} | settings), seed)
    judges = GymProblem(env, 2), GymProblem(env, 10)
    return curve(learner, seed, lambda last: GymPolicy(judges[last], learner.policy()).score(10**6), points)


def on_arms(
    make: Callable[[], Cell], seed: int, adjust: Callable = lambda _: None, bundled: bool = False, **settings: object
) -> Curve:
    """Scores are the parent's, on unseen arms. With `bundled`, the last is that of the calibrated bundle made of it."""
    cell = make().with_settings(training={"reward": "success", "polish": 0} | settings)
    adjust(collector := make_collector(cell, seed))
    learner, trial = make_learner(collector, collector.settings, seed), Trial.draw(cell, 200, seed, True)

    def score(last: bool) -> float:
        actor = learner.policy().given(collector.curriculum_inputs)
        parent = Parent(cell.robot, actor.arrays() | {"mean": collector.mean, "deviation": collector.deviation})
        if last and bundled:
            with tempfile.TemporaryDirectory() as work:
                bundle = fast.make(Stages(cell, seed, Path(work)), parent, [], {})
            return 100 * trial.run_bundle(bundle, 10)[1]["success_rate"]
        return 100 * trial.mean(trial.run(parent.controller(trial.arms), trial.arms, 10 if last else 1).success)[0]

    return curve(learner, seed, score)


class Bowl(gymnasium.Env):
    """One step, scored by the action's squared distance from a fixed point in ten dimensions."""

    observation_space, action_space = Box(-1, 1, (1,)), Box(-1, 1, (10,))

    def reset(self, seed: int | None = None, options: None = None) -> tuple:
        return np.zeros(1), {}

    def step(self, action: np.ndarray) -> tuple:
        return np.zeros(1), -((action - np.linspace(-0.6, 0.6, 10)) ** 2).sum(), False, True, {}


def reaching() -> Cell:
    """The test suite's five-joint arm, which must end within 2 cm."""
    with tempfile.TemporaryDirectory() as folder:
        init_config(URDF, task := Path(folder, "arm.yaml"))
        return load_cell(task).with_settings(task={"radius": 0.02, "duration": 2.5})


def evenly(collector: object) -> None:
    collector.progress.even = 1


def strictly(collector: object) -> None:
    collector.progress.shares = lambda: np.eye(4)[0]


CAR = partial(on_gym, "MountainCarContinuous-v0", 5, steps=100_000, discount=0.99, exploration=0.4)
SWIMMER = partial(on_gym, "Swimmer-v5", 12, points=4, steps=300_000, discount=0.99)
BOWL = partial(on_gym, Bowl, 100, points=30, learner="cem", steps=3000, population=100)
REACH = partial(on_arms, reaching, curriculum="accuracy", steps=150_000, batch_arms=64, updates=3, width=64)
PUSH = partial(on_arms, partial(load_cell, "pusher"), bundled=True, steps=3_000_000, updates=12, lookahead=4, retries=0)
CURIOUS = partial(PUSH, curriculum="curious", steps=2_200_000)
EXPERIMENTS = {
    "mountain_car": ("Return", {name: partial(CAR, learner=name) for name in ("gep-pg", "ddpg")}),
    "swimmer": ("Return", {name: partial(SWIMMER, learner=name) for name in ("cem", "cem-rl", "td3", "erl")}),
    "bowl": ("Return", {"cem": BOWL, "importance mixing": partial(BOWL, importance_mixing=True)}),
    "reaching": (
        "Success within 2 cm, %",
        {"accuracy": REACH, "random": partial(REACH, adjust=evenly), "strict": partial(REACH, adjust=strictly)},
    ),
    "choice_of_task": ("Pusher success, %", {"curious": CURIOUS, "uniform": partial(CURIOUS, adjust=evenly)}),
    "sparse_pusher": ("Success, %", {"curious": partial(PUSH, curriculum="curious"), "sac": PUSH}),
}


def kept(experiment: str, name: str, seed: int) -> Curve:
    path = KEPT / f"{experiment} {name} {seed}.json"
    if not path.exists():
        found = EXPERIMENTS[experiment][1][name](seed=seed)
        print(path.stem, found, flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(found))
    return json.loads(path.read_text())


def plot() -> None:
    results = {name: RESULTS / f"learners_{name}.json" for name in EXPERIMENTS}
    results = {name: json.loads(path.read_text()) for name, path in results.items() if path.exists()}
    figure = Figure((10.5, 3 * -(-len(results) // 3)), layout="constrained")
    for index, (experiment, methods) in enumerate(results.items()):
        axes = figure.add_subplot(-(-len(results) // 3), 3, index + 1)
        for name, found in methods.items():
            steps = np.array(found["steps"]) / 1e3
            axes.plot(steps, found["mean"], label=name)
            axes.fill_between(steps, *np.transpose(found["interval"]), alpha=0.2)
        axes.set(title=experiment.replace("_", " "), xlabel="Thousand steps", ylabel=EXPERIMENTS[experiment][0])
        if experiment == "bowl":
            axes.set_yscale("symlog", linthresh=1e-3)
        axes.legend()
    figure.savefig(PICTURE, dpi=90)


def main(experiments: Annotated[list[str] | None, typer.Argument()] = None, seeds: int = 5) -> None:
    for experiment in experiments or EXPERIMENTS:
        figures = {}
        for name in EXPERIMENTS[experiment][1]:
            steps, scores = np.transpose([kept(experiment, name, seed) for seed in range(seeds)])
            means, intervals = zip(*(mean_over_arms(point[None]) for point in scores), strict=True)
            figures[name] = {"steps": steps[:, 0].tolist(), "mean": means, "interval": intervals}
            figures[name]["last, by seed"] = scores[-1].tolist()
        report(f"learners_{experiment}", figures)
    plot()


if __name__ == "__main__":
    typer.run(main)
