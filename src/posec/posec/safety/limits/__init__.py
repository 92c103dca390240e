"""What every limit has in common. Each gives linear constraints on the command, and the filter solves them together."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from posec.model.kinematics import Kinematics
from posec.model.robot import Robot
from posec.schema import Array

ROUNDING = 1e-6  # rad: targets keep this far inside a limit, so that they are still inside as float32
_RETURN = 0.01  # m in one step


@dataclass
class Situation:
    """The arms (..., n) for which a command is wanted, and the seconds for which it holds.

    The driver's setpoint goes to a target from `origin`, if that is known. `outermost` is the pose that targets may go
    as far out as, for an arm that began outside its position limits.
    A torque is sent with `gravity` added, `elapsed` seconds after the `previous` such sum.
    `braking` (...) marks the arms that have been stopped and are not yet still.
    `close` marks the body's gaps that some pass of the filter has had to look after. Every later pass does so too.
    """

    kinematics: Kinematics
    angles: Array
    velocities: Array
    duration: float
    origin: Array | None = None
    outermost: Array | None = None
    gravity: Array | float = 0
    previous: Array | None = None
    elapsed: float = np.inf
    braking: np.ndarray | None = None
    close: np.ndarray | bool = False

    @cached_property
    def hand_and_jacobian(self) -> tuple[Array, Array]:
        frames = self.kinematics.frames(self.angles)
        return frames[-1][..., :3, 3], self.kinematics.jacobian(frames)[..., :3, :]


class Constraint(NamedTuple):
    """`low <= rows @ command <= high`, with rows (..., m, n). Without rows, it bounds each joint's own command.

    One that `yields` is given up where the others cannot be met with it. `cost` weighs a change of
    `rows @ command`, so that meeting one row disturbs the other rows little.
    """

    low: Array
    high: Array
    rows: Array | None = None
    yields: bool = False
    cost: float = 0


class Limit:
    """A limit that has no say in one of the two modes leaves that method as it is."""

    def __init__(self, robot: Robot, slowed: float) -> None:
        self.robot, self.limits, self.slowed = robot, robot.config.limits, slowed

    def begin(self, angles: Array) -> None:
        """The guard begins a move here, which may be outside the limit."""

    def follow(self, angles: Array) -> None:
        """The move has come this far."""

    def shorten(self, targets: Array, arms: Situation) -> Array:
        """Targets in the same direction that ask no more than the limit gives. The filter aims at these."""
        return targets

    def targets(self, near: Array, arms: Situation) -> Constraint | None:
        """The constraint in position mode. One that is not linear is exact at the command `near`."""
        return None

    def torques(self, near: Array, arms: Situation) -> Constraint | None:
        """The constraint in effort mode."""
        return None

    def excess(self, kinematics: Kinematics, angles: Array, velocities: Array) -> Array:
        """How far measured arms are past the limit, (..., len(breaches)). Above 1, they are stopped."""
        return angles[..., :0]

    def breaches(self) -> list[str]:
        """What each entry of `excess` means, in words."""
        return []


def least_widening(gaps: Array, room: Array) -> Array:
    """Under targets, a gap may close by its `room`. One that is overshot is sent back, by more than a soft arm sags."""
    return np.where(gaps < 0, np.minimum(-gaps, _RETURN), -room)
