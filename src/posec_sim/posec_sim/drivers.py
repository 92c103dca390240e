"""The two kinds of driver that are simulated: one passes torques on, and one follows targets."""

from typing import override

import mujoco
import numpy as np

from posec.model.robot import Robot
from posec.schema import Array


class EffortDriver:
    """Like ros2_control's forward command controller: a torque stays on until the next."""

    always_compensates = False

    def __init__(self, robot: Robot) -> None:
        self.robot = robot

    def set_options(self, spec: mujoco.MjSpec) -> None:
        pass

    def set_motors(self, model: mujoco.MjModel, gain: Array) -> None:
        model.actuator_gainprm[:, 0] = gain
        model.actuator_forcerange *= gain[:, None]

    def torque_gain(self, gain: Array) -> Array | float:
        """The torque that a joint gets for each unit that we ask for."""
        return gain

    def at_rest(self, angles: Array) -> Array:
        """The command that leaves an arm as it is."""
        return np.zeros_like(angles)

    def plan(
        self, values: Array, duration: float, ticks: Array, timestep: float, start: Array, offsets: Array
    ) -> Array:
        """The motors' input (arms, ticks, n) at physics `ticks` since a command, whose line begins at `start`."""
        return values

    def lateness(self, ticks: Array) -> Array:
        """How many physics ticks late a command is. A torque can only change between two of them."""
        return np.floor(ticks + 0.5)

    def ramp_ticks(self, duration: float, timestep: float) -> int:
        return 0


class TrajectoryDriver(EffortDriver):
    """Like ros2_control's trajectory controller, over a PD law.

    A target is approached in a straight line, and that line's velocity is fed forward.
    """

    always_compensates = True

    @override
    def set_options(self, spec: mujoco.MjSpec) -> None:
        # Only this one tells the contact solver of the servo's damping. Without that, a stiff arm flings a puck.
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE

    @override
    def set_motors(self, model: mujoco.MjModel, gain: Array) -> None:
        super().set_motors(model, gain)
        stiffness, damping = gain * self.robot.gains
        model.actuator_biastype[:] = mujoco.mjtBias.mjBIAS_AFFINE
        model.actuator_gainprm[:, 0] = stiffness
        model.actuator_biasprm[:, 1], model.actuator_biasprm[:, 2] = -stiffness, -damping

    @override
    def torque_gain(self, gain: Array) -> float:
        return 1

    @override
    def at_rest(self, angles: Array) -> Array:
        return angles.copy()

    @override
    def plan(
        self, values: Array, duration: float, ticks: Array, timestep: float, start: Array, offsets: Array
    ) -> Array:
        (stiffness, damping), target = self.robot.gains, values - offsets
        # The integrator takes the torque at the end of each tick.
        ahead = (ticks + 1) * timestep + damping / stiffness
        line = start + (target - start) / max(duration, timestep) * ahead
        return np.where(ticks + 0.5 <= self.ramp_ticks(duration, timestep), line, target)

    @override
    def lateness(self, ticks: Array) -> Array:
        return ticks

    @override
    def ramp_ticks(self, duration: float, timestep: float) -> int:
        return round(duration / timestep)


def driver_of(robot: Robot) -> EffortDriver:
    return {"effort": EffortDriver, "position": TrajectoryDriver}[robot.config.control.mode](robot)
