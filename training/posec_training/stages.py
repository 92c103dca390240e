"""Running the stages of a recipe: each is timed, shown, and kept for any run that would compute the same."""

import copy
import hashlib
import inspect
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, Self

import mujoco
import numpy as np
from tensorboard.summary import Writer
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import posec
import posec_sim
import posec_training
from posec_sim.cell import Cell
from posec_sim.tasks import Task, task_class
from posec_training.learners.device import CPU, Device
from posec_training.learners.learner import Learner, Watch
from posec_training.learners.problem import Played
from posec_training.spread import spread
from posec_training.workspace import Arrays, Workspace, restore, save

type Job = Callable[[Watch], Arrays]
_BAR = "{desc:<22}{percentage:3.0f}%|{bar:20}| {elapsed}, {remaining} left{postfix}"


def on_one_thread[**Arguments, Result](recipe: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """BLAS rounds otherwise with more threads, and a bundle would then depend on the number of cores."""

    @wraps(recipe)
    def limited(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with threadpool_limits(1):
            return recipe(*arguments, **keywords)

    return limited


class Stages:
    """A stage's inputs are those of the stage before it, plus its own. `seconds` holds what each took to compute."""

    def __init__(self, cell: Cell, seed: int, work: Path, device: Device = CPU, on_cluster: bool = False) -> None:
        self.cell, self.seed, self.workspace, self.device = cell, seed, Workspace(work), device
        self.on_cluster = on_cluster
        self.seconds: dict[str, dict[str, float]] = {}
        unused: Any = {"config": {"name", "probes"}}
        self._inputs: list[Any] = [
            [posec_source(), mujoco.__version__, np.__version__, seed, cell.arm_xml],
            own_source(task_class(cell.robot.config)),
            cell.robot.model_dump(exclude=unused, exclude_defaults=True),
        ]

    def branch(self) -> Self:
        """For stages that follow those so far, but on which nothing here depends."""
        other = copy.copy(self)
        other._inputs, other.seconds = list(self._inputs), {}
        return other

    def one(self, name: str, inputs: object, total: float, job: Job) -> Arrays:
        """Run `job` here. It advances its watch by `total` in all."""
        return self._run(name, inputs, total, {"": job}, False)[0]

    def each(self, name: str, inputs: object, total: float, jobs: Mapping[str, Job]) -> list[Arrays]:
        """Run jobs that do not depend on each other, on the cluster if there is one. Each is kept under its label."""
        return self._run(name, inputs, total, jobs, self.on_cluster)

    def _run(self, name: str, inputs: object, total: float, jobs: Mapping[str, Job], remote: bool) -> list[Arrays]:
        self._inputs.append(inputs)
        stage = name.split()[0]
        paths = [self.workspace.path(stage, [self._inputs, label]) for label in jobs]
        with (
            self.workspace.lock(stage, self._inputs),
            tqdm(desc=name, total=total * len(jobs), bar_format=_BAR, mininterval=1) as bar,
        ):
            results = {path: restore(path) for path in paths}
            left = [(path, job) for path, job in zip(paths, jobs.values(), strict=True) if not results[path]]
            kept = len(jobs) - len(left)
            bar.update(total * kept)
            calls = [
                partial(_timed, job, Watch()) if remote else partial(self._watched, job, path, bar, total)
                for path, job in left
            ]
            for done, (index, result) in enumerate(spread(calls, remote)):
                save(path := left[index][0], result)
                results[path] = restore(path)
                path.with_suffix(".partial").unlink(missing_ok=True)
                bar.update(total * (kept + done + 1) - bar.n)
        # A job is kept whichever others ran beside it, but later stages depend on them all.
        self._inputs.append(list(jobs))
        wall, cpu = sum((result["seconds"] for result in results.values()), np.zeros(2)).round(1).tolist()
        self.seconds[name] = {"wall": wall, "cpu": cpu}
        return list(results.values())

    def _watched(self, job: Job, path: Path, bar: tqdm, total: float) -> Arrays:
        first = bar.n
        curves: list[Writer] = []

        def advance(amount: float = 1) -> None:
            bar.update(min(amount, first + total - bar.n))

        def report(steps: int, played: Played) -> None:
            if not curves:
                curves.append(Writer(str(path.parent / "curves" / f"{self.cell.robot.config.name}-{path.stem}")))
            bar.set_postfix_str(f"success {played.success.mean():.0%}", refresh=False)
            advance(max(first + steps - bar.n, 0))
            curves[0].add_scalar("success", played.success.mean(), steps)
            curves[0].add_scalar("shaped_return", played.returns().mean(), steps)
            curves[0].flush()

        try:
            return _timed(job, Watch(path.with_suffix(".partial"), report, advance))
        finally:
            for writer in curves:
                writer.close()


@cache
def posec_source() -> str:
    """A hash of our own code, which a checkout changes without a new version number."""
    folders = (Path(str(package.__file__)).parent for package in (posec, posec_sim, posec_training))
    files = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def own_source(kind: type) -> list[str]:
    """The source of a user's own task or learner, by whole modules."""
    own = [each for each in kind.__mro__ if not each.__module__.startswith(("posec_sim.", "posec_training."))]
    return [inspect.getsource(sys.modules[each.__module__]) for each in own if issubclass(each, Task | Learner)]


def _timed(job: Job, watch: Watch) -> Arrays:
    began = np.array([time.monotonic(), time.process_time()])
    return job(watch) | {"seconds": np.array([time.monotonic(), time.process_time()]) - began}


def numbered(jobs: Sequence[Job]) -> dict[str, Job]:
    return {str(index): job for index, job in enumerate(jobs)}
