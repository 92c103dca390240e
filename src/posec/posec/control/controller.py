"""From an observation to a base policy's input, and from its action to a command."""

from collections.abc import Callable

import numpy as np

from posec.control.features import observer_of
from posec.control.modes import mode_of
from posec.model.robot import Robot
from posec.schema import Array

_MOST_LEAD = 0.7  # of the lag


class Controller:
    """Runs `act`, which maps features to actions in [-1, 1], on arms that are estimated to be `arms` (..., P).

    It holds no state. `speed` below 1 slows the motion down.
    """

    def __init__(self, robot: Robot, arms: Array, act: Callable[[Array], Array], speed: float = 1) -> None:
        self.robot, self.act, self.speed = robot, act, speed
        self.kinematics, self._mode = robot.chain.of(arms), mode_of(robot)
        self.observer = observer_of(robot, self.kinematics)
        # A target is a step from the measured angles. Behind a stiff servo that lags, each step would undo part of the
        # one before, and the arm would judder. A soft arm smooths that out, and would swing if it were led.
        effects = robot.family.effects(arms)
        lag = np.clip(effects.delay, 0, robot.family.greatest.delay)
        self._lead = (lag * np.clip(1 - 1 / effects.servo_gain, 0, _MOST_LEAD))[..., None]

    def __call__(self, observation: Array) -> Array:
        """Joint torques in effort mode, or joint targets for one period from now in position mode."""
        frames = self.kinematics.frames(observation[..., self.robot.layout.angles])
        return self.command(observation, frames, self.act(self.observer.features(observation, frames)))

    def command(self, observation: Array, frames: list[Array], action: Array) -> Array:
        angles = observation[..., self.robot.layout.angles]
        action = self.observer.to_base(action, observation, frames, self.speed)
        angles = angles + self._lead * observation[..., self.robot.layout.velocities]
        return self._mode.command(action, angles, self.kinematics, frames, self.speed)
