"""Trained networks as ONNX graphs, with their normalisation inside, and the bundle that holds them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from posec.bundle import Bundle, open_graph
from posec.bundle.manifest import ARM_FILE, SOURCE_FILE, Manifest, PolicyFile, Trust
from posec.control.modes import mode_of
from posec.errors import PosecError
from posec.schema import Array
from posec_sim.cell import Cell
from posec_training.learners.actor import Actor
from posec_training.learners.network import Network
from posec_training.recipe.parent import Parent

PARITY = 1e-5


class _Graph:
    """A chain of operations, each on the result of the one before."""

    def __init__(self, mean: Array, deviation: Array, members: bool = False) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs = [helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, ["rows", mean.shape[-1]])]
        if members:
            self._inputs.append(helper.make_tensor_value_info("members", onnx.TensorProto.INT64, ["rows", "members"]))
        self.last = "features"
        self.apply("Sub", mean).apply("Div", deviation)

    def node(self, operation: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operation, names, [f"value{len(self._nodes)}"], **attributes))  # type: ignore[arg-type]
        return self._nodes[-1].output[0]

    def apply(self, operation: str, *inputs: str | np.ndarray, **attributes: object) -> "_Graph":
        self.last = self.node(operation, self.last, *inputs, **attributes)
        return self

    def affine(self, layer: Array) -> "_Graph":
        bias = layer[-1] if layer.ndim == 2 else layer[:, -1:]
        return self.apply("MatMul", layer[..., :-1, :]).apply("Add", bias)

    def layers(self, layers: list[Array], network: Network) -> "_Graph":
        for layer in layers:
            self.apply(network.activation.title()).affine(layer)
        return self

    def squash(self, actor: Actor) -> "_Graph":
        return self.apply("Clip", np.array(-1.0), np.array(1.0)) if actor.clipped else self.apply("Tanh")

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


def export_base_policies(parent: Parent, arms: Array, rng: np.random.Generator) -> bytes:
    """A base policy is the parent with one arm's parameters folded into its first bias, so they share the rest."""
    (first, *rest), size, parameter_inputs = parent.actor.layers, len(parent.mean), parent.parameter_inputs(arms)
    graph = _Graph(parent.mean, parent.deviation, members=True).apply("MatMul", first[:size])
    graph.apply("Unsqueeze", np.array([1]))
    graph.apply("Add", graph.node("Gather", parameter_inputs @ first[size:-1] + first[-1], "members"))
    graph.layers(rest, parent.actor.network).squash(parent.actor)
    data = graph.finish("actions", ["rows", "members", mode_of(parent.robot).actions])
    features = _typical(parent.mean, parent.deviation, rng)
    members = rng.integers(len(arms), size=(len(features), 1))
    _check_parity(
        data, {"features": features, "members": members}, parent.act(features, parameter_inputs[members[:, 0]])[:, None]
    )
    return data


def export_separate_policies(policies: list[Parent], rng: np.random.Generator) -> bytes:
    """Policies of one shape that were trained apart, each with its own normalisation, side by side in one graph."""
    one, actions = policies[0], mode_of(policies[0].robot).actions
    mean, deviation = (np.stack([getattr(policy, name)[None] for policy in policies]) for name in ("mean", "deviation"))
    first, *rest = map(np.stack, zip(*(policy.actor.layers for policy in policies), strict=True))
    graph = _Graph(mean, deviation, members=True).affine(first).layers(rest, one.actor.network).squash(one.actor)
    graph.apply("Transpose", perm=[1, 0, 2])
    graph.apply("GatherND", graph.node("Unsqueeze", "members", np.array([2])), batch_dims=1)
    data = graph.finish("actions", ["rows", "members", actions])
    features = _typical(one.mean, one.deviation, rng)
    expected = np.stack([policy.act(features, features[:, :0]) for policy in policies], axis=1)
    _check_parity(
        data, {"features": features, "members": np.tile(np.arange(len(policies)), (len(features), 1))}, expected
    )
    return data


def draft_bundle(
    cell: Cell, graph: bytes, arms: Array, importance: Array, own: list[PolicyFile], own_files: dict[str, bytes]
) -> Bundle:
    """A bundle with its base policies, whose other fields the later stages fill in."""
    robot, files = cell.robot, {"policies.onnx": graph, ARM_FILE: cell.arm_xml.encode()}
    manifest = Manifest(
        robot=robot,
        probes=[[0] * len(robot.joints)],
        policies=[PolicyFile(file="policies.onnx", arms=arms.tolist()), *own],
        importance=importance.tolist(),
        locality=1,
        trust=Trust(deviation_scale=[1] * len(robot.family), max_residual=1),
        cell_defaults=cell.cell_defaults,
        provenance={"training": cell.training.model_dump()},
    )
    return Bundle.seal(manifest, files | own_files | ({SOURCE_FILE: cell.urdf.encode()} if cell.urdf else {}))


def _typical(mean: Array, deviation: Array, rng: np.random.Generator) -> Array:
    return rng.normal(mean, deviation / 2, (500, len(mean))).astype(np.float32)


def _check_parity(data: bytes, inputs: dict[str, np.ndarray], expected: Array) -> None:
    gap = np.abs(open_graph(data, "the exported graph").run(None, inputs)[0] - expected).max()
    if not gap <= PARITY * max(1, np.abs(expected).max()):
        raise PosecError(f"the exported graph differs from the trained network by {gap:.2g}, more than {PARITY:g}")
