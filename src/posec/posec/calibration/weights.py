"""From what calibration found to the weights of the base policies."""

import numpy as np

from posec.bundle import Bundle
from posec.calibration.recording import Recording
from posec.control.modes import mode_of
from posec.errors import PosecError
from posec.model.robot import Robot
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


def mixture_weights(bundle: Bundle, arms: Array, recording: Recording | None = None) -> Array:
    """The mixture weights (..., M) for arms (..., P). A bundle of the paper's recipe reads the `recording` instead."""
    family, manifest = bundle.robot.family, bundle.manifest
    base, unit = family.to_unit(bundle.base_arms), family.to_unit(arms)
    refined = [policy.within for policy in manifest.policies for _ in policy.arms]
    shared = np.array([within is None for within in refined])
    weights = np.zeros((*arms.shape[:-1], len(base)))
    if manifest.regression is None:
        matter = np.flatnonzero(manifest.importance)
        base_points, points = ((each.clip(-1, 1) * manifest.importance)[..., matter] for each in (base[shared], unit))
        weights[..., shared] = blend(base_points, points, manifest.locality)
    elif recording is None or not _has_probes_of(bundle, recording):
        raise PosecError(f"{bundle.name} finds its weights from what its own probes measure, not from parameters")
    else:
        weights[..., shared] = regress(np.array(manifest.regression), probe_features(bundle.robot, recording))
    for index in np.flatnonzero(~shared):
        near = (np.abs(unit - base[index]) <= refined[index]).all(-1, keepdims=True)
        weights = np.where(near, np.arange(len(base)) == index, weights)
    return weights


def _has_probes_of(bundle: Bundle, recording: Recording) -> bool:
    """Whether the recording was made with the same probes as this bundle's."""
    if recording.commands is None:
        return recording.bundle_id in (None, bundle.id)
    own = mode_of(bundle.robot).probe_commands(np.array(bundle.manifest.probes), recording.speed)
    return own.shape == recording.commands.shape and np.allclose(own, recording.commands, atol=1e-6)


def probe_features(robot: Robot, recording: Recording) -> Array:
    """The paper's features (..., 3k): where the hand was measured at the end of each probe."""
    probes = robot.config.probes
    ends = np.arange(1, probes.count + 1) * robot.steps(probes.duration / recording.speed) * robot.period
    apart = recording.pose_times - ends[:, None]
    nearest = abs(apart).argmin(-1)
    return recording.hands[..., nearest, :].reshape(*recording.hands.shape[:-2], -1)


def regress(regression: Array, features: Array) -> Array:
    """The paper's linear map, whose last row is the intercept. Negative weights count as none."""
    weights = np.maximum(features @ regression[:-1] + regression[-1], 1e-9)
    return weights / weights.sum(-1, keepdims=True)
