"""Speeds, each beside its peer in the same run. Each figure is the best of several interleaved rounds."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import gymnasium
import numpy as np
import onnx
import typer
from onnx import helper, numpy_helper

import posec
from benchmarks.report import report
from posec.bundle import open_graph
from posec_sim.env import ArmEnv, ArmVectorEnv


def race(runners: dict[str, Callable[[], object]], calls: int, rounds: int = 7) -> dict[str, float]:
    """Seconds for one call of each runner."""
    best = dict.fromkeys(runners, np.inf)
    for _ in range(rounds):
        for name, runner in runners.items():
            began = time.perf_counter()
            for _ in range(calls):
                runner()
            best[name] = min(best[name], (time.perf_counter() - began) / calls)
    return best


def stepping(count: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    ours, bare = (ArmVectorEnv(count, arm_seed=0) for _ in range(2))
    batch = bare.episodes.world.batch
    peers = {
        "Gymnasium, one process": gymnasium.make_vec("Pusher-v5", count, vectorization_mode="sync"),
        "Gymnasium, processes": gymnasium.make_vec("Pusher-v5", min(count, 8), vectorization_mode="async"),
    }

    def episode(env: gymnasium.vector.VectorEnv) -> None:
        env.reset(seed=0)
        for _ in range(100):
            env.step(rng.uniform(-2, 2, (env.num_envs, 7)))

    def bare_episode() -> None:
        bare.reset(seed=0)
        for _ in range(100):
            batch.ctrl[:] = rng.uniform(-2, 2, (count, 7))
            batch.step(nstep=5)

    envs = {"posec": ours, **peers}
    seconds = race({name: partial(episode, env) for name, env in envs.items()} | {"mujoco.batch": bare_episode}, 1, 4)
    rates = {name: 100 * envs.get(name, ours).num_envs / each for name, each in seconds.items()}
    for env in peers.values():
        env.close()
    best_peer = max(rates[name] for name in peers)
    return rates | {
        "over mujoco.batch": rates["posec"] / rates["mujoco.batch"],
        "over Gymnasium": rates["posec"] / best_peer,
    }


def separate_policy(rng: np.random.Generator) -> bytes:
    """A network of the paper's size, 23-64-64-7, in a graph of its own."""
    nodes, weights = [], []
    for index, shape in enumerate([(23, 64), (64, 64), (64, 7)]):
        weights += [
            numpy_helper.from_array(rng.normal(size=size).astype("f"), f"{name}{index}")
            for name, size in (("w", shape), ("b", shape[1]))
        ]
        nodes.append(helper.make_node("Gemm", [f"x{index}", f"w{index}", f"b{index}"], [f"z{index}"]))
        nodes.append(helper.make_node("Tanh", [f"z{index}"], [f"x{index + 1}"]))
    ports = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, size]) for name, size in (("x0", 23), ("x3", 7))
    ]
    graph = helper.make_graph(nodes, "policy", ports[:1], ports[1:], weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def calls(name: str) -> dict[str, float]:
    bundle, rng = posec.load(name), np.random.default_rng(0)
    env = ArmEnv(task=bundle, arm_seed=0)
    policy, observation = posec.calibrate(bundle, env, seed=0), env.reset()[0]
    sessions, row = [open_graph(separate_policy(rng), "peer") for _ in range(100)], observation[None].astype("f")
    seconds = race(
        {"ours": lambda: policy(observation), "peer": lambda: [each.run(None, {"x0": row}) for each in sessions]}, 200
    )
    samples = policy.calibration.samples
    ready = race({"": lambda: posec.Policy(bundle, posec.Calibration.from_samples(bundle, samples))}, 3)[""]
    return {
        "policy call, microseconds": 1e6 * seconds["ours"],
        "100 sessions, microseconds": 1e6 * seconds["peer"],
        "times quicker": seconds["peer"] / seconds["ours"],
        "from samples to a policy, ms": 1e3 * ready,
    }


def commands() -> dict[str, float]:
    lines = {"python -c pass": [sys.executable, "-c", "pass"]}
    lines |= {line: line.split() for line in ("posec --help", "posec inspect pusher", "posec evaluate pusher --arms 5")}
    return race(
        {name: partial(subprocess.run, line, check=True, capture_output=True) for name, line in lines.items()}, 1, 3
    )


def main() -> None:
    figures = {f"steps a second, {count} arms": stepping(count) for count in (16, 512)}
    report("speed", figures | {name: calls(name) for name in ("pusher", "fr3_pusher")} | {"seconds": commands()})


if __name__ == "__main__":
    typer.run(main)
