"""Noticing that the arm is no longer the one that was calibrated."""

from collections import deque

import numpy as np

from posec.bundle.manifest import Trust
from posec.calibration.acceptance import MAX_POSE_LATENCY
from posec.control.modes import mode_of
from posec.model.kinematics import length
from posec.model.robot import Robot
from posec.safety import SafetyFilter
from posec.schema import Array
from posec.sensing.joints import joints_between

_WINDOW = 0.8  # s
_LEAST_LOAD = 0.2  # kg
_TIMING = 0.015  # s by which a pose may be older or newer than its usual latency
_OLDEST_POSE = 0.5  # s, after which a pose says nothing of where the hand is
_OTHER_LATENCIES = np.arange(0, 1, 0.01)  # s


class Monitor:
    """Compares one episode's measurements with what `arms` (..., P) predict. A gap must last to count.

    `hand_gap` (m) is between tracker and kinematics. `load` (kg) is the extra weight at the hand
    that would explain the joints' effort. Touching things only ever lowers it.
    Methods take the `time` of the joints. Without it, calls are taken to come once a control period.
    `limits` are the guard's, which decide how much of each command reaches the arm. By default they are the bundle's.
    """

    def __init__(
        self, robot: Robot, trust: Trust, arms: Array, latency: Array | float, limits: SafetyFilter | None = None
    ) -> None:
        self.robot, self.trust, self._mode = robot, trust, mode_of(robot)
        self.kinematics = robot.chain.of(arms)
        self._filter = limits or SafetyFilter(robot, self.kinematics)
        self._latency = np.asarray(latency)
        effects = robot.family.effects(arms)
        # A stiff servo hardly gives way to a load. Scaling its error up would only magnify the noise.
        self._gain, self._delay = np.minimum(effects.servo_gain, 1), effects.delay[..., None]
        self._shown = self._gain / effects.servo_gain
        self._payload = effects.payload * self._shown
        zero = np.zeros(arms.shape[:-1])
        self.hand_gap = self.load = zero
        steps = robot.steps(_WINDOW) | 1
        self._gaps, self._loads = (deque([zero] * steps, steps) for _ in range(2))
        # Each pose is compared with the joints as they were when it was taken.
        self._joints: deque[tuple[float, Array, Array]] = deque()
        self._poses: deque[tuple[float, Array]] = deque(maxlen=steps)
        # The last command, the velocities then, and the command before it.
        self._last: tuple[Array, Array, Array] | None = None

    def update(self, observation: Array, command: Array, pose_age: float = 0, time: float | None = None) -> np.ndarray:
        """Call at each control step, with the command that was asked for. Returns whether the arm has changed."""
        robot, layout = self.robot, self.robot.layout
        angles, velocities = observation[..., layout.angles], observation[..., layout.velocities]
        arrived, hand = self._remember(observation, time) - pose_age, observation[..., layout.hand]
        # A pose counts once, and one that is missing counts neither way.
        if (
            pose_age <= _OLDEST_POSE
            and np.isfinite(hand).any()
            and not (self._poses and arrived < self._poses[-1][0] + 1e-6)
        ):
            self._poses.append((arrived, hand.copy()))
            gap = self._gap(arrived - self._latency, hand)
            self._gaps.append(np.where(np.isnan(gap), self.hand_gap, gap))
            self.hand_gap = _middle(self._gaps)
        if any(robot.gravity):
            sent = None
            if self._last is not None:
                sent, before, earlier = self._last
                trail = (sent - earlier) * self._delay / robot.period
                spare = self._mode.spare_torque(sent, angles, (velocities - before) / robot.period, trail)
                self._loads.append((spare * self._scale(angles)).sum(-1) * self._gain - self._payload)
                self.load = _middle(self._loads)
            filtered = self._filter(command, angles, velocities, origin=sent)
            self._last = filtered, velocities.copy(), angles.copy() if sent is None else sent
        return (self.hand_gap > self.trust.max_hand_gap) | (self.load > (self.trust.max_load or np.inf))

    def check_hand_before_moving(
        self, observation: Array, pose_age: float = 0, time: float | None = None
    ) -> np.ndarray:
        """Returns whether the arm must not set out: this pose shows a large change, or is missing, with a NaN gap."""
        arrived = self._remember(observation, time) - pose_age
        hand = observation[..., self.robot.layout.hand] + (0 if pose_age <= _OLDEST_POSE else np.nan)
        self.hand_gap = self._gap(max(arrived, self._joints[0][0]) - self._latency, hand)
        # The arm may stand far from where it was probed, so it gets more room than in an episode.
        return ~(self.hand_gap <= 2 * self.trust.max_hand_gap)

    def check_payload(self, observation: Array) -> np.ndarray:
        """Call while the arm is held at the start pose. Returns whether its load has changed, where holding shows that.

        At rest and touching nothing, only friction can hide a load, so this finds far lighter ones than `update`.
        """
        robot, angles = self.robot, observation[..., self.robot.layout.angles]
        if (torques := self._mode.holding_torque(robot.start, angles)) is None:
            return np.zeros(angles.shape[:-1], bool)
        scale = self._scale(angles)
        self.load = (torques * scale).sum(-1) * self._gain - self._payload
        return np.abs(self.load) > np.abs(scale) @ robot.friction + _LEAST_LOAD

    def describe(self) -> str:
        """What one arm's alarm is about."""
        if np.isnan(self.hand_gap):
            return "the hand has no recent pose"
        if (latency := self.new_latency()) is not None:
            return (
                f"the tracker's latency is now about {latency * 1e3:.0f} ms, where calibration measured "
                f"{self._latency * 1e3:.0f} ms and allows {MAX_POSE_LATENCY * 1e3:.0f} ms"
            )
        if self.hand_gap > self.trust.max_hand_gap:
            return (
                f"the hand is {self.hand_gap * 1e3:.0f} mm from where the calibration puts it, "
                "so the tracker has moved, or the marker or the tool has"
            )
        direction = "more" if self.load > 0 else "less"
        return (
            f"the joints carry about {abs(self.load / self._shown):.1f} kg {direction} than when they were calibrated"
        )

    def new_latency(self) -> float | None:
        """Another latency that would explain one arm's `hand_gap` away, if there is one."""
        if not self._poses or not self.hand_gap > self.trust.max_hand_gap:
            return None
        arrivals, hands = map(np.array, zip(*list(self._poses)[-(len(self._gaps) // 2 + 1) :], strict=True))
        gaps = [self._gap(arrivals - latency, hands).mean() for latency in _OTHER_LATENCIES]
        best = int(np.argmin(gaps))
        return float(_OTHER_LATENCIES[best]) if gaps[best] < self.trust.max_hand_gap / 3 else None

    def _remember(self, observation: Array, time: float | None) -> float:
        joints, layout = self._joints, self.robot.layout
        if time is None:
            time = joints[-1][0] + self.robot.period if joints else 0
        state = observation[..., layout.angles].copy(), observation[..., layout.velocities].copy()
        if not joints:
            joints.append((time - self.robot.period, state[0] - state[1] * self.robot.period, state[1]))
        if time > joints[-1][0]:
            joints.append((time, *state))
        while len(joints) > 2 and time - joints[1][0] > _WINDOW + _OTHER_LATENCIES[-1]:
            joints.popleft()
        return time

    def _gap(self, taken: Array, hands: Array) -> Array:
        """For poses (..., 3) that were `taken` at these times (...): one of each arm, or several of a single arm."""
        times, angles, velocities = map(np.array, zip(*self._joints, strict=True))
        angles, velocities = np.moveaxis(angles, 0, -2), np.moveaxis(velocities, 0, -2)
        at = taken[..., None] if angles.ndim > 2 else np.atleast_1d(taken)
        then, moving = (each.reshape(*hands.shape[:-1], -1) for each in joints_between(times, angles, velocities, at))
        predicted, later = self.kinematics.tracked(np.stack([then, then + moving * _TIMING]))
        # Timing can only excuse a gap along the hand's path.
        gap, path = hands - predicted, later - predicted
        excused = np.clip((gap * path).sum(-1) / ((path**2).sum(-1) + 1e-12), -1, 1)
        return length(gap - excused[..., None] * path)

    def _scale(self, angles: Array) -> Array:
        """The kilograms at the hand that each joint's unit torque stands for, by least squares."""
        torques = self.kinematics.load_torque(angles, np.array(self.robot.gravity))
        return torques / np.maximum((torques**2).sum(-1, keepdims=True), 1)


def _middle(values: deque[Array]) -> Array:
    return np.sort(values, axis=0)[len(values) // 2]
