"""The paper's recipe: a TRPO policy for each base arm, searched weights, and a linear map from probes to weights."""

from collections.abc import Callable
from functools import partial

import numpy as np

from posec.bundle import Bundle
from posec.calibration.weights import probe_features, regress
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes
from posec_sim.evaluation import mixture_controller, run_probes
from posec_sim.world import World
from posec_training.collector import Collector
from posec_training.learners.learner import Watch
from posec_training.recipe.export import draft_bundle, export_separate_policies
from posec_training.recipe.parent import Parent, train_parent
from posec_training.recipe.probe_search import Clearance, search_probes
from posec_training.recipe.sracos import minimise
from posec_training.stages import Stages, numbered
from posec_training.streams import Stream
from posec_training.workspace import Arrays

ITERATION = 10_000  # steps for each TRPO update
_EPISODES = 2  # on each arm, for each candidate
_GROUP = 10  # arms whose weight searches share a batch
_RIDGE = 0.003  # m: without it, 20 arms would fit the tracker's noise


def as_written(cell: Cell) -> Cell:
    """A probe lasts one control step, and policies see the hand through the tracker."""
    return cell.with_settings(probes={"duration": cell.robot.period, "sweep": 0}, sensors={"track_hand": True})


def base_arms(stages: Stages) -> Array:
    """The first arms stay the same when more are asked for."""
    robot, rng = stages.cell.robot, np.random.default_rng(Stream.PAPER_BASE_ARMS.of(stages.seed))
    return np.vstack([robot.family.draw(rng, 1, reachable=True) for _ in range(stages.cell.training.paper.base_arms)])


def base_policies(stages: Stages) -> list[Parent]:
    robot, settings = stages.cell.robot, stages.cell.training
    sizes = settings.paper
    duration = min(settings.duration or np.inf if sizes.reward == "shaped" else np.inf, robot.config.task.duration)
    rows = max(2, min(ITERATION, sizes.steps) // max(robot.steps(duration), 1))
    trpo = {"learner": "trpo", "width": 64, "discount": 0.99, "steps": sizes.steps, "reward": sizes.reward}
    trpo |= {"batch_arms": rows, "duration": duration, "polish": 0, "retries": 0}
    cell, arms = stages.cell.with_settings(training=trpo), base_arms(stages)
    jobs = [partial(_base_policy, cell, arm, 1000 * stages.seed + index) for index, arm in enumerate(arms)]
    return [Parent(robot, arrays) for arrays in stages.each("base policies", trpo, sizes.steps, numbered(jobs))]


def make(stages: Stages, policies: list[Parent]) -> Bundle:
    cell, robot, rng = stages.cell, stages.cell.robot, np.random.default_rng(Stream.PAPER_WEIGHT_ARMS.of(stages.seed))
    sizes, graph = cell.training.paper, export_separate_policies(policies, rng)
    draft = draft_bundle(cell, graph, base_arms(stages), np.ones(len(robot.family)), [], {})
    arms = robot.family.draw(rng, sizes.weight_arms, reachable=True)
    groups = np.array_split(arms, -(-len(arms) // _GROUP))
    seeds = Stream.PAPER_WEIGHTS.of(stages.seed).spawn(len(groups))
    jobs = [partial(_search_weights, draft, group, seed) for group, seed in zip(groups, seeds, strict=True)]
    found = stages.each("weights", [sizes.weight_arms, sizes.budget], sizes.budget, numbered(jobs))

    def probing(watch: Watch) -> Arrays:
        score = MixtureReturn(
            draft, arms, np.vstack([each["weights"] for each in found]), Stream.PAPER_PROBE_SCORE.of(stages.seed)
        )
        probes = search_probes(
            score, sizes.budget, Stream.PAPER_PROBE_SEARCH.of(stages.seed), watch.advance, stages.on_cluster
        )
        return {"probes": probes, "regression": score.regression(probes)}

    best = stages.one("probes", [robot.config.probes.model_dump(), sizes.probe_arms], sizes.budget, probing)
    return draft.updated(probes=best["probes"].tolist(), regression=best["regression"].tolist())


class MixtureReturn:
    """Scores probes by the return that the mixture loses on further arms, with the regression refitted to them."""

    def __init__(self, bundle: Bundle, arms: Array, weights: Array, seed: np.random.SeedSequence) -> None:
        self._made_of = bundle, arms, weights, seed
        self.bundle, self.robot, self._weights = bundle, bundle.robot, weights
        self._seed = int(seed.generate_state(1)[0])
        cell, count = Cell.of(bundle), Cell.of(bundle).training.paper.probe_arms
        further = self.robot.family.draw(np.random.default_rng(seed), count, reachable=True)
        self._known, self._further = (Episodes(World(cell, each, self._seed)) for each in (arms, further))
        self.clearance = Clearance(cell, seed)

    def __reduce__(self) -> tuple[Callable, tuple]:
        return MixtureReturn, self._made_of

    def regression(self, probes: Array) -> Array:
        features = self._features(self._known, probes)
        mean, average = features.mean(0), self._weights.mean(0)
        centred = features - mean
        gram = centred.T @ centred + len(features) * _RIDGE**2 * np.eye(len(mean))
        slopes = np.linalg.solve(gram, centred.T @ (self._weights - average))
        return np.vstack([slopes, average - mean @ slopes])

    def __call__(self, probes: Array) -> float:
        if penalty := self.clearance(probes)[0]:
            return penalty
        weights = regress(self.regression(probes), self._features(self._further, probes))
        return -_returns(self.bundle, self._further, weights, self._seed).mean()

    def _features(self, episodes: Episodes, probes: Array) -> Array:
        episodes.world.seed(self._seed)
        return probe_features(self.robot, run_probes(episodes, probes))


def _base_policy(cell: Cell, arm: Array, seed: int, watch: Watch) -> Arrays:
    arms = np.tile(arm, (cell.training.batch_arms, 1))
    return train_parent(Collector(cell, seed, arms, assumed_parameters=arm), seed, watch)


def _search_weights(bundle: Bundle, arms: Array, seed: np.random.SeedSequence, watch: Watch) -> Arrays:
    """Every candidate of an arm meets the same episodes."""
    episodes, scenes = Episodes(World(Cell.of(bundle), arms.repeat(_EPISODES, 0), seed)), int(seed.generate_state(1)[0])

    def shares(points: Array) -> Array:
        return (points + 1.000001) / (points + 1.000001).sum(-1, keepdims=True)

    def score(candidates: Array) -> Array:
        watch.advance(len(candidates))
        returns = [_returns(bundle, episodes, shares(points).repeat(_EPISODES, 0), scenes) for points in candidates]
        return -np.reshape(returns, (len(candidates), len(arms), _EPISODES)).mean(-1)

    budget = Cell.of(bundle).training.paper.budget
    return {"weights": shares(minimise(score, len(bundle.base_arms), budget, seed, searches=len(arms))[0])}


def _returns(bundle: Bundle, episodes: Episodes, weights: Array, scenes: int) -> Array:
    episodes.world.seed(scenes)
    estimates = np.broadcast_to(bundle.robot.family.center, episodes.world.arms.shape)
    return episodes.run(mixture_controller(bundle, estimates, weights)).returns
