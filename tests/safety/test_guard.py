"""The guard's rules, one at a time, on a fake clock. `a1` and so on are the faults' names in docs/safety.md."""

import numpy as np
import pytest

from posec.control.controller import Controller
from posec.control.modes import Step
from posec.errors import CalibrationError
from posec.safety.arbiter import CALIBRATOR, STAND_IN, Arbiter, Ticket
from posec.safety.clearance import Space
from posec.safety.guard import Guard
from posec.safety.stand_in import StandIn
from posec.sensing.joints import JointFilter, JointState, Time
from tests.lockstep import Lockstep, press_on_table
from tests.safety.sequences import robots

REST = np.zeros(7)


class Bench:
    """A guard whose arm is wherever the test says. `sent` holds the time and the step of each command."""

    def __init__(self, robot, speed=1, gravity=False, obstacles=None):
        self.robot, self.time, self.sent = robot, 1.0, []
        self.angles, self.joints = robot.start.copy(), JointFilter(robot, 0.07)
        self.guard = Guard(robot, speed, adds_gravity=gravity, space=Space(robot, obstacles))
        self.arbiter = Arbiter(self.guard, self.joints, "id", 0.07)
        self.arbiter.on_topics(self.now, None)
        self.run(0.05)
        self.lease = self.arbiter.acquire(self.now, STAND_IN, "id", 0)

    @property
    def now(self):
        return Time(self.time, self.time)

    def run(self, seconds, velocities=REST, request=None, reported=None):
        for _ in range(round(seconds / 0.01)):
            self.time, self.angles = self.time + 0.01, self.angles + 0.01 * velocities
            self.arbiter.on_tick(self.now)
            for node in (CALIBRATOR, STAND_IN):
                self.arbiter.on_heartbeat(self.now, node, True)
            self.state(*(reported or (self.angles, velocities)))
            if request is not None:
                self.request(request(self.angles))

    def state(self, angles, velocities):
        if self.joints.update(self.now, 0, angles, velocities):
            self.arbiter.on_state(self.now)
        self.send()

    def request(self, values):
        self.arbiter.on_request(self.now, self.lease, values, self.robot.period)
        self.send()

    def send(self):
        if step := self.arbiter.command(self.now):
            self.sent.append((self.time, step))


@pytest.mark.parametrize("angle", [0, 0.05, 2])
@pytest.mark.parametrize("velocity", [0.6, 5, -5, 1e6])
def test_a1_no_one_sample_decides_where_the_brake_sends_the_arm(angle, velocity):
    bench, second = Bench(robots()[0], speed=0.3), np.eye(7)[1]
    bench.run(0.1, request=lambda angles: angles)
    bench.run(0.01, reported=(bench.angles + angle * second, velocity * second))
    bench.arbiter.on_stop(bench.now)
    bench.send()
    bench.run(0.3)
    assert bench.sent[-1][1].duration == 0.2
    assert np.abs(bench.sent[-1][1].command - bench.angles).max() < 1e-5


@pytest.mark.parametrize(("late", "braked"), [(0.002, False), (0.006, True)])
def test_the_state_that_the_guard_got_ready_with_stands_for_a_newer_one_only_briefly(late, braked):
    bench, last = Bench(robots()[1]), np.eye(7)[6]
    bench.run(0.2, 0.8 * last, lambda _: last)
    bench.run(bench.robot.period, 1.0 * last)
    bench.time += late
    bench.state(bench.angles + late * last, 1.4 * last)
    bench.request(last)
    assert (bench.sent[-1][1].command[6] < 0) == braked


def test_the_brake_of_an_arm_that_is_really_too_quick_keeps_every_limit():
    bench = Bench(robots()[0], speed=0.3)
    bench.run(0.03, 0.35 * np.eye(7)[1])
    bench.run(0.01, 1.0 * np.eye(7)[1])
    ((_, brake),) = bench.sent
    assert bench.arbiter.fault.reason == "fr3_joint2 passed its speed limit"
    assert 0 < (brake.command - bench.angles)[1] <= 0.3 * 0.9 * 0.2


