"""Whether to believe a calibration. New ones, loaded ones and those of an evaluation all meet these rules."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from posec.bundle import Bundle
from posec.calibration.family_fit import Estimate
from posec.calibration.recording import Recording
from posec.control.modes import mode_of
from posec.errors import CalibrationError
from posec.model.robot import Robot
from posec.schema import Array

MAX_POSE_LATENCY = 0.3  # s
TOO_LOW = "the hand came too close to the table. This arm may be outside the family"
_LEAST_MOTION = 0.02  # rad
_LEAST_POSES = 10
_LEAST_USED = 0.6
_LEAST_FOLLOWED = 0.1  # of the motion that the model gives the hand
_EXCUSED = 2.5  # deviations by which an estimate may lie beyond its range
# In unit coordinates. The network knows only the simulator's motion, so it gets more room than the geometric fit.
_GEOMETRY_BOUND, _DYNAMICS_BOUND = 1.04, 1.1


class Rule(NamedTuple):
    """Which arms (...) it refuses, and what it says to a single one."""

    code: str
    refuses: np.ndarray
    message: Callable[[], str]


def enforce(rules: Iterator[Rule]) -> None:
    for rule in rules:
        if rule.refuses:
            raise CalibrationError(rule.code, rule.message())


def recording_rules(bundle: Bundle, recording: Recording) -> Iterator[Rule]:
    """What must hold before a fit is worth making."""
    robot = bundle.robot
    finite = (np.isfinite(recording.angles) & np.isfinite(recording.velocities)).all((-2, -1))
    yield Rule("NO_DATA", ~finite, lambda: "joint angles or velocities were not finite during the probes")
    # In position mode, a probe of one control step may ask for less than the usual least.
    least = min(_LEAST_MOTION, mode_of(robot).probe_reach(np.array(bundle.manifest.probes)) / 4)
    still = np.ptp(recording.angles, axis=-2).max(-1) < least
    yield Rule("NO_MOTION", still, lambda: "the arm did not move. Check that its driver acts on our commands")
    poses = np.isfinite(recording.hands).all(-1).sum(-1)
    few = poses < min(_LEAST_POSES, robot.config.probes.count * robot.steps(robot.config.probes.duration) + 1)
    yield Rule("NO_DATA", few, lambda: f"only {poses} hand poses were measured during the probes")
    # A long latency would explain such poses as those of the arm before it moved.
    extent = np.fmax.reduce(recording.hands, axis=-2) - np.fmin.reduce(recording.hands, axis=-2)
    expected = np.ptp(robot.chain.of(robot.family.center).hand(recording.angles), axis=-2)
    frozen = extent.max(-1) < _LEAST_FOLLOWED * expected.max(-1)
    yield Rule(
        "POOR_FIT", frozen, lambda: "the arm moved, but the measured hand did not. Check which marker is tracked"
    )


def estimate_rules(bundle: Bundle, found: Estimate) -> Iterator[Rule]:
    family = bundle.robot.family
    yield Rule(
        "POOR_FIT",
        misfit(bundle, found),
        lambda: (
            f"no arm of this family explains the measured poses: {found.used:.0%} of them fit, to "
            f"{found.residual * 1e3:.1f} mm, where {_LEAST_USED:.0%} and "
            f"{bundle.manifest.trust.max_residual * 1e3:.1f} mm are needed. "
            "Check the tracker's frame, where its marker sits, and the joints' order and signs"
        ),
    )
    yield Rule(
        "NO_DATA",
        np.abs(found.latency) > MAX_POSE_LATENCY,
        lambda: (
            f"the hand's poses have a latency of {found.latency * 1e3:.0f} ms against the joint states, "
            f"and at most {MAX_POSE_LATENCY * 1e3:.0f} ms can be allowed for. Make the tracker quicker"
        ),
    )
    bound = np.where(family.geometric, _GEOMETRY_BOUND, _DYNAMICS_BOUND) + _EXCUSED * found.deviation
    strays = ~(np.abs(found.unit) <= bound)

    def name_strays() -> str:
        values = zip(family.parameters, family.from_unit(found.unit), strays, strict=True)
        named = [
            f"{p.name} is {value:.4g} {p.unit}, outside {p.low:g} to {p.high:g}" for p, value, out in values if out
        ]
        return f"{bundle.name} was not trained for this arm: {'; '.join(named)}"

    yield Rule("OUT_OF_FAMILY", strays.any(-1), name_strays)


def misfit(bundle: Bundle, found: Estimate) -> np.ndarray:
    return ~((found.residual <= bundle.manifest.trust.max_residual) & (found.used >= _LEAST_USED))


def too_low(robot: Robot, heights: Array) -> np.ndarray:
    """Whether the hand's measured `heights` (..., T), one for each step of the probes, came near the table."""
    if heights.shape[-1] < 3:
        return np.zeros(heights.shape[:-1], bool)
    # Two of three, so that one wild pose does not end a calibration.
    low = heights < robot.config.task.table + robot.config.probes.clearance / 2
    return (sliding_window_view(low, 3, axis=-1).sum(-1) >= 2).any(-1)
