"""The stop for unexpected contact: the motors push harder than the arm's own motion, friction and load explain.

It needs no torque sensor. It is in force where a workspace keeps the hand off the table, so that no contact is meant.
"""

from typing import override

import numpy as np

from posec.control.modes import Effort
from posec.model.kinematics import unexplained
from posec.safety import SafetyFilter
from posec.safety.stop_rules import STALL_MOTION, STALLED, Row, Stop, StopRule
from posec.schema import Array
from posec.sensing.joints import JointState

_WINDOW = 0.1  # s over which torque and motion are compared
_NEARLY = 0.85  # of a window, which is enough to judge by


class _Contact(StopRule):
    """`max_load` (kg) of extra weight at the hand is left to the monitor, which can name it."""

    def __init__(self, limits: SafetyFilter, max_load: float) -> None:
        self._limits, self._robot, self._max_load = limits, limits.robot, max_load
        self._excess = self._moved = np.zeros(0)

    @override
    def stop(self, row: Row) -> Stop:
        if np.abs(self._moved[row]).max() <= STALL_MOTION / 4:
            return STALLED
        return Stop(
            f"the arm met something: {self._robot.joints[self._excess[row].argmax()]} is held back. "
            "Clear its way. If the tool or its load has changed, calibrate again",
            "CONTACT",
        )

    def _most_inertial(self, acceleration: Array) -> Array:
        """No entry of a mass matrix exceeds the geometric mean of its two diagonal ones."""
        root = np.sqrt(self._robot.inertia)
        return (np.abs(acceleration) @ root)[..., None] * root

    def _without_load(self, torques: Array, angles: Array) -> Array:
        kinematics, robot = self._limits.kinematics, self._robot
        heaviest = self._max_load + float(robot.family.greatest.payload)
        return unexplained(torques, kinematics.load_torque(angles, np.array(robot.gravity)), 0, heaviest)


class ContactUnderTargets(_Contact):
    """A trajectory controller's torque follows from how far the arm falls short of each target.

    It is judged over the present control step, and more strictly over the last two, in which transients cancel.
    """

    _TOLERANCES = (0.008, 0.006)  # rad of tracking error
    _LONGEST_LAG = 0.06  # s by which a free arm may trail its targets
    _TRANSIENT = 0.5  # of the change from one step to the next, which a free arm may not have made yet
    _COUPLING = 0.8  # of the most torque that the other joints' acceleration can cause

    def __init__(self, limits: SafetyFilter, max_load: float) -> None:
        super().__init__(limits, max_load)
        self._from: JointState | None = None
        self._step = self._change = np.zeros(len(self._robot.joints))
        self._levers = self._robot.levers + 1e-9
        # For this step and the one before: the mean torque, velocity and acceleration, and the change of step.
        self._now: Array | None = None
        self._before: Array | None = None

    @override
    def note(self, asked: Array, sent: Array, state: JointState) -> None:
        step = sent - state.angles
        self._from, self._step, self._change = state, step, step - self._step
        self._before, self._now = self._now, None

    @override
    def check(self, state: JointState) -> np.ndarray:
        robot, start = self._robot, self._from
        if start is None or (elapsed := state.time - start.time) < _NEARLY * min(robot.period, _WINDOW):
            return np.array(False)
        (stiffness, damping), self._moved = robot.gains, state.angles - start.angles
        span, gained = min(elapsed, robot.period), state.velocities - start.velocities
        # The mean torque since the command, if the arm went along a cubic, less what it took to change speed.
        gain = stiffness / 2 + damping / span
        torques = gain * (self._step * span / robot.period - self._moved)
        torques += gained * (stiffness * span / 12 - np.array(robot.inertia) / span)
        # A command that comes late costs what the arm would have covered at the speed that it had.
        mean = self._moved / elapsed
        trailing = np.where(np.abs(start.velocities) > np.abs(mean), start.velocities, mean)
        self._now = np.array([torques, trailing, gained / span, self._change])
        torques, velocities, acceleration, change = np.stack(
            [self._now, (self._now + (0 if self._before is None else self._before)) / 2], axis=1
        )
        torques = unexplained(torques, gain * velocities, -self._LONGEST_LAG / 2, self._LONGEST_LAG)
        steady = np.array([self._evened(robot.friction + gain * tolerance) for tolerance in self._TOLERANCES])
        coupled = self._most_inertial(acceleration) - np.abs(acceleration) * robot.inertia
        allowed = steady.reshape(2, *[1] * (state.angles.ndim - 1), -1) + self._COUPLING * coupled
        allowed = allowed + gain * self._TRANSIENT * np.abs(change)
        if (np.abs(torques) <= allowed).all():
            return np.array(False)
        self._excess = (np.abs(self._without_load(torques, state.angles)) / allowed).max(0)
        return (self._excess > 1).any(-1)

    def _evened(self, torques: Array) -> Array:
        """A soft wrist would notice a far lighter touch than the rest. It gets the force that most joints allow."""
        return np.maximum(torques, np.median(torques / self._levers) * self._levers)


class ContactUnderTorques(_Contact):
    """The torque is our own, but only bounds on the arm's inertia and damping are known."""

    _TOLERANCE = 0.25  # of a full action
    _INERTIA_DOUBT = 2.0  # times that at the start pose
    _DRAG = 5.0  # 1/s: the most joint damping, over the inertia

    def __init__(self, limits: SafetyFilter, max_load: float) -> None:
        super().__init__(limits, max_load)
        self._mode = Effort(self._robot)
        self._from: JointState | None = None
        self._sent = self._impulse = np.zeros(len(self._robot.joints))
        self._summed_until = 0.0

    @override
    def note(self, asked: Array, sent: Array, state: JointState) -> None:
        self._sum(state.time)
        self._from, self._sent = self._from or state, sent

    @override
    def check(self, state: JointState) -> np.ndarray:
        robot, start = self._robot, self._from
        if start is None or (elapsed := state.time - start.time) < _NEARLY * _WINDOW:
            return np.array(False)
        self._sum(state.time)
        torques, self._moved = self._impulse / elapsed, state.angles - start.angles
        self._from, self._impulse = state, 0 * self._impulse
        inertial = self._INERTIA_DOUBT * self._most_inertial((state.velocities - start.velocities) / elapsed)
        drag = self._DRAG * np.abs(self._moved) / elapsed * robot.inertia
        allowed = robot.friction + inertial + drag + self._TOLERANCE * robot.torque_scale
        free = self._mode.has_room(torques, state.angles)
        self._excess = np.abs(self._without_load(torques, state.angles)) * free / allowed
        return (self._excess > 1).any(-1)

    def _sum(self, time: float) -> None:
        self._impulse, self._summed_until = self._impulse + self._sent * (time - self._summed_until), time
