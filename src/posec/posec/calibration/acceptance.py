"""Whether to believe a calibration. New ones, loaded ones and those of an evaluation all meet these rules."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from posec.bundle import Bundle
from posec.calibration.diagnosis import LEAST_USED, MAX_POSE_LATENCY
from posec.calibration.drivers import ripple
from posec.calibration.family_fit import Estimate
from posec.calibration.recording import Recording
from posec.control.modes import mode_of
from posec.errors import CalibrationError
from posec.model.parameters import Table, Tool
from posec.model.robot import Robot
from posec.schema import Array
from posec.sensing.plausibility import is_in_base_frame

TOO_LOW = "the hand came too close to the table. This arm may be outside the family"
_LEAST_MOTION = 0.02  # rad
_LEAST_POSES = 10
_LEAST_FOLLOWED = 0.1  # of the motion that the model gives the hand
_EXCUSED = 2.5  # deviations by which an estimate may lie beyond its range
# In unit coordinates. An error of sensing is corrected for, so it only matters once it shows that something is broken.
_GEOMETRY_BOUND, DYNAMICS_BOUND, _SENSING_BOUND = 1.04, 1.1, 6.0
_TIP_ERROR_SHARE = 1 / 3  # of the task's radius
_RIPPLE = 0.06  # of the joints' speed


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
    yield Rule(
        "NO_MOTION",
        np.array(ripple(robot, recording) > _RIPPLE),
        lambda: (
            "the arm jerks at every command, as it does when its controller is slowed down. "
            "Set the robot's speed slider to 100%, and use `speed` to go slowly"
        ),
    )
    if not recording.stated.tracks_hand:
        return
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
    yield Rule("POOR_FIT", found.flaw != "", lambda: str(found.flaw))
    yield Rule(
        "POOR_FIT",
        misfit(bundle, found) & (not bundle.robot.finds_tracker),
        lambda: (
            f"no arm of this family explains the measured poses: {found.used:.0%} of them fit, to "
            f"{found.residual * 1e3:.1f} mm, where {LEAST_USED:.0%} and "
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
    (least, most), room = _bounds(bundle), _EXCUSED * found.deviation
    strays = ~((least - room <= found.unit) & (found.unit <= most + room))

    def name_strays() -> str:
        values = zip(family.parameters, family.from_unit(found.unit), strays, strict=True)
        named = [
            f"{p.name} is {value:.4g} {p.unit}, outside {p.low:g} to {p.high:g}" for p, value, out in values if out
        ]
        short = (strays & (found.unit < 0) & family.of_kind(Tool)).any()
        remedy = ". If the marker is not at the tool's tip, give tool_length" * bool(short)
        # The table is measured from the joints, so a base of another height looks just the same.
        if (strays & family.of_kind(Table)).any():
            remedy += (
                ". Move the table into that range. Otherwise, if it is there, this is another arm than the bundle's"
            )
        return f"{bundle.name} was not trained for this arm: {'; '.join(named)}{remedy}"

    yield Rule("OUT_OF_FAMILY", strays.any(-1), name_strays)


def accuracy_rules(bundle: Bundle, found: Estimate) -> Iterator[Rule]:
    """What must hold once every move has been made."""
    bearable = _TIP_ERROR_SHARE * bundle.robot.config.task.radius
    yield Rule(
        "POOR_FIT",
        found.tip_error > bearable,
        lambda: (
            f"the poses place the tool's tip only to {found.tip_error * 1e3:.1f} mm, and the task can bear "
            f"{bearable * 1e3:.1f} mm. Keep the marker in view throughout, or bring the tracker nearer"
        ),
    )


def _bounds(bundle: Bundle) -> Array:
    """The least and the greatest value (2, P) that is accepted of each parameter, in unit coordinates."""
    robot, family, tolerated = bundle.robot, bundle.robot.family, bundle.manifest.trust.tolerated
    bound = np.where(family.dynamic, DYNAMICS_BOUND, _GEOMETRY_BOUND)
    if robot.finds_tracker:
        bound = np.select([family.free, ~family.physical], [np.inf, _SENSING_BOUND], bound)
    return (
        np.where(family.dynamic, np.transpose(tolerated), [-bound, bound]) if tolerated else np.array([-bound, bound])
    )


def misfit(bundle: Bundle, found: Estimate) -> np.ndarray:
    return ~((found.residual <= bundle.manifest.trust.max_residual) & (found.used >= LEAST_USED))


def too_low(robot: Robot, first: Array, observations: Array) -> np.ndarray:
    """Whether the hand came near the table in `observations` (..., T, size), one for each step of the probes.

    The `first` of all tells whether the tracker's heights mean anything yet.
    """
    layout = robot.layout
    if observations.shape[-2] < 3:
        return np.zeros(observations.shape[:-2], bool)
    # Two of three, so that one wild pose does not end a calibration.
    low = observations[..., layout.hand][..., 2] < robot.highest_table + robot.config.probes.clearance / 2
    twice = (sliding_window_view(low, 3, axis=-1).sum(-1) >= 2).any(-1)
    return twice & is_in_base_frame(robot, first[..., layout.angles], first[..., layout.hand]) if twice.any() else twice
