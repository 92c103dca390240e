"""A calibration: what the probes found, whether to believe it, and its file."""

from pathlib import Path

import numpy as np

from posec.bundle import Bundle
from posec.errors import CalibrationError, PosecError
from posec.estimator import Estimate, estimate
from posec.mixture import weigh
from posec.samples import Samples
from posec.schema import Array, Numbers, Record, read_versioned, write_new

FORMAT = 1
_LEAST_MOTION = 0.02  # rad
_LEAST_POSES = 10
_LEAST_USED = 0.6


class Calibration(Record):
    """`uncertainty` holds standard deviations: the 95% interval is 1.96 of them to each side."""

    format: int = FORMAT
    bundle_id: str
    bundle_name: str
    parameters: dict[str, float]
    uncertainty: dict[str, float]
    weights: Numbers
    pose_latency: float
    residual: float
    samples: Samples | None = None

    @classmethod
    def from_samples(cls, bundle: Bundle, samples: Samples) -> "Calibration":
        """Fit one arm, or raise CalibrationError with the reason why the result cannot be trusted."""
        family, present = bundle.robot.family, np.isfinite(samples.hands).all(-1)
        if not (np.isfinite(samples.angles).all() and np.isfinite(samples.velocities).all()):
            raise CalibrationError("NO_DATA", "joint angles or velocities were not finite during the probes")
        if motionless(bundle, samples):
            raise CalibrationError("NO_MOTION", "the arm did not move. Check that its driver acts on our commands")
        probes = bundle.robot.config.probes
        if present.sum() < min(_LEAST_POSES, probes.count * bundle.robot.steps(probes.duration) + 1):
            raise CalibrationError("NO_DATA", f"only {present.sum()} hand poses were measured during the probes")
        samples = samples.model_copy(
            update={"pose_times": samples.pose_times[present], "hands": samples.hands[present]}
        )
        found = estimate(bundle, samples)
        arm = family.from_unit(found.unit)
        if misfit(bundle, found):
            raise CalibrationError(
                "POOR_FIT",
                f"no arm of this family explains the measured poses: {found.used:.0%} of them fit, to "
                f"{found.residual * 1e3:.1f} mm, where {_LEAST_USED:.0%} and "
                f"{bundle.manifest.trust.max_residual * 1e3:.1f} mm are needed. "
                "Check the tracker's frame, where its marker sits, and the joints' order and signs",
            )
        strays = [
            f"{p.name} is {value:.4g} {p.unit}, outside {p.low:g} to {p.high:g}"
            for p, value, out in zip(family.parameters, arm, outside(bundle, found), strict=True)
            if out
        ]
        if strays:
            raise CalibrationError("OUT_OF_FAMILY", f"{bundle.name} was not trained for this arm: {'; '.join(strays)}")
        return cls(
            bundle_id=bundle.id,
            bundle_name=bundle.name,
            parameters=family.named(arm),
            uncertainty=family.named(found.deviation * family.unit_size(arm)),
            weights=weigh(bundle, arm, samples),
            pose_latency=float(found.latency),
            residual=float(found.residual),
            samples=samples,
        )

    @classmethod
    def load(cls, path: str | Path) -> "Calibration":
        return cls.parse(read_versioned(Path(path), FORMAT), path)

    def save(self, path: str | Path) -> None:
        write_new(Path(path), self.model_dump_json().encode() + b"\n")

    def arm(self, bundle: Bundle) -> Array:
        """The parameters as a vector, once they are known to belong to `bundle`."""
        if self.bundle_id != bundle.id:
            raise PosecError(
                f"the calibration was made with another bundle ({self.bundle_name}, {self.bundle_id}), "
                f"not with {bundle.name} ({bundle.id}). Calibrate again"
            )
        weights, names = self.weights, bundle.robot.family.names
        whole = weights.shape == (len(bundle.base_arms),) and (weights >= 0).all() and np.isclose(weights.sum(), 1)
        if not whole or {*self.parameters} != {*names} or {*self.uncertainty} != {*names}:
            raise PosecError("the calibration is damaged: its weights or parameters do not suit its bundle")
        return bundle.robot.family.arm(self.parameters)


def motionless(bundle: Bundle, samples: Samples) -> np.ndarray:
    # In position mode, a probe of one control step may ask for less than the usual least.
    asked = np.inf if bundle.robot.effort else np.abs(bundle.manifest.probes).max()
    return np.ptp(samples.angles, axis=-2).max(-1) < min(_LEAST_MOTION, asked / 4)


def misfit(bundle: Bundle, found: Estimate) -> np.ndarray:
    return ~((found.residual <= bundle.manifest.trust.max_residual) & (found.used >= _LEAST_USED))


def outside(bundle: Bundle, found: Estimate) -> np.ndarray:
    """Which parameters (..., P) lie beyond the family by more than their uncertainty can excuse."""
    # The network knows only the simulator's motion, so it gets more room than the geometric fit.
    return np.abs(found.unit) > np.where(bundle.robot.family.geometric, 1.04, 1.1) + 2.5 * found.deviation
