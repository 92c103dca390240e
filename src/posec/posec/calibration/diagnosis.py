"""What is wrong with a set-up, found from what the geometry fit of one arm leaves unexplained."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from posec.calibration.family_fit import FamilyFit, fit_family, locate_tracker
from posec.calibration.joint_order import best_order, describe_order, reordered, swaps
from posec.model.kinematics import length
from posec.model.robot import Robot
from posec.schema import Array

NOISIEST = 0.006  # m along one axis, of a tracker whose noise a fit averages out
LEAST_USED = 0.6  # of the poses
_WANDER_SHARE = 0.1  # of the task's radius, along one axis
_LEAST_WANDER = 0.0015  # m
_WANDER_TIME = 0.09  # s, after which a tracker's own noise is taken to be new
_WORST_SCALE = 0.05
_CLEARLY_BETTER = 2.5  # times less misfit
_CERTAIN = 50.0  # by which a change must lower the sum of the squared errors, in variances of the noise
_EXPLAINS = 0.6  # of that sum's excess over the noise
_STRAINED = 56.0  # three times the most that good arms show
_ALIKE = 0.8  # of the best change's gain, above which another is named too
_WHOLE = 0.4  # by which the fitted share of a swap may differ from all of it
_MOMENTS = 24  # at which a slip is tried
_WIDE = 0.1  # m or rad: the deviation of a change that is tried
_LEAST_SLIP, _LEAST_LINK = 0.006, 0.01  # m


class _Change(NamedTuple):
    """`gain` is by how much it lowers the sum of the squared errors, in variances of the noise."""

    gain: float
    matters: bool
    message: str


def diagnose(robot: Robot, fit: FamilyFit) -> str:
    """The cause in words, or nothing if the fit can be believed."""
    found, changes = fit.estimate, sorted(_changes(robot, fit), key=lambda each: -each.gain)
    best = changes[0]
    certain = best.matters and best.gain > _CERTAIN
    if not (certain or _is_poor(robot, fit)):
        return ""
    if mistake := _wrong_scale(robot, fit) or _wrong_order(robot, fit):
        return mistake
    excess = 3 * fit.fitted.kept.sum() * min(_wander(fit) / float(found.residual), 1) ** 2
    if certain and best.gain > _EXPLAINS * excess:
        return ". Or else ".join(each.message for each in changes if each.matters and each.gain > _ALIKE * best.gain)
    return (
        f"the poses stray from every arm of this family by {found.residual * 1e3:.1f} mm along each axis, with "
        f"{found.used:.0%} of them used. Most likely the marker is loose. Otherwise the tracker shakes or is worse "
        f"than {NOISIEST * 1e3:.0f} mm, or this is another arm than the bundle's"
    )


def _is_poor(robot: Robot, fit: FamilyFit) -> bool:
    found, scale = fit.estimate, float(fit.sighting.split(fit.fitted.corrections).scale[0])
    bearable = max(_WANDER_SHARE * robot.config.task.radius, _LEAST_WANDER)
    good = found.residual <= NOISIEST and found.used >= LEAST_USED and _wander(fit) <= bearable
    return not good or abs(scale) > _WORST_SCALE


def _strain(fit: FamilyFit) -> float:
    """How far the fit has gone from the middle of the family, as a sum of squared deviations."""
    return float((fit.fitted.unknowns**2).sum())


def _wander(fit: FamilyFit) -> float:
    """The part of the misfit along one axis that lasts from one pose to a later one, and so does not average out."""
    kept = fit.fitted.kept
    times, errors = fit.samples.recordings[0].pose_times[kept], fit.fitted.errors[kept, 0]
    later = np.searchsorted(times, times + _WANDER_TIME)
    products = errors[later < len(times)] * errors[later[later < len(times)]]
    if not products.size:
        return 0
    return float(np.sqrt(max(products.mean() - 2 * products.std() / np.sqrt(products.size), 0)))


def _changes(robot: Robot, fit: FamilyFit) -> Iterator[_Change]:
    """Each way in which the set-up may be other than assumed, fitted on top of the unknowns that the fit has."""
    sighting, samples, fitted = fit.sighting, fit.samples, fit.fitted
    angles, velocities = samples.joints(fit.estimate.latency)
    parts = sighting.split(sighting.predict(fitted.corrections, angles, velocities, samples.places)[1][:, :3])
    # A slip makes the poses on one side of it look wild, so here all count alike.
    root = np.isfinite(samples.positions) / fitted.noise[0]
    errors, known = fitted.errors[:, 0] * root, (fitted.slopes[:, 0] * root[..., None]).reshape(root.size, -1)
    wild = length(errors) > 5 * np.quantile(length(errors), 0.95)
    errors, known = errors * ~wild[:, None], known * ~wild.repeat(3)[:, None]
    absorb = np.linalg.inv(known.T @ known + np.eye(known.shape[1]))
    pull = known.T @ errors.ravel() - fitted.unknowns

    def tried(slopes: Array) -> tuple[Array, Array]:
        """The gain (H,) and the size (H, m) of changes with these slopes (H, K, 3, m)."""
        columns = (slopes * (root * ~wild[:, None])[..., None]).reshape(len(slopes), root.size, -1)
        shared = known.T @ columns
        back = shared.swapaxes(1, 2) @ absorb
        normal = columns.swapaxes(1, 2) @ columns - back @ shared + np.eye(columns.shape[-1]) / _WIDE**2
        left = errors.ravel() @ columns - back @ pull
        size = np.linalg.solve(normal, left[..., None])[..., 0]
        return (size * left).sum(-1), size

    times = samples.recordings[0].pose_times
    moments = np.quantile(times, np.linspace(0.04, 0.96, _MOMENTS))
    after = (times > moments[:, None])[..., None, None]
    causes = {
        "the marker is loose: it moved on the hand": parts.marker[..., :3],
        "the tracker moved: its poses shifted": parts.bases[..., 0, :],
    }
    for cause, slopes in causes.items():
        gains, sizes = tried(slopes * after)
        shift = length(slopes @ sizes[best := gains.argmax()]).mean()
        message = f"{cause} by about {shift * 1e3:.0f} mm, {moments[best]:.0f} s into the probes. Fasten it"
        # Each further unknown gains something by chance.
        yield _Change(gains[best] - 3 * slopes.shape[-1], shift > _LEAST_SLIP, message)
    # Two joints on nearly one axis can be swapped, and the rest of the arm bent until the poses fit.
    kinematics = robot.chain.of(robot.family.from_unit(fit.estimate.unit))
    seen = kinematics.tracked(angles)
    for order in swaps(len(robot.joints)):
        gains, sizes = tried((kinematics.tracked(reordered(angles, order)) - seen)[None, ..., None] / _WIDE)
        if abs(sizes.item() / _WIDE - 1) < _WHOLE:
            # Chance hardly ever comes out at just the size of a swap.
            yield _Change(2 * gains.item(), True, f"{describe_order(order, robot.joints)}. Check joint_names")
    gains, sizes = tried(np.moveaxis(parts.joints[..., :3], -2, 0))
    off, joint = length(sizes[best := gains.argmax()]), robot.joints[best]
    message = f"this seems to be another arm than the bundle's: a link near {joint} is {off * 1e3:.0f} mm off"
    yield _Change(gains[best], bool(off > _LEAST_LINK), message)


def _wrong_scale(robot: Robot, fit: FamilyFit) -> str | None:
    recording, angles = fit.samples.recordings[0], _angles(fit)
    scaled, plain = (locate_tracker(robot, recording, [angles], any_scale) for any_scale in (True, False))
    explains = scaled.misfit < min(2 * NOISIEST * scaled.scale, plain.misfit / _CLEARLY_BETTER)
    if not (explains and abs(scaled.scale - 1) > _WORST_SCALE):
        return None
    return (
        f"the measured distances are {scaled.scale:.3g} times the model's. Check the poses' unit, the size that a "
        "camera was given for its marker, and that this is the arm that the bundle was made for"
    )


def _wrong_order(robot: Robot, fit: FamilyFit) -> str | None:
    """A rough match proposes the order, and the whole fit must then be clearly better with it."""
    recording, best = fit.samples.recordings[0], partial(locate_tracker, robot, fit.samples.recordings[0])
    order, _ = best_order(_angles(fit), robot.joints, best, best([_angles(fit)])._replace(misfit=np.inf))
    changes = {key: reordered(getattr(recording, key), order) for key in ("angles", "velocities")}
    other = fit_family(robot, recording.model_copy(update=changes))
    before, after = (
        (length(each.fitted.errors[other.fitted.kept, 0]) ** 2).sum() / other.estimate.residual**2 + _strain(each)
        for each in (fit, other)
    )
    explained = before - after > _CERTAIN / 2 and not _is_poor(robot, other) and _strain(other) < _STRAINED
    return f"{describe_order(order, robot.joints)}. Check joint_names" if explained else None


def _angles(fit: FamilyFit) -> Array:
    return fit.samples.joints(np.clip(fit.estimate.latency, 0, 0.3))[0]
