"""A configuration, resolved against the arm's model."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from posec.model.config import Config
from posec.model.family import Family
from posec.model.kinematics import Chain, Link, length
from posec.model.layout import Layout
from posec.model.parameters import Parameter, TrackerOffset, TrackerRotation
from posec.schema import Array, Record, Vector


class Robot(Record):
    """All that control knows of the arm before calibration.

    `inertia` is each joint's inertia at the start pose, `least_inertia` is the least that its motor
    feels in any pose of any arm, and `friction` is the family's greatest dry friction.
    """

    config: Config
    links: list[Link]
    parameters: list[Parameter]
    gravity: Vector
    inertia: list[float]
    least_inertia: list[float]
    friction: list[float]

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        sizes = {len(self.links) - 1, len(self.inertia), len(self.least_inertia), len(self.friction)}
        if sizes != {len(self.joints)}:
            raise ValueError(f"links, inertia and friction do not describe {len(self.joints)} joints")
        return self

    @cached_property
    def family(self) -> Family:
        return Family(self.parameters, self.config)

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.links, self.parameters, self.config.arm.tool_axis)

    @cached_property
    def layout(self) -> Layout:
        control, has_object = self.config.control, self.config.task.object is not None
        # What a torque does depends on the arm's pose, so a policy that gives torques always sees the joints.
        sees_joints = control.frame == "base" or control.mode == "effort"
        return Layout(len(self.joints), has_object, sees_joints, control.frame == "task")

    @cached_property
    def start(self) -> Array:
        return np.array(self.config.arm.start)

    @cached_property
    def torque_scale(self) -> Array:
        """The torques that a full action asks for in effort mode."""
        return np.array(self.config.control.torque or self.config.limits.torque)

    @cached_property
    def gains(self) -> Array:
        """The stiffness and damping (2, n) with which the driver follows targets in position mode."""
        return np.array([self.config.control.stiffness, self.config.control.damping], float)

    @cached_property
    def ranges(self) -> Array:
        """The joints' hard stops (2, n), infinite for a continuous joint."""
        return np.array([link.range or (-np.inf, np.inf) for link in self.links[:-1]]).T

    @cached_property
    def payload_torque(self) -> Array:
        """About the most torque (n,) that the family's heaviest payload takes, from the start pose."""
        kinematics = self.chain.of(self.family.cautious)
        return np.abs(kinematics.load_torque(self.start, np.array(self.gravity))) * self.family.greatest.payload

    @cached_property
    def levers(self) -> Array:
        """How far the hand moves for each unit that a joint does, (n,), at the start pose."""
        kinematics = self.chain.of(self.family.cautious)
        return length(kinematics.jacobian(kinematics.frames(self.start))[:3].T)

    @cached_property
    def upright(self) -> Array:
        """The hand's axes at the start pose, as rows."""
        kinematics = self.chain.of(self.family.center)
        return kinematics.frames(self.start + kinematics.encoder_offsets)[-1][:3, :3].T

    @cached_property
    def finds_tracker(self) -> bool:
        """Whether the tracker may stand anywhere. Policies that steer by it need it where they were trained."""
        placing = self.family.of_kind(TrackerOffset, TrackerRotation).sum()
        return bool(placing == 6 and not self.config.sensors.track_hand)

    @property
    def joints(self) -> list[str]:
        return self.config.arm.joints

    @property
    def period(self) -> float:
        return 1 / self.config.control.rate

    @property
    def longest_delay(self) -> float:
        """The longest time that a command takes to reach the motors."""
        return self.config.control.command_delay[1] + float(self.family.greatest.delay)

    @property
    def highest_table(self) -> float:
        return self.config.task.table + float(self.family.greatest.table_rise)

    def steps(self, seconds: float) -> int:
        return round(seconds * self.config.control.rate)

    def miss(self, observation: Array) -> Array:
        """Distance to the goal: the object's, in the plane, or the hand's where the task has no object."""
        layout = self.layout
        goal = observation[..., layout.goal]
        if layout.has_object:
            return length((observation[..., layout.object] - goal)[..., :2])
        return length(observation[..., layout.hand] - goal)
