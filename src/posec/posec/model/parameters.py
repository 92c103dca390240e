"""The kinds of parameter in which the arms of a family differ: one class for each."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, override

import numpy as np
from pydantic import AfterValidator

from posec.errors import unknown
from posec.schema import Array, Record

if TYPE_CHECKING:
    from posec.model.config import Config

LONGEST_DELAY = 1.0  # s


class Effects:
    """How arms (..., P) differ from their model. Each kind of parameter writes its own part.

    `lengthening` (..., n + 1) moves each joint, and then the hand, outwards. The four factors are (..., n).
    `joint_shifts` and `joint_tilts` (..., 3n) are in each joint's own frame, and `marker_offset` is in the tool's.
    """

    def __init__(self, parameters: Sequence["Parameter"], joints: int, arms: Array) -> None:
        rows = arms.shape[:-1]
        self.lengthening, self.encoder_offsets = np.zeros((*rows, joints + 1)), np.zeros((*rows, joints))
        self.tracker_offset, self.tracker_rotation, self.marker_offset = np.zeros((3, *rows, 3))
        self.joint_shifts, self.joint_tilts = np.zeros((2, *rows, 3 * joints))
        self.mass, self.damping, self.friction, self.gain = np.ones((4, *rows, joints))
        self.payload, self.delay, self.table_rise, self.tracker_scale = (np.zeros(rows) for _ in range(4))
        self.servo_gain = np.ones(rows)
        for column, parameter in enumerate(parameters):
            parameter.behaviour.apply(self, parameter, arms[..., column])


class Kind:
    """A kind is found from the tracked `hand` through the kinematics, from the joints' `motion`, or from the `scene`.

    A kind that is not `physical` is an error of sensing. The observation is corrected for it, so policies ignore it.
    A `free` kind may have any value, and its range only says what the simulator draws. `cautious` is the value, in
    unit coordinates, that is safest to assume before calibration. A `minor` kind's many entries are reported as one.
    `changes` names the kind's part of `Effects`.
    """

    unit: ClassVar[str] = "m"
    takes: ClassVar[tuple[Literal["joint", "axis"], ...]] = ()
    found_from: ClassVar[Literal["hand", "motion", "scene"]] = "motion"
    changes: ClassVar[str]
    physical: ClassVar[bool] = True
    free: ClassVar[bool] = False
    minor: ClassVar[bool] = False
    cautious: ClassVar[float] = 0
    logarithmic: ClassVar[bool] = False
    least: ClassVar[float] = 0

    def flaw(self, low: float, high: float, joint: str | None) -> str | None:
        """What is wrong with a family's entry of this kind, if anything is."""
        return "range cannot be negative" if low < self.least else None

    def nominal(self, config: "Config", link_lengths: Sequence[float], index: int) -> float:
        """The value that the arm's model stands for."""
        return 0

    def apply(self, effects: Effects, parameter: "Parameter", values: Array) -> None:
        self.part(effects, parameter)[...] += values

    def part(self, effects: Effects, parameter: "Parameter") -> Array:
        """A view (...) of what `parameter` changes."""
        return getattr(effects, self.changes)[(..., parameter.index) if self.takes else ...]


class Length(Kind):
    takes, found_from = ("joint",), "hand"

    @override
    def flaw(self, low: float, high: float, joint: str | None) -> str | None:
        if low <= 0:
            return "range must be above zero"
        return None if joint else "needs `joint`: the joint at the far end of the link"

    @override
    def nominal(self, config: "Config", link_lengths: Sequence[float], index: int) -> float:
        if link_lengths[index] < 1e-6:
            raise ValueError("its joint sits on the joint before it, so has no length")
        return link_lengths[index]

    @override
    def apply(self, effects: Effects, parameter: "Parameter", values: Array) -> None:
        effects.lengthening[..., parameter.index] += values - parameter.nominal


