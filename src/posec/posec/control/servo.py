"""Allowing for the position driver that calibration found: its lag, and how it gives way to friction and load."""

import numpy as np

from posec.model.kinematics import Kinematics
from posec.model.robot import Robot
from posec.schema import Array

_MOST_LEAD = 0.7  # of the lag
_STALE = (0.95, 1.05)  # periods of lag, over which a measured velocity stops showing the last target
_SURE_FRICTION = 0.7  # of its estimate
_SMALL_STEP = 0.003  # rad at full speed, below which friction is made up for only in part


class Servo:
    """A target is a step from the measured angles of arms (..., P), and is shortened by `speed`."""

    def __init__(self, robot: Robot, arms: Array, kinematics: Kinematics, speed: float) -> None:
        self._robot, self._kinematics, self._speed = robot, kinematics, speed
        effects, greatest = robot.family.effects(arms), robot.family.greatest
        gain, lag = effects.servo_gain, np.clip(effects.delay, 0, greatest.delay)
        whole_lag = lag + np.max(robot.inertia / robot.gains[1]) / gain
        fresh = np.interp(whole_lag / robot.period, _STALE, [1, 0])
        self._lead = (lag * np.clip(1 - 1 / gain, 0, _MOST_LEAD) * fresh)[..., None]
        self._stiffness, self._payload = gain[..., None] * robot.gains[0], effects.payload[..., None]
        self._friction = _SURE_FRICTION * effects.friction * robot.friction / greatest.friction

    def led(self, angles: Array, velocities: Array) -> Array:
        """Where a step starts from. Behind a stiff servo that lags, each would else undo part of the one before.

        A soft arm smooths that out, and would swing if it were led. So would one whose velocity is a step too old.
        """
        return angles + self._lead * velocities

    def shortfall(self, step: Array, angles: Array) -> Array | float:
        """What a slowed `step` needs besides, since the angle by which an arm gives way does not shrink with it."""
        if self._speed == 1:
            return 0
        load = self._payload * self._kinematics.load_torque(angles, np.array(self._robot.gravity))
        direction = step / (np.abs(step) + _SMALL_STEP * self._speed)
        return (1 - self._speed) * (load + self._friction * direction) / self._stiffness
