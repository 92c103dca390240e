"""Forward kinematics of a serial arm, over any leading dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posec.model.parameters import Effects, JointTilt, MarkerOffset, Parameter
from posec.schema import Array, Record, Vector

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])
DAMPING = 0.03  # m: keeps joint steps small near a singular pose
_RIDGE = DAMPING**2 * np.eye(6)


class Link(Record):
    """A joint, placed in the frame of the joint before it, and the body that it moves."""

    position: Vector
    rotation: tuple[Vector, Vector, Vector]
    axis: Vector = (0, 0, 1)
    slides: bool = False
    range: tuple[float, float] | None = None
    mass: float = 0
    center_of_mass: Vector = (0, 0, 0)


def cross(a: Array, b: Array) -> Array:
    """Several times quicker than np.cross on one row."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def length(vector: Array) -> Array:
    """Several times quicker than np.linalg.norm on short rows."""
    return np.sqrt(np.einsum("...i,...i", vector, vector))


def skew(vector: Array) -> Array:
    return cross(np.eye(3), vector[..., None, :])


def rotation_matrix(vector: Array) -> Array:
    """Rotation vectors (..., 3) to matrices (..., 3, 3)."""
    angle = np.linalg.norm(vector, axis=-1)[..., None, None] / np.pi
    k = skew(vector)
    return np.eye(3) + np.sinc(angle) * k + np.sinc(angle / 2) ** 2 / 2 * (k @ k)


def matvec(matrix: Array, vector: Array) -> Array:
    return (matrix @ vector[..., None])[..., 0]


def unexplained(torques: Array, cause: Array, least: float, most: Array | float) -> Array:
    """What is left of `torques` (..., n) after the multiple of `cause`, within bounds, that explains them best."""
    share = (torques * cause).sum(-1, keepdims=True) / ((cause**2).sum(-1, keepdims=True) + 1e-12)
    return torques - share.clip(least, most) * cause


def least_motion(jacobian: Array, motion: Array) -> Array:
    """The small joint motion (..., n) that comes closest to a hand `motion` (..., m)."""
    transposed = jacobian.swapaxes(-1, -2)
    gram = jacobian @ transposed + _RIDGE[: motion.shape[-1], : motion.shape[-1]]
    return (transposed @ np.linalg.solve(gram, motion[..., None]))[..., 0]


class Chain:
    """The geometry that all arms of a family share. `links` ends with the hand, which has no joint."""

    def __init__(self, links: Sequence[Link], parameters: Sequence[Parameter], tool_axis: Vector) -> None:
        self.joints = n = len(links) - 1
        self.axes = np.array([link.axis for link in links[:n]])
        self.slides = np.array([link.slides for link in links[:n]])
        self.any_slides = bool(self.slides.any())
        self.masses = np.array([link.mass for link in links[:n]])
        self.centers = np.array([link.center_of_mass for link in links[:n]])
        self.origins = np.tile(np.eye(4), (n + 1, 1, 1))
        self.origins[:, :3, :3] = [link.rotation for link in links]
        self.origins[:, :3, 3] = [link.position for link in links]
        # A link's transform is origin + sin(q) * first + (1 - cos(q)) * second, with q for sin(q) in a slide.
        along = self.axes * self.slides[:, None]
        about = self.axes - along
        self.screws = np.hstack([along, about])
        self._twists = twist = np.zeros((n, 4, 4))
        twist[:, :3, :3], twist[:, :3, 3] = skew(self.screws[:, 3:]), self.screws[:, :3]
        self.first = self.origins[:n] @ twist
        self.second = self.first @ twist
        self.turns = np.concatenate([part[:n, :3, :3] for part in (self.origins, self.first, self.second)], axis=1)

        self.parameters = parameters
        self.tilted, self.marked = (
            any(isinstance(p.behaviour, k) for p in parameters) for k in (JointTilt, MarkerOffset)
        )
        self.tool_axes = axes_around(np.array(tool_axis, float))
        # Where each joint, and then the hand, goes when its link or the tool is longer.
        outward = np.vstack([self.origins[:n, :3, 3], self.origins[n, :3, :3] @ tool_axis])
        spans = length(outward).clip(1e-12)
        self._outward = outward / spans[:, None]

    def motions(self, angles: Array) -> Array:
        """Each joint's own transform, (..., n, 4, 4)."""
        sine, versine = np.where(self.slides, angles, np.sin(angles)), 1 - np.cos(angles)
        return (
            np.eye(4) + sine[..., None, None] * self._twists + versine[..., None, None] * (self._twists @ self._twists)
        )

    def of(self, arms: Array) -> "Kinematics":
        """The kinematics of particular arms (..., P)."""
        effects = Effects(self.parameters, self.joints, arms)
        origins = np.broadcast_to(self.origins, (*arms.shape[:-1], *self.origins.shape)).copy()
        origins[..., :3, 3] += effects.lengthening[..., None] * self._outward
        joints, each = origins[..., :-1, :3, :], (*arms.shape[:-1], self.joints, 3)
        joints[..., 3] += matvec(joints[..., :3], effects.joint_shifts.reshape(each))
        origins[..., 0, 2, 3] -= effects.table_rise
        first, second = self.first, self.second
        if self.tilted:
            joints[..., :3] = joints[..., :3] @ rotation_matrix(effects.joint_tilts.reshape(each))
            first = origins[..., :-1, :, :] @ self._twists
            second = first @ self._twists
        turn = rotation_matrix(effects.tracker_rotation) * (1 + effects.tracker_scale[..., None, None])
        return Kinematics(
            self,
            origins,
            first,
            second,
            effects.encoder_offsets,
            matvec(self.tool_axes, effects.marker_offset),
            effects.table_rise,
            effects.tracker_offset + turn[..., 2] * effects.table_rise[..., None],
            turn,
        )


