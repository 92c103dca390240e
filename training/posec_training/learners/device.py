"""Where a learner's arrays live. Its maths is written once, in what NumPy and torch have in common."""

from collections.abc import Callable
from typing import Any

import numpy as np

from posec.errors import PosecError
from posec.schema import Array

_WARM_UP = 3  # calls before a CUDA graph is captured, as torch asks


class Device:
    """NumPy, on the CPU."""

    xp: Any = np
    name = "numpy"

    def put(self, values: Array) -> Array:
        return np.array(values, np.float32)

    def get(self, values: Array) -> Array:
        return values.copy()

    def repeated(self, step: Callable[..., None]) -> Callable[..., None]:
        """`step`, for many calls with float32 NumPy arrays of the same shapes. It may only change arrays in place."""
        return step


class Torch(Device):
    def __init__(self, name: str) -> None:
        import torch

        if name == "cuda" and not torch.cuda.is_available():
            raise PosecError(
                f"--device cuda: torch {torch.__version__} finds no GPU. Check the driver and torch's build"
            )
        self.xp, self.name = torch, name

    def put(self, values: Array) -> Array:
        return self.xp.tensor(values, dtype=self.xp.float32, device=self.name)

    def get(self, values: Any) -> Array:
        return values.cpu().numpy().copy()

    def repeated(self, step: Callable[..., None]) -> Callable[..., None]:
        """On a GPU, the thousands of small kernels in `step` are launched as one CUDA graph."""
        torch, calls = self.xp, 0
        slots: list[Any] = []
        graph = torch.cuda.CUDAGraph() if self.name == "cuda" else None

        def call(*arrays: Array) -> None:
            nonlocal calls
            calls += 1
            slots[:] = slots or map(self.put, arrays)
            for slot, array in zip(slots, arrays, strict=True):
                slot.copy_(torch.from_numpy(array))
            if graph is None:
                return step(*slots)
            if calls <= _WARM_UP:
                torch.cuda.synchronize()
                with torch.cuda.stream(torch.cuda.Stream()):
                    step(*slots)
                return torch.cuda.synchronize()
            if calls == _WARM_UP + 1:
                with torch.cuda.graph(graph):
                    step(*slots)
            graph.replay()

        return call


CPU = Device()
