"""What the guard sends in each mode, and when: filtered requests while an arm moves, and else the safe command."""

from abc import ABC, abstractmethod
from collections import deque
from typing import TYPE_CHECKING, ClassVar, override

import numpy as np

from posec.control.modes import Step, servo_gains
from posec.safety.contact import ContactUnderTargets, ContactUnderTorques
from posec.safety.stop_rules import Stop
from posec.schema import Array
from posec.sensing.joints import JointState, Time

if TYPE_CHECKING:
    from posec.safety.guard import Guard

STOP_TIME = 0.2  # s in which an arm under targets is slowed down
TICK = 0.01  # s between the guard's looks at its inputs, while an arm moves
_RECENT = 0.15  # s within which joint states may vouch for each other
_GIVE = 0.05  # rad that the idle spring stretches before it gives way
_READY_TIME = 0.005  # s for which the state that the filter got ready with may stand for a newer one
_GRAVITY_PERIOD = 0.004  # s between updates of the gravity torque


class Output(ABC):
    """`sent` (..., n) is the driver's last command, as far as it is known."""

    contact_rule: ClassVar[type[ContactUnderTargets | ContactUnderTorques]]

    def __init__(self, guard: "Guard") -> None:
        self._guard, self._robot = guard, guard.robot
        self.sent: Array | None = None

    def begin(self, state: JointState) -> None:  # noqa: B027
        """A move begins."""

    @abstractmethod
    def on_state(self, state: JointState) -> None: ...

    @abstractmethod
    def brake(self, rows: np.ndarray) -> None:
        """The safe command is due for these arms."""

    def get_ready(self, now: float) -> None:  # noqa: B027
        """A request is about to come."""

    def thaw(self) -> None:  # noqa: B027
        """A stand-in may have commanded the driver meanwhile."""

    def let_go(self) -> None:  # noqa: B027
        """Make sure that nothing drives an idle arm."""

    @abstractmethod
    def command(self, time: Time, request: Array | None) -> tuple[Step | None, Array | None]:
        """What to send now, if anything, and what the filter made of `request`, which is a new one or None."""

    @property
    def settled(self) -> bool:
        """Whether the driver can be left alone with what it has."""
        return True


class TargetOutput(Output):
    """The safe command is one target that the arm slows down to. The driver then holds it by itself.

    Within a move, each target is approached from where the driver's setpoint has got to. A controller would otherwise
    start again from the measured angles, and behind a lagging servo its setpoint would jump back at every message.
    """

    contact_rule = ContactUnderTargets

    def __init__(self, guard: "Guard") -> None:
        super().__init__(guard)
        self._recent: deque[JointState] = deque(maxlen=3)
        self._outermost: Array | None = None
        self._brake_pending = np.array(False)
        self._ramp: tuple[float, Array, Step] | None = None

    @override
    def begin(self, state: JointState) -> None:
        # Someone else may have moved the arm since our last command.
        self._ramp = None
        self._outermost, self._brake_pending = self._guard.filter.outermost(state.angles), np.array(False)

    @override
    def on_state(self, state: JointState) -> None:
        self._recent.append(state)

    @override
    def brake(self, rows: np.ndarray) -> None:
        self._brake_pending = self._brake_pending | rows

    @override
    def thaw(self) -> None:
        self._ramp = None

    @override
    def command(self, time: Time, request: Array | None) -> tuple[Step | None, Array | None]:
        guard, now, step, filtered = self._guard, time.steady, None, None
        origin = self._setpoint(time.control)
        if request is not None:
            filtered, possible = self._filtered(request, guard.state, self._robot.period, origin)
            guard.stop(now, Stop("a joint was pushed past its position limit"), ~possible)
            step = self._send(guard.moving, filtered, self._robot.period)
        self._brake_pending = self._brake_pending & guard.braking
        # A target made from old angles would be a move of its own. The driver holds our last one meanwhile.
        if self._brake_pending.any() and guard.state_age(now) <= STOP_TIME and (state := self._vouched_for()):
            targets, possible = self._filtered(
                state.angles + state.velocities * STOP_TIME / 2, state, STOP_TIME, origin
            )
            # Arms in a batch share one duration.
            braked = self._send(self._brake_pending & possible, targets, step.duration if step else STOP_TIME)
            step, self._brake_pending = braked or step, np.array(False)
        if step:
            step = step._replace(origin=origin)
            self._ramp = time.control, guard.state.angles if origin is None else origin, step
        return step, filtered

    def _setpoint(self, time: float) -> Array | None:
        if self._ramp is None or time < self._ramp[0]:
            return None
        began, origin, step = self._ramp
        return origin + (step.command - origin) * min((time - began) / step.duration, 1)

    def _filtered(
        self, targets: Array, state: JointState, duration: float, origin: Array | None
    ) -> tuple[Array, np.ndarray]:
        limits = self._guard.filter
        self._outermost = limits.outermost(state.angles, self._outermost)
        targets = limits(targets, state.angles, state.velocities, duration, origin=origin, outermost=self._outermost)
        return targets, limits.reachable(targets, state.angles, duration)

    def _send(self, rows: np.ndarray, targets: Array, duration: float) -> Step | None:
        if not rows.any():
            return None
        self.sent = np.where(rows[..., None], targets, self._guard.state.angles if self.sent is None else self.sent)
        return Step(self.sent, duration)

    def _vouched_for(self) -> JointState | None:
        """The middle of the last three states, so that no one sample decides where the arm is sent."""
        newest = self._recent[-1]
        recent = [state for state in self._recent if 0 <= newest.time - state.time <= _RECENT]
        if len(recent) < 3:
            # States that come once a control period, as in a simulation, have nothing to vouch for them.
            return newest if 2 * newest.interval > _RECENT else None
        angles, velocities = np.median([(state.angles, state.velocities) for state in recent], axis=0)
        return newest._replace(angles=angles, velocities=velocities)


