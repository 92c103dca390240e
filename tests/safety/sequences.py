"""Random sequences of events for one guard, and what must hold after each. The rules here owe nothing to its code."""

import functools
import random
from collections import Counter

import numpy as np

from posec.errors import CalibrationError
from posec.safety.arbiter import CALIBRATOR, STAND_IN, Arbiter, Ticket
from posec.safety.clearance import Space
from posec.safety.guard import Guard
from posec.sensing.joints import JointFilter, Time
from posec.sensing.poses import PoseFilter, Sensed
from posec_sim.cell import load_cell

TIMEOUT, POSE_TIMEOUT, BRAKE_TIME = 0.07, 0.1, 0.2
EVENTS = {
    "step": 30, "request": 22, "ask": 8, "acquire": 8, "bad_state": 10, "pose": 4, "bad_request": 3, "stop": 3,
    "release": 1, "silence": 2, "freeze": 1, "upset": 1,
}  # fmt: skip


@functools.cache
def robots():
    """The FR3 under targets, the same under torques with every limit, and the paper's arm, which limits only torque."""
    fr3 = load_cell("fr3_pusher")
    torques = fr3.with_settings(control={"mode": "effort", "rate": 20, "frame": "base"}, probes={"sweep": 0})
    return fr3.robot, torques.robot, load_cell("pusher").robot


@functools.cache
def space_of(index):
    return Space(robots()[index])


