"""What a tracker should measure, and how that changes with each unknown of the geometry."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from posec.model.kinematics import Chain, matvec, rotation_matrix, skew
from posec.model.transforms import inverse, transform
from posec.schema import Array


class Corrections(NamedTuple):
    """The parts of a vector (..., U) of unknowns, as views of it.

    A placement is six numbers: a shift, and then a turn, both in the frame that is moved.
    """

    bases: Array  # (..., B, 6)
    joints: Array  # (..., n, 6)
    marker: Array  # (..., 6)
    scale: Array  # (..., 1): the share by which the tracker's lengths are too long
    latency: Array  # (..., 1), in seconds


@dataclass(frozen=True)
class Sighting:
    """An arm as a tracker sees it, before any correction.

    `bases` (B, 4, 4) is the arm's base in the tracker's frame, once for each place that the tracker stood in, and
    `marker` is the marker's pose after the last joint. With `on_wrist`, the marker is a camera, and what is measured is
    the other frame's pose in the camera's.
    """

    chain: Chain
    bases: Array
    marker: Array
    on_wrist: bool = False

    @property
    def size(self) -> int:
        return 6 * (len(self.bases) + self.chain.joints + 1) + 2

    def split(self, values: Array) -> Corrections:
        placements, count = values[..., :-2].reshape(*values.shape[:-1], -1, 6), len(self.bases)
        parts = placements[..., :count, :], placements[..., count:-1, :], placements[..., -1, :]
        return Corrections(*parts, values[..., -2:-1], values[..., -1:])

    def corrected(self, values: Array) -> Array:
        """The bases, each joint's origin and the marker, (..., B + n + 1, 4, 4)."""
        placements = values[..., :-2].reshape(*values.shape[:-1], -1, 6)
        nominal = np.concatenate([self.bases, self.chain.origins[:-1], self.marker[None]])
        return nominal @ transform(placements[..., :3], rotation_matrix(placements[..., 3:]))

    def predict(self, values: Array, angles: Array, velocities: Array, places: Array) -> tuple[Array, Array]:
        """The poses (..., K, 4, 4) at `angles` (..., K, n), seen from the `places` (K,) among the bases.

        Also the slopes (..., K, 6, U) of their positions and orientations.
        """
        chain, count, scale = self.chain, len(self.bases), 1 + self.split(values).scale[..., None]
        origins, motions = self.corrected(values), chain.motions(angles)
        frames = np.empty((*angles.shape[:-1], chain.joints + 2, 4, 4))
        frames[..., 0, :, :] = pose = origins[..., places, :, :]
        for link in range(chain.joints + 1):
            frames[..., link + 1, :, :] = pose = pose @ origins[..., None, count + link, :, :]
            pose = pose @ motions[..., link, :, :] if link < chain.joints else pose
        axes, point = frames[..., :3, :3], pose[..., None, :3, 3] * (not self.on_wrist)
        twists = np.zeros((*frames.shape[:-2], 6, 6))
        twists[..., :3, :3] = twists[..., 3:, 3:] = axes
        twists[..., :3, 3:] = skew(frames[..., :3, 3] - point) @ axes
        if self.on_wrist:
            pose = inverse(pose)
            twists = (-pose[..., None, None, :3, :3] @ twists.reshape(*twists.shape[:-2], 2, 3, 6)).reshape(
                twists.shape
            )

        slopes = np.zeros((*angles.shape[:-1], 6, self.size))
        parts = self.split(slopes)
        parts.bases[:] = twists[..., 0, :, None, :] * (places[:, None] == np.arange(count))[:, None, :, None]
        parts.joints[:], parts.marker[:] = twists[..., 1:-1, :, :].swapaxes(-2, -3), twists[..., -1, :, :]
        parts.latency[..., 0] = -matvec(twists[..., 1:-1, :, :], chain.screws * velocities[..., None]).sum(-2)
        slopes[..., :3, :] *= scale[..., None]
        parts.scale[..., :3, 0] = pose[..., :3, 3]
        pose[..., :3, 3] *= scale
        return pose, slopes
