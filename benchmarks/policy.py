"""The Pusher bundles in Gymnasium's own Pusher-v5, whose model and environment owe nothing to ours."""

import numpy as np
import typer
from gymnasium.wrappers import TransformObservation

import posec
from benchmarks.report import report
from posec.schema import Array
from posec_sim.intervals import mean_over_arms, success_rate
from tests.gym_pusher import gym_pusher

DENSITIES = {"pusher": 64, "pusher_gym": 0.01}


def in_gymnasium(bundle: posec.Bundle, arms: Array, episodes: int) -> tuple[Array, Array]:
    """Success and return (episodes, arms) in Pusher-v5, with 1 mm of noise on the hand while calibrating."""
    rng, results = np.random.default_rng(0), np.zeros((2, episodes, len(arms)))
    hand = np.isin(np.arange(23), [14, 15, 16])
    for index, arm in enumerate(arms):
        env = gym_pusher(*arm, density=DENSITIES[bundle.name])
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
    figures = {}
    for bundle in map(posec.load, DENSITIES):
        drawn = bundle.robot.family.draw(np.random.default_rng(seed), arms, reachable=True)
        success, returns = in_gymnasium(bundle, drawn, episodes)
        figures[bundle.name] = {
            "bundle": bundle.id,
            "success": success_rate(success),
            "return": mean_over_arms(returns),
        }
    report("policy", figures)


if __name__ == "__main__":
    typer.run(main)
