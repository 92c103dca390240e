"""A small ReLU network with its own backward pass and Adam.

At this size torch's autograd spends most of its time on bookkeeping, and plain NumPy is about twice as quick.
"""

from itertools import pairwise

import numpy as np

from posec.schema import Array


class Network:
    """With `normalised`, each hidden layer is scaled to unit mean square before its ReLU."""

    def __init__(self, sizes: list[int], rng: np.random.Generator, normalised: bool = False) -> None:
        self.normalised = normalised
        self._shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]
        self.state = np.zeros((4, sum(rows * columns for rows, columns in self._shapes)), np.float32)
        self.values, self.gradient, self._momentum, self._variance = self.state
        self.steps = 0.0
        for layer in self.layers(self.values):
            layer[:] = rng.uniform(-1, 1, layer.shape) / np.sqrt(len(layer))

    def layers(self, flat: Array) -> list[Array]:
        """Views of `values` or `gradient`: a matrix for each layer, whose last row is the bias."""
        start, views = 0, []
        for rows, columns in self._shapes:
            views.append(flat[start : start + rows * columns].reshape(rows, columns))
            start += rows * columns
        return views

    def __call__(self, x: Array, tape: list | None = None) -> Array:
        """Pass a list as `tape` to record what `backward` needs."""
        *hidden, last = self.layers(self.values)
        for layer in hidden:
            z = x @ layer[:-1]
            z += layer[-1]
            scale = None
            if self.normalised:
                scale = (np.vecdot(z, z)[:, None] / z.shape[1] + 1e-5) ** -0.5
                z *= scale
            active = z > 0
            if tape is not None:
                tape.append((x, z, active, scale))
            x = z * active
        if tape is not None:
            tape.append(x)
        return x @ last[:-1] + last[-1]

    def backward(self, tape: list, slope: Array, inputs: slice | None = None) -> Array:
        """From the loss's slope at the output, fill `gradient`. With `inputs`, return the slope at those instead."""
        layers, gradients = self.layers(self.values), self.layers(self.gradient)
        x, ones = tape[-1], np.ones(len(slope), slope.dtype)
        for index in reversed(range(len(layers))):
            if inputs is None:
                np.matmul(x.T, slope, out=gradients[index][:-1])
                np.matmul(ones, slope, out=gradients[index][-1])
            if index:
                x, z, active, scale = tape[index - 1]
                weights = layers[index][:-1].T
                slope = slope @ weights if len(weights) > 1 else slope * weights
                slope *= active
                if scale is not None:
                    slope -= z * (np.vecdot(slope, z)[:, None] / z.shape[1])
                    slope *= scale
        return self.gradient if inputs is None else slope @ layers[0][inputs].T

    def descend(self, rate: float) -> None:
        """One Adam step along `gradient`."""
        self.steps += 1
        # The tiny offsets keep a dead unit's moments out of the slow subnormal range.
        self._momentum += 0.1 * (self.gradient + 1e-25 - self._momentum)
        self._variance += 0.005 * (self.gradient**2 + 1e-16 - self._variance)
        rate *= (1 - 0.995**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        self.values -= rate * self._momentum / np.sqrt(self._variance)
