"""What the sensors gave while the arm was probed."""

from typing import Self

import numpy as np
from pydantic import model_validator

from posec.robot import Robot
from posec.schema import Array, Numbers, Record


class Samples(Record):
    """Times are seconds from the first probe. Values may have leading dimensions, one entry for each arm.

    `speed` below 1 means that the probes were slowed down, and `even` that their steps came on time.
    """

    joint_times: Numbers
    angles: Numbers
    velocities: Numbers
    pose_times: Numbers
    hands: Numbers
    speed: float = 1
    even: bool = True

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        joints = self.angles.shape == self.velocities.shape and self.angles.shape[-2:-1] == self.joint_times.shape
        if not joints or self.hands.shape[-2:] != (*self.pose_times.shape, 3):
            raise ValueError("times and values differ in number")
        return self

    @classmethod
    def at_control_rate(cls, robot: Robot, observations: Array) -> "Samples":
        """From observations (..., T, size): one before the first probe, and one after each step."""
        layout, times = robot.layout, np.arange(observations.shape[-2]) * robot.period
        return cls(
            joint_times=times,
            angles=observations[..., layout.angles],
            velocities=observations[..., layout.velocities],
            pose_times=times,
            hands=observations[..., layout.hand],
        )

    def of_arms(self, rows: slice) -> "Samples":
        return self.model_copy(update={key: getattr(self, key)[rows] for key in ("angles", "velocities", "hands")})

    def joints_at(self, times: Array) -> tuple[Array, Array]:
        """Angles and velocities (..., K, n) at `times` (..., K), from the cubic through both."""
        known = self.joint_times
        times = np.broadcast_to(times, (*self.angles.shape[:-2], times.shape[-1])).clip(known[0], known[-1])
        index = (np.searchsorted(known, times, side="right") - 1).clip(0, len(known) - 2)[..., None]
        span = known[index + 1] - known[index]
        s = (times[..., None] - known[index]) / span
        q0, q1, v0, v1 = (
            np.take_along_axis(values, index + ahead, axis=-2)
            for values in (self.angles, self.velocities)
            for ahead in (0, 1)
        )
        slope = (q1 - q0) / span
        square, cube = 3 * slope - 2 * v0 - v1, v0 + v1 - 2 * slope
        return q0 + span * s * (v0 + s * (square + s * cube)), v0 + s * (2 * square + 3 * s * cube)
