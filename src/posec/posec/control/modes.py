"""The two ways to command an arm: with torques, or with targets for its joints."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal, NamedTuple, override

import numpy as np

from posec.model.kinematics import Kinematics, cross, least_motion, matvec, unexplained
from posec.model.robot import Robot
from posec.schema import Array
from posec.sensing.poses import Sensed

SERVO_PERIOD = 0.01  # s between the torques that we compute ourselves, for homing and holding
HOME = 0.02  # rad from the start pose, within which an arm is there
_POSTURE_RATE = 0.5  # 1/s
_TURN_RATE = 4.0  # 1/s
_TILTING = 0.02  # m of the tip's path that a radian of tilt is worth, at a joint's limit
_PROBE_RAMP = 0.85  # the share of a position probe in which the arm moves
SMOOTH_PEAK = 1.875  # the top speed of `smooth`, over its mean speed


class Step(NamedTuple):
    """A command (..., n), and the seconds until the next.

    A driver's setpoint goes to a target from `origin`. Without one, it starts again from the measured angles.
    """

    command: Array
    duration: float
    origin: Array | None = None


def smooth(progress: Array) -> Array:
    """From 0 to 1 with the least jerk."""
    s = np.clip(progress, 0, 1)
    return s**3 * (10 + s * (6 * s - 15))


def servo_gains(robot: Robot, interval: float) -> tuple[Array, Array]:
    """Stiffness and damping that stay stable when the torque is updated every `interval` seconds, and arrives late."""
    delay = max(interval, SERVO_PERIOD) + robot.longest_delay
    damping = 0.7 * np.array(robot.least_inertia) / delay
    return np.minimum(damping**2 / np.array(robot.inertia), 8 * damping), damping


def reach_for(
    robot: Robot, velocity: Array, angles: Array, kinematics: Kinematics, frames: list[Array], speed: float = 1
) -> Array:
    """The angles a period later, by damped least squares for the hand's velocity. Spare joints drift to the start."""
    jacobian = kinematics.jacobian(frames)
    if robot.config.control.keep_orientation:
        turn = cross(frames[-1][..., :3, :3].swapaxes(-1, -2), robot.upright).sum(-2) / 2
        velocity = np.concatenate([velocity, turn * _TURN_RATE], axis=-1)
    else:
        jacobian = jacobian[..., :3, :]
    posture = (robot.start - angles) * _POSTURE_RATE * speed
    targets = angles + (posture + least_motion(jacobian, velocity - matvec(jacobian, posture))) * robot.period
    limits = robot.config.limits
    if robot.config.control.frame == "base" or not (limits.lower and limits.upper):
        return targets
    # A policy that sees no joints cannot steer clear of their limits. The other joints take over, and the tool tilts.
    inside = np.clip(targets, limits.lower, limits.upper)
    if not (held := inside != targets).any():
        return targets
    weights = np.array([1, 1, 1, _TILTING, _TILTING, _TILTING])[: velocity.shape[-1]]
    lost = matvec(jacobian, targets - inside) * weights
    return inside + least_motion(jacobian * weights[:, None] * ~held[..., None, :], lost)


