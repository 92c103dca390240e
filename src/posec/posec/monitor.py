"""Noticing that the arm is no longer the one that was calibrated."""

from collections import deque

import numpy as np

from posec.kinematics import length
from posec.manifest import Trust
from posec.robot import Robot
from posec.safety import SafetyFilter
from posec.schema import Array

_WINDOW = 0.8  # s
_LEAST_LOAD = 0.2  # kg
_TIMING = 0.015  # s by which a pose may be older or newer than its usual latency
_STALE = 1.5  # control periods, after which a pose says nothing of where the hand is


class Monitor:
    """Compares one episode's measurements with what `arms` (..., P) predict. A gap must last to count.

    `hand_gap` (m) is between tracker and kinematics. `load` (kg) is the extra weight at the hand
    that would explain the joints' effort. Touching things only ever lowers it.
    """

    def __init__(self, robot: Robot, trust: Trust, arms: Array, latency: Array | float) -> None:
        self.robot, self.trust = robot, trust
        self.kinematics = robot.chain.of(arms)
        self._filter = SafetyFilter(robot, self.kinematics)
        self._latency = np.asarray(latency)[..., None]
        self._payload = arms[..., robot.family.of_kind("payload")].sum(-1)
        zero = np.zeros(arms.shape[:-1])
        self.hand_gap = self.load = zero
        steps = robot.steps(_WINDOW) | 1
        self._gaps, self._loads = (deque([zero] * steps, steps) for _ in range(2))
        self._last: tuple[Array, Array] | None = None

    def update(self, observation: Array, command: Array, pose_age: float = 0) -> np.ndarray:
        """Call at each control step, with the command that was asked for. Returns whether the arm has changed."""
        robot, layout = self.robot, self.robot.layout
        angles, velocities = observation[..., layout.angles], observation[..., layout.velocities]
        self._gaps.append(self._gap(observation, pose_age))
        self.hand_gap = _middle(self._gaps)
        if any(robot.gravity):
            if self._last is not None:
                self._loads.append(self._carried(angles, velocities, *self._last) - self._payload)
                self.load = _middle(self._loads)
            self._last = self._filter(command, angles, velocities), velocities.copy()
        return (self.hand_gap > self.trust.max_hand_gap) | (self.load > (self.trust.max_load or np.inf))

    def glance(self, observation: Array, pose_age: float = 0) -> np.ndarray:
        """Call before a move. Returns whether this one pose shows a change that is too large to set out with."""
        self.hand_gap = self._gap(observation, pose_age)
        # The arm may stand far from where it was probed, so it gets more room than in an episode.
        return self.hand_gap > 2 * self.trust.max_hand_gap

    def weigh(self, observation: Array) -> np.ndarray:
        """Call in position mode, while the start pose is the target. Returns whether the arm has changed.

        At rest and touching nothing, only friction can hide a load, so this finds far lighter ones than `update`.
        """
        robot, angles = self.robot, observation[..., self.robot.layout.angles]
        scale = self._scale(angles)
        self.load = ((robot.start - angles) * robot.gains[0] * scale).sum(-1) - self._payload
        return np.abs(self.load) > np.abs(scale) @ robot.friction + _LEAST_LOAD

    def describe(self) -> str:
        if self.hand_gap > self.trust.max_hand_gap:
            return f"the hand is {self.hand_gap * 1e3:.0f} mm from where the calibration puts it"
        direction = "more" if self.load > 0 else "less"
        return f"the joints carry about {abs(self.load):.1f} kg {direction} than when they were calibrated"

    def _gap(self, observation: Array, pose_age: float) -> Array:
        layout, kinematics = self.robot.layout, self.kinematics
        if pose_age > _STALE * self.robot.period:
            return np.zeros(observation.shape[:-1])
        velocities = observation[..., layout.velocities]
        then = observation[..., layout.angles] - velocities * (self._latency + pose_age)
        predicted, later = kinematics.to_tracker(kinematics.hand(np.stack([then, then + velocities * _TIMING])))
        # Timing can only excuse a gap along the hand's path.
        gap, path = observation[..., layout.hand] - predicted, later - predicted
        excused = np.clip((gap * path).sum(-1) / ((path**2).sum(-1) + 1e-12), -1, 1)
        return np.nan_to_num(length(gap - excused[..., None] * path))

    def _carried(self, angles: Array, velocities: Array, command: Array, before: Array) -> Array:
        robot = self.robot
        if robot.effort:
            spare = command - (velocities - before) / robot.period * robot.inertia
        else:
            spare = (command - angles) * robot.gains[0]
        return (spare * self._scale(angles)).sum(-1)

    def _scale(self, angles: Array) -> Array:
        """The kilograms at the hand that each joint's unit torque stands for, by least squares."""
        torques = -np.array(self.robot.gravity) @ self.kinematics.jacobian(self.kinematics.frames(angles))[..., :3, :]
        return torques / np.maximum((torques**2).sum(-1, keepdims=True), 1)


def _middle(values: deque[Array]) -> Array:
    return np.sort(values, axis=0)[len(values) // 2]
