"""What the sensors gave while the arm was moved. It is calibration's only input."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from posec.calibration.stated import Stated
from posec.control.modes import mode_of
from posec.model.robot import Robot
from posec.schema import Array, Numbers, Record
from posec.sensing.joints import joints_between

EVEN_TIMING = 0.012  # s by which a step or a joint state may be off its beat
_COMPARISON_TIME = 0.1  # s over which velocities are summed and compared with the angles
_CLEAR_MOTION = 0.002  # rad in that time


def sent_fields(robot: Robot, times: Array, sent: Array) -> dict[str, Any]:
    """The fields of a recording that hold what this robot's driver was sent."""
    if mode_of(robot).sends == "targets":
        return {"targets": sent, "target_times": times}
    return {"torques": sent, "torque_times": times}


class Detour(Record):
    """Of so many `moves`, some were `replaced`. That leaves an `error` (m) at the tip, in place of the `usual`."""

    replaced: int
    moves: int
    error: float
    usual: float


class Recording(Record):
    """Times are seconds from the first probe. Values may have leading dimensions, one entry for each arm.

    `speed` below 1 means that the probes were slowed down, and `even` that their steps came on time.
    `commands` (T, n) were asked for, one each control period, by the bundle whose id is `bundle_id`.
    `hands` (K, 3) and any `orientations` (K, 3, 3) are the tracker's. If the poses are `still`, each was taken at rest,
    at the angles of its own row. They are in the `frame` that is named, or else in the base's.
    The driver was sent `targets` (S, n) at `target_times` or, in effort mode, `torques` (S, n) at `torque_times`.
    Those torques leave gravity out. `efforts` are the joint torques that the driver reports.
    `scene` (2, 3) is where the tracker saw object and goal, and at the angles `touch` the tool met the table.
    `objects` (L, 3) are the object's poses at `object_times`. While they stay the same, the tracker stood still.
    """

    joint_times: Numbers
    angles: Numbers
    velocities: Numbers
    pose_times: Numbers
    hands: Annotated[Numbers, AfterValidator(lambda hands: hands if hands.size else np.zeros((0, 3)))]
    speed: float = 1
    even: bool = True
    velocities_derived: bool = False
    joints: list[str] | None = None
    commands: Numbers | None = None
    bundle_id: str | None = None
    orientations: Numbers | None = None
    still: bool = False
    frame: str = ""
    targets: Numbers | None = None
    target_times: Numbers | None = None
    torques: Numbers | None = None
    torque_times: Numbers | None = None
    efforts: Numbers | None = None
    scene: Numbers | None = None
    object_times: Numbers | None = None
    objects: Numbers | None = None
    touch: Numbers | None = None
    detour: Detour | None = None
    stated: Stated = Field(default_factory=Stated)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        alike = self.angles.shape == self.velocities.shape and self.angles.shape[-2:-1] == self.joint_times.shape
        if not alike or self.hands.shape[-2:] != (*self.pose_times.shape, 3) or self.joint_times.size < 2:
            raise ValueError("times and values differ in number")
        if not ((np.diff(self.joint_times) > 0).all() and np.isfinite([*self.joint_times, *self.pose_times]).all()):
            raise ValueError("times must be finite, and those of the joints must rise")
        if not 0 < self.speed <= 1:
            raise ValueError("`speed` must be above 0, and at most 1")
        *arms, _, joints = self.angles.shape
        shapes = {"efforts": self.angles.shape[-2:], "scene": (2, 3), "touch": (joints,)}
        shapes["objects"] = (-1 if self.object_times is None else self.object_times.size, 3)
        for key, times in {"targets": self.target_times, "torques": self.torque_times}.items():
            shapes[key] = (-1 if times is None else times.size, joints)
        for key, shape in shapes.items():
            if (values := getattr(self, key)) is not None and values.shape != (*arms, *shape):
                raise ValueError(f"`{key}` has the wrong shape")
            if values is not None and not np.isfinite(values).all():
                raise ValueError(f"`{key}` must be finite")
        return self

    @classmethod
    def at_control_rate(cls, robot: Robot, observations: Array, commands: Array, sent: Array) -> Self:
        """From observations (..., T + 1, size): one before the first step, and one after each."""
        layout, times = robot.layout, np.arange(observations.shape[-2]) * robot.period
        scene = (
            np.stack([observations[..., layout.object], observations[..., layout.goal]], -2)
            if layout.has_object
            else None
        )
        return cls(
            joint_times=times,
            angles=observations[..., layout.angles],
            velocities=observations[..., layout.velocities],
            pose_times=times,
            hands=observations[..., layout.hand],
            joints=robot.joints,
            commands=commands,
            scene=None if scene is None else np.median(scene, axis=-3),
            **sent_fields(robot, times[:-1], sent),
        )

    @property
    def sent(self) -> tuple[Array, Array] | None:
        """When the driver was sent something, and what. Older recordings may not say."""
        for times, values in (self.target_times, self.targets), (self.torque_times, self.torques):
            if times is not None and values is not None:
                return times, values
        return None

    def of_arms(self, rows: slice | int) -> Self:
        parts = {key: getattr(self, key) for key in ("angles", "velocities", "hands", "targets", "torques", "scene")}
        return self.model_copy(update={key: part[rows] for key, part in parts.items() if part is not None})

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
