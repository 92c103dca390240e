"""From an observation to a base policy's input, and from its action to a command."""

from collections.abc import Callable

import numpy as np

from posec.kinematics import cross, rotate
from posec.observation import Observer
from posec.robot import Robot
from posec.schema import Array

_DAMPING = 0.03  # m: keeps joint steps small near a singular pose
_RIDGE = _DAMPING**2 * np.eye(6)
_POSTURE_RATE = 0.5  # 1/s
_TURN_RATE = 4.0  # 1/s


class Controller:
    """Runs `act`, which maps features to actions in [-1, 1], on arms that are believed to be `arms` (..., P).

    It holds no state. `speed` below 1 slows the motion down.
    """

    def __init__(self, robot: Robot, arms: Array, act: Callable[[Array], Array], speed: float = 1) -> None:
        self.robot = robot
        self.act = act
        self.speed = speed
        self.kinematics = robot.chain.of(arms)
        self.observer = Observer(robot.layout, self.kinematics, robot.config.sensors.track_hand)
        self._upright = self.kinematics.frames(robot.start + self.kinematics.encoder_offsets)[-1][..., :3, :3]

    def __call__(self, observation: Array) -> Array:
        """Joint torques in effort mode, or joint targets for one period from now in position mode."""
        frames = self.kinematics.frames(observation[..., self.robot.layout.angles])
        return self.command(observation, frames, self.act(self.observer.features(observation, frames)))

    def command(self, observation: Array, frames: list[Array], action: Array) -> Array:
        if self.robot.effort:
            return action * self.robot.torque_scale * self.speed
        angles = observation[..., self.robot.layout.angles]
        return angles + self._joint_velocity(angles, frames, action) * self.robot.period

    def _joint_velocity(self, angles: Array, frames: list[Array], action: Array) -> Array:
        """Damped least squares for the hand's velocity. Spare joints drift back to the start pose."""
        robot, control = self.robot, self.robot.config.control
        jacobian = self.kinematics.jacobian(frames)
        wanted = action * control.hand_speed * self.speed
        if control.keep_orientation:
            turn = cross(frames[-1][..., :3, :3].swapaxes(-1, -2), self._upright.swapaxes(-1, -2)).sum(-2) / 2
            wanted = np.concatenate([wanted, turn * _TURN_RATE], axis=-1)
        else:
            jacobian = jacobian[..., :3, :]
        posture = (robot.start - angles) * _POSTURE_RATE * self.speed
        return posture + least_motion(jacobian, wanted - rotate(jacobian, posture))


def least_motion(jacobian: Array, motion: Array) -> Array:
    """The small joint motion (..., n) that comes closest to a hand `motion` (..., m)."""
    transposed = jacobian.swapaxes(-1, -2)
    gram = jacobian @ transposed + _RIDGE[: motion.shape[-1], : motion.shape[-1]]
    return (transposed @ np.linalg.solve(gram, motion[..., None]))[..., 0]