class Mode(ABC):
    """`actions` is the size of a base policy's output, and `bounds` (2, n) are the commands that make sense."""

    sends: ClassVar[Literal["torques", "targets"]]
    least_state_rate: ClassVar[float]  # Hz
    motion_noise: ClassVar[float]  # how well the joints' motion under probes repeats, in rad and rad/s
    actions: int
    bounds: Array
    servo_period: float
    # Whether gravity acts on the arm and torques are ours to give, so that it matters who compensates it.
    bears_gravity = False
    extra_margin = 0.0  # m, from every obstacle

    def __init__(self, robot: Robot) -> None:
        self.robot = robot

    @abstractmethod
    def command(self, action: Array, angles: Array, kinematics: Kinematics, frames: list[Array], speed: float) -> Array:
        """From a base policy's action, in [-1, 1]. `speed` below 1 slows the motion down."""

    @abstractmethod
    def probe_commands(self, probes: Array, speed: float = 1) -> Array:
        """The command for each control step, (T, ..., n), from probes (k, ..., n)."""

    @abstractmethod
    def largest_probe(self) -> Array: ...

    @abstractmethod
    def probe_reach(self, probes: Array) -> float:
        """The farthest that `probes` can be expected to move a joint."""

    @abstractmethod
    def follow(self, now: Array, ahead: Array, trim: Array, sensed: Sensed) -> Step:
        """Follow a path that is at `now`, and one servo period later at `ahead`. `trim` takes up friction and load."""

    @abstractmethod
    def hold(self, angles: Array, sensed: Sensed) -> Step: ...

    @abstractmethod
    def should_move(self, command: Array, angles: Array, kinematics: Kinematics, servo_gain: Array) -> np.ndarray:
        """Which arms cannot stay at rest under `command`, whatever their friction and load."""

    @abstractmethod
    def spare_torque(self, command: Array, angles: Array, acceleration: Array, trail: Array) -> Array:
        """The part of the motors' torque that does not go into motion. A delay leaves the arm `trail` behind."""

    @abstractmethod
    def holding_torque(self, target: Array, angles: Array) -> Array | None:
        """The torque with which an arm is held at `target`, or None if holding shows nothing of its load."""

    @abstractmethod
    def effort(self, command: Array, angles: Array, full_effort: Array) -> Array:
        """What rewards charge for. A full torque counts as `full_effort`."""

    def effort_of_actions(self, full_effort: Array) -> Array:
        """The effort of a full action, where an action alone decides it."""
        return np.zeros(self.actions)

    def _probe_steps(self, speed: float) -> int:
        return self.robot.steps(self.robot.config.probes.duration / speed)


class Effort(Mode):
    """An action is a share of each joint's torque, and a probe is a torque that is held. Gravity is left out."""

    sends, least_state_rate, motion_noise = "torques", 100, 0.5
    extra_margin = 0.03  # since damping at the control rate brakes only weakly
    _CLEAR_TORQUE = 0.3  # of a full action
    _AT_STOP = 0.05  # rad

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        self.actions, self.bounds = len(robot.joints), np.outer([-1, 1], robot.torque_scale)
        self.servo_period, self.bears_gravity = SERVO_PERIOD, any(robot.gravity)
        self.full_action = robot.torque_scale
        if robot.config.control.frame == "task" and robot.config.task.judged == "end":
            # A push needs no flick of the wrist, and a light joint would swing wildly under the least noise.
            self.full_action = robot.torque_scale * np.cbrt(np.divide(robot.inertia, max(robot.inertia)))

    @override
    def command(self, action: Array, angles: Array, kinematics: Kinematics, frames: list[Array], speed: float) -> Array:
        return action * self.full_action * speed

    @override
    def probe_commands(self, probes: Array, speed: float = 1) -> Array:
        # A smaller torque for a longer time, so that the arm goes no farther.
        return np.repeat(probes, self._probe_steps(speed), axis=0) * speed**2

    @override
    def largest_probe(self) -> Array:
        return self.robot.config.probes.amplitude * self.robot.torque_scale

    @override
    def probe_reach(self, probes: Array) -> float:
        return np.inf

    @override
    def follow(self, now: Array, ahead: Array, trim: Array, sensed: Sensed) -> Step:
        (stiffness, damping), error = servo_gains(self.robot, sensed.interval), now - sensed.angles
        friction = 0.5 * np.array(self.robot.friction) * np.clip(error / HOME, -1, 1)
        lag = (ahead - now) / SERVO_PERIOD - sensed.velocities
        return Step(stiffness * (error + trim) + damping * lag + friction, SERVO_PERIOD)

    @override
    def hold(self, angles: Array, sensed: Sensed) -> Step:
        return Step(-servo_gains(self.robot, sensed.interval)[1] * sensed.velocities, SERVO_PERIOD)

    @override
    def should_move(self, command: Array, angles: Array, kinematics: Kinematics, servo_gain: Array) -> np.ndarray:
        robot, free = self.robot, self.has_room(command, angles)
        command, config = command * free, robot.config
        if config.limits.workspace is None:
            # Nothing keeps this hand off the table, so it may well rest there and press.
            low = kinematics.hand(angles)[..., 2:] < config.task.table + config.probes.clearance
            command = unexplained(
                command, -kinematics.load_torque(angles, np.array([0, 0, -1])) * free * low, 0, np.inf
            )
        return (np.abs(command) > self._CLEAR_TORQUE * robot.torque_scale + robot.friction).any(-1)

    def has_room(self, command: Array, angles: Array) -> np.ndarray:
        """Which joints are not pressed against a hard stop."""
        low, high = self.robot.ranges
        return np.where(command > 0, high - angles, angles - low) > self._AT_STOP

    @override
    def spare_torque(self, command: Array, angles: Array, acceleration: Array, trail: Array) -> Array:
        return command - acceleration * self.robot.inertia

    @override
    def holding_torque(self, target: Array, angles: Array) -> None:
        return None

    @override
    def effort(self, command: Array, angles: Array, full_effort: Array) -> Array:
        return command * (full_effort / self.robot.torque_scale)

    @override
    def effort_of_actions(self, full_effort: Array) -> Array:
        return full_effort * (self.full_action / self.robot.torque_scale)