class Run:
    """The arm is no physics: it drifts at a speed that the events change, wherever the commands point."""

    def __init__(self, seed, seen):
        self.pick, self.rng, self.seen = random.Random(seed), np.random.default_rng(seed), seen
        space = space_of(self.pick.choices(range(3), [5, 3, 2])[0])
        self.robot = robot = space.robot
        self.limits, self.targets = robot.config.limits, robot.config.control.mode == "position"
        self.speed = self.pick.choice([1, 1, 0.3, 0.1])
        self.guard = Guard(robot, self.speed, adds_gravity=self.pick.random() < 0.5, space=space)
        self.joints = JointFilter(robot, TIMEOUT)
        self.arbiter = Arbiter(self.guard, self.joints, "id", TIMEOUT)
        self.sensed = Sensed(robot)
        self.pose_filter = PoseFilter(self.sensed, "object", "object", POSE_TIMEOUT)
        self.top = self.speed * np.array(self.limits.speed or [3] * 7)
        self.angles, self.velocities = robot.start + self.rng.normal(0, 0.25, 7), np.zeros(7)
        if self.limits.lower and self.pick.random() < 0.4:
            joint, side = self.pick.randrange(7), self.pick.choice([self.limits.lower, self.limits.upper])
            self.angles[joint] = side[joint] + self.pick.gauss(0, 0.03)
        self.time, self.interval = 10.0, self.pick.choice([0.002, 0.01, 0.01, 0.02])
        self.stamped, self.stamp, self.good_in_a_row = self.pick.random() < 0.8, 0.0, 0
        self.reported = self.last_pose = self.previous = None
        self.ticket, self.asked_at, self.lease, self.old_lease = None, 0, 0, 1
        self.stopped_at = self.state_at = self.beat_at = self.pose_at = self.sent_at = -np.inf
        self.brakes_allowed, self.began_at = 0, self.angles
        self.arbiter.on_topics(self.now, None)

    @property
    def now(self):
        return Time(self.time, self.time)

    def play(self):
        for _ in range(3):
            self.step()
        if self.pick.random() < 0.8:
            self.ask()
            self.acquire()
        for event in self.pick.choices(list(EVENTS), list(EVENTS.values()), k=self.pick.randint(4, 20)):
            getattr(self, event)()
        if not self.targets:
            # In the end the states fall silent, and no torque but gravity's may stay on.
            self.arbiter.on_stop(self.now)
            self.stopped()
            began = self.time
            while self.time - self.state_at < 2 * TIMEOUT or self.guard.busy:
                self.tick(0.03, beats=False)
                assert self.time - began < 0.5, "the guard never comes to rest"
            if self.previous is not None and not self.arbiter.topic_problem:
                assert np.abs(self.previous - self.guard.gravity_torque()).max() < 1e-9, "a torque stays on"

    # The events.

    def step(self):
        self.tick(self.interval)
        self.state(self.angles, self.velocities)
        self.good_in_a_row += 1

    def bad_state(self):
        if self.good_in_a_row < 3:
            return self.step()
        self.tick(self.interval)
        self.good_in_a_row, kind, joint = 0, self.pick.randrange(7), self.pick.randrange(7)
        angles, velocities, sign = self.angles.copy(), self.velocities.copy(), self.pick.choice([-1, 1])
        if kind == 0:
            angles[joint] = self.pick.choice([np.nan, np.inf])
        elif kind == 1:
            velocities[joint] = self.pick.choice([np.nan, np.inf, 0])
        elif kind == 2:
            velocities[joint] = sign * self.pick.choice([0.5, 5, 1e6])
        elif kind == 3:
            angles[joint] += sign * self.pick.choice([3, 50, 1e6])
        elif kind == 4:
            angles[joint], velocities[joint] = angles[joint] + sign * 0.05, sign * 5
        elif kind == 5:
            return self.state(*self.reported, stamp=self.stamp, fresh=not self.stamped)
        self.state(
            angles, velocities, stamp=self.stamp - 1 if kind == 6 and self.stamped else None, fresh=kind not in (0, 3)
        )
        return None

    def pose(self):
        kind = self.pick.randrange(4)
        position = self.rng.normal(0, 1, 3) * [1, np.nan, 1000, 1][kind] + 20 * (kind == 2)
        pose = self.last_pose if kind == 3 and self.last_pose else (self.time + self.pick.random(), position)
        is_news = kind == 0 or (kind == 3 and not self.last_pose)
        assert self.pose_filter_takes(pose) == is_news or (kind == 2 and np.linalg.norm(position) < 20)

    def ask(self):
        self.ticket, self.asked_at = Ticket(self.time), self.time
        self.time += 1e-6

    def acquire(self):
        """The node hears the guard only now, a little late, and then asks it for the arm."""
        arbiter, ticket, self.ticket = self.arbiter, self.ticket, None
        heard_at = self.time + self.pick.random() * 0.01
        if not ticket or ticket.is_void(heard_at, 1, arbiter.stops, self.time - arbiter.stopped_at):
            return
        stops = ticket.stops
        if self.pick.random() < 0.1:
            self.stop()
        try:
            lease = arbiter.acquire(self.now, self.pick.choice([CALIBRATOR, STAND_IN]), "id", stops)
        except CalibrationError:
            return self.after_event()
        assert self.stopped_at < self.asked_at, "a stop was lost"
        assert self.time - self.state_at < TIMEOUT, "a lease without a fresh state"
        self.lease, self.began_at, self.beat_at = lease, self.joints.state.angles, self.time
        self.seen["leases"] += 1
        return self.after_event()

    def request(self):
        scale = self.pick.choice([0.02, 0.1, 3, 1e12]) * (1 if self.targets else 30)
        # Whatever the poses said goes into the request.
        values = (
            self.rng.normal(0, scale, 7)
            + self.angles * self.targets
            + 1e-3 * np.nan_to_num(self.sensed.position("object")[0])
        )
        self.arbiter.on_request(self.now, self.lease or self.old_lease, values, self.robot.period)
        self.after_event(requested=bool(self.lease))

    def bad_request(self):
        kind, values, duration = self.pick.randrange(4), self.angles * self.targets + 0.05, self.robot.period
        if kind == 0:
            self.arbiter.on_request(self.now, self.old_lease, values, duration)
            return self.after_event()
        values = [None, values * self.pick.choice([np.nan, np.inf]), values[:6], values][kind]
        self.arbiter.on_request(
            self.now, self.lease, values, self.pick.choice([0, -1, 9, np.nan]) if kind == 3 else duration
        )
        return self.stopped(by_operator=False)

    def stop(self):
        self.arbiter.on_stop(self.now)
        self.seen["stops"] += bool(self.lease)
        self.stopped()

    def release(self):
        self.arbiter.on_release(self.now, self.lease, self.pick.choice(["", "the object is lost"]))
        self.stopped(by_operator=False)

    def silence(self):
        """The driver or the other nodes say nothing for a while."""
        states = self.pick.random() < 0.3
        for _ in range(self.pick.randint(1, 4)):
            self.tick(0.025, beats=not states)
            if states:
                self.state(self.angles, self.velocities)

    def freeze(self):
        """The guard itself stands still, and then any event may come first."""
        self.drift(self.pick.choice([0.05, 0.1, 0.5, 2]))
        # A spike that came twice would be the majority of the last three states, which no guard could tell from truth.
        backlog = (lambda: self.state(*self.reported, fresh=True)) if self.good_in_a_row else self.step
        self.pick.choice([self.request, self.stop, backlog, self.step])()

    def upset(self):
        arbiter, now = self.arbiter, self.now
        self.pick.choice(
            [
                lambda: arbiter.on_other_guard(now),
                lambda: arbiter.on_topics(now, "a rival"),
                lambda: arbiter.on_shutdown(now, "bye"),
            ]
        )()
        self.stopped(by_operator=False)

    # Their parts.

    def drift(self, seconds):
        if self.pick.random() < 0.3:
            self.velocities = np.clip(self.velocities + self.rng.normal(0, 0.15, 7) * self.top, -self.top, self.top)
        self.time += seconds
        self.angles = self.angles + self.velocities * min(seconds, 0.1)

    def tick(self, seconds, beats=True):
        self.drift(seconds)
        self.arbiter.on_tick(self.now)
        self.after_event()
        if beats:
            self.beat_at = self.time
            for node in (CALIBRATOR, STAND_IN):
                self.arbiter.on_heartbeat(self.now, node, True)

    def state(self, angles, velocities, stamp=None, fresh=True):
        stamp = self.time * self.stamped if stamp is None else stamp
        if self.joints.update(self.now, stamp, angles, velocities):
            assert fresh, "a state that cannot be true was believed"
            self.stamp, self.reported, self.state_at = stamp, (angles, velocities), self.time
            self.arbiter.on_state(self.now)
        self.after_event()

    def pose_filter_takes(self, pose):
        if taken := self.pose_filter.update(self.now, *pose):
            self.last_pose, self.pose_at = pose, self.time
            assert np.linalg.norm(self.sensed.position("object")) < 20
        assert (self.pose_filter.problem(self.time) is None) == (self.time - self.pose_at <= POSE_TIMEOUT)
        return taken

    def stopped(self, by_operator=True):
        assert not self.arbiter.lease, "a stop was lost"
        if by_operator:
            self.stopped_at, self.time = self.time, self.time + 1e-6
        self.after_event()

    # The rules.

    def after_event(self, requested=False):
        step, lease = self.arbiter.command(self.now), self.arbiter.lease
        assert lease in (0, self.lease), "a lease that nobody asked for"
        if lease:
            assert self.time - self.state_at < TIMEOUT + 1e-5, "moving without joint states"
            assert self.time - self.beat_at < TIMEOUT + 1e-5, "moving without the other nodes"
        elif self.lease:
            self.lease, self.old_lease, self.brakes_allowed = 0, self.lease, 1
        if step:
            assert np.isfinite(step.command).all()
            (self.check_targets if self.targets else self.check_torques)(step, requested)
            self.previous, self.sent_at = step.command, self.time
            self.seen["commands" if lease else "safe commands"] += 1

    def check_targets(self, step, requested):
        (targets, duration, _), limits, measured = step, self.limits, self.joints.state.angles
        # Only an arm that began its move outside a limit may get targets outside it, and none farther out.
        assert (targets >= np.minimum(limits.lower, self.began_at)).all(), "below a position limit"
        assert (targets <= np.maximum(limits.upper, self.began_at)).all(), "above a position limit"
        if self.lease:
            assert requested, "a target that nobody asked for"
            assert (np.abs(targets - measured) <= self.top * duration).all(), "too quick"
            *hands, goal = self.guard.filter.kinematics.hand(np.array([self.began_at, measured, targets]))
            low, high = np.transpose(limits.workspace)
            high = self.guard.filter.kinematics.from_base(high)
            inside = (goal >= np.min([low, *hands], 0) - 0.002) & (goal <= np.max([high, *hands], 0) + 0.002)
            assert inside.all() or self.is_sent_back(measured), "out of the workspace"
            return
        assert self.brakes_allowed, "a target that nobody asked for"
        assert duration == BRAKE_TIME, "a request got through after a stop"
        self.brakes_allowed = 0
        # Whatever one sample said, the arm goes no farther than its top speed takes it, from where it really was.
        lag = self.top * (self.time - self.state_at + 0.15)
        assert (np.abs(targets - self.angles) <= self.top * duration + lag).all(), "the brake is a move of its own"

    def is_sent_back(self, angles):
        """A joint that has overshot must return to its limit, wherever that takes the hand."""
        return ((angles < self.limits.lower) | (angles > self.limits.upper)).any()

    def check_torques(self, step, requested):
        limits, gravity = self.limits, self.guard.gravity_torque()
        assert (np.abs(step.command) <= np.array(limits.torque) + 1e-9).all(), "too much torque"
        before = gravity + np.zeros(7) if self.previous is None else self.previous
        if limits.torque_rate and self.previous is not None:
            most = limits.torque_rate * min(self.time - self.sent_at, 0.03)
            assert (np.abs(step.command - before) <= most + 1e-9).all(), "the torque changes too quickly"
        if self.lease:
            return
        # Unasked, a torque may only fade or brake. With our own gravity, a weak spring also holds the arm.
        velocities = np.nan_to_num(self.joints.state.velocities)
        own, earlier = step.command - gravity, before - gravity
        if self.guard.braking:
            along = np.sign(velocities)
            assert (own * along <= np.maximum(earlier * along, 0) + 1e-9).all(), "a torque that nobody asked for"
        if not (self.guard.braking or self.guard.adds_gravity):
            assert (np.abs(own) <= np.abs(earlier) + 1e-9).all(), "a torque that nobody asked for"


def play(seeds):
    """Returns how often each thing happened, so that a run in which nothing moved cannot pass for a proof."""
    seen = Counter()
    for seed in seeds:
        try:
            Run(seed, seen).play()
        except AssertionError as error:
            raise AssertionError(f"sequence {seed}: {error}") from error
        seen["sequences"] += 1
    return seen
