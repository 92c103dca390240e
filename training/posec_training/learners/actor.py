"""What every learner ends with: a network from inputs to the mean action."""

import numpy as np

from posec.schema import Array
from posec_training.learners.network import Activation, Network
from posec_training.workspace import Arrays


class Actor:
    """Its outputs pass through tanh or, if `clipped`, are clipped to [-1, 1]. A layer's last row is its bias."""

    def __init__(self, layers: list[Array], activation: Activation, clipped: bool = False) -> None:
        sizes = [len(layers[0]) - 1, *(layer.shape[1] for layer in layers)]
        self.network, self.clipped = Network(sizes, np.random.default_rng(0), activation), clipped
        self.network.values[:] = np.concatenate([layer.ravel() for layer in layers])
        self.layers = self.network.layers(self.network.values)

    def __call__(self, inputs: Array) -> Array:
        output = self.network(inputs)
        return output.clip(-1, 1) if self.clipped else np.tanh(output)

    def given(self, values: Array) -> "Actor":
        """The actor that is left when the last inputs always have these values."""
        first, free = self.layers[0], self.network.sizes[0] - len(values)
        folded = np.vstack([first[:free], values @ first[free:-1] + first[-1]])
        return Actor([folded, *self.layers[1:]], self.network.activation, self.clipped)

    def arrays(self) -> Arrays:
        layers = {f"layer{index}": layer for index, layer in enumerate(self.layers)}
        return layers | {"activation": np.array(self.network.activation), "clipped": np.array(self.clipped)}

    @classmethod
    def of(cls, arrays: Arrays) -> "Actor":
        layers = [arrays[key] for key in sorted(arrays) if key.startswith("layer")]
        return cls(layers, arrays["activation"].item(), bool(arrays["clipped"]))
