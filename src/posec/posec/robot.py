"""A configuration, resolved against the arm's model."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from posec.config import Config
from posec.family import Family, Parameter
from posec.kinematics import Chain, Link, length
from posec.observation import Layout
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
        return Layout(len(self.joints), has_object=self.config.task.object is not None)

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

    @property
    def joints(self) -> list[str]:
        return self.config.arm.joints

    @property
    def effort(self) -> bool:
        return self.config.control.mode == "effort"

    @property
    def actions(self) -> int:
        """A base policy gives joint torques in effort mode, and the hand's velocity in position mode."""
        return len(self.joints) if self.effort else 3

    @property
    def period(self) -> float:
        return 1 / self.config.control.rate

    @property
    def longest_delay(self) -> float:
        """The longest time that a command takes to reach the motors."""
        return self.config.control.command_delay[1] + sum(p.high for p in self.parameters if p.kind == "delay")

    def steps(self, seconds: float) -> int:
        return round(seconds * self.config.control.rate)

    def miss(self, observation: Array) -> Array:
        """Distance to the goal: the object's, in the plane, or the hand's where the task has no object."""
        layout = self.layout
        goal = observation[..., layout.goal]
        if layout.has_object:
            return length((observation[..., layout.object] - goal)[..., :2])
        return length(observation[..., layout.hand] - goal)
