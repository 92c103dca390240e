"""The arms that a bundle is trained for, as a box of parameters."""

from collections.abc import Mapping, Sequence

import numpy as np

from posec.config import FACTORS, MAX_PARAMETERS, Config, Kind
from posec.errors import PosecError, unknown
from posec.schema import Array, Record

SENSING = ("encoder_offset", "tracker_offset", "tracker_rotation")
GEOMETRY = ("length", "tool", *SENSING)
_PER_JOINT = (*FACTORS, "encoder_offset")
_UNITS = {"payload": "kg", "delay": "s", "encoder_offset": "rad", "tracker_rotation": "rad"}


class Parameter(Record):
    """One unknown number. `index` is its joint or axis, and `nominal` its value in the arm's model."""

    name: str
    kind: Kind
    low: float
    high: float
    nominal: float
    index: int = 0

    @property
    def unit(self) -> str:
        return "x" if self.kind in FACTORS else _UNITS.get(self.kind, "m")


def expand(config: Config, link_lengths: Sequence[float]) -> list[Parameter]:
    """List the family's parameters, one for each joint or axis where an entry names none."""
    parameters = []
    for name, entry in config.family.items():
        takes = "joint" if entry.kind in (*_PER_JOINT, "length") else "axis" if entry.kind in SENSING else None
        for key in ("joint", "axis"):
            if getattr(entry, key) and key != takes:
                raise PosecError(f"family.{name}: a {entry.kind} takes no `{key}`")
        targets = config.arm.joints if takes == "joint" else ["x", "y", "z"]
        if chosen := entry.joint or entry.axis:
            indices = {name: targets.index(chosen)}
        elif takes:
            indices = {f"{name}_{target}": i for i, target in enumerate(targets)}
        else:
            indices = {name: 0}
        for full_name, index in indices.items():
            nominal = link_lengths[index] if entry.kind == "length" else float(entry.kind in FACTORS)
            if entry.kind == "length" and nominal < 1e-6:
                raise PosecError(f"family.{name}: {entry.joint} sits on the joint before it, so has no length")
            nominal = nominal if entry.nominal is None else entry.nominal
            low, high = entry.range
            parameters.append(
                Parameter(name=full_name, kind=entry.kind, low=low, high=high, nominal=nominal, index=index)
            )
    if len(parameters) > MAX_PARAMETERS:
        raise PosecError(f"family: {len(parameters)} parameters are more than the limit of {MAX_PARAMETERS}")
    return parameters


class Family:
    """An arm is a vector (P,) of parameter values. In unit coordinates the family spans -1 to 1."""

    def __init__(self, parameters: Sequence[Parameter], config: Config) -> None:
        self.parameters = parameters
        self.names = [p.name for p in parameters]
        self.nominal = np.array([p.nominal for p in parameters])
        # Factors are spread evenly in their logarithm: half is as likely as double.
        self._log = self.of_kind(*FACTORS)
        low, high = (self._linear(np.array([getattr(p, end) for p in parameters])) for end in ("low", "high"))
        self._middle, self._half = (high + low) / 2, (high - low) / 2
        self.center = self.from_unit(np.zeros(len(parameters)))
        self.geometric = self.of_kind(*GEOMETRY)
        # Sensing errors are corrected in the observation, so base policies differ only in the rest.
        self.physical = ~self.of_kind(*SENSING)
        rule = config.reachable
        self._summed = [self._position(name, "reachable.sum") for name in rule.sum] if rule else []
        self._above = rule.above if rule else -1.0

    def __len__(self) -> int:
        return len(self.names)

    def of_kind(self, *kinds: str) -> np.ndarray:
        return np.array([p.kind in kinds for p in self.parameters])

    def arm(self, values: Mapping[str, float]) -> Array:
        """The arm with these named values, and the middle of the family for the rest."""
        arm = self.center.copy()
        for name, value in values.items():
            arm[self._position(name, "arm")] = value
        return arm

    def named(self, arm: Array) -> dict[str, float]:
        return dict(zip(self.names, arm.tolist(), strict=True))

    def to_unit(self, arms: Array) -> Array:
        return (self._linear(arms) - self._middle) / self._half

    def from_unit(self, unit: Array) -> Array:
        linear = self._middle + self._half * unit
        return np.where(self._log, np.exp(linear * self._log), linear)

    def unit_size(self, arms: Array) -> Array:
        """How much each parameter changes for one step in unit coordinates, near `arms`."""
        return self._half * np.where(self._log, arms, 1)

    def reachable(self, arms: Array) -> np.ndarray:
        return arms[..., self._summed].sum(-1) > self._above

    def draw(self, rng: np.random.Generator, count: int, reachable: bool = False) -> Array:
        """Random arms (count, P). With `reachable`, draw until there are `count` reachable ones, and keep those."""
        arms = self.from_unit(rng.uniform(-1, 1, (count * (20 if reachable else 1) + 200 * reachable, len(self))))
        if reachable:
            arms = arms[self.reachable(arms)]
        if len(arms) < count:
            raise PosecError("reachable: fewer than one arm in twenty passes this rule")
        return arms[:count]

    def _linear(self, arms: Array) -> Array:
        return np.where(self._log, np.log(np.where(self._log, arms, 1)), arms)

    def _position(self, name: str, key: str) -> int:
        if name not in self.names:
            raise PosecError(f"{key}: {unknown('parameter', name, self.names)}")
        return self.names.index(name)
