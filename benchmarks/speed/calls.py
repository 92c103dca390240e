"""The mean policy call beside 100 onnxruntime sessions, and the time from the last probe to a policy."""

from itertools import cycle

import numpy as np
import onnx
from onnx import helper, numpy_helper

import posec
from benchmarks.speed.race import race
from posec.bundle import open_graph, shipped
from posec_sim.env import ArmEnv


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
    policy, observations = posec.calibrate(bundle, env, seed=0), [env.reset(seed=0)[0]]
    # The limits have more to do near the table than at the start pose, so a whole episode is timed.
    for _ in range(bundle.robot.steps(bundle.robot.config.task.duration) - 1):
        observations.append(env.step(policy(observations[-1]))[0])
    sessions, row = [open_graph(separate_policy(rng), "peer") for _ in range(100)], observations[0][None].astype("f")
    following = cycle(observations)
    seconds = race(
        {"ours": lambda: policy(next(following)), "peer": lambda: [each.run(None, {"x0": row}) for each in sessions]},
        len(observations),
    )
    # The nodes record at 100 Hz, which is more to fit than the control rate gives.
    samples = policy.calibration.samples
    times = np.arange(0, samples.pose_times[-1], 0.01)
    angles, velocities = samples.joints_at(times)
    arm = bundle.robot.chain.of(policy.calibration.arm(bundle))
    hands = arm.tracked(angles) + rng.normal(0, 0.001, (len(times), 3))
    samples = samples.model_copy(
        update={"joint_times": times, "angles": angles, "velocities": velocities, "pose_times": times, "hands": hands}
    )
    ready = race({"": lambda: posec.Policy(bundle, posec.Calibration.from_samples(bundle, samples))}, 3)[""]
    return {
        "policy call, microseconds": 1e6 * seconds["ours"],
        "100 sessions, microseconds": 1e6 * seconds["peer"],
        "times quicker": seconds["peer"] / seconds["ours"],
        "from samples to a policy, ms": 1e3 * ready,
        "control period, ms": 1e3 * bundle.robot.period,
    }


def measure() -> dict:
    return {name: calls(name) for name in shipped()}
