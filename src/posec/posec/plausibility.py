"""Measurements that cannot be right, found before the arm moves."""

import numpy as np

from posec.errors import PosecError
from posec.kinematics import Kinematics
from posec.robot import Robot
from posec.schema import Array

_SLACK = 0.1  # m


def check_joints(robot: Robot, angles: Array) -> None:
    low, high = robot.ranges
    for joint, angle, lowest, highest in zip(robot.joints, angles, low, high, strict=True):
        if not lowest - 0.3 <= angle <= highest + 0.3:
            raise PosecError(
                f"{joint} reads {angle:.2f}, outside its range of {lowest:.2f} to {highest:.2f}. "
                "Is it in degrees, or is joint_names in another order than the bundle's joints?"
            )


def check_arm(robot: Robot, observation: Array) -> None:
    """The joints must be in range, and the hand about where some arm of the family would have it."""
    angles, family = observation[robot.layout.angles], robot.family
    check_joints(robot, angles)
    kinematics = robot.chain.of(family.from_unit(np.vstack([np.zeros(len(family)), np.eye(len(family))])))
    expected, *others = kinematics.to_tracker(kinematics.hand(angles))
    hand = observation[robot.layout.hand]
    if (np.abs(hand - expected) > np.abs(others - expected).sum(0) + _SLACK).any():
        raise PosecError(
            f"the hand is measured at {_point(hand)}, but these joint angles put it near {_point(expected)}. "
            "Check the pose's frame and units, that quaternions on TF are x, y, z, w, and where the marker sits"
        )


def check_task(robot: Robot, observation: Array, kinematics: Kinematics) -> None:
    """Goal and object must lie about where the policy was trained to find them."""
    task, layout = robot.config.task, robot.layout
    boxes = {"goal": np.array(task.goal)}
    if task.object:
        level = [task.table, task.table + task.object.height]
        plane = boxes["goal"][:2] + task.object.offset
        boxes["object"] = np.vstack([np.transpose([task.object.place] * 2) if task.object.place else plane, level])
        if task.object.held:
            cup = kinematics.held(observation[layout.angles], task.object.held)
            boxes["object"] = np.column_stack([cup, cup])
    for name, box in boxes.items():
        point = kinematics.from_tracker(observation[getattr(layout, name)])
        if (np.abs(point - point.clip(*box.T)) > _SLACK).any():
            raise PosecError(
                f"the {name} is at {_point(point)}, outside the trained area "
                f"from {_point(box[:, 0])} to {_point(box[:, 1])}"
            )


def is_nominal(robot: Robot, observations: Array) -> bool:
    """Whether the hand's poses in `observations` (T, size) follow the model too exactly to have been measured."""
    family, layout = robot.family, robot.layout
    frames = robot.chain.of(family.nominal).frames(observations[:, layout.angles])[-1]
    local = np.einsum("tij,ti->tj", frames[:, :3, :3], observations[:, layout.hand] - frames[:, :3, 3])
    offset = np.median(local, axis=0)
    if family.of_kind("tool").any():
        # A driver may add the tool length that it was told.
        offset = np.cross(offset, robot.config.arm.tool_axis)
    return bool(np.linalg.norm(offset) < 2e-4 and local.std(0).max() < 1e-4)


def _point(values: Array) -> str:
    return f"({', '.join(f'{value:.2f}' for value in values)})"
