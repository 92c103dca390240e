"""What sensors give, and what base policies see."""

import numpy as np

from posec.kinematics import Kinematics
from posec.schema import Array


class Layout:
    """An observation is joint angles, joint velocities, then the positions of hand, object (if any) and goal."""

    def __init__(self, joints: int, has_object: bool) -> None:
        self.has_object = has_object
        self.points = ["hand", "object", "goal"] if has_object else ["hand", "goal"]
        self.size = 2 * joints + 3 * len(self.points)
        self.angles = slice(0, joints)
        self.velocities = slice(joints, 2 * joints)
        self.hand = slice(2 * joints, 2 * joints + 3)
        self.object = slice(self.hand.stop, self.size - 3)
        self.goal = slice(self.size - 3, self.size)
        self.feature_size = self.size + 6 + 3 * (len(self.points) - 1)


class Observer:
    """Corrects observations with a calibration. Unless it is `tracked`, the hand comes from the joints."""

    def __init__(self, layout: Layout, kinematics: Kinematics, tracked: bool = False) -> None:
        self.layout, self.tracked = layout, tracked
        self.kinematics = kinematics

    def features(self, observation: Array, frames: list[Array]) -> Array:
        """The corrected observation, then the hand's x and y axes, then the step from each point to the next."""
        layout, kinematics, hand = self.layout, self.kinematics, frames[-1]
        rows = (*observation.shape[:-1], -1)
        scene = observation[..., layout.hand.start if self.tracked else layout.hand.stop :].reshape(*rows, 3)
        scene = (scene - kinematics.tracker_offset[..., None, :]) @ kinematics.tracker_rotation
        points = scene.reshape(rows)
        if not self.tracked:
            points = np.concatenate([hand[..., :3, 3], points], axis=-1)
        parts = [
            observation[..., layout.angles] - kinematics.encoder_offsets,
            observation[..., layout.velocities],
            points,
            hand[..., :3, 0],
            hand[..., :3, 1],
            points[..., 3:] - points[..., :-3],
        ]
        return np.concatenate(parts, axis=-1, dtype=np.float32)