class TorqueOutput(Output):
    """The safe command is joint damping until the arm is still, and then zero, or gravity alone where we add it.

    Without a fresh state it is only the zero, since a braking torque that stayed on would drive the arm backwards.
    """

    contact_rule = ContactUnderTorques

    def __init__(self, guard: "Guard") -> None:
        super().__init__(guard)
        self._request = np.zeros(len(self._robot.joints))
        self._anchor: Array | None = None
        self._sent_at = self._ready_at = -np.inf
        self._ready_state = guard.state
        self._new_state = self._due = self._ramping = self._follows_state = False

    @override
    def begin(self, state: JointState) -> None:
        self._request, self._ready_at = np.zeros_like(state.angles), -np.inf

    @override
    def on_state(self, state: JointState) -> None:
        self._new_state = True

    @override
    def get_ready(self, now: float) -> None:
        """The body's constraint on a torque rests on the state alone, and is most of the filter's work."""
        if body := self._guard.filter.body:
            self._ready_at, self._ready_state = now, (state := self._guard.state)
            body.braking(state.angles, state.velocities)

    @override
    def brake(self, rows: np.ndarray) -> None:
        self._due = True

    @override
    def let_go(self) -> None:
        self._due = True

    @property
    @override
    def settled(self) -> bool:
        return not (self._due or self._ramping)

    @override
    def command(self, time: Time, request: Array | None) -> tuple[Step | None, Array | None]:
        now = time.steady
        guard, state, fresh = self._guard, self._guard.state, self._guard.is_fresh(now)
        self._request = self._request if request is None else request
        follows_state = fresh and bool(guard.braking.any() or guard.adds_gravity)
        if request is None and not self._is_due(now, fresh, follows_state):
            return None, None
        if request is not None and now - self._ready_at < _READY_TIME and not guard.braking.any():
            state = self._ready_state
        # Without a fresh state, the limits that rest on it must not add a torque of their own.
        angles = state.angles if guard.has_state else self._robot.start
        velocities = state.velocities if follows_state or (fresh and guard.moving.any()) else np.zeros_like(angles)
        gravity = guard.gravity_torque()
        wanted = np.where(guard.moving[..., None], self._request, self._safe(follows_state))
        previous = gravity + 0 * wanted if self.sent is None else self.sent
        elapsed = min(now - self._sent_at, state.interval if fresh else max(state.interval, TICK))
        filtered = guard.filter(
            wanted, angles, velocities, gravity=gravity, previous=previous, elapsed=elapsed, braking=guard.braking
        )
        self.sent, self._sent_at, self._follows_state = filtered + gravity, now, follows_state
        self._due = self._new_state = False
        rate = self._robot.config.limits.torque_rate
        self._ramping = rate is not None and bool(
            ((np.abs(self.sent - previous) >= rate * elapsed - 1e-9) & (filtered != wanted)).any()
        )
        return Step(self.sent, 0), filtered

    def _is_due(self, now: float, fresh: bool, follows_state: bool) -> bool:
        guard = self._guard
        # A torque that was made for one state is taken off when it can no longer follow the next.
        if self._due or (self._follows_state and not follows_state and not guard.moving.any()):
            return True
        if self._new_state and guard.adds_gravity and now - self._sent_at > _GRAVITY_PERIOD:
            return True
        return self._new_state and (self._ramping or bool(guard.braking.any())) if fresh else self._ramping

    def _safe(self, follows_state: bool) -> Array | float:
        guard, state = self._guard, self._guard.state
        if not follows_state or guard.moving.all():
            self._anchor = None
            return 0
        stiffness, damping = servo_gains(self._robot, state.interval)
        if guard.braking.any():
            self._anchor = None
            return -damping * state.velocities * guard.braking[..., None]
        # Our gravity model is never exact. A weak spring makes up for that, and gives way to a push.
        anchor = state.angles if self._anchor is None else self._anchor
        self._anchor = np.clip(anchor, state.angles - _GIVE, state.angles + _GIVE)
        return stiffness * (self._anchor - state.angles) - damping * state.velocities
