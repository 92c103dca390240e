"""The stop for unexpected contact: the motors push harder than the arm's own motion, friction and load explain.

It needs no torque sensor. It is in force where a workspace keeps the hand off the table, so that no contact is meant.
"""

from typing import override

import numpy as np

from posec.control.modes import Effort
from posec.model.kinematics import unexplained
from posec.model.parameters import Effects
from posec.safety import SafetyFilter
from posec.safety.stop_rules import STALL_MOTION, STALLED, Row, Stop, StopRule
from posec.schema import Array
from posec.sensing.joints import JointState

_WINDOW = 0.1  # s over which torque and motion are compared
_NEARLY = 0.85  # of a window, which is enough to judge by


class _Contact(StopRule):
    """`max_load` (kg) of extra weight at the hand is left to the monitor, which can name it."""

    def __init__(self, limits: SafetyFilter, max_load: float, effects: Effects) -> None:
        self._limits, self._robot, self._max_load = limits, limits.robot, max_load
        self._softness = np.minimum(effects.servo_gain, 1)[..., None]
        self._excess: Array = np.zeros(0)
        self._moved: Array = np.zeros(0)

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
        heaviest = self._max_load + robot.family.greatest.payload / self._softness
        return unexplained(torques, kinematics.load_torque(angles, np.array(robot.gravity)), 0, heaviest)


class ContactUnderTargets(_Contact):
    """A position driver's torque follows from how far the arm falls short of its setpoint, as that was a lag ago.

    The arm is free if some lag leaves no more than friction and inertia explain. It is judged over the present control
    step, and more strictly over the last two, in which transients cancel.
    """

    _TOLERANCES = (0.008, 0.006)  # rad of tracking error
    _LAG_ROOM = 0.05  # s beyond the arm's delay
    _LAG_STEP = 0.015  # s
    _ROUNDING = 0.02  # s times a change of speed: a servo rounds the corners of its setpoint's path
    _COUPLING = 0.8  # of the most torque that the other joints' acceleration can cause

    def __init__(self, limits: SafetyFilter, max_load: float, effects: Effects) -> None:
        super().__init__(limits, max_load, effects)
        self._lags = np.arange(0, self._robot.longest_delay + self._LAG_ROOM + 1e-9, self._LAG_STEP)
        longest = self._robot.config.control.command_delay[1] + np.maximum(effects.delay, 0) + self._LAG_ROOM
        self._longest = longest[..., None]
        self._from: JointState | None = None
        # The setpoint at the start of each of the last few steps, and at the end of the present one.
        self._path = np.zeros(0)
        self._levers = self._robot.levers + 1e-9
        # For this step and the one before: each lag's mean torque, the acceleration, and the change of speed asked for.
        self._now: list[Array] | None = None
        self._before: list[Array] | None = None

    @override
    def note(self, asked: Array, sent: Array, state: JointState) -> None:
        if self._from is None:
            self._path = np.array([state.angles] * (int(self._lags[-1] / self._robot.period) + 4))
        self._from, self._path = state, np.concatenate([self._path[1:], sent[None]])
        self._before, self._now = self._now, None

    @override
    def check(self, state: JointState) -> np.ndarray:
        robot, start = self._robot, self._from
        if start is None or (elapsed := state.time - start.time) < _NEARLY * min(robot.period, _WINDOW):
            return np.array(False)
        (stiffness, damping), self._moved = robot.gains, state.angles - start.angles
        gained = state.velocities - start.velocities
        first, middle, last = (self._setpoints(time - self._lags) for time in (0, elapsed / 2, elapsed))
        # The mean error since the command, if the arm went along a cubic.
        error = (first + 4 * middle + last) / 6 - (start.angles + self._moved / 2 - gained * elapsed / 12)
        torques = stiffness * error + damping * (last - first - self._moved) / elapsed
        bends: Array = np.diff(self._path, 2, axis=0)[-2:]
        corners = np.abs(bends).max(0) / robot.period
        self._now = [torques, gained / elapsed, corners]
        gain, worst = stiffness / 2 + damping / elapsed, np.array(0.0)
        ruled_out = np.where(self._lags.reshape(-1, *[1] * gained.ndim) > self._longest, np.inf, 0)
        windows = (
            self._now,
            [(now + before) / 2 for now, before in zip(self._now, self._before or self._now, strict=True)],
        )
        for tolerance, (torques, acceleration, corners) in zip(self._TOLERANCES, windows, strict=True):
            # A stiffer driver than the model's shows anything from none of the joint's own inertia to all of it.
            own = acceleration * robot.inertia / self._softness
            coupled = self._most_inertial(acceleration) / self._softness - np.abs(own)
            allowed = self._evened(robot.friction / self._softness + gain * tolerance) + np.abs(own) / 2
            allowed = allowed + self._COUPLING * coupled + gain * self._ROUNDING * corners
            excess = np.abs(torques - own / 2) / allowed + ruled_out
            if (excess.max(-1).min(0) > 1).any():
                excess = np.abs(self._without_load(torques - own / 2, state.angles)) / allowed + ruled_out
            best_lag = excess.max(-1, keepdims=True).argmin(0)[None]
            least = np.take_along_axis(excess, best_lag, 0)[0]
            worst = np.maximum(worst, least)
        self._excess = worst
        return (worst > 1).any(-1)

    def _setpoints(self, times: Array) -> Array:
        """At `times` (L,) since the last command, (L, ..., n)."""
        place = np.minimum(times / self._robot.period, 1) + len(self._path) - 2
        index = np.minimum(place.astype(int), len(self._path) - 2)
        share = (place - index).reshape(-1, *[1] * (self._path.ndim - 1))
        return self._path[index] * (1 - share) + self._path[index + 1] * share

    def _evened(self, torques: Array) -> Array:
        """A soft wrist would notice a far lighter touch than the rest. It gets the force that most joints allow."""
        return np.maximum(torques, np.median(torques / self._levers, -1, keepdims=True) * self._levers)


class ContactUnderTorques(_Contact):
    """The torque is our own, but only bounds on the arm's inertia and damping are known."""

    _TOLERANCE = 0.25  # of a full action
    _INERTIA_DOUBT = 2.0  # times that at the start pose
    _DRAG = 5.0  # 1/s: the most joint damping, over the inertia

    def __init__(self, limits: SafetyFilter, max_load: float, effects: Effects) -> None:
        super().__init__(limits, max_load, effects)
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
