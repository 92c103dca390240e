"""A small network with its own backward pass and Adam.

At this size autograd spends most of its time on bookkeeping, and plain arrays are about twice as quick.
"""

from itertools import pairwise
from typing import Literal

import numpy as np

from posec.schema import Array
from posec_training.learners.device import CPU, Device

Activation = Literal["relu", "normalised", "tanh"]


class Network:
    """With "normalised", each hidden layer is scaled to unit mean square before its ReLU."""

    kept = ("state", "steps")

    def __init__(
        self, sizes: list[int], rng: np.random.Generator, activation: Activation = "relu", device: Device = CPU
    ) -> None:
        self.sizes, self.activation, self._xp = sizes, activation, device.xp
        self._shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]
        drawn = np.concatenate([rng.uniform(-1, 1, rows * columns) / rows**0.5 for rows, columns in self._shapes])
        self.state, self.steps = device.put(drawn * np.eye(4, 1)), device.put(np.zeros(1))
        self.values, self.gradient, self._momentum, self._variance = self.state
        self._layers, self._gradients = self.layers(self.values), self.layers(self.gradient)

    def layers(self, flat: Array) -> list[Array]:
        """Views of parameters (..., D): a matrix for each layer, whose last row is the bias."""
        start, views = 0, []
        for rows, columns in self._shapes:
            views.append(flat[..., start : start + rows * columns].reshape(*flat.shape[:-1], rows, columns))
            start += rows * columns
        return views

    def __call__(self, x: Array, tape: list | None = None, values: Array | None = None) -> Array:
        """Pass a list as `tape` to record what `backward` needs. Other `values` (K, D) each take rows (K, m, size)."""
        xp = self._xp
        *hidden, last = self._layers if values is None else self.layers(values)
        for layer in hidden:
            z = x @ layer[..., :-1, :]
            z += layer[..., -1:, :]
            scale = None
            if self.activation == "normalised":
                scale = (xp.linalg.vecdot(z, z)[..., None] / z.shape[-1] + 1e-5) ** -0.5
                z *= scale
            if tape is not None:
                tape.append((x, z, scale))
            x = xp.tanh(z) if self.activation == "tanh" else xp.maximum(z, xp.zeros_like(layer[..., -1:, :]))
        if tape is not None:
            tape.append(x)
        return x @ last[..., :-1, :] + last[..., -1:, :]

    def backward(self, tape: list, slope: Array, inputs: slice | None = None) -> Array:
        """From the loss's slope at the output, fill `gradient`. With `inputs`, return the slope at those instead."""
        xp, layers, gradients = self._xp, self._layers, self._gradients
        x, ones = tape[-1], xp.ones_like(slope[:, 0])
        for index in reversed(range(len(layers))):
            if inputs is None:
                xp.matmul(x.T, slope, out=gradients[index][:-1])
                gradients[index][-1] = ones @ slope
            if index:
                weights = layers[index][:-1].T
                slope = slope @ weights if len(weights) > 1 else slope * weights
                slope *= 1 - x**2 if self.activation == "tanh" else x > 0
                x, z, scale = tape[index - 1]
                if scale is not None:
                    slope -= z * (xp.linalg.vecdot(slope, z)[:, None] / z.shape[1])
                    slope *= scale
        return self.gradient if inputs is None else slope @ layers[0][inputs].T

    def descend(self, rate: Array | float) -> None:
        """One Adam step along `gradient`."""
        self.steps += 1
        # The tiny offsets keep a dead unit's moments out of the slow subnormal range.
        self._momentum += 0.1 * (self.gradient + 1e-25 - self._momentum)
        self._variance += 0.005 * (self.gradient**2 + 1e-16 - self._variance)
        corrected = rate * (1 - 0.995**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        self.values -= corrected * self._momentum / self._xp.sqrt(self._variance)

    def restart(self, values: Array) -> None:
        """Take other parameters, and forget Adam's moments."""
        self.state[:], self.steps[:] = 0, 0
        self.values[:] = values
