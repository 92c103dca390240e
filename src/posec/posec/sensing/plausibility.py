"""Measurements that cannot be right, found before the arm moves."""

import numpy as np

from posec.errors import PosecError, format_point
from posec.model.parameters import Tool
from posec.model.robot import Robot
from posec.schema import Array

NOMINAL = "it is computed from the nominal model, and says nothing of the real arm. Use an outside tracker"
_SLACK = 0.1  # m
_NEAR_BASE = (0.07, 0.07, 0.25)  # m from where the middle arm has its hand: the tool may be far longer
_JOINT_SLACK = 0.3  # rad
_EXACT = 1e-4  # m


def check_joints(robot: Robot, angles: Array) -> None:
    low, high = robot.ranges
    for joint, angle, lowest, highest in zip(robot.joints, angles, low, high, strict=True):
        if not lowest - _JOINT_SLACK <= angle <= highest + _JOINT_SLACK:
            raise PosecError(
                f"{joint} reads {angle:.2f}, outside its range of {lowest:.2f} to {highest:.2f}. "
                "Is it in degrees, or is joint_names in another order than the bundle's joints?"
            )


def check_hand(robot: Robot, angles: Array, hand: Array) -> None:
    """Unless the tracker may stand anywhere, the hand must be about where some arm of the family would have it."""
    if robot.finds_tracker:
        return
    family = robot.family
    arms = family.from_unit(np.vstack([np.zeros(len(family)), np.eye(len(family))]))
    expected, *others = robot.chain.of(arms).tracked(angles)
    if (np.abs(hand - expected) > np.abs(others - expected).sum(0) + _SLACK).any():
        raise PosecError(
            f"the hand is measured at {format_point(hand)}, but these joint angles put it near "
            f"{format_point(expected)}. "
            "Check the pose's frame and units, that quaternions on TF are x, y, z, w, and where the marker sits"
        )


def is_in_base_frame(robot: Robot, angles: Array, hands: Array) -> np.ndarray:
    """Whether poses (..., 3) seem to be given in the base's frame, so that they can be read before calibration."""
    if not robot.finds_tracker:
        return np.ones(hands.shape[:-1], bool)
    gap = np.abs(hands - robot.chain.of(robot.family.center).tracked(angles))
    return (gap < _NEAR_BASE).all(-1)


def is_nominal(robot: Robot, angles: Array, hands: Array) -> bool:
    """Whether `hands` (T, 3) follow the model at `angles` (T, n) too exactly to have been measured."""
    family = robot.family
    frames = robot.chain.of(family.nominal).frames(angles)[-1]
    local = np.einsum("tij,ti->tj", frames[:, :3, :3], hands - frames[:, :3, 3])
    offset = np.median(local, axis=0)
    if family.of_kind(Tool).any():
        # A driver may add the tool length that it was told.
        offset = np.cross(offset, robot.config.arm.tool_axis)
    return bool(np.linalg.norm(offset) < 2 * _EXACT and local.std(0).max() < _EXACT)
