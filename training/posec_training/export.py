"""Trained networks as ONNX graphs, with their normalisation inside."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from posec.bundle import open_graph
from posec.errors import PosecError
from posec.schema import Array
from posec_training.learners.network import Network
from posec_training.parent import Parent

PARITY = 1e-5


class _Graph:
    """A chain of operations, each on the result of the one before."""

    def __init__(self, mean: Array, deviation: Array) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs = [helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, ["rows", len(mean)])]
        self._last = "features"
        self.apply("Sub", mean).apply("Div", deviation)

    def apply(self, operation: str, *constants: np.ndarray) -> "_Graph":
        self._last = self._node(operation, self._last, *map(self._constant, constants))
        return self

    def add_member_rows(self, table: Array) -> "_Graph":
        """Branch each row into one for each of its `members`, and add that member's row of `table`."""
        self._inputs.append(helper.make_tensor_value_info("members", onnx.TensorProto.INT64, ["rows", "members"]))
        self.apply("Unsqueeze", np.array([1]))
        self._last = self._node("Add", self._last, self._node("Gather", self._constant(table), "members"))
        return self

    def layers(self, layers: list[Array]) -> "_Graph":
        for layer in layers:
            self.apply("Relu").apply("MatMul", layer[:-1]).apply("Add", layer[-1])
        return self

    def finish(self, name: str, shape: list[str | int]) -> bytes:
        self._nodes[-1].output[0] = name
        output = helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        graph = helper.make_graph(self._nodes, name, self._inputs, [output], self._constants)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        onnx.checker.check_model(model)
        return model.SerializeToString()

    def _constant(self, value: np.ndarray) -> str:
        value = value.astype(np.float32) if value.dtype.kind == "f" else value
        self._constants.append(numpy_helper.from_array(value, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def _node(self, operation: str, *inputs: str) -> str:
        self._nodes.append(helper.make_node(operation, inputs, [f"value{len(self._nodes)}"]))
        return self._nodes[-1].output[0]


def export_base_policies(parent: Parent, arms: Array, rng: np.random.Generator) -> bytes:
    """A base policy is the parent with one arm's parameters folded into its first bias, so they share the rest."""
    first, *middle, last = parent.actor.layers(parent.actor.values)
    size, actions, told = len(parent.mean), parent.robot.actions, parent.told(arms)
    graph = _Graph(parent.mean, parent.deviation).apply("MatMul", first[:size])
    graph.add_member_rows(told @ first[size:-1] + first[-1]).layers([*middle, last[:, :actions]]).apply("Tanh")
    data = graph.finish("actions", ["rows", "members", actions])
    features = _typical(parent.mean, parent.deviation, rng)
    members = rng.integers(len(arms), size=(len(features), 1))
    _check_parity(data, {"features": features, "members": members}, parent.act(features, told[members[:, 0]])[:, None])
    return data


def export_network(network: Network, mean: Array, deviation: Array, rng: np.random.Generator) -> bytes:
    first, *rest = network.layers(network.values)
    graph = _Graph(mean, deviation).apply("MatMul", first[:-1]).apply("Add", first[-1]).layers(rest)
    data = graph.finish("estimate", ["rows", rest[-1].shape[1]])
    features = _typical(mean, deviation, rng)
    _check_parity(data, {"features": features}, network((features - mean) / deviation))
    return data


def _typical(mean: Array, deviation: Array, rng: np.random.Generator) -> Array:
    return rng.normal(mean, deviation / 2, (500, len(mean))).astype(np.float32)


def _check_parity(data: bytes, inputs: dict[str, np.ndarray], expected: Array) -> None:
    gap = np.abs(open_graph(data, "the exported graph").run(None, inputs)[0] - expected).max()
    if not gap <= PARITY * max(1, np.abs(expected).max()):
        raise PosecError(f"the exported graph differs from the trained network by {gap:.2g}, more than {PARITY:g}")
