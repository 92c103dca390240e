"""Steps a second of the vector environment, beside bare MuJoCo and Gymnasium's Pusher."""

import os
from functools import partial

import gymnasium
import numpy as np

from benchmarks.speed.race import race
from posec_sim.env import ArmVectorEnv


def rates(count: int) -> dict[str, float]:
    torques = np.random.default_rng(0).uniform(-2, 2, (100, count, 7))
    ours, bare = (ArmVectorEnv(count, arm_seed=0) for _ in range(2))
    batch = bare.episodes.world.batch
    peers = {
        "Gymnasium, one process": gymnasium.make_vec("Pusher-v5", min(count, 64), vectorization_mode="sync"),
        "Gymnasium, processes": gymnasium.make_vec("Pusher-v5", min(count, 8), vectorization_mode="async"),
    }

    def episode(env: gymnasium.vector.VectorEnv) -> None:
        env.reset(seed=0)
        for each in torques:
            env.step(each[: env.num_envs])

    def bare_episode() -> None:
        bare.reset(seed=0)
        for each in torques:
            batch.ctrl[:] = each
            batch.step(nstep=5)

    envs = {"posec": ours, **peers}
    seconds = race({name: partial(episode, env) for name, env in envs.items()} | {"mujoco.batch": bare_episode}, 1, 4)
    found = {name: 100 * envs.get(name, ours).num_envs / each for name, each in seconds.items()}
    for env in peers.values():
        env.close()
    best_peer = max(found[name] for name in peers)
    return found | {
        "over mujoco.batch": found["posec"] / found["mujoco.batch"],
        "over Gymnasium": found["posec"] / best_peer,
    }


def measure() -> dict:
    return {"cores": len(os.sched_getaffinity(0))} | {f"{count} arms": rates(count) for count in (16, 256, 2048)}
