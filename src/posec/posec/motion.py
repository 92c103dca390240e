"""Moves that are not the policy's: probing, going to the start pose, and braking.

A stepper is a generator. Its driver refreshes a `Sensed`, takes the next `Step`, and comes back when that is over.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from posec.errors import CalibrationError
from posec.robot import Robot
from posec.schema import Array

SERVO_PERIOD = 0.01  # s
STILL = 0.03  # rad/s
HOME = 0.02  # rad
STOP_TIME = 0.2  # s, in position mode
WRONG_GRAVITY = (
    "the arm moves when no torque is asked for: gravity is compensated twice or not at all. "
    "Set `gravity` to driver if the driver adds it, and to posec if it does not"
)
_SETTLE_TIME = 5.0  # s
_DRIFT = 0.06  # rad


@dataclass
class Sensed:
    """The latest observation, its time on the driver's clock, and the usual time between joint states."""

    observation: Array
    time: float = 0
    interval: float = SERVO_PERIOD


class Step(NamedTuple):
    command: Array
    duration: float


def smooth(progress: Array) -> Array:
    """From 0 to 1 with the least jerk."""
    s = np.clip(progress, 0, 1)
    return s**3 * (10 + s * (6 * s - 15))


def probe_commands(robot: Robot, probes: Array, speed: float = 1) -> Array:
    """The command for each control step, (T, ..., n), from probes (k, ..., n).

    A probe is a torque that is held, or an offset from the start pose that is approached smoothly and then held.
    """
    steps = robot.steps(robot.config.probes.duration / speed)
    if robot.effort:
        # A smaller torque for a longer time, so that the arm goes no farther.
        return np.repeat(probes, steps, axis=0) * speed**2
    before = np.concatenate([np.zeros_like(probes[:1]), probes[:-1]])
    progress = smooth(np.arange(1, steps + 1) / (0.85 * steps)).reshape(-1, *[1] * (probes.ndim - 1))
    return robot.start + np.concatenate([a + (b - a) * progress for a, b in zip(before, probes, strict=True)])


def servo_gains(robot: Robot, interval: float) -> tuple[Array, Array]:
    """Stiffness and damping that stay stable when the torque is updated every `interval` seconds, and arrives late."""
    delay = max(interval, SERVO_PERIOD) + robot.longest_delay
    damping = 0.7 * np.array(robot.least_inertia) / delay
    return np.minimum(damping**2 / np.array(robot.inertia), 8 * damping), damping


def brake(robot: Robot, angles: Array, velocities: Array, interval: float) -> Step:
    """The safe command, without gravity: joint damping, or a target that the arm slows down to."""
    if robot.effort:
        return Step(-servo_gains(robot, interval)[1] * velocities, 0)
    return Step(angles + velocities * STOP_TIME / 2, STOP_TIME)


def go_home(robot: Robot, sensed: Sensed, speed: float = 1) -> Iterator[Step]:
    """Move gently, in a straight line in joint space, and end at rest at the start pose."""
    layout, began = robot.layout, sensed.time
    origin = sensed.observation[layout.angles].copy()
    peak = speed * np.minimum(0.2 * np.array(robot.config.limits.speed or 5.0), 1)
    duration = max(1.875 * (np.abs(robot.start - origin) / peak).max(), 0.2)
    period = SERVO_PERIOD if robot.effort else robot.period
    held, previous = np.zeros_like(origin), began
    while True:
        angles, velocities = sensed.observation[layout.angles], sensed.observation[layout.velocities]
        elapsed, off = sensed.time - began, np.abs(robot.start - angles)
        # A held arm creeps, so the last of the way is only waited for while it may still pay.
        near = HOME / 4 if elapsed < duration + 1 else HOME
        if off.max() < near and np.abs(velocities).max() < STILL:
            return
        if elapsed > duration + _SETTLE_TIME:
            raise CalibrationError(
                "NOT_HOME",
                f"the arm did not settle at its start pose: {robot.joints[off.argmax()]} is {off.max():.2f} rad away. "
                "Check that nothing blocks it, that the driver acts on our commands, and the `gravity` setting",
            )
        now, ahead = origin + (robot.start - origin) * smooth((elapsed + np.array([[0], [period]])) / duration)
        # The integral takes up friction and an unknown load.
        held = np.clip(held + (now - angles) * (sensed.time - previous) * (elapsed > duration), -0.1, 0.1)
        previous = sensed.time
        if robot.effort:
            stiffness, damping = servo_gains(robot, sensed.interval)
            error = now - angles
            friction = 0.5 * np.array(robot.friction) * np.clip(error / HOME, -1, 1)
            yield Step(stiffness * (error + held) + damping * ((ahead - now) / period - velocities) + friction, period)
        else:
            yield Step(ahead + held, period)


def check_gravity(robot: Robot, sensed: Sensed) -> Iterator[Step]:
    """In effort mode, let go for a moment: an arm whose weight is compensated once stays where it is."""
    if not (robot.effort and any(robot.gravity)):
        return
    began, origin = sensed.time, sensed.observation[robot.layout.angles].copy()
    while sensed.time - began < 0.25:
        yield Step(np.zeros_like(origin), SERVO_PERIOD)
        if np.abs(sensed.observation[robot.layout.angles] - origin).max() > _DRIFT:
            raise CalibrationError("GRAVITY", WRONG_GRAVITY)


def probe(robot: Robot, probes: Array, sensed: Sensed, speed: float = 1) -> Iterator[Step]:
    """Run the probes, and give up if the measured hand nears the table."""
    lowest = robot.config.task.table + robot.config.probes.clearance / 2
    heights = deque([np.inf] * 3, 3)
    for command in probe_commands(robot, probes, speed):
        heights.append(sensed.observation[robot.layout.hand][2])
        # The middle of three, so that one wild pose does not end a calibration.
        if sorted(heights)[1] < lowest:
            raise CalibrationError(
                "TOO_LOW", "the hand came too close to the table. This arm may be outside the family"
            )
        yield Step(command, robot.period)
