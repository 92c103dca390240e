"""What a bundle is trained for: an arm, its family and a task. Units are SI, and angles are radians."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from posec.errors import unknown
from posec.model.parameters import KINDS, KindName
from posec.model.shapes import MAX_CAPSULES, Capsule, Obstacles
from posec.schema import NonNegative, Positive, Range, Record, Seconds, Vector

MAX_JOINTS = 12
MAX_PARAMETERS = 160
type PerJoint = Annotated[list[float], Field(max_length=MAX_JOINTS)]
type PositivePerJoint = Annotated[list[Positive], Field(max_length=MAX_JOINTS)]
type NonNegativePerJoint = Annotated[list[NonNegative], Field(max_length=MAX_JOINTS)]


class Arm(Record):
    """`body` covers the links, without the tool. `surroundings` are the parts of the robot that the arm cannot move.

    `never_touch` lists pairs of links whose capsules can meet, although the links cannot.
    """

    joints: Annotated[list[str], Field(min_length=1, max_length=MAX_JOINTS)]
    hand: str
    hand_offset: Vector = (0, 0, 0)
    tool_axis: Vector = (0, 0, 1)
    tool_radius: Positive | None = None
    start: PerJoint
    armature: NonNegativePerJoint | None = None
    damping: NonNegativePerJoint | None = None
    friction: NonNegativePerJoint | None = None
    body: Annotated[tuple[Capsule, ...], Field(max_length=MAX_CAPSULES)] = ()
    never_touch: tuple[tuple[str, str], ...] = ()
    surroundings: Obstacles = Field(default_factory=dict)


class Control(Record):
    mode: Literal["position", "effort"] = "position"
    rate: Annotated[float, Field(ge=2, le=200)] = 10
    timestep: Annotated[float, Field(ge=1e-4, le=0.02)] = 0.01
    command_delay: Seconds = (0, 0.01)
    torque: PositivePerJoint | None = None
    stiffness: PositivePerJoint | None = None
    damping: PositivePerJoint | None = None
    hand_speed: Positive = 0.25
    keep_orientation: bool = False
    frame: Literal["base", "task"] = "base"


class Limits(Record):
    """A limit that is left out is not enforced."""

    torque: PositivePerJoint
    torque_rate: Positive | None = None
    lower: PerJoint | None = None
    upper: PerJoint | None = None
    speed: PositivePerJoint | None = None
    acceleration: Positive | None = None
    workspace: tuple[Range, Range, Range] | None = None


class WorstTracker(Record):
    """The poorest tracker that the policies practise with."""

    pose_noise: NonNegative
    pose_latency: Annotated[float, Field(ge=0, le=1)]
    object_rate: Annotated[float, Field(ge=0.1)]


class Sensors(Record):
    pose_noise: NonNegative = 0.001
    pose_latency: Seconds = (0, 0.03)
    angle_noise: NonNegative = 0
    velocity_noise: NonNegative = 0
    object_rate: Annotated[float, Field(ge=0.1)] | None = None
    object_gaps: NonNegative = 0
    track_hand: bool = False
    worst: WorstTracker | None = None


class Reflex(Record):
    """The robot stops itself above min(speed, sqrt(slope * distance to `lower` or `upper`) - offset)."""

    speed: PositivePerJoint
    slope: PositivePerJoint
    offset: PerJoint
    lower: PerJoint
    upper: PerJoint


class Unknown(Record):
    """One way in which the family's arms differ. Without `joint` or `axis`, it stands for each of them."""

    kind: KindName
    range: Range
    joint: str | None = None
    axis: Literal["x", "y", "z"] | None = None
    nominal: float | None = None

    @model_validator(mode="after")
    def _possible(self) -> Self:
        low, high = self.range
        if low == high:
            raise ValueError(f"the range holds only {low:g}. Widen it, or remove this entry")
        if flaw := KINDS[self.kind].flaw(low, high, self.joint):
            raise ValueError(f"a {self.kind} {flaw}")
        return self


class Reachable(Record):
    """Arms whose parameters `sum` to no more than `above` cannot do the task."""

    sum: list[str]
    above: float


