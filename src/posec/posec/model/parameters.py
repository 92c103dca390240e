"""The kinds of parameter in which the arms of a family differ: one class for each."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, override

import numpy as np
from pydantic import AfterValidator

from posec.errors import unknown
from posec.schema import Array, Record

LONGEST_DELAY = 1.0  # s


class Effects:
    """How arms (..., P) differ from their model. Each kind of parameter writes its own part.

    `lengthening` (..., n + 1) moves each joint, and then the hand, outwards. The four factors are (..., n).
    """

    def __init__(self, parameters: Sequence["Parameter"], joints: int, arms: Array) -> None:
        rows = arms.shape[:-1]
        self.lengthening, self.encoder_offsets = np.zeros((*rows, joints + 1)), np.zeros((*rows, joints))
        self.tracker_offset, self.tracker_rotation = np.zeros((2, *rows, 3))
        self.mass, self.damping, self.friction, self.gain = np.ones((4, *rows, joints))
        self.payload, self.delay = np.zeros(rows), np.zeros(rows)
        for column, parameter in enumerate(parameters):
            parameter.behaviour.apply(self, parameter, arms[..., column])


class Kind:
    """A `geometric` kind is fitted through the kinematics, and any other is read from the joints' motion.

    A kind that is not `physical` is an error of sensing. The observation is corrected for it, so policies ignore it.
    """

    unit: ClassVar[str] = "m"
    takes: ClassVar[Literal["joint", "axis"] | None] = None
    geometric: ClassVar[bool] = False
    physical: ClassVar[bool] = True
    logarithmic: ClassVar[bool] = False
    least: ClassVar[float] = 0

    def flaw(self, low: float, high: float, joint: str | None) -> str | None:
        """What is wrong with a family's entry of this kind, if anything is."""
        return "range cannot be negative" if low < self.least else None

    def nominal(self, link_lengths: Sequence[float], index: int) -> float:
        """The value that the arm's model stands for."""
        return 0

    def apply(self, effects: Effects, parameter: "Parameter", values: Array) -> None:
        raise NotImplementedError


class Length(Kind):
    takes, geometric = "joint", True

    @override
    def flaw(self, low: float, high: float, joint: str | None) -> str | None:
        if low <= 0:
            return "range must be above zero"
        return None if joint else "needs `joint`: the joint at the far end of the link"

    @override
    def nominal(self, link_lengths: Sequence[float], index: int) -> float:
        if link_lengths[index] < 1e-6:
            raise ValueError("its joint sits on the joint before it, so has no length")
        return link_lengths[index]

    @override
    def apply(self, effects: Effects, parameter: "Parameter", values: Array) -> None:
        effects.lengthening[..., parameter.index] += values - parameter.nominal


class Tool(Kind):
    geometric = True

    @override
    def apply(self, effects: Effects, parameter: "Parameter", values: Array) -> None:
        effects.lengthening[..., -1] += values - parameter.nominal


class Payload(Kind):
    unit = "kg"

    @override
    def apply(self, effects: Effects, parameter: "Parameter", values: Array) -> None:
        effects.payload += values


class Delay(Kind):
    unit = "s"

    @override
    def flaw(self, low: float, high: float, joint: str | None) -> str | None:
        too_long = f"can be {LONGEST_DELAY:g} s at most. Is it in milliseconds?"
        return too_long if high > LONGEST_DELAY else super().flaw(low, high, joint)

    @override
    def apply(self, effects: Effects, parameter: "Parameter", values: Array) -> None:
        effects.delay += values


class _Factor(Kind):
    """Spread evenly in its logarithm: half is as likely as double."""

    unit, takes, logarithmic = "x", "joint", True
    scales: ClassVar[str]

    @override
    def flaw(self, low: float, high: float, joint: str | None) -> str | None:
        return "range must be above zero" if low <= 0 else None

    @override
    def nominal(self, link_lengths: Sequence[float], index: int) -> float:
        return 1

    @override
    def apply(self, effects: Effects, parameter: "Parameter", values: Array) -> None:
        getattr(effects, self.scales)[..., parameter.index] *= values


class Mass(_Factor):
    scales = "mass"


class Damping(_Factor):
    scales = "damping"


class Friction(_Factor):
    scales = "friction"


class Gain(_Factor):
    scales = "gain"


class _SensingError(Kind):
    geometric, physical, least = True, False, -np.inf
    shifts: ClassVar[str]

    @override
    def apply(self, effects: Effects, parameter: "Parameter", values: Array) -> None:
        getattr(effects, self.shifts)[..., parameter.index] += values


class EncoderOffset(_SensingError):
    unit, takes, shifts = "rad", "joint", "encoder_offsets"


class TrackerOffset(_SensingError):
    takes, shifts = "axis", "tracker_offset"


class TrackerRotation(_SensingError):
    unit, takes, shifts = "rad", "axis", "tracker_rotation"


KINDS: dict[str, Kind] = {
    "length": Length(),
    "tool": Tool(),
    "mass": Mass(),
    "payload": Payload(),
    "damping": Damping(),
    "friction": Friction(),
    "gain": Gain(),
    "delay": Delay(),
    "encoder_offset": EncoderOffset(),
    "tracker_offset": TrackerOffset(),
    "tracker_rotation": TrackerRotation(),
}


def _known_kind(name: str) -> str:
    if name not in KINDS:
        raise ValueError(unknown("kind", name, KINDS))
    return name


type KindName = Annotated[str, AfterValidator(_known_kind)]


class Parameter(Record):
    """One unknown number. `index` is its joint or axis, and `nominal` its value in the arm's model."""

    name: str
    kind: KindName
    low: float
    high: float
    nominal: float
    index: int = 0

    @property
    def behaviour(self) -> Kind:
        return KINDS[self.kind]

    @property
    def unit(self) -> str:
        return self.behaviour.unit
