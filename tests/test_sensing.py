"""The filter on joint states."""

import math

import numpy as np
import pytest

import posec
from posec.sensing.joints import JointFilter, Time


def feed(joints, time, angles, velocities=np.nan, stamp=0):
    return joints.update(Time(time, time), stamp, angles, np.full(len(angles), velocities))


def test_a_continuous_joint_is_unwrapped_in_a_move_and_read_afresh_after_a_pause(effort_bundle):
    robot = posec.load(effort_bundle).robot
    joints = JointFilter(robot, 0.07)

    def read(time, turn):
        feed(joints, time, np.array([0, 0, 0, 0, (robot.start[-1] + turn + math.pi) % math.tau - math.pi]))
        return joints.state.angles[-1] - robot.start[-1]

    assert [read(time, time) for time in np.arange(0, 4.005, 0.01)][-1] == pytest.approx(4)
    assert [read(time, 4) for time in (6, 6.01)][-1] == pytest.approx(4 - math.tau)


def test_one_wild_angle_is_dropped_and_a_jump_that_lasts_is_counted(fr3):
    joints, start = JointFilter(fr3.robot, 0.07), fr3.robot.start
    taken = [feed(joints, index / 100, start + off) for index, off in enumerate([0, 0, 1, 0, 0])]
    assert (taken, joints.jumps) == ([False, True, False, True, True], 0)
    assert [feed(joints, time, start + 1) for time in (0.05, 0.06)] == [False, True]
    assert (joints.jumps, joints.last_jump) == (1, "the joint angles jumped")
    assert not joints.state.velocities.any()


def test_true_velocities_are_kept_when_states_arrive_in_bursts_without_stamps(fr3):
    joints, rng = JointFilter(fr3.robot, 0.07), np.random.default_rng(0)
    times = np.arange(0, 3, 0.01)
    arrivals = np.maximum.accumulate(times + 0.03 * (rng.random(len(times)) < 0.05)) + 1e-4 * times
    for index, (time, arrival) in enumerate(zip(times, arrivals, strict=True)):
        if feed(joints, arrival, fr3.robot.start + 0.2 * np.sin(3 * time), 0.6 * np.cos(3 * time)) or index:
            assert joints.state.velocities == pytest.approx(0.6 * np.cos(3 * time))