class Position(Mode):
    """An action is the hand's velocity. A probe is an offset from the start pose, approached smoothly and then held."""

    sends, least_state_rate, motion_noise = "targets", 50, 0.02
    _BREAKAWAY = 1.25  # times the torque that friction and load can hold
    _CLEAR_STEP = 0.003  # rad: smaller ones may only dither

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        self.actions, self.bounds, self.servo_period = 3, robot.ranges.clip(-7, 7), robot.period

    @override
    def command(self, action: Array, angles: Array, kinematics: Kinematics, frames: list[Array], speed: float) -> Array:
        velocity = action * self.robot.config.control.hand_speed * speed
        return reach_for(self.robot, velocity, angles, kinematics, frames, speed)

    @override
    def probe_commands(self, probes: Array, speed: float = 1) -> Array:
        steps, before = self._probe_steps(speed), np.concatenate([np.zeros_like(probes[:1]), probes[:-1]])
        progress = smooth(np.arange(1, steps + 1) / (_PROBE_RAMP * steps)).reshape(-1, *[1] * (probes.ndim - 1))
        return self.robot.start + np.concatenate([a + (b - a) * progress for a, b in zip(before, probes, strict=True)])

    @override
    def largest_probe(self) -> Array:
        # A smooth move from one extreme to the other must stay under the speed limit.
        probes, speed = self.robot.config.probes, np.array(self.robot.config.limits.speed)
        return np.minimum(probes.amplitude, speed * probes.duration * _PROBE_RAMP / SMOOTH_PEAK / 2)

    @override
    def probe_reach(self, probes: Array) -> float:
        return float(np.abs(probes).max())

    @override
    def follow(self, now: Array, ahead: Array, trim: Array, sensed: Sensed) -> Step:
        return Step(ahead + trim, self.robot.period)

    @override
    def hold(self, angles: Array, sensed: Sensed) -> Step:
        return Step(angles, self.robot.period)

    @override
    def should_move(self, command: Array, angles: Array, kinematics: Kinematics, servo_gain: Array) -> np.ndarray:
        robot = self.robot
        # A high gain is only roughly known.
        pull = np.abs(command - angles) * robot.gains[0] * np.minimum(servo_gain, np.sqrt(servo_gain))[..., None]
        clear = np.abs(command - angles) > self._CLEAR_STEP
        return (clear & (pull > self._BREAKAWAY * (robot.friction + robot.payload_torque))).any(-1)

    @override
    def spare_torque(self, command: Array, angles: Array, acceleration: Array, trail: Array) -> Array:
        return self.holding_torque(command - trail, angles)

    @override
    def holding_torque(self, target: Array, angles: Array) -> Array:
        return (target - angles) * self.robot.gains[0]

    @override
    def effort(self, command: Array, angles: Array, full_effort: Array) -> Array:
        return (command - angles) / self.robot.period


def mode_of(robot: Robot) -> Mode:
    return Effort(robot) if robot.config.control.mode == "effort" else Position(robot)
