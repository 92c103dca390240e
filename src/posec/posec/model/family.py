"""The arms that a bundle is trained for, as a box of parameters."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product

import numpy as np

from posec.errors import PosecError, unknown
from posec.model.config import MAX_PARAMETERS, Config
from posec.model.parameters import KINDS, Effects, Kind, Parameter, TrackerRotation
from posec.schema import Array


def expand(config: Config, link_lengths: Sequence[float]) -> list[Parameter]:
    """List the family's parameters, one for each joint or axis where an entry names none."""
    parameters = []
    for name, entry in config.family.items():
        kind = KINDS[entry.kind]
        choices, chosen = {"joint": config.arm.joints, "axis": "xyz"}, {"joint": entry.joint, "axis": entry.axis}
        for key, value in chosen.items():
            if value and key not in kind.takes:
                raise PosecError(f"family.{name}: a {entry.kind} takes no `{key}`")
        for index, targets in enumerate(product(*(choices[key] for key in kind.takes))):
            pairs = list(zip(kind.takes, targets, strict=True))
            if any(chosen[key] not in (None, target) for key, target in pairs):
                continue
            full_name = "_".join([name, *(target for key, target in pairs if not chosen[key])])
            try:
                nominal = kind.nominal(config, link_lengths, index)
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
        self.geometric = np.array([p.behaviour.found_from == "hand" for p in parameters])
        self.dynamic = np.array([p.behaviour.found_from == "motion" for p in parameters])
        self.free = np.array([p.behaviour.free for p in parameters])
        self.minor = np.array([p.behaviour.minor for p in parameters])
        self.physical = np.array([p.behaviour.physical for p in parameters])
        self.towards_caution = np.array([p.behaviour.cautious for p in parameters], float)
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
        """What an uncalibrated arm is taken for: the softest one, with the longest tool over the highest table."""
        return self.from_unit(self.towards_caution)

    def assumed(self, arms: Array | None) -> Array:
        """What calibration found, if there has been one."""
        return self.cautious if arms is None else arms

    def safest(self, unit: Array, deviation: Array, side: int = 1) -> Array:
        """The safest arms (..., P) to assume, of those that an estimate allows. A `side` of -1 gives the other end."""
        towards = side * self.towards_caution
        left = (1 - unit * towards).clip(0)
        room = left.clip(max=2 * deviation)
        return self.from_unit(unit + towards * room)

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

    def errors(self, estimates: Array, arms: Array) -> Array:
        """Estimates less the truth, (..., P). Two rotation vectors a whole turn apart are the same rotation."""
        errors, turn = estimates - arms, self.of_kind(TrackerRotation)
        if turn.sum() == 3:
            true = arms[..., turn]
            other = errors[..., turn] + 2 * np.pi * true / np.maximum(
                np.linalg.norm(true, axis=-1, keepdims=True), 1e-9
            )
            nearer = (other**2).sum(-1, keepdims=True) < (errors[..., turn] ** 2).sum(-1, keepdims=True)
            plain = errors[..., turn]
            least = np.where(nearer, other, plain)
            errors[..., turn] = least
        return errors

    def reachable(self, arms: Array) -> np.ndarray:
        return arms[..., self._summed].sum(-1) > self._above

    def draw(self, rng: np.random.Generator, count: int, reachable: bool = False, edges: float = 0) -> Array:
        """Random arms (count, P). With `reachable`, draw until there are `count` reachable ones, and keep those.

        `edges`, from 0 to 1, crowds them towards the ends of each range.
        """
        unit = rng.uniform(-1, 1, (count * (20 if reachable else 1) + 200 * reachable, len(self)))
        arms = self.from_unit(unit + edges * (np.sin(np.pi / 2 * unit) - unit))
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