class Tool(Kind):
    found_from, cautious = "hand", 1

    @override
    def apply(self, effects: Effects, parameter: "Parameter", values: Array) -> None:
        effects.lengthening[..., -1] += values - parameter.nominal


class Table(Kind):
    """The table's height in the frame of the arm's base."""

    found_from, cautious, least = "scene", 1, -np.inf

    @override
    def nominal(self, config: "Config", link_lengths: Sequence[float], index: int) -> float:
        return config.task.table

    @override
    def apply(self, effects: Effects, parameter: "Parameter", values: Array) -> None:
        effects.table_rise += values - parameter.nominal


class Payload(Kind):
    unit, changes = "kg", "payload"


class Delay(Kind):
    """From a command to the motors. It includes the lag of a robot's own position servo."""

    unit, changes = "s", "delay"

    @override
    def flaw(self, low: float, high: float, joint: str | None) -> str | None:
        too_long = f"can be {LONGEST_DELAY:g} s at most. Is it in milliseconds?"
        return too_long if high > LONGEST_DELAY else super().flaw(low, high, joint)


class _Factor(Kind):
    """Spread evenly in its logarithm: half is as likely as double."""

    unit, logarithmic = "x", True
    takes: ClassVar[tuple[Literal["joint", "axis"], ...]] = ("joint",)

    @override
    def flaw(self, low: float, high: float, joint: str | None) -> str | None:
        return "range must be above zero" if low <= 0 else None

    @override
    def nominal(self, config: "Config", link_lengths: Sequence[float], index: int) -> float:
        return 1

    @override
    def apply(self, effects: Effects, parameter: "Parameter", values: Array) -> None:
        self.part(effects, parameter)[...] *= values


class Mass(_Factor):
    changes = "mass"


class Damping(_Factor):
    changes = "damping"


class Friction(_Factor):
    changes = "friction"


class Gain(_Factor):
    changes = "gain"


class ServoGain(_Factor):
    """All of a position driver's gains at once: from soft impedance to a stiff servo."""

    takes, changes, cautious = (), "servo_gain", -1


class _SensingError(Kind):
    found_from, physical, least = "hand", False, -np.inf


class EncoderOffset(_SensingError):
    unit, takes, changes = "rad", ("joint",), "encoder_offsets"


class JointShift(_SensingError):
    takes, changes, minor = ("joint", "axis"), "joint_shifts", True


class JointTilt(_SensingError):
    unit, takes, changes, minor = "rad", ("joint", "axis"), "joint_tilts", True


class MarkerOffset(_SensingError):
    """From the tool's tip to the hand's marker. The z axis is the tool's."""

    takes, changes, free = ("axis",), "marker_offset", True


class TrackerOffset(_SensingError):
    takes, changes, free = ("axis",), "tracker_offset", True


class TrackerRotation(_SensingError):
    unit, takes, changes, free = "rad", ("axis",), "tracker_rotation", True


class TrackerScale(_SensingError):
    """The share by which the tracker's distances are too long."""

    unit, changes = "x", "tracker_scale"


KINDS: dict[str, Kind] = {
    "length": Length(),
    "tool": Tool(),
    "table": Table(),
    "mass": Mass(),
    "payload": Payload(),
    "damping": Damping(),
    "friction": Friction(),
    "gain": Gain(),
    "servo_gain": ServoGain(),
    "delay": Delay(),
    "encoder_offset": EncoderOffset(),
    "joint_shift": JointShift(),
    "joint_tilt": JointTilt(),
    "marker_offset": MarkerOffset(),
    "tracker_offset": TrackerOffset(),
    "tracker_rotation": TrackerRotation(),
    "tracker_scale": TrackerScale(),
}


def _known_kind(name: str) -> str:
    if name not in KINDS:
        raise ValueError(unknown("kind", name, KINDS))
    return name


type KindName = Annotated[str, AfterValidator(_known_kind)]


class Parameter(Record):
    """One unknown number. `index` is its joint, its axis, or 3 * joint + axis. The model has the `nominal` one."""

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
