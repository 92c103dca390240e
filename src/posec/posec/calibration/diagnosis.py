"""What is wrong with a set-up, found from what the geometry fit of one arm leaves unexplained."""

from functools import partial

import numpy as np

from posec.calibration.changes import Change, Changes
from posec.calibration.family_fit import FamilyFit, fit_family, locate_tracker
from posec.calibration.joint_order import best_order, describe_order, reordered
from posec.calibration.matching import CLEARLY_BETTER, describe_scale
from posec.model.kinematics import length
from posec.model.robot import Robot
from posec.schema import Array

MAX_POSE_LATENCY = 0.3  # s
NOISIEST = 0.006  # m along one axis, of a tracker whose noise a fit averages out
LEAST_USED = 0.6  # of the poses
_WANDER_SHARE = 0.1  # of the task's radius, along one axis
_LEAST_WANDER = 0.0015  # m
_WANDER_TIME = 0.09  # s, after which a tracker's own noise is taken to be new
_WORST_SCALE = 0.05
_CERTAIN = 50.0  # by which a change must lower the sum of the squared errors, in variances of the noise
_EXPLAINS = 0.6  # of that sum's excess over the noise
_STRAINED = 56.0  # three times the most that good arms show
_DISTINCT = 12.0  # variances by which a change must gain less than the best, not to be named too
_NEARLY = 0.97  # of the best change's gain, above which another is named too


def diagnose(robot: Robot, fit: FamilyFit) -> str:
    """The cause in words, or nothing if the fit can be believed."""
    found, changes = fit.estimate, Changes(robot, fit)
    simple = list(changes.simple())
    if not (_is_certain(max(simple)) or _is_poor(robot, fit)):
        return ""
    if mistake := _wrong_scale(robot, fit) or _wrong_order(robot, fit):
        return mistake
    causes = sorted((each for each in (*simple, *changes.elaborate()) if not each.ruled_out), reverse=True)
    best, lasting = causes[0], min(_wander(fit) / float(found.residual), 1)
    if _is_certain(best) and best.gain > _EXPLAINS * 3 * fit.fitted.kept.sum() * lasting**2:
        least = min(best.gain - _DISTINCT, _NEARLY * best.gain)
        # Of two accounts of one cause, the better will do.
        named = {each.message.split(":")[0]: each for each in causes[::-1] if each.matters and each.gain > least}
        return ". Or else ".join(each.message for each in sorted(named.values(), reverse=True))
    return (
        f"the poses stray from every arm of this family by {found.residual * 1e3:.1f} mm along each axis, with "
        f"{found.used:.0%} of them used. Most likely the marker is loose. Otherwise the tracker shakes or is worse "
        f"than {NOISIEST * 1e3:.0f} mm, or this is another arm than the bundle's"
    )


def _is_certain(change: Change) -> bool:
    return change.matters and change.gain > _CERTAIN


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


def _wrong_scale(robot: Robot, fit: FamilyFit) -> str | None:
    recording, angles = fit.samples.recordings[0], _angles(fit)
    scaled, plain = (locate_tracker(robot, recording, [angles], any_scale) for any_scale in (True, False))
    explains = scaled.misfit < min(2 * NOISIEST * scaled.scale, plain.misfit / CLEARLY_BETTER)
    if not (explains and abs(scaled.scale - 1) > _WORST_SCALE):
        return None
    return f"{describe_scale(scaled.scale, "the poses' unit")}, and that this is the arm that the bundle was made for"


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
    if not explained or _is_certain(max(Changes(robot, other).simple())):
        return None
    return f"{describe_order(order, robot.joints)}. Check joint_names"


def _angles(fit: FamilyFit) -> Array:
    return fit.samples.joints(np.clip(fit.estimate.latency, 0, MAX_POSE_LATENCY))[0]
