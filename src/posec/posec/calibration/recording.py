"""What the sensors gave while the arm was moved. It is calibration's only input."""

from typing import Self

import numpy as np
from pydantic import model_validator

from posec.model.robot import Robot
from posec.schema import Array, Numbers, Record
from posec.sensing.joints import joints_between

EVEN_TIMING = 0.012  # s by which a step or a joint state may be off its beat
_COMPARISON_TIME = 0.1  # s over which velocities are summed and compared with the angles
_CLEAR_MOTION = 0.002  # rad in that time


class Recording(Record):
    """Times are seconds from the first probe. Values may have leading dimensions, one entry for each arm.

    `speed` below 1 means that the probes were slowed down, and `even` that their steps came on time.
    `commands` (T, n) were asked for, one each control period, by the bundle whose id is `bundle_id`.
    `hands` (K, 3) and any `orientations` (K, 3, 3) are the tracker's. If the poses are `still`, each was taken at rest,
    at the angles of its own row.
    """

    joint_times: Numbers
    angles: Numbers
    velocities: Numbers
    pose_times: Numbers
    hands: Numbers
    speed: float = 1
    even: bool = True
    velocities_derived: bool = False
    joints: list[str] | None = None
    commands: Numbers | None = None
    bundle_id: str | None = None
    orientations: Numbers | None = None
    still: bool = False

    @model_validator(mode="after")
    def _whole(self) -> Self:
        joints = self.angles.shape == self.velocities.shape and self.angles.shape[-2:-1] == self.joint_times.shape
        if not joints or self.hands.shape[-2:] != (*self.pose_times.shape, 3) or self.joint_times.size < 2:
            raise ValueError("times and values differ in number")
        if not ((np.diff(self.joint_times) > 0).all() and np.isfinite([*self.joint_times, *self.pose_times]).all()):
            raise ValueError("times must be finite, and those of the joints must rise")
        if not 0 < self.speed <= 1:
            raise ValueError("`speed` must be above 0, and at most 1")
        return self

    @classmethod
    def at_control_rate(cls, robot: Robot, observations: Array, commands: Array) -> Self:
        """From observations (..., T + 1, size): one before the first of `commands`, and one after each."""
        layout, times = robot.layout, np.arange(observations.shape[-2]) * robot.period
        return cls(
            joint_times=times,
            angles=observations[..., layout.angles],
            velocities=observations[..., layout.velocities],
            pose_times=times,
            hands=observations[..., layout.hand],
            joints=robot.joints,
            commands=commands,
        )

    def of_arms(self, rows: slice | int) -> Self:
        return self.model_copy(update={key: getattr(self, key)[rows] for key in ("angles", "velocities", "hands")})

    def joints_at(self, times: Array) -> tuple[Array, Array]:
        """Angles and velocities (..., K, n) at `times` (..., K)."""
        return joints_between(self.joint_times, self.angles, self.velocities, times)

    def joints_at_poses(self, latency: Array | float) -> tuple[Array, Array]:
        return (self.angles, self.velocities) if self.still else self.joints_at(self.pose_times - latency)

    def cleaned(self) -> Self:
        """One arm's, without the poses that were missed, and with velocities that agree with the angles."""
        present = np.isfinite(self.hands).all(-1)
        changes: dict[str, object] = {"pose_times": self.pose_times[present], "hands": self.hands[present]}
        if self._velocities_contradict_angles():
            slopes = np.gradient(self.angles, self.joint_times, axis=0)
            slopes[0] = 0  # probes start from rest
            changes |= {"velocities": slopes, "velocities_derived": True}
        return self.model_copy(update=changes)

    def _velocities_contradict_angles(self) -> bool:
        spans = np.diff(self.joint_times)[:, None]
        summed = np.cumsum((self.velocities[1:] + self.velocities[:-1]) / 2 * spans, axis=0)
        stride = max(round(_COMPARISON_TIME / float(np.median(spans))), 1)
        moved, summed = (np.diff(each[::stride], axis=0) for each in (self.angles[1:], summed))
        if not len(moved):
            return False
        gap, moved, summed = (np.sqrt((each**2).mean(0)) for each in (moved - summed, moved, summed))
        return bool((gap > np.maximum(moved, summed) / 2 + _CLEAR_MOTION).any())
