"""What base policies see."""

import numpy as np

from posec.model.kinematics import Kinematics
from posec.model.layout import Layout
from posec.schema import Array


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
