"""`posec refine`: go on training from the calibrated mixture, on one arm."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from posec.bundle import Bundle
from posec.bundle.manifest import PolicyFile
from posec.calibration import Calibration
from posec.control.mixture import Mixture
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.evaluation import Trial, mixture_controller
from posec_training.collector import Collector
from posec_training.learners.learner import Watch, run
from posec_training.learners.problem import Played, play
from posec_training.learners.sac import Sac
from posec_training.recipe.base_policies import worth
from posec_training.recipe.export import export_base_policies
from posec_training.recipe.parent import Parent
from posec_training.stages import Stages, on_one_thread
from posec_training.workspace import Arrays, work_folder

POINTS = 5  # on a learning curve, after its start
_IMITATING, _WATCHING = 0.15, 0.4  # the shares of training after which the critic, and then the actor, starts to learn
_ROWS = 128
_ANY = 1e6  # in unit coordinates, for what policies ignore
_NEAR = 0.02  # in unit coordinates: what counts as the same arm, however sure the calibration is


class Refiner(Sac):
    """Copies a teacher, lets the critic catch up, and then goes on gently as SAC."""

    teacher: Callable[[Array], Array]
    _wanted = np.zeros(0, np.float32)

    def mix(self, progress: float) -> float:
        return self.settings.polish

    def actor_share(self, progress: float) -> float:
        return 0.1 * (progress > _WATCHING)

    def generation(self, rng: np.random.Generator, progress: float) -> Played:
        if progress > _IMITATING:
            return super().generation(rng, progress)

        def act(inputs: Array) -> Array:
            noise = 0.15 * rng.standard_normal((len(inputs), self.problem.actions), np.float32)
            return (self.teacher(inputs) + noise).clip(-1, 1)

        self.remember(played := play(self.problem, act, rng), rng)
        inputs, size = self.replay.filled[:, : self.problem.inputs], self.problem.actions
        # Only what is new needs the teacher, unless the buffer has come round and replaced old rows.
        known = self._wanted[: len(inputs) * (self.replay.added == len(inputs))].reshape(-1, size)
        new = np.array_split(inputs[len(known) :], (len(inputs) - len(known)) // 4096 + 1)
        self._wanted = np.vstack([known, *map(self.teacher, new)])
        for rows in rng.integers(len(inputs), size=(4 * int(self.owed), 256)):
            tape: list = []
            output = self.actor(inputs[rows], tape)
            action = np.tanh(output[:, :size])
            slope = [(action - self._wanted[rows]) * (1.05 - action**2), 0.1 * (output[:, size:] + 0.4)]
            self.actor.backward(tape, np.hstack(slope) / len(rows))
            self.actor.descend(2e-3 * (1.02 - progress / _IMITATING))
        return played


def train_on_arm(
    bundle: Bundle, arms: Array, weights: Array | None, steps: int, seed: int, watch: Watch, curve: bool = False
) -> Arrays:
    """A `Parent` for `arms[0]` that trains on all of `arms`: from the mixture with `weights`, or else from nothing.

    With `curve`, there are also the steps, success and return of its mean actions along the way.
    """
    own = {"learner": "sac", "steps": steps, "batch_arms": len(arms), "updates": 6}
    cell = Cell.of(bundle).with_settings(training=own)
    collector = Collector(cell, seed, arms, assumed_parameters=arms[0])
    learner = (Sac if weights is None else Refiner)(collector, collector.settings, np.random.default_rng(seed))
    scales, points = {"mean": collector.mean, "deviation": collector.deviation}, []
    if weights is not None:
        mixture = partial(_mixed, bundle, weights)
        learner.teacher = lambda inputs: mixture(inputs * collector.deviation + collector.mean)  # type: ignore[attr-defined]
    if not curve:
        return run(learner, seed, watch).arrays() | scales
    trial = Trial(cell, arms, seed)

    def mark(done: int, policy: Callable[[Array], Array]) -> None:
        outcome = trial.run(policy, arms, 1)
        points.append([done, outcome.success.mean(), outcome.returns.mean()])

    def report(done: int, played: Played) -> None:
        watch.report(done, played)
        if done >= steps * len(points) / POINTS:
            mark(done, Parent(cell.robot, learner.policy().arrays() | scales).controller(arms))

    untrained = Parent(cell.robot, learner.policy().arrays() | scales).controller(arms)
    mark(0, untrained if weights is None else mixture_controller(bundle, arms, np.tile(weights, (len(arms), 1))))
    return run(learner, seed, Watch(None, report)).arrays() | scales | {"curve": np.array(points)}


@on_one_thread
def refine(
    bundle: Bundle, calibration: Calibration, out: Path, steps: int, seed: int = 0, work: Path | None = None
) -> Bundle:
    """The new bundle runs the refined policy on this arm, if that scored higher, and the old mixture on any other."""
    work = work_folder(out, work)
    robot, family, rng = bundle.robot, bundle.robot.family, np.random.default_rng(seed)
    arm = calibration.arm(bundle)
    deviation = family.arm(calibration.uncertainty) / family.unit_size(arm)
    # The real arm may be any that the calibration allows.
    doubt = rng.normal(0, np.hypot(deviation, _NEAR / 4), (_ROWS, len(arm))) * (np.arange(_ROWS) > 0)[:, None]
    unit = family.to_unit(arm)
    arms = family.from_unit((unit + doubt).clip(np.minimum(unit, -1.1), np.maximum(unit, 1.1)))
    arms = np.maximum(arms, family.least_possible)
    stages = Stages(Cell.of(bundle), seed, work)
    job = partial(train_on_arm, bundle, arms, calibration.weights, steps, seed)
    policy = Parent(robot, stages.one("refinement", [bundle.id, arms, calibration.weights, steps], steps, job))

    trial, estimates = Trial(Cell.of(bundle), arms, seed), np.broadcast_to(arm, arms.shape)
    mixture = mixture_controller(bundle, estimates, np.tile(calibration.weights, (_ROWS, 1)))
    count = stages.cell.training.evaluation_episodes
    before, after = (trial.run(each, estimates, count) for each in (mixture, policy.controller(estimates)))
    kept = worth(robot, after).mean() > worth(robot, before).mean() and after.stopped.sum() <= before.stopped.sum()
    found: dict[str, Any] = {"arm": calibration.parameters, "kept": bool(kept), "episodes": before.success.size}
    for name, outcome in {"mixture": before, "refined": after}.items():
        found[name] = {"success_rate": outcome.success.mean().item(), "mean_return": outcome.returns.mean().item()}
    manifest, files = bundle.manifest, dict(bundle.files)
    changes: dict[str, Any] = {
        "results": manifest.results | {"refinement": found},
        "provenance": manifest.provenance | {"refined_from": bundle.id},
    }
    if kept:
        name, within = f"refined_{len(manifest.policies)}.onnx", np.where(family.physical, 5 * deviation + _NEAR, _ANY)
        files[name] = export_base_policies(policy, arm[None], rng)
        changes["policies"] = [*manifest.policies, PolicyFile(file=name, arms=[arm.tolist()], within=within.tolist())]
    refined = Bundle.seal(manifest.model_copy(update=changes), files)
    refined.save(out)
    return refined


def _mixed(bundle: Bundle, weights: Array, features: Array) -> Array:
    return Mixture(bundle, np.tile(weights, (len(features), 1)))(features.astype(np.float32))
