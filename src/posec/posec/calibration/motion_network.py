"""Whether a bundle's dynamics are found from torque probes."""

from posec.control.modes import mode_of
from posec.model.robot import Robot


def needs_network(robot: Robot) -> bool:
    return bool(mode_of(robot).sends == "torques" and robot.family.dynamic.any())
