"""The arms that a bundle is trained for, as a box of parameters."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from posec.errors import PosecError, unknown
from posec.model.config import MAX_PARAMETERS, Config
from posec.model.parameters import KINDS, Effects, Kind, Parameter, Tool
from posec.schema import Array


def expand(config: Config, link_lengths: Sequence[float]) -> list[Parameter]:
    """List the family's parameters, one for each joint or axis where an entry names none."""
    parameters = []
    for name, entry in config.family.items():
        kind = KINDS[entry.kind]
        for key in ("joint", "axis"):
            if getattr(entry, key) and key != kind.takes:
                raise PosecError(f"family.{name}: a {entry.kind} takes no `{key}`")
        targets = config.arm.joints if kind.takes == "joint" else ["x", "y", "z"]
        if chosen := entry.joint or entry.axis:
            indices = {name: targets.index(chosen)}
        elif kind.takes:
            indices = {f"{name}_{target}": i for i, target in enumerate(targets)}
        else:
            indices = {name: 0}
        for full_name, index in indices.items():
            try:
                nominal = kind.nominal(link_lengths, index)
            except ValueError as error:
                raise PosecError(f"family.{name}: {error}") from None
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
        self._joints = len(config.arm.joints)
        self._log = np.array([p.behaviour.logarithmic for p in parameters])
        low, high = (self._linear(np.array([getattr(p, end) for p in parameters])) for end in ("low", "high"))
        self._middle, self._half = (high + low) / 2, (high - low) / 2
        self.center = self.from_unit(np.zeros(len(parameters)))
        self.geometric = np.array([p.behaviour.geometric for p in parameters])
        self.physical = np.array([p.behaviour.physical for p in parameters])
        self.least_possible = np.array([p.behaviour.least for p in parameters])
        rule = config.reachable
        self._summed = [self._position(name, "reachable.sum") for name in rule.sum] if rule else []
        self._above = rule.above if rule else -1.0

    def __len__(self) -> int:
        return len(self.names)

    def of_kind(self, *kinds: type[Kind]) -> np.ndarray:
        return np.array([isinstance(p.behaviour, kinds) for p in self.parameters])

    def effects(self, arms: Array) -> Effects:
        return Effects(self.parameters, self._joints, arms)

    @cached_property
    def greatest(self) -> Effects:
        """The effects of every parameter at the top of its range."""
        return self.effects(self.from_unit(np.ones(len(self))))

    @cached_property
    def cautious(self) -> Array:
        """What an uncalibrated arm is taken for: the middle one with the longest tool, so that none meets the table."""
        return self.from_unit(self.of_kind(Tool) * 1.0)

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
