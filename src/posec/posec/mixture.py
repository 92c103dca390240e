"""Weights for the base policies, and the policy that they make together."""

from typing import Any

import numpy as np

from posec.bundle import Bundle
from posec.errors import PosecError
from posec.robot import Robot
from posec.samples import Samples
from posec.schema import Array

MOST_MEMBERS = 16
_RIDGE = 1e-3


def blend(base: Array, arms: Array, locality: float) -> Array:
    """Weights (..., M) whose average of the `base` points (M, D) matches `arms` (..., D), as far as one can.

    Of all such weights these have the greatest entropy, less `locality` times their spread.
    Only the largest are kept, so that few policies need to run.
    """
    offsets = base - arms[..., None, :]
    prior = -locality * (offsets**2).sum(-1)
    weights = _tilt(prior, offsets)
    if len(base) > MOST_MEMBERS:
        kept = weights >= np.sort(weights, axis=-1)[..., -MOST_MEMBERS, None]
        weights = _tilt(np.where(kept, prior, -np.inf), offsets)
    weights = weights * (weights >= 0.01 * weights.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _tilt(prior: Array, offsets: Array) -> Array:
    """Newton's method for the exponential tilt of `prior` that brings the mean offset to zero."""
    tilt = np.zeros((*offsets.shape[:-2], offsets.shape[-1], 1))
    for _ in range(40):
        logits = prior + (offsets @ tilt)[..., 0]
        weights = np.exp(logits - logits.max(-1, keepdims=True))
        weights /= weights.sum(-1, keepdims=True)
        mean = weights[..., None, :] @ offsets
        centered = offsets - mean
        curvature = (weights[..., None] * centered).swapaxes(-1, -2) @ centered + _RIDGE * np.eye(tilt.shape[-2])
        slope = mean.swapaxes(-1, -2) + _RIDGE * tilt
        if np.abs(slope).max(initial=0) < 1e-5:
            break
        step = np.linalg.solve(curvature, slope)
        tilt -= step / (1 + np.sqrt((step * slope).sum(-2, keepdims=True).clip(0)))
    return weights


def weigh(bundle: Bundle, arms: Array, samples: Samples | None = None) -> Array:
    """The mixture weights (..., M) for arms (..., P). A bundle of the paper's recipe reads the `samples` instead."""
    family, manifest = bundle.robot.family, bundle.manifest
    base, unit = family.to_unit(bundle.base_arms), family.to_unit(arms)
    refined = [policy.within for policy in manifest.policies for _ in policy.arms]
    shared = np.array([within is None for within in refined])
    weights = np.zeros((*arms.shape[:-1], len(base)))
    if manifest.regression is None:
        base_points, points = (each.clip(-1, 1) * manifest.importance for each in (base[shared], unit))
        weights[..., shared] = blend(base_points, points, manifest.locality)
    elif samples is None:
        raise PosecError(f"{bundle.name} finds its weights from what the probes measure, not from parameters")
    else:
        weights[..., shared] = regress(np.array(manifest.regression), probe_features(bundle.robot, samples))
    for index in np.flatnonzero(~shared):
        near = (np.abs(unit - base[index]) <= refined[index]).all(-1, keepdims=True)
        weights = np.where(near, np.arange(len(base)) == index, weights)
    return weights


def probe_features(robot: Robot, samples: Samples) -> Array:
    """The paper's features (..., 3k): where the hand was measured at the end of each probe."""
    probes = robot.config.probes
    ends = np.arange(1, probes.count + 1) * robot.steps(probes.duration / samples.speed) * robot.period
    nearest = np.abs(samples.pose_times - ends[:, None]).argmin(-1)
    return samples.hands[..., nearest, :].reshape(*samples.hands.shape[:-2], -1)


def regress(regression: Array, features: Array) -> Array:
    """The paper's linear map, whose last row is the intercept. Negative weights count as none."""
    weights = np.maximum(features @ regression[:-1] + regression[-1], 1e-9)
    return weights / weights.sum(-1, keepdims=True)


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
