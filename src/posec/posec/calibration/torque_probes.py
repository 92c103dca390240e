"""Where torque probes take an arm, and torques that take it to the same poses along a path that can be checked."""

from collections.abc import Iterator

import numpy as np

from posec.bundle import Bundle
from posec.calibration.inertia import read_inertia
from posec.calibration.motion_steps import coriolis_torque, mass_matrix
from posec.control.modes import HOME, mode_of, servo_gains
from posec.model.kinematics import matvec
from posec.safety import SafetyFilter
from posec.schema import Array
from posec.sensing.poses import Sensed

_SEED = 0  # so that a cell always gets the same probes
_ARMS = 16
_SWEEPS = 4  # over the joints, since the friction of each moves the others


class MiddleArm:
    """The links of the family's middle arm, as rigid bodies."""

    def __init__(self, bundle: Bundle) -> None:
        self._robot = robot = bundle.robot
        self._kinematics = robot.chain.of(robot.family.center)
        self._inertia = read_inertia(bundle, self._kinematics)

    def forecast(self, probes: Array) -> Array:
        """Angles (T, arms, n) after each step, with the middle arm's motors, friction and load, and then others'."""
        robot, family, period = self._robot, self._robot.family, self._robot.period
        effects = family.effects(np.vstack([family.center, family.draw(np.random.default_rng(_SEED), _ARMS)]))
        friction, damping = effects.friction * self._inertia.friction, effects.damping * self._inertia.damping
        limits, angles = SafetyFilter(robot, self._kinematics), np.tile(robot.start, (_ARMS + 1, 1))
        velocities, path = 0 * angles, []
        for command in mode_of(robot).probe_commands(probes):
            mass = mass_matrix(self._kinematics, self._inertia, angles)
            load = effects.payload[:, None] * self._kinematics.load_torque(angles, np.array(robot.gravity))
            load += coriolis_torque(self._kinematics, self._inertia, angles, velocities)
            torques = effects.gain * limits(command + 0 * angles, angles, velocities) - load
            mobility = np.linalg.inv(mass + period * damping[..., None] * np.eye(len(command)))
            free = matvec(mobility, matvec(mass, velocities) + torques * period)
            gained = _with_friction(free, mobility, friction * period)
            ahead = angles + period * (velocities + gained) / 2
            angles = ahead.clip(*robot.ranges)
            velocities = gained * (angles == ahead)
            path.append(angles)
        return np.array(path)

    def follow(self, sensed: Sensed, path: Array) -> Iterator[Array]:
        """A torque for each step of `path` (T, n): what this arm would need, plus feedback for the real one."""
        robot, effects = self._robot, self._robot.family.effects(self._robot.family.center)
        velocities = np.gradient(path, robot.period, axis=0)
        accelerations = np.gradient(velocities, robot.period, axis=0)
        needed = matvec(mass_matrix(self._kinematics, self._inertia, path), accelerations)
        needed += coriolis_torque(self._kinematics, self._inertia, path, velocities)
        needed += effects.damping * self._inertia.damping * velocities
        (stiffness, damping), friction = servo_gains(robot, robot.period), effects.friction * self._inertia.friction

        def feedback(angles: Array, velocity: Array) -> Array:
            error = angles - sensed.angles
            return (
                friction * np.clip(error / HOME, -1, 1) + stiffness * error + damping * (velocity - sensed.velocities)
            )

        # Only the feedback is left for when the arm moves, so that no step comes late.
        return (torque + feedback(*state) for torque, *state in zip(needed, path, velocities, strict=True))


def _with_friction(velocities: Array, mobility: Array, most: Array) -> Array:
    """What is left of `velocities` (arms, n) after each joint's friction has given an impulse of at `most` so much."""
    impulses = np.zeros_like(velocities)
    for joint in [*range(most.shape[-1])] * _SWEEPS:
        stopping = impulses[:, joint] + velocities[:, joint] / mobility[:, joint, joint]
        change = stopping.clip(-most[:, joint], most[:, joint]) - impulses[:, joint]
        impulses[:, joint] += change
        velocities = velocities - mobility[:, joint] * change[:, None]
    return velocities