class Puck(Record):
    """It starts at an `offset` from the goal, or else at its `place` on the table, or `held` in the hand's frame."""

    shape: Literal["cylinder", "sphere"] = "cylinder"
    radius: Positive = 0.04
    height: Positive = 0.04
    mass: Range = (0.05, 0.2)
    friction: Range = (0.2, 0.6)
    rod_friction: Range | None = None
    slide_damping: Positive | None = None
    slide_armature: NonNegative = 0.04
    place: tuple[float, float] | None = None
    held: Vector | None = None
    offset: tuple[Range, Range] = ((-0.25, 0.25), (-0.25, 0.25))
    distance: Range = (0.1, 0.25)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.mass[0] <= 0 or min(*self.friction, *(self.rod_friction or ())) < 0:
            raise ValueError("mass must be above zero, and friction cannot be negative")
        if self.held and (self.place or self.slide_damping):
            raise ValueError("an object that is `held` can have no `place` and no `slide_damping`")
        return self


class Task(Record):
    kind: str
    duration: Annotated[float, Field(gt=0, le=120)]
    goal: tuple[Range, Range, Range]
    radius: Positive
    judged: Literal["end", "closest", "landing"] = "end"
    table: float = 0
    object: Puck | None = None

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.judged == "landing" and self.object is None:
            raise ValueError("a task that is judged by its landing needs an `object`")
        return self


class Probes(Record):
    count: Annotated[int, Field(ge=1, le=50)] = 5
    duration: Annotated[float, Field(gt=0, le=10)] = 1.5
    amplitude: Positive = 0.6
    clearance: NonNegative = 0.1
    sweep: Annotated[float, Field(ge=0, le=30)] = 0
    random: bool = False


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError(f"{name!r} must be one word of letters, digits, _, . and -, since it names folders")
    return name


class Config(Record):
    name: Annotated[str, AfterValidator(_plain_name)]
    arm: Arm
    control: Control = Field(default_factory=Control)
    limits: Limits
    sensors: Sensors = Field(default_factory=Sensors)
    reflex: Reflex | None = None
    family: Annotated[dict[str, Unknown], Field(min_length=1, max_length=MAX_PARAMETERS)]
    reachable: Reachable | None = None
    task: Task
    probes: Probes = Field(default_factory=Probes)

    @model_validator(mode="after")
    def _one_value_a_joint(self) -> Self:
        count = len(self.arm.joints)
        sections = {"arm": self.arm, "control": self.control, "limits": self.limits}
        for section, record in (sections | {"driver.reflex": self.reflex or ()}).items():
            for key, value in record:
                if isinstance(value, list) and len(value) != count:
                    raise ValueError(f"{section}.{key}: has {len(value)} values for {count} joints")
        for name, entry in self.family.items():
            if entry.joint not in (None, *self.arm.joints):
                raise ValueError(f"family.{name}.joint: {unknown('joint', str(entry.joint), self.arm.joints)}")
        links = dict.fromkeys(capsule.link for capsule in self.arm.body)
        for link in (link for pair in self.arm.never_touch for link in pair if link not in links):
            raise ValueError(f"arm.never_touch: {unknown('link of the body', link, links)}")
        for index, capsule in enumerate(self.arm.body):
            if capsule.joint not in (None, *self.arm.joints):
                raise ValueError(f"arm.body.{index}.joint: {unknown('joint', str(capsule.joint), self.arm.joints)}")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        control, limits = self.control, self.limits
        spans = {
            "control.rate: the period must be a whole number of timesteps": 1 / control.rate / control.timestep,
            "probes.duration: must be a whole number of control periods": self.probes.duration * control.rate,
            "task.duration: must be a whole number of control periods": self.task.duration * control.rate,
        }
        for message, steps in spans.items():
            if not math.isclose(steps, round(steps), rel_tol=1e-6):
                raise ValueError(f"{message}, and is {steps:.4g}")
        if control.mode == "position" and not (control.stiffness and control.damping and limits.speed):
            raise ValueError("position mode needs control.stiffness, control.damping and limits.speed")
        if control.frame == "task" and control.mode == "effort" and not self.task.object:
            raise ValueError("control.frame: in effort mode, `task` needs a task.object")
        if self.probes.sweep and control.mode != "position":
            raise ValueError("probes.sweep: needs position mode")
        if (limits.lower is None) != (limits.upper is None):
            raise ValueError("limits: give both `lower` and `upper`, or neither")
        if not any(self.arm.tool_axis):
            raise ValueError("arm.tool_axis: needs a direction, such as [0, 0, 1]")
        for joint, start, low, high in zip(
            self.arm.joints, self.arm.start, limits.lower or (), limits.upper or (), strict=False
        ):
            if not low <= start <= high:
                raise ValueError(f"arm.start: {joint} is {start:g}, outside its limits [{low:g}, {high:g}]")
        return self
