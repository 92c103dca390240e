"""What calibration is worth on the paper's arm: against known lengths, uniform weights and random probes."""

import numpy as np
import typer
from gymnasium.wrappers import TransformObservation

import posec
from benchmarks.report import report
from posec.estimator import fit_geometry
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.evaluation import Trial, mixture_controller, run_probes
from posec_training.probe_search import probe_bounds
from tests.gym_pusher import gym_pusher


def length_error(trial: Trial, probes: Array) -> tuple[float, float]:
    """The RMS error of both lengths, and the lowest that any hand came."""
    robot = trial.cell.robot
    trial.episodes.tracker = True
    samples = run_probes(trial.episodes, probes)
    error = robot.family.from_unit(fit_geometry(robot, samples).unit) - trial.arms
    return float(np.sqrt((error**2).mean())), float(samples.hands[..., 2].min())


def in_gymnasium(bundle: posec.Bundle, arms: Array, episodes: int) -> tuple[Array, Array]:
    """Success and return (episodes, arms) in Pusher-v5, with 1 mm of noise on the hand while calibrating."""
    rng, results = np.random.default_rng(0), np.zeros((2, episodes, len(arms)))
    hand = np.isin(np.arange(23), [14, 15, 16])
    for index, arm in enumerate(arms):
        env = gym_pusher(*arm)
        noisy = TransformObservation(env, lambda seen: seen + hand * rng.normal(0, 0.001, 23), env.observation_space)
        policy = posec.calibrate(bundle, noisy, seed=index)
        for episode in range(episodes):
            observation, _ = env.reset()
            for _ in range(100):
                observation, reward, *_ = env.step(policy(observation))
                results[1, episode, index] += reward
            results[0, episode, index] = np.linalg.norm(observation[17:19] - observation[20:22]) < 0.05
    return results[0], results[1]


def main(arms: int = 200, episodes: int = 10, seed: int = 1) -> None:
    bundle = posec.load("pusher")
    config = bundle.robot.config
    trial = Trial.draw(Cell.of(bundle), arms, seed, until_reachable=True)
    ours, summary = trial.run_bundle(bundle, episodes)
    figures = {"bundle": bundle.id, "calibrated": summary}
    # Uniform weights still get the true kinematics, so that only the weights differ.
    for name, weights in {"true lengths": None, "uniform weights": np.ones((len(trial.arms), 100))}.items():
        other = trial.run(mixture_controller(bundle, trial.arms, weights), trial.arms, episodes)
        figures[name] = trial.summary(other) | {"lead": trial.mean(other.success * 1.0 - ours.success)}

    rng, bounds = np.random.default_rng(seed), probe_bounds(bundle.robot)
    errors, lowest = np.transpose([length_error(trial, rng.uniform(-bounds, bounds)) for _ in range(40)])
    figures["length error"] = {
        "learned probes": length_error(trial, np.array(bundle.manifest.probes))[0],
        "random probes, RMS over 40 sequences": np.sqrt((errors**2).mean()),
        "random probes, median": np.median(errors),
        "random probes, best": errors.min(),
        "random probes that keep clear of the table": np.mean(lowest > config.task.table + config.probes.clearance),
    }
    reachable = Trial(trial.cell, trial.arms[trial.reachable], seed)
    success, returns = in_gymnasium(bundle, reachable.arms, episodes)
    figures["Pusher-v5"] = {"success": reachable.mean(success), "return": reachable.mean(returns)}
    report("policy", figures)


if __name__ == "__main__":
    typer.run(main)