def axes_around(direction: Array) -> Array:
    """A rotation whose z axis is `direction`, and whose x axis is as near as can be to x, or else to y."""
    z = direction / length(direction)
    x = np.eye(3)[int(abs(z[0]) > 0.8)]
    x = (x - z * (x @ z)) / length(cross(x, z))
    return np.column_stack([x, cross(z, x), z])


@dataclass(frozen=True)
class Kinematics:
    """Positions are in the task's frame: the base's, raised by `table_rise` to put the table where the task has it.

    Encoders read the angle plus `encoder_offsets`. The tracker reads `tracker_matrix @ p + tracker_offset`, and
    `marker` is its point in the hand's frame.
    """

    chain: Chain
    origins: Array
    first: Array
    second: Array
    encoder_offsets: Array
    marker: Array
    table_rise: Array
    tracker_offset: Array
    tracker_matrix: Array

    def frames(self, angles: Array) -> list[Array]:
        """The pose (..., 4, 4) of each link and then of the hand, for encoder readings (..., n)."""
        chain = self.chain
        q = angles - self.encoder_offsets
        sine = (np.where(chain.slides, q, np.sin(q)) if chain.any_slides else np.sin(q))[..., None, None]
        local = self.origins[..., :-1, :, :] + sine * self.first + (1 - np.cos(q))[..., None, None] * self.second
        frames = [local[..., 0, :, :]]
        for joint in range(1, chain.joints):
            frames.append(frames[-1] @ local[..., joint, :, :])
        frames.append(frames[-1] @ self.origins[..., -1, :, :])
        return frames

    def hand(self, angles: Array) -> Array:
        """The last of `frames`' positions. Carrying one point to the base is several times quicker on a batch."""
        if self.chain.tilted:
            return self.frames(angles)[-1][..., :3, 3]
        chain, turned = self.chain, angles - self.encoder_offsets
        lead, q = turned.shape[:-1], np.ascontiguousarray(turned.reshape(-1, chain.joints).T)
        # The links' offsets (n + 1, 3, rows).
        offsets = np.broadcast_to(self.origins[..., :3, 3], (*lead, chain.joints + 1, 3))
        shifts = offsets.reshape(-1, chain.joints + 1, 3).transpose(1, 2, 0)
        point, sine, versine = shifts[-1], np.sin(q), 1 - np.cos(q)
        for joint in reversed(range(chain.joints)):
            fixed, first, second = (chain.turns[joint] @ point).reshape(3, 3, -1)
            point = shifts[joint] + fixed + sine[joint] * first + versine[joint] * second
            if chain.slides[joint]:
                point += chain.first[joint, :3, 3:] * q[joint]
        return point.T.reshape(*lead, 3)

    def held(self, angles: Array, point: Vector) -> Array:
        """Where a point of the hand's frame is."""
        return self.frames(angles)[-1][..., :3, :] @ [*point, 1]

    def jacobian(self, frames: list[Array]) -> Array:
        """The hand's linear and angular velocity for each joint's unit speed, (..., 6, n)."""
        axes, points, _ = self._axes(frames)
        linear = cross(axes, frames[-1][..., None, :3, 3] - points)
        if self.chain.any_slides:
            slides = self.chain.slides[:, None]
            linear, axes = np.where(slides, axes, linear), axes * ~slides
        return np.concatenate([linear, axes], axis=-1).swapaxes(-1, -2)

    def gravity_torque(self, angles: Array, gravity: Array) -> Array:
        """The torques (..., n) that hold the model's links up."""
        chain = self.chain
        axes, points, rotations = self._axes(self.frames(angles))
        outboard = np.triu(np.ones((chain.joints, chain.joints))) * chain.masses
        mass = outboard.sum(-1)[:, None]
        moment = outboard @ (points + matvec(rotations, chain.centers)) - mass * points
        slides, weight = chain.slides[:, None], mass * gravity
        load = np.where(slides, weight, cross(moment, gravity))
        return -(axes * load).sum(-1)

    def mass_jacobians(self, angles: Array) -> Array:
        """How each link's centre, the tool's middle and its tip move with each joint, (..., n + 2, 3, n)."""
        chain, frames = self.chain, self.frames(angles)
        (axes, points, rotations), tip = self._axes(frames), frames[-1][..., None, :3, 3]
        flange = points[..., -1:, :] + matvec(rotations[..., -1:, :, :], chain.origins[-1, :3, 3])
        centers = np.concatenate([points + matvec(rotations, chain.centers), (flange + tip) / 2, tip], axis=-2)
        linear = cross(axes[..., None, :, :], centers[..., None, :] - points[..., None, :, :])
        linear = np.where(chain.slides[:, None], axes[..., None, :, :], linear)
        return (linear * np.tri(chain.joints + 2, chain.joints)[..., None]).swapaxes(-1, -2)

    def load_torque(self, angles: Array, gravity: Array) -> Array:
        """The torques (..., n) that hold one kilogram at the hand up."""
        return -gravity @ self.jacobian(self.frames(angles))[..., :3, :]

    def to_tracker(self, points: Array) -> Array:
        return matvec(self.tracker_matrix, points) + self.tracker_offset

    def from_tracker(self, points: Array) -> Array:
        return matvec(self._tracker_inverse, points - self.tracker_offset)

    def from_base(self, point: Array) -> Array:
        return point - self.table_rise[..., None] * [0, 0, 1]

    def to_base(self, point: Array) -> Array:
        return point + self.table_rise[..., None] * [0, 0, 1]

    def tracked(self, angles: Array) -> Array:
        """Where the tracker sees the hand's marker."""
        if not self.chain.marked:
            return self.to_tracker(self.hand(angles))
        hand = self.frames(angles)[-1]
        return self.to_tracker(hand[..., :3, 3] + matvec(hand[..., :3, :3], self.marker))

    def tip_from_marker(self, seen: Array, hand: Array) -> Array:
        """The tool's tip, from where the tracker has `seen` the marker and from the hand's pose (..., 4, 4)."""
        return self.from_tracker(seen) - matvec(hand[..., :3, :3], self.marker)

    @cached_property
    def _tracker_inverse(self) -> Array:
        return np.linalg.inv(self.tracker_matrix)

    def _axes(self, frames: list[Array]) -> tuple[Array, Array, Array]:
        links = np.concatenate(frames[:-1], axis=-2).reshape(*frames[0].shape[:-2], -1, 4, 4)
        return matvec(links[..., :3, :3], self.chain.axes), links[..., :3, 3], links[..., :3, :3]
