"""The policy that the base policies make together."""

from typing import Any

import numpy as np

from posec.bundle import Bundle
from posec.schema import Array


class Mixture:
    """The weighted mean of the base policies' actions, for weights (M,) or one row of them for each arm."""

    def __init__(self, bundle: Bundle, weights: Array) -> None:
        self._size = bundle.robot.layout.size
        self._graphs = []
        weights = np.atleast_2d(weights / weights.sum(-1, keepdims=True)).astype(np.float32)
        counts = [len(policy.arms) for policy in bundle.manifest.policies]
        for policy, share in zip(
            bundle.manifest.policies, np.split(weights, np.cumsum(counts)[:-1], axis=1), strict=True
        ):
            if used := (share > 0).sum(1).max():
                members = np.argsort(-share, axis=1)[:, :used].copy()
                session = bundle.session(policy.file)
                names = [port.name for port in session.get_inputs()]
                self._graphs.append((session, names, members, np.take_along_axis(share, members, 1)[:, None]))

    def __call__(self, features: Array) -> Array:
        rows = features.reshape(-1, features.shape[-1])
        total: Any = 0
        for session, names, members, weights in self._graphs:
            offered = {"features": rows, "observation": rows[:, : self._size], "members": members}
            actions = session.run(None, {name: offered[name] for name in names})[0]
            total = total + weights @ (actions if "members" in names else actions[:, None].clip(-1, 1))
        return total.reshape(*features.shape[:-1], -1)
