"""The poses that the guard would let one arm take, as a planner needs them."""

from collections.abc import Iterator

import numpy as np

from posec.model.kinematics import length
from posec.safety import SafetyFilter
from posec.schema import Array

ROOM = 0.01  # m that a path keeps beyond every margin, where its ends do
_RESOLUTION = 0.03  # m: the most that any point can move between two poses that are checked
_COARSE = 8  # poses, of which a first look checks one
_AT_ONCE = 70_000  # gaps, which still fit a processor's cache
_CALL, _SOLVE = 30_000, 200_000  # gaps that take as long as the overhead of one call, and as a step of escape


class FreeSpace:
    """Gaps (..., M) are the body's, and then the hand's to each face of the workspace.

    `bounds` (2, n) and the workspace are those that the guard allows to a move that begins at `origin`.
    `work` counts the gaps that have been computed, which stands in for a clock.
    """

    def __init__(self, limits: SafetyFilter, origin: Array) -> None:
        robot, stated = limits.robot, limits.robot.config.limits
        self.robot, self._kinematics, self.work = robot, limits.kinematics, 0
        self._clearance = limits.body and limits.body.clearance
        self._box = limits.workspace and limits.workspace.box_from(origin)
        turn = np.array([np.minimum(origin, robot.start) - np.pi, np.maximum(origin, robot.start) + np.pi])
        ranges = np.where(np.isfinite(robot.ranges), robot.ranges, turn)
        self.bounds = np.array([stated.lower, stated.upper]) if stated.lower else ranges
        # No point is farther from a joint than the links beyond it are long.
        spans = length(limits.kinematics.origins[1:, :3, 3])
        girth = self._clearance.space.body.cores.max() if self._clearance else 0
        self.levers = np.where(robot.chain.slides, 1, spans[::-1].cumsum()[::-1] + girth)
        self.least = np.minimum(ROOM, self.gaps(robot.start) - ROOM / 2)

    def gaps(self, poses: Array) -> Array:
        parts = [poses[..., :0]]
        if self._clearance:
            parts.append(self._clearance.at(poses).reshape(*poses.shape[:-1], -1))
        if self._box:
            hand = self._kinematics.hand(poses)
            parts += [hand - self._box[0], self._box[1] - hand]
        gaps = np.concatenate(parts, axis=-1)
        self.work += gaps.size + _CALL
        return gaps

    def slopes(self, pose: Array, which: np.ndarray) -> Array:
        """How the gaps that `which` (M,) marks widen with each joint."""
        self.work += _SOLVE
        rows, count = [], len(which) - 6 * bool(self._box)
        if self._clearance:
            pairs = which[:count].reshape(len(self._clearance.space.things), -1).nonzero()
            rows.append(self._clearance.slopes(self._clearance.place(pose), pairs)[0])
        if self._box:
            jacobian = self._kinematics.jacobian(self._kinematics.frames(pose))[:3]
            rows.append(np.vstack([jacobian, -jacobian])[which[count:]])
        return np.vstack(rows)

    def is_free(self, poses: Array) -> np.ndarray:
        return (self.gaps(poses) >= self.least).all(-1)

    def line(self, a: Array, b: Array) -> Array:
        """The poses to check on the way, from just after `a` up to `b`."""
        return np.linspace(a, b, int(np.abs(b - a) @ self.levers / _RESOLUTION) + 2)[1:]

    def in_chunks(self, poses: Array) -> list[Array]:
        size = max(_AT_ONCE // max(len(self.least), 1), 1)
        return [poses[first : first + size] for first in range(0, len(poses), size)]

    def checks(self, a: Array, b: Array) -> Iterator[bool]:
        """Whether each chunk of the way is free, beginning with a coarse look at the whole."""
        line = self.line(a, b)
        return (
            self.is_free(chunk).all().item() for poses in (line[::-_COARSE], line) for chunk in self.in_chunks(poses)
        )

    def describe(self, pose: Array) -> str:
        """What is most in the way at `pose`."""
        short = self.gaps(pose) - self.least
        if self._clearance and short.argmin() < len(short) - 6 * bool(self._box):
            return "{} is too near {}".format(*self._clearance.names(int(short.argmin())))
        return "the hand is outside its workspace"
