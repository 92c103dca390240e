"""The calibrated policy, and calibration in a Gymnasium environment."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from posec.bundle import Bundle, load
from posec.calibration import Calibration
from posec.control import Controller
from posec.errors import CalibrationError, PosecError
from posec.mixture import Mixture
from posec.motion import probe_commands
from posec.robot import Robot
from posec.samples import Samples
from posec.schema import Array


class Policy:
    """Call it with an observation to get torques, or joint targets in position mode. It holds no state."""

    def __init__(self, bundle: Bundle, calibration: Calibration, speed: float = 1) -> None:
        self.bundle, self.calibration = bundle, calibration
        self.controller = Controller(bundle.robot, calibration.arm(bundle), Mixture(bundle, calibration.weights), speed)
        self._unused = np.zeros(bundle.robot.layout.size, bool)
        self._unused[bundle.robot.layout.hand] = not bundle.robot.config.sensors.track_hand

    def __call__(self, observation: ArrayLike) -> Array:
        """The hand's entries may be NaN, unless the bundle has `sensors.track_hand`."""
        observation = _observation(self.bundle.robot, observation)
        usable = np.isfinite(observation) | self._unused
        if not usable.all():
            raise PosecError(f"the observation is not finite at {np.flatnonzero(~usable).tolist()}")
        return self.controller(observation).astype(np.float32)


def calibrate(bundle: Bundle | str | os.PathLike[str], env: Any, seed: int | None = None) -> Policy:
    """Reset `env`, probe its arm, and return the policy for it. Reset `env` again before running that."""
    bundle = load(bundle)
    robot = bundle.robot
    period = getattr(env.unwrapped, "dt", robot.period)
    if env.action_space.shape != robot.start.shape or not np.isclose(period, robot.period):
        raise PosecError(
            f"{bundle.name} gives actions of shape {robot.start.shape} every {robot.period:g} s, "
            f"but the environment takes {env.action_space.shape} every {period:g} s"
        )
    observations = [_observation(robot, env.reset(seed=seed)[0])]
    for command in probe_commands(robot, np.array(bundle.manifest.probes)):
        observation, _, terminated, *_ = env.step(command.astype(np.float32))
        if terminated:
            raise CalibrationError("STOPPED", "the environment ended the episode during the probes")
        observations.append(_observation(robot, observation))
    return Policy(bundle, Calibration.from_samples(bundle, Samples.at_control_rate(robot, np.array(observations))))


def _observation(robot: Robot, values: ArrayLike) -> Array:
    observation, layout = np.array(values, float), robot.layout
    if observation.shape != (layout.size,):
        raise PosecError(
            f"an observation is {layout.size} numbers (joint angles, joint velocities, then the positions of "
            f"{', '.join(layout.points)}), but this one has shape {observation.shape}"
        )
    return observation
