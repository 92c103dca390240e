"""The guard: a state machine with no clock and no ROS, over arms (...).

Each arm is idle, moving or braking. Only `begin` makes it move. A stop makes it brake, and it is idle once it is still.
Events change the state, and `command` then gives what the driver is due. A node drives one arm, and a simulation many.
"""

import numpy as np

from posec.control.modes import Step, mode_of
from posec.control.motion import STILL
from posec.model.robot import Robot
from posec.safety import SafetyFilter
from posec.safety.clearance import Space
from posec.safety.outputs import TargetOutput, TorqueOutput
from posec.safety.stop_rules import PastLimit, Row, Stall, Stop, StopRule
from posec.schema import Array
from posec.sensing.joints import JointState, Time

STATE_TIMEOUT = 0.07  # s
_STILL_TIME = 0.1  # s
_BACKLOG_TIME = 0.03  # s that it takes to read the states which piled up during a freeze
_CHECK_PERIOD = 0.004  # s: the stop rules skip states that come quicker


class Guard:
    """`now` is always a time on a steady clock. `stops` holds the reason for each arm that the move ended early for.

    `max_load` (kg) is the bundle's threshold for a changed load. `space` holds the cell's obstacles.
    Without `stop_rules`, as in training, it only filters, and knows nothing of the arm's body.
    """

    def __init__(
        self,
        robot: Robot,
        speed: float = 1,
        *,
        adds_gravity: bool = False,
        max_load: float | None = None,
        state_timeout: float = STATE_TIMEOUT,
        stop_rules: bool = True,
        space: Space | None = None,
    ) -> None:
        self.robot, self._speed, self.max_load = robot, speed, max_load or 0
        self._state_timeout, self._has_stop_rules = state_timeout, stop_rules
        self._mode, self.space = mode_of(robot), space or (Space(robot) if stop_rules else None)
        self.adds_gravity = adds_gravity and self._mode.bears_gravity
        self.set_arm_estimate(None)
        self.forget()

    def forget(self) -> None:
        """Become a guard that has just started. A simulation calls this when it resets its arms and its time."""
        self.moving = self.braking = np.array(False)
        self.stops: dict[Row, Stop] = {}
        self.state = JointState(0, *np.full((2, len(self.robot.joints)), np.nan))
        self._arrived = self._checked = self._blind_until = -np.inf
        self._moved_at = np.array(-np.inf)
        self._request: Array | None = None
        self._rules: list[StopRule] = []
        self.output = {"targets": TargetOutput, "torques": TorqueOutput}[self._mode.sends](self)

    def set_arm_estimate(self, arms: Array | None) -> None:
        """What calibration found, (..., P), or None for an arm that is not calibrated. Call it between moves."""
        robot, assumed = self.robot, self.robot.family.assumed(arms)
        self._effects = robot.family.effects(assumed)
        if self.space:
            self.filter = SafetyFilter.within(self.space, arms, self._speed)
        else:
            self.filter = SafetyFilter(robot, robot.chain.of(assumed), self._speed)

    def begin(self) -> None:
        """An operator has asked for a move, which starts from the last state."""
        state, limits = self.state, self.filter
        self.moving, self.braking = np.ones(state.angles.shape[:-1], bool), np.array(False)
        self.stops, self._request, self._checked = {}, None, -np.inf
        for limit in limits.limits:
            limit.begin(state.angles)
        self._rules = (
            [PastLimit(limits, state), Stall(limits, state, self._effects.servo_gain)] if self._has_stop_rules else []
        )
        if self._has_stop_rules and self.robot.config.limits.workspace:
            self._rules.append(self.output.contact_rule(limits, self.max_load, self._effects))
        self.output.begin(state)

    def take_over(self, now: float, sent: Array | None) -> None:
        """Brake an arm whose own guard has died. `sent` is the last command that the other is known to have given."""
        self.output.sent = sent
        if self.has_state:
            self.begin()
            self.stop(now)
        else:
            self.output.let_go()

    def on_state(self, now: float, state: JointState, request_is_near: bool = False) -> None:
        """With `request_is_near`, the slow work is done now, so that the request does not have to wait for it."""
        self.state, self._arrived = state, now
        self.output.on_state(state)
        if self.braking.any():
            self._moved_at = np.where(np.abs(state.velocities).max(-1) > STILL, now, self._moved_at)
        if self._rules and self.moving.any() and (request_is_near or now - self._checked > _CHECK_PERIOD):
            self._checked = now
            for limit in self.filter.limits:
                limit.follow(state.angles)
            for rule in self._rules:
                if (found := rule.check(state) & self.moving).any():
                    self.stops |= {row: rule.stop(row) for row in _indices(found)}
                    self.stop(now, None, found)
            if request_is_near:
                self.output.get_ready(now)

    def on_request(self, values: Array) -> None:
        """Finite torques without gravity, or targets, (..., n). Arms that are not moving ignore it."""
        self._request = values

    def stop(self, now: float, why: Stop | None = None, rows: np.ndarray | bool = True) -> None:
        """Brake the arms in `rows`. Without `why`, this is the ordinary end of their move."""
        if not (rows := self.moving & rows).any():
            return
        if why:
            self.stops |= dict.fromkeys(_indices(rows), why)
        self.moving, self.braking = self.moving & ~rows, self.braking | rows
        self._moved_at = np.where(rows, max(now, self._blind_until), self._moved_at)
        self.output.brake(rows)

    def thaw(self, now: float) -> None:
        """The process was frozen, so the states that come next are old ones that have piled up."""
        self._blind_until = max(self._blind_until, now + _BACKLOG_TIME)
        self._moved_at = np.maximum(self._moved_at, now + _BACKLOG_TIME)
        self.output.thaw()

    def retire(self) -> None:
        """Leave the driver with a command that needs no further one. Send what `command` gives until not `busy`."""
        self.moving = self.braking = np.array(False)
        self._blind_until = np.inf
        self.output.let_go()

    def command(self, now: float, control_time: float | None = None) -> Step | None:
        """What to send to the driver now, if anything. Call it after each event, and every tick while `busy`.

        `control_time` is the driver's clock, where that is not the steady one.
        """
        request, self._request = self._request if self.moving.any() else None, None
        if self.braking.any():
            self.braking = self.braking & (now - self._moved_at <= _STILL_TIME)
        step, filtered = self.output.command(Time(now, now if control_time is None else control_time), request)
        if request is not None and filtered is not None:
            for rule in self._rules:
                rule.note(request, filtered, self.state)
        return step

    @property
    def busy(self) -> bool:
        return bool(self.moving.any() or self.braking.any() or not self.output.settled)

    @property
    def has_state(self) -> bool:
        return self._arrived > -np.inf

    def state_age(self, now: float) -> float:
        return np.inf if min(now, self._arrived) < self._blind_until else now - self._arrived

    def is_fresh(self, now: float) -> bool:
        return self.state_age(now) < self._state_timeout

    def gravity_torque(self) -> Array | float:
        """What we add to each torque."""
        if not (self.adds_gravity and self.has_state):
            return 0
        return self.filter.kinematics.gravity_torque(self.state.angles, np.array(self.robot.gravity))


def _indices(rows: np.ndarray) -> list[Row]:
    return [tuple(index) for index in np.argwhere(rows).tolist()]
