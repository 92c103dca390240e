"""Why a fit cannot be believed. Each usual mistake is undone in turn, to see whether that explains the poses."""

import numpy as np

from posec.calibration.geometry_fit import Samples
from posec.calibration.joint_order import best_order, describe_order
from posec.calibration.matching import CLEARLY_BETTER, describe_scale
from posec.calibration.readers.request import LONGEST_LATENCY, METRES, FitSettings
from posec.errors import CalibrationError
from posec.fitting.arm import Arm
from posec.fitting.first_guess import Guess, locate
from posec.fitting.solution import Solution
from posec.model.kinematics import length
from posec.schema import Array

_LEAST_POSES = 5
_DISTINCT = 0.02  # rad, by which two poses differ in some joint
_LEAST_SPAN = 0.1  # rad
_FEW_POSES = 12  # with fewer, a wrong explanation may fit by chance
_WORST_NOISE = 0.01  # m along one axis
_SUSPECT_NOISE = 0.001  # m along one axis, above which a mistake is looked for even in a fit that would do
_LEAST_USED = 0.6
_WORST_SCALE = 0.08
_COMPUTED = 1.5e-5  # m: no arm is this close to its model
_LOOSEST_TURN, _LOOSEST_BALL = 0.03, 0.002  # rad and m, as deviations
_OFFSETS = np.arange(-10, 10, 0.1)  # s
_LEAST_DETERMINED = 0.18  # of the variance. Four parallel joints each get a quarter
_SIGNIFICANT = 5.0  # deviations that the noise alone would cause
_MORE_MOTION = "Record poses that differ widely in every joint"


def check_samples(arm: Arm, samples: Samples, sockets: bool) -> None:
    angles = samples.joints()[0]
    if (count := len(np.unique(np.round(angles / _DISTINCT), axis=0))) < _LEAST_POSES:
        raise CalibrationError(
            "NO_MOTION",
            f"too little motion: a fit needs {_LEAST_POSES} different poses, and there are {count}. {_MORE_MOTION}",
        )
    if (span := np.ptp(angles, axis=0).max()) < _LEAST_SPAN:
        raise CalibrationError(
            "NO_MOTION", f"too little motion: no joint moves by more than {span:.2g}. {_MORE_MOTION}"
        )
    if not (sockets or np.ptp(samples.positions, axis=0).any()):
        raise CalibrationError("NO_MOTION", "the arm moves, but the measured position never changes. Check the tracker")


def check_solution(found: Solution, settings: FitSettings) -> None:
    used, scale = found.fitted.kept.mean(), found.guess.scale
    poor = not (found.noise < _WORST_NOISE and used >= _LEAST_USED and abs(found.values.scale[0]) < _WORST_SCALE)
    if not poor and (vague := _too_little_motion(found)):
        raise CalibrationError("NO_MOTION", f"too little motion: {vague}. {_MORE_MOTION}")
    wrong_model = _wrong_model(found, settings.length_tolerance)
    suspect = found.noise > _SUSPECT_NOISE and len(found.angles) >= _FEW_POSES
    if (poor or wrong_model or suspect) and (mistake := _mistake(found, poor)):
        raise CalibrationError("POOR_FIT", mistake)
    if found.sockets and not poor and abs(scale - 1) > _WORST_SCALE:
        raise CalibrationError("POOR_FIT", _wrong_scale(found, scale))
    if poor:
        raise CalibrationError(
            "POOR_FIT",
            f"the poses are not those of this model: the best fit leaves {found.noise * 1e3:,.1f} mm on each axis, "
            f"with {used:.0%} of the poses. Check that it is the right model, that the marker is on the link after "
            f"{found.arm.joints[-1]} (or choose another with --hand), and that the tracker stood still",
        )
    if wrong_model:
        raise CalibrationError("POOR_FIT", wrong_model)
    if abs(found.latency) > LONGEST_LATENCY:
        raise CalibrationError("NO_DATA", _clocks(found.latency))


def check_measured(found: Solution) -> None:
    if found.nominal.noise < _COMPUTED and not found.sockets:
        raise CalibrationError(
            "NO_DATA",
            "these poses were computed from the joint angles, not measured: they match the model to a hundredth of "
            "a millimetre, and so say nothing of the real arm. Record a tracker's or a camera's poses",
        )