@pytest.mark.parametrize(
    ("speed", "velocities", "seconds", "reason"),
    [
        (1, 0.8 * np.eye(7)[6], 2.7, "fr3_joint7 passed its position limit"),
        (1, 1.4 * np.eye(7)[0], 0.05, "fr3_joint1 passed its speed limit"),
        (0.3, 0.5 * np.eye(7)[0], 0.05, "fr3_joint1 passed its speed limit"),
        (1, 0.3 * np.eye(7)[1], 3, "the hand left its workspace along z"),
    ],
)
@pytest.mark.parametrize("mode", [0, 1], ids=["position", "effort"])
def test_a13_an_arm_that_is_measured_past_a_limit_is_stopped(mode, speed, velocities, seconds, reason):
    bench = Bench(robots()[mode], speed)
    bench.run(seconds, velocities, lambda angles: REST + 0.01 if mode else angles + 0.1 * velocities)
    assert bench.arbiter.fault.reason == reason
    assert not bench.arbiter.lease


@pytest.mark.parametrize("speed", [1, 0.3])
def test_an_arm_at_its_speed_limit_is_not_stopped(speed):
    bench, velocities = Bench(robots()[0], speed), speed * np.eye(7)[0]
    bench.run(0.4, velocities, lambda angles: angles + 0.1 * velocities)
    assert bench.arbiter.lease


def test_a10_the_speed_stop_sees_motion_that_the_driver_reports_as_none():
    bench = Bench(robots()[0])
    for _ in range(4):
        bench.run(0.01, 1.5 * np.eye(7)[0], reported=(bench.angles + 0.015 * np.eye(7)[0], REST))
    assert bench.arbiter.fault.reason == "fr3_joint1 passed its speed limit"


def test_a13_a_stall_is_noticed_when_a_command_comes_before_the_first_check():
    bench = Bench(robots()[2])
    bench.request(REST + 1.5 * np.eye(7)[0])
    bench.run(0.55, request=lambda _: 1.5 * np.eye(7)[0])
    assert bench.arbiter.fault.code == "NO_MOTION"


@pytest.mark.parametrize(("second", "stalled"), [(1, True), (-1, False)])
def test_commands_that_swing_around_a_pose_are_no_stall(second, stalled):
    bench = Bench(robots()[0])
    for side in [1, second] * 6:
        bench.request(bench.angles + 0.008 * side * np.eye(7)[0])
        bench.run(bench.robot.period)
    assert (bench.arbiter.fault is not None) == stalled


@pytest.mark.parametrize("speed", [1, 0.3, 0.1])
def test_a13_a_robot_that_has_stopped_itself_is_noticed_at_a_low_speed_too(speed):
    cell = Lockstep("fr3_pusher", speed=speed)

    def halt():
        if cell.episode.phase == "running" and not cell.halted:
            cell.halted, cell.halted_at = True, cell.time

    cell.watch = halt
    cell.run_episode(cell.exact_calibration())
    assert cell.error.code == "NO_MOTION"
    assert cell.ended - cell.halted_at < 0.7


@pytest.mark.parametrize("seed", range(3))
def test_a3_a_rod_that_meets_the_table_stops_the_arm_within_a_fifth_of_a_second(seed):
    cell, forces = Lockstep("fr3_pusher", seed, {"tool_length": 0.15, "table_height": 0, "servo_gain": 1}), []
    arm = cell.world.arms[0]
    cell.change_arm(tool_length=0.36)
    cell.world.qpos[0, 7:9] = 2
    cell.watch = lambda: cell.arbiter.lease and forces.append(cell.table_force())
    down = Controller(cell.robot, arm, lambda _: np.array([0, 0, -1.0]))
    error = cell.move((Step(down(cell.sensed.observation), 0.1) for _ in range(30)), arm)
    assert error.code in ("CONTACT", "NO_MOTION")
    assert max(forces) > 30
    assert (len(forces) - np.flatnonzero(forces)[0]) / 100 <= 0.2


@pytest.mark.parametrize("servo_gain", [1, 15])
def test_a3_an_episode_with_a_rod_that_is_too_long_is_stopped(servo_gain):
    assert press_on_table(0, servo_gain=servo_gain)[0].code == "CONTACT"


def test_an_arm_under_torques_stops_when_something_holds_one_joint_back(effort_bundle):
    cell = Lockstep(effort_bundle, arm={"payload": 0})

    def hold_the_waist():
        cell.world.qpos[0, 0], cell.world.qvel[0, 0] = cell.robot.start[0], 0

    def push():
        yield from [Step(cell.robot.torque_scale * [1, 0, 0, 0, 0.6], 0.05)] * 20

    assert Lockstep(effort_bundle, arm={"payload": 0}).move(push()) is None
    cell.watch, began = hold_the_waist, cell.time
    assert cell.move(push()).code in ("CONTACT", "NO_MOTION")
    assert cell.ended - began <= 0.21


