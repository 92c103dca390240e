"""The whole arm stays clear of obstacles, of the table and of itself."""

from itertools import product
from typing import override

import numpy as np

from posec.model.kinematics import DAMPING, Kinematics
from posec.model.robot import Robot
from posec.safety.clearance import Clearance, Placed
from posec.safety.limits import Constraint, Limit, Situation, least_widening
from posec.safety.limits.brakes import Brakes
from posec.schema import Array

MARGIN = 0.01  # m inside a margin, at which the arm is stopped
_CLOSING = 4.0  # 1/s: the speed at which a gap may close, for each metre of it, which leaves room to stop
_MOST_CLOSED = 0.5  # of a gap, in one step
# The solver may move a sphere otherwise than was asked, so gaps that could nearly be closed get a row too.
_NEARLY, _LEAST_TRAVEL = 1.5, 0.002  # a factor, and m
_TOUCHING = 0.005  # m: parts of one arm are often near each other, which matters only below this
_COASTING = 0.1  # s for which an arm goes on as it is, whatever it is asked


class BodyLimit(Limit):
    def __init__(self, robot: Robot, slowed: float, clearance: Clearance) -> None:
        super().__init__(robot, slowed)
        self.clearance, body = clearance, clearance.space.body
        self._brakes = Brakes(robot)
        self._rate = self._brakes.rates.min()
        self._links = np.flatnonzero(np.diff(body.link_of, prepend=-1))
        things = np.concatenate([np.arange(clearance.space.solid_count), clearance.space.solid_count + self._links])
        self._things = things[things < len(clearance.space.things)]
        self._seen: tuple[Array, Placed, Array] | None = None
        self._braked: tuple[Array, Constraint | None] | None = None
        self._excused: Array | None = None

    @override
    def begin(self, angles: Array) -> None:
        """A part that begins inside a margin may stay there, or leave at the pace that is asked for."""
        gaps = self.measure(angles)[1]
        self._excused, self._braked = np.minimum(gaps, 0) if (gaps < 0).any() else None, None

    @override
    def follow(self, angles: Array) -> None:
        if self._excused is not None:
            self._excused, self._braked = np.clip(self.measure(angles)[1], self._excused, 0), None

    def measure(self, angles: Array) -> tuple[Placed, Array]:
        """The spheres and their gaps. The stop rule and each pass of the filter ask about the same angles."""
        if self._seen is None or not np.array_equal(self._seen[0], angles):
            placed = self.clearance.place(angles)
            self._seen = angles.copy(), placed, self.clearance.gaps(placed)
        return self._seen[1:]

    def nearest(self, angles: Array) -> tuple[str, str, float]:
        """One arm's least gap: the link, the thing, and its size. Obstacles count before the arm's own parts."""
        gaps = self.measure(angles)[1]
        solids = gaps[: self.clearance.space.solid_count]
        least = (gaps if gaps.min() < min(solids.min(), _TOUCHING) else solids).argmin()
        return (
            (*self.clearance.names(int(least)), float(gaps.flat[least])) if gaps.flat[least] < np.inf else ("", "", 0)
        )

    @override
    def targets(self, near: Array, arms: Situation) -> Constraint | None:
        placed, gaps = self._room(arms.angles)
        moved, share = self.clearance.place(near).points - placed.points, min(_CLOSING * arms.duration, _MOST_CLOSED)
        close = arms.close = arms.close | (share * gaps < _NEARLY * self.clearance.travel(moved) + _LEAST_TRAVEL)
        if not close.any():
            return None
        rows, widened = self.clearance.slopes(placed, pairs := _indices(close), moved)
        gaps, widening = gaps[pairs], (rows * arms.velocities[pairs[:-2]]).sum(-1)
        least = least_widening(gaps, share * (gaps + _COASTING * widening.clip(max=0)).clip(0))
        return _by_arm(pairs, close.shape[:-2], least - widened + (rows * near[pairs[:-2]]).sum(-1), rows)

    @override
    def torques(self, near: Array, arms: Situation) -> Constraint | None:
        return self.braking(arms.angles, arms.velocities)

    def braking(self, angles: Array, velocities: Array) -> Constraint | None:
        """The constraint on torques. The last one is kept, since the guard asks for it ahead of each request."""
        state = np.concatenate([angles, velocities], axis=-1)
        if self._braked is None or not np.array_equal(self._braked[0], state):
            self._braked = state, self._braking(angles, velocities)
        return self._braked[1]

    def _braking(self, angles: Array, velocities: Array) -> Constraint | None:
        placed, gaps = self._room(angles)
        moved = self.clearance.place(angles + velocities * _COASTING).points - placed.points
        close = self._rate * gaps < _NEARLY * self.clearance.travel(moved) / _COASTING
        if not close.any():
            return None
        rows, _ = self.clearance.slopes(placed, pairs := _indices(close))
        motion = (rows * velocities[pairs[:-2]]).sum(-1)
        excess = motion + self._rate * gaps[pairs].clip(0)
        if not (late := excess < 0).any():
            return None
        rows = rows / ((rows**2).sum(-1, keepdims=True) + DAMPING**2)
        least = self._brakes.along(rows, motion, excess)
        return _by_arm(tuple(index[late] for index in pairs), gaps.shape[:-2], least[late], rows[late])

    @override
    def excess(self, kinematics: Kinematics, angles: Array, velocities: Array) -> Array:
        by_link = np.minimum.reduceat(self.measure(angles)[1], self._links, axis=-1)
        return -np.minimum.reduceat(by_link, self._things, axis=-2).reshape(*angles.shape[:-1], -1) / MARGIN

    @override
    def breaches(self) -> list[str]:
        space = self.clearance.space
        things = [space.things[index] for index in self._things]
        return [f"{link} came too near {thing}" for thing, link in product(things, space.body.links)]

    def _room(self, angles: Array) -> tuple[Placed, Array]:
        placed, gaps = self.measure(angles)
        return placed, gaps if self._excused is None else gaps - self._excused


def _indices(marked: np.ndarray) -> tuple[np.ndarray, ...]:
    """Many times quicker than `nonzero`, where few of a batch's gaps are marked."""
    return np.unravel_index(np.flatnonzero(marked), marked.shape)


def _by_arm(pairs: tuple[np.ndarray, ...], arms: tuple[int, ...], least: Array, rows: Array) -> Constraint:
    """From a list of rows to as many for each arm as the arm with the most has."""
    if arms:
        owners = np.ravel_multi_index(pairs[:-2], arms)
        rank = np.arange(len(owners)) - np.searchsorted(owners, owners)
        listed, shape = (least, rows), (*arms, rank.max() + 1)
        least, rows = np.full(shape, -np.inf), np.zeros((*shape, rows.shape[-1]))
        least[*pairs[:-2], rank], rows[*pairs[:-2], rank] = listed
    return Constraint(least, np.full(least.shape, np.inf), rows)
