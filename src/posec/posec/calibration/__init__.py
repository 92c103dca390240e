"""A calibration: a recording, what was estimated from it, and its file."""

import hashlib
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import PrivateAttr

from posec.bundle import Bundle
from posec.calibration.acceptance import accuracy_rules, enforce, estimate_rules, recording_rules
from posec.calibration.estimate import estimate
from posec.calibration.family_fit import Estimate
from posec.calibration.recording import Recording
from posec.calibration.weights import mixture_weights
from posec.errors import CalibrationError, PosecError
from posec.files import read_versioned, write_new
from posec.schema import Array, NonNegative, Numbers, Record

FORMAT = 2
# A stored estimate may differ from a new fit of its recording by so many deviations, and then by a little more.
_AGREEMENT = 3
_LEAST_AGREEMENT = 0.01  # in unit coordinates
_LATENCY_AGREEMENT = 0.01  # s


class Calibration(Record):
    """`uncertainty` holds standard deviations: the 95% interval is 1.96 of them to each side.

    `frame` is the one that the tracker's poses were taken in, if that is not the base's.
    """

    format: int = FORMAT
    bundle_id: str
    bundle_name: str
    parameters: dict[str, float]
    uncertainty: dict[str, NonNegative]
    weights: Numbers
    pose_latency: float
    residual: float
    frame: str = ""
    samples: Recording | None = None
    _as_fitted: tuple | None = PrivateAttr(None)

    @classmethod
    def from_samples(cls, bundle: Bundle, recording: Recording) -> Self:
        """Fit one arm, or raise CalibrationError with the reason why the result cannot be trusted."""
        family, recording = bundle.robot.family, _usable(bundle, recording)
        found = _accepted(bundle, recording)
        enforce(accuracy_rules(bundle, found))
        if recording.stated.touches and recording.touch is None:
            raise CalibrationError("NO_DATA", "a touch is asked for, and the recording has none. Calibrate again")
        arm = family.from_unit(found.unit)
        calibration = cls(
            bundle_id=bundle.id,
            bundle_name=bundle.name,
            parameters=family.named(arm),
            uncertainty=family.named(found.deviation * family.unit_size(arm)),
            weights=mixture_weights(bundle, arm, recording),
            pose_latency=float(found.latency),
            residual=float(found.residual),
            frame=recording.frame,
            samples=recording,
        )
        calibration._as_fitted = calibration._estimates()
        return calibration

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.parse(_migrate(read_versioned(Path(path), FORMAT)), path)

    def save(self, path: str | Path) -> None:
        write_new(Path(path), self.model_dump_json().encode() + b"\n")

    def for_bundle(self, bundle: Bundle) -> Self:
        """This calibration, once it has passed the checks of a new one. Another bundle's is fitted again."""
        if self.bundle_id != bundle.id and self.samples:
            try:
                return self.from_samples(bundle, self.samples)
            except PosecError as error:
                raise PosecError(f"{self._foreign(bundle)}, and cannot be fitted again: {error}") from None
        arm = self.arm(bundle)
        if self.samples and self._as_fitted != self._estimates():
            again, family = self.from_samples(bundle, self.samples), bundle.robot.family
            room = _AGREEMENT * family.arm(again.uncertainty) + _LEAST_AGREEMENT * family.unit_size(arm)
            # Without what the driver was sent, a new fit says nothing of the dynamics.
            room[family.dynamic & (self.samples.sent is None)] = np.inf
            off = [*np.compress(np.abs(family.arm(again.parameters) - arm) > room, family.names)]
            if off := off + ["pose_latency"] * (abs(again.pose_latency - self.pose_latency) > _LATENCY_AGREEMENT):
                raise PosecError(
                    f"the calibration is damaged or was edited: its own recording gives another {', '.join(off)}. "
                    "Calibrate again"
                )
        return self

    def arm(self, bundle: Bundle) -> Array:
        """The parameters as a vector, once they are known to belong to `bundle` and to be an arm of its family."""
        if self.bundle_id != bundle.id:
            raise PosecError(f"{self._foreign(bundle)}. Calibrate again")
        weights, family = self.weights, bundle.robot.family
        whole = weights.shape == (len(bundle.base_arms),) and (weights >= 0).all() and np.isclose(weights.sum(), 1)
        if not whole or {*self.parameters} != {*family.names} or {*self.uncertainty} != {*family.names}:
            raise PosecError("the calibration is damaged: its weights or parameters do not suit its bundle")
        arm = family.arm(self.parameters)
        with np.errstate(all="ignore"):
            unit, deviation = family.to_unit(arm), family.arm(self.uncertainty) / family.unit_size(arm)
            enforce(estimate_rules(bundle, Estimate.given(unit, deviation, self.pose_latency, self.residual)))
        return arm

    @property
    def fingerprint(self) -> str:
        """The same for each copy of this calibration, and for each fit of its recording."""
        values = self.samples.angles if self.samples else np.array(list(self.parameters.values()))
        return hashlib.sha256(values.tobytes()).hexdigest()[:16]

    def _estimates(self) -> tuple:
        return self.bundle_id, tuple(self.parameters.items()), self.pose_latency, id(self.samples)

    def _foreign(self, bundle: Bundle) -> str:
        return (
            f"the calibration was made with another bundle ({self.bundle_name}, {self.bundle_id}), "
            f"not with {bundle.name} ({bundle.id})"
        )


def first_estimate(bundle: Bundle, recording: Recording) -> Estimate:
    """From the probes alone: good enough to move near the table by, or else a CalibrationError."""
    return _accepted(bundle, _usable(bundle, recording))


def _usable(bundle: Bundle, recording: Recording) -> Recording:
    joints = bundle.robot.joints
    if recording.angles.shape[1:] != (len(joints),) or recording.hands.ndim != 2:
        raise CalibrationError("NO_DATA", f"the recording is not of one arm with {len(joints)} joints")
    if recording.joints not in (None, joints):
        raise CalibrationError("NO_DATA", f"the recording is of other joints than {', '.join(joints)}")
    recording.stated.check(bundle.robot)
    enforce(recording_rules(bundle, recording))
    return recording.cleaned()


def _accepted(bundle: Bundle, recording: Recording) -> Estimate:
    enforce(estimate_rules(bundle, found := estimate(bundle, recording)))
    return found


def _migrate(data: dict[str, Any]) -> dict[str, Any]:
    """A recording of format 1 has no commands. They were the probes of the calibration's own bundle."""
    if data["format"] == 1 and isinstance(data.get("samples"), dict):
        data = data | {"samples": data["samples"] | {"bundle_id": data.get("bundle_id")}}
    return data | {"format": FORMAT}