def _too_little_motion(found: Solution) -> str | None:
    if found.sockets:
        vague = found.deviations.marker[:3].max() > _LOOSEST_BALL
        return "the hand hardly turns about the ball, so the ball cannot be found" if vague else None
    turn = (found.deviations.marker if found.sighting.on_wrist else found.deviations.bases)[..., 3:].max()
    return "the poses do not show how the tracker is turned" if turn > _LOOSEST_TURN else None


def _wrong_model(found: Solution, tolerance: float) -> str | None:
    """Parallel joints share one error among them, so each is judged by what it would need if it took all of it."""
    # The first unknowns are the corrections themselves. What a bundle's family allows comes after them.
    fitted, size = found.fitted, found.sighting.size
    pulled = fitted.covariance / fitted.sizes**2
    share, noise = 1 - pulled.diagonal(), (fitted.covariance - pulled @ fitted.covariance).diagonal()
    clear = (share > _LEAST_DETERMINED) & (fitted.unknowns**2 > _SIGNIFICANT**2 * noise)
    alone = np.abs(fitted.unknowns) * clear / np.maximum(share, _LEAST_DETERMINED)
    needed = found.sighting.split(alone[:size] * found.prior.basis.diagonal()[:size]).joints[:, :3].max(-1)
    if needed.max() <= tolerance:
        return None
    return (
        f"this seems to be the model of another arm: a link near {found.arm.joints[needed.argmax()]} would have to be "
        f"{needed.max() * 1e3:.0f} mm off. Check the arm's exact type. If the model is "
        f"only a rough one, raise `fit.length_tolerance` from {tolerance:g} in the cell file"
    )


def _mistake(found: Solution, poor: bool) -> str | None:
    arm, samples, angles = found.arm, found.samples, found.angles
    spread = np.median(length(samples.positions - np.median(samples.positions, 0)))
    # Only one recording, since the tracker may have moved between them.
    source = None if found.sockets or len(found.sighting.bases) == 1 else int(np.bincount(samples.sources).argmax())

    def best(variants: list[Array]) -> Guess:
        return locate(arm, np.array(variants), samples, found.sockets, source, any_scale=True)

    def fits(guess: Guess) -> bool:
        return guess.misfit < (2 * _WORST_NOISE if found.sockets else min(2 * _WORST_NOISE * guess.scale, spread / 8))

    def explains(guess: Guess) -> bool:
        return fits(guess) and CLEARLY_BETTER * guess.misfit < given.misfit

    given = best([angles])
    if explains(best([np.where(arm.chain.slides, angles, np.radians(angles))])):
        return "the joint angles are in degrees. Set `fit.joint_unit` to deg in the cell file"
    if explains(best([np.where(arm.chain.slides, angles, np.degrees(angles))])):
        return "the joint angles are already in radians. Remove `fit.joint_unit` from the cell file"
    if fits(given) and abs(given.scale - 1) > _WORST_SCALE:
        return _wrong_scale(found, given.scale)
    if (poor or abs(found.latency) > LONGEST_LATENCY) and not all(each.still for each in samples.recordings):
        offsets = [samples.joints(offset)[0] for offset in _OFFSETS]
        if explains(guess := best(offsets)):
            return _clocks(_OFFSETS[guess.variant])
    order, guess = best_order(angles, arm.joints, best, given)
    return f"{describe_order(order, arm.joints)}. Correct the recording or the model" if explains(guess) else None


def _wrong_scale(found: Solution, scale: float) -> str:
    if found.sockets:
        distance = length(found.samples.positions).max() / scale
        return f"the sockets are {distance:.4f} m apart. Correct `fit.socket_distance`, or check how the files pair up"
    names = {"mm": "millimetres", "cm": "centimetres", "in": "inches"}
    for unit, name in names.items():
        if abs(scale * METRES[unit] - 1) < _WORST_SCALE:
            return f"the positions are in {name}. Set `fit.length_unit` to {unit} in the cell file"
    return describe_scale(scale, "`fit.length_unit`")


def _clocks(offset: float) -> str:
    return (
        f"the clocks disagree: the poses are {abs(offset):.1f} s {'behind' if offset > 0 else 'ahead of'} the joint "
        f"states, and at most {LONGEST_LATENCY:g} s can be allowed for. Synchronise them, or record the arm at rest"
    )
