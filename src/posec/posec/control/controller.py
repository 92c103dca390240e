"""From an observation to a base policy's input, and from its action to a command."""

from collections.abc import Callable

from posec.control.features import View, observer_of
from posec.control.modes import mode_of
from posec.control.servo import Servo
from posec.model.robot import Robot
from posec.schema import Array


class Controller:
    """Runs `act`, which maps features to actions in [-1, 1], on arms that are estimated to be `arms` (..., P).

    It holds no state. `speed` below 1 slows the motion down.
    """

    def __init__(self, robot: Robot, arms: Array, act: Callable[[Array], Array], speed: float = 1) -> None:
        self.robot, self.act, self.speed = robot, act, speed
        self.kinematics, self._mode = robot.chain.of(arms), mode_of(robot)
        self.observer = observer_of(robot, self.kinematics, speed)
        self._servo = Servo(robot, arms, self.kinematics, speed) if self._mode.sends == "targets" else None

    def __call__(self, observation: Array) -> Array:
        """Joint torques in effort mode, or joint targets for one period from now in position mode."""
        view = self.observer.view(observation)
        return self.command(view, self.act(self.observer.features(view)))

    def command(self, view: View, action: Array) -> Array:
        measured, servo = view.observation[..., self.robot.layout.angles], self._servo
        angles = servo.led(measured, view.observation[..., self.robot.layout.velocities]) if servo else measured
        action = self.observer.to_base(action, view)
        command = self._mode.command(action, angles, self.kinematics, view.frames, self.speed)
        return command + servo.shortfall(command - angles, measured) if servo else command
