"""A bundle's limits, enforced in the same way in training and in the guard."""

import numpy as np

from posec.control import least_motion
from posec.kinematics import Kinematics, rotate
from posec.robot import Robot
from posec.schema import Array

# How far past a limit the measured state may stray before the arm is stopped.
ANGLE_MARGIN = 0.05  # rad
SPEED_MARGIN = 1.3
WORKSPACE_MARGIN = 0.02  # m
_RETURN = 0.003  # m a step
_APPROACH = 2.5  # 1/s: in effort mode, the allowed speed for each unit of distance left to a limit


class SafetyFilter:
    """Bends commands (..., n) to the limits. An arm that is already outside one may stay, or move back in."""

    def __init__(self, robot: Robot, kinematics: Kinematics, slowed: float = 1) -> None:
        self.robot = robot
        self.kinematics = kinematics
        limits, n = robot.config.limits, len(robot.joints)
        self.torque = np.array(limits.torque)
        self.torque_rate = limits.torque_rate
        self.lower = np.array(limits.lower or [-np.inf] * n)
        self.upper = np.array(limits.upper or [np.inf] * n)
        self._top_speed = np.array(limits.speed or [np.inf] * n)
        self.speed = slowed * self._top_speed
        self.acceleration = limits.acceleration
        self.workspace = None if limits.workspace is None else np.array(limits.workspace).T
        self.torque_only = not (limits.lower or limits.speed or limits.workspace)
        # The most damping that one control period of delay leaves stable.
        self._damping = 0.8 * np.array(robot.least_inertia) / robot.period

    def __call__(self, command: Array, angles: Array, velocities: Array) -> Array:
        if self.robot.effort:
            return self._torques(command, angles, velocities)
        return self._targets(command, angles, velocities)

    def slew(self, torques: Array, previous: Array, elapsed: float) -> Array:
        """Limit torques, and their change over `elapsed` seconds."""
        if self.torque_rate is not None:
            most = self.torque_rate * elapsed
            torques = np.clip(torques, previous - most, previous + most)
        return np.minimum(np.maximum(torques, -self.torque), self.torque)

    def bound(self, targets: Array, angles: Array) -> Array:
        return np.clip(targets, np.minimum(self.lower, angles), np.maximum(self.upper, angles))

    def excess(self, angles: Array, velocities: Array) -> Array:
        """How far each joint's angle, each joint's speed and the hand are past their limits, in margins."""
        parts = [
            np.maximum(self.lower - angles, angles - self.upper) / ANGLE_MARGIN,
            (np.abs(velocities) / self._top_speed - 1) / (SPEED_MARGIN - 1),
        ]
        if self.workspace is not None:
            hand = self.kinematics.hand(angles)
            parts.append(np.maximum(self.workspace[0] - hand, hand - self.workspace[1]) / WORKSPACE_MARGIN)
        return np.maximum(np.concatenate(parts, axis=-1), 0)

    def describe(self, index: int) -> str:
        """Name the limit behind one entry of `excess`."""
        names = [f"{joint} passed its {limit} limit" for limit in ("position", "speed") for joint in self.robot.joints]
        return [*names, *(f"the hand left its workspace along {axis}" for axis in "xyz")][index]

    def _targets(self, targets: Array, angles: Array, velocities: Array) -> Array:
        period = self.robot.period
        step = targets - angles
        step = step / np.maximum(1, np.abs(step / (self.speed * period)).max(-1, keepdims=True))
        if self.acceleration is not None:
            change = step - velocities * period
            over = np.abs(change).max(-1, keepdims=True) / (self.acceleration * period**2)
            step = velocities * period + change / np.maximum(1, over)
        if self.workspace is not None:
            hand, jacobian = self._hand_and_jacobian(angles)
            # Half of the room that is left, since the arm lags. From outside, a little of the way back in.
            low, high = (self.workspace[0] - hand) / 2, (self.workspace[1] - hand) / 2
            motion = rotate(jacobian, step)
            allowed = np.clip(motion, np.minimum(low, _RETURN), np.maximum(high, -_RETURN))
            step = step + least_motion(jacobian, allowed - motion)
        return self.bound(angles + np.clip(step, -self.speed * period, self.speed * period), angles)

    def _torques(self, torques: Array, angles: Array, velocities: Array) -> Array:
        if self.torque_only:
            return torques
        # Each joint keeps the share of its torque that would not take it past its allowed speed.
        fastest = np.minimum(self.speed, _APPROACH * np.maximum(self.upper - angles, 0))
        slowest = -np.minimum(self.speed, _APPROACH * np.maximum(angles - self.lower, 0))
        gain, slack = 0.7 * np.array(self.robot.least_inertia) / self.robot.period, np.array(self.robot.friction) / 2
        torques = np.clip(
            torques,
            np.minimum(gain * (slowest - velocities) - slack, 0),
            np.maximum(gain * (fastest - velocities) + slack, 0),
        )
        excess = velocities - np.clip(velocities, slowest, fastest)
        if self.workspace is not None:
            hand, jacobian = self._hand_and_jacobian(angles)
            motion = rotate(jacobian, velocities)
            room = _APPROACH * (self.workspace.reshape(2, *[1] * (hand.ndim - 1), 3) - hand)
            outward = motion - np.clip(motion, np.minimum(room[0], 0), np.maximum(room[1], 0))
            excess = excess + least_motion(jacobian, outward)
            torques = np.where((outward != 0).any(-1, keepdims=True) & (torques * excess > 0), 0, torques)
        return torques - self._damping * excess

    def _hand_and_jacobian(self, angles: Array) -> tuple[Array, Array]:
        frames = self.kinematics.frames(angles)
        return frames[-1][..., :3, 3], self.kinematics.jacobian(frames)[..., :3, :]