def test_a_second_calibration_assumes_the_longest_tool_whatever_the_first_found():
    heights = []
    for calibrated in (True, False):
        cell = Lockstep("fr3_pusher", arm={"tool_length": 0.1, "table_height": 0})
        cell.arbiter.on_calibration(arm := cell.world.arms[0])
        cell.move((Step(cell.sensed.angles + 0.02 * np.eye(7)[1], 0.1) for _ in range(60)), arm if calibrated else None)
        heights.append(cell.world.truth()[0, 16])
    assert heights[0] < 0.05 < 0.1 < heights[1]


def test_an_arm_that_begins_outside_a_limit_is_brought_home_gently():
    start = robots()[0].start + 2.85 * np.eye(7)[6] - [0, 0, 0, 0, 0, 0, 0.72]
    cell = Lockstep("fr3_pusher", start=start)
    assert cell.go_home() is None
    assert max(command[6] for _, _, command, _ in cell.commands) <= start[6] + 0.001


def test_a_second_guard_stops_the_move_and_bars_the_next():
    bench = Bench(robots()[0])
    bench.arbiter.on_other_guard(bench.now)
    assert "second guard_node" in bench.arbiter.fault.reason
    with pytest.raises(CalibrationError, match="second guard_node"):
        bench.arbiter.acquire(bench.now, STAND_IN, "id", 1)
    bench.run(0.6)
    assert bench.arbiter.acquire(bench.now, STAND_IN, "id", 1)


@pytest.mark.parametrize(("stop_came", "void"), [(9.0, False), (10.001, True), (10.9, True)])
def test_a11_a_stop_counts_from_when_the_operator_asked_and_not_from_when_the_guard_was_heard(stop_came, void):
    assert Ticket(10).is_void(heard_at=11, instance=5, stops=1, since_stop=11 - stop_came) == void


def test_a_request_does_not_outlive_the_guard_that_it_was_made_under():
    ticket = Ticket(10)
    assert not ticket.is_void(10, 5, 0, np.inf)
    assert ticket.is_void(12, 6, 0, np.inf)


def test_torques_keep_their_rate_on_the_way_up_and_on_the_way_to_zero():
    robot = robots()[1].model_copy(update={"least_inertia": [50.0] * 7})
    bench = Bench(robot)
    bench.run(0.08, 0.1 * np.eye(7)[0], lambda _: 60 * np.eye(7)[0])
    bench.time += 1  # the states fall silent, and the guard itself was frozen
    for _ in range(20):
        bench.time += 0.01
        bench.arbiter.on_tick(bench.now)
        bench.send()
    torques = np.array([0, *(step.command[0] for _, step in bench.sent)])
    assert (torques.max(), torques[-1]) == (pytest.approx(60), 0)
    assert np.abs(np.diff(torques)).max() <= 10 + 1e-9


def test_a_guard_that_thaws_does_not_send_the_arm_back_to_its_old_setpoint():
    bench = Bench(robots()[0])
    bench.run(0.1, 0.5 * np.eye(7)[0], lambda angles: angles + 0.05 * np.eye(7)[0])
    assert bench.sent[-1][1].origin is not None
    bench.time, bench.sent = bench.time + 0.3, []
    bench.run(0.2)
    assert [step.origin for _, step in bench.sent] == [None]


def test_a12_the_old_request_is_not_sent_again_after_a_freeze():
    bench = Bench(robots()[1], gravity=True)
    bench.run(0.1, request=lambda _: 2 * np.eye(7)[0])
    assert bench.sent[-1][1].command[0] == pytest.approx(2)
    bench.time, bench.sent = bench.time + 0.3, []
    for _ in range(3):
        bench.state(bench.angles, REST)
    assert bench.sent
    assert all(abs(step.command[0]) < 1e-9 for _, step in bench.sent)


@pytest.mark.parametrize("known", [True, False])
def test_a12_a_stand_in_holds_the_arm_up_from_its_first_command_to_its_last(known):
    robot, now, commands = robots()[1], 0, []
    stand_in = StandIn(Guard(robot, adds_gravity=True))
    stand_in.guard.on_state(now, JointState(now, robot.start, REST + 0.01, 0.001))
    gravity = stand_in.guard.gravity_torque()
    stand_in.take_over(now, gravity + 0.5 if known else None)
    while stand_in.active:
        commands += filter(None, [stand_in.command(now := now + 0.001)])
        stand_in.guard.on_state(now, JointState(now, robot.start, REST + 0.01, 0.001))
    assert np.abs(gravity).max() > 20
    assert max(np.abs(step.command - gravity).max() for step in commands) < 0.6
    np.testing.assert_array_equal(commands[-1].command, gravity)
