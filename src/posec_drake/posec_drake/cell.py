"""A cell: the plant behind a trajectory controller, a robot's own servo, encoders and a tracker."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydrake.common.eigen_geometry import AngleAxis
from pydrake.math import RigidTransform, RotationMatrix

from posec.bundle import Bundle
from posec.schema import Array
from posec_drake.plant import STEP, Model, Plant
from posec_drake.setups import Setup, direction

_ANGLE_NOISE, _VELOCITY_NOISE, _EFFORT_NOISE = 2e-5, 0.002, 0.1  # rad, rad/s, N·m
_LONGEST_GAP = 0.2  # s
_SWING = 2 * np.pi * 0.9  # rad/s, of a marker that dangles
_DRIVERS_TOOL = 0.1034  # m, that a driver adds to the pose which it computes


class Pose(NamedTuple):
    """As the tracker publishes it. It is stamped when it is sent, which is its latency after it was taken."""

    point: str
    stamp: float
    position: Array
    orientation: RotationMatrix


class Controller:
    """ros2_control's trajectory controller, with its default settings, for points that have positions only."""

    def __init__(self, setup: Setup, angles: Array) -> None:
        self._setup, self._times, self._points, self._elapsed = setup, np.zeros(1), angles[None], 0.0

    def receive(self, times: Array, points: Array, measured: Array) -> None:
        """Before its first point, a trajectory is blended from the measured angles."""
        if self._setup.inactive:
            return
        if self._setup.restarts:
            times, points = times[-1:], points[-1:]
        if times[0] > 0:
            times, points = np.append(0, times), np.vstack([measured, points])
        self._times, self._points, self._elapsed = times, points, 0.0

    def setpoint(self) -> tuple[Array, Array]:
        """One STEP later than at the last call: the angles and their velocities."""
        self._elapsed += STEP * self._setup.slider
        if (index := int(self._times.searchsorted(self._elapsed - 1e-9))) == len(self._times):
            return self._points[-1], 0 * self._points[-1]
        slope = (self._points[index] - self._points[index - 1]) / (self._times[index] - self._times[index - 1])
        return self._points[index] - slope * (self._times[index] - self._elapsed), slope * self._setup.slider


class Cell:
    """Angles in and out are the encoders', in the bundle's order unless the setup has them swapped."""

    def __init__(self, bundle: Bundle, setup: Setup, rng: np.random.Generator) -> None:
        self.robot, self.setup, self.time, self._rng = bundle.robot, setup, 0.0, rng
        self.plant, self._model = Plant(bundle, setup), Model(bundle)
        self._order = np.array(setup.joint_order or range(len(bundle.robot.joints)))
        self._sent: deque[Pose] = deque()
        self._next_pose, self._hidden_until = 0.0, dict.fromkeys(self.robot.layout.points, 0.0)
        self.place_arm(self.robot.start)
        self.lay_out()

    def place_arm(self, angles: Array) -> None:
        self.plant.place_arm(angles - self.setup.encoder_offsets)
        self._controller, self._servo = Controller(self.setup, angles), angles.copy()
        self._speed = 0 * angles
        self._late = deque(
            [(angles, 0 * angles)] * (int(self.setup.delay / STEP) + 2), int(self.setup.delay / STEP) + 2
        )
        self._sent.clear()

    def lay_out(self, goal: Array | None = None) -> None:
        """A new goal, unless one is given, and a new place for the object."""
        task, rng, rise = self.robot.config.task, self._rng, self.setup.table_height - self.robot.config.task.table
        self.goal = np.add(rng.uniform(*np.transpose(task.goal)), [0, 0, rise]) if goal is None else goal
        while task.object:
            offset = rng.uniform(*np.transpose(task.object.offset))
            if task.object.distance[0] < np.linalg.norm(offset) <= task.object.distance[1]:
                at = [*(self.goal[:2] + offset), self.setup.table_height + task.object.height / 2]
                return self.plant.place_object(RigidTransform(RotationMatrix.MakeZRotation(rng.uniform(0, 7)), at))

    def move_tracker(self) -> None:
        """It is knocked by 2 to 5 cm, and turned by up to 3° about itself."""
        rng = self._rng
        knock = RigidTransform(
            AngleAxis(rng.uniform(0, 0.05), direction(rng)), direction(rng) * rng.uniform(0.02, 0.05)
        )
        self.setup = replace(self.setup, tracker=knock @ self.setup.tracker)

    def command(self, times: Array, points: Array) -> None:
        """A trajectory: `points` (k, n) at `times` (k,) from now."""
        self._controller.receive(times, points[:, self._order.argsort()], self._measured()[0])

    def advance(self, seconds: float) -> list[Pose]:
        """Returns the poses that the tracker sent meanwhile."""
        setup, share = self.setup, self.setup.delay / STEP % 1
        for _ in range(round(seconds / STEP)):
            self._late.append(self._controller.setpoint())
            angles, velocities = (
                share * older + (1 - share) * newer for older, newer in zip(self._late[0], self._late[1], strict=True)
            )
            if setup.servo_lag:
                velocities = (angles - self._servo) / (setup.servo_lag + STEP)
                angles = self._servo + velocities * STEP
            self._servo, self._speed = angles, velocities
            self.plant.step(angles - setup.encoder_offsets, velocities)
            self.time += STEP
            if self.time >= self._next_pose:
                self._next_pose = max(self._next_pose + 1 / setup.pose_rate, self.time)
                self._take_poses()
        poses = []
        while self._sent and self._sent[0].stamp <= self.time:
            poses.append(self._sent.popleft())
        return poses

    def joints(self) -> tuple[Array, Array, Array]:
        """Angles, velocities and efforts, which are NaN where the driver gives none."""
        (angles, velocities), noise = self._measured(), self._rng.normal(size=(3, len(self._order)))
        efforts = np.full(len(angles), np.nan)
        if self.setup.gives_efforts:
            pull = self.setup.gains * (self.robot.gains * [self._servo - angles, self._speed - velocities]).sum(0)
            efforts = pull + self._model.holding_torques(angles) + _EFFORT_NOISE * noise[2]
        state = angles + _ANGLE_NOISE * noise[0], velocities + _VELOCITY_NOISE * noise[1]
        angles, velocities = (self._servo, self._speed) if self.setup.echoes else state
        return angles[self._order], velocities[self._order], efforts[self._order]

    def seen(self, point: Array) -> Array:
        """A point of the base's frame in the tracker's, without noise."""
        return self.setup.scale * (self.setup.tracker @ point)

    def miss(self) -> float:
        """The true distance that decides success."""
        if self.robot.layout.has_object:
            return float(np.linalg.norm((self.plant.object().translation() - self.goal)[:2]))
        return float(np.linalg.norm(self.plant.tip().translation() - self.goal))

    def _measured(self) -> tuple[Array, Array]:
        angles, velocities = self.plant.joints()
        return angles + self.setup.encoder_offsets, velocities

    def _take_poses(self) -> None:
        setup, rng = self.setup, self._rng
        marker = np.array(setup.marker, float)
        if setup.marker_slip and self.time > setup.marker_slip[0]:
            marker += setup.marker_slip[1]
        if setup.marker_swing is not None:
            marker += setup.marker_swing * np.sin(_SWING * self.time)
        markers = {"hand": (self.plant.tip(), marker), "goal": (RigidTransform(self.goal), np.zeros(3))}
        if self.robot.layout.has_object:
            markers["object"] = self.plant.object(), np.array(setup.object_marker, float)
        for point, (body, offset) in markers.items():
            if (
                self.time > self._hidden_until[point] + 2 / setup.pose_rate
                and rng.random() < setup.gaps / setup.pose_rate
            ):
                self._hidden_until[point] = self.time + rng.uniform(0, _LONGEST_GAP)
            if self.time < self._hidden_until[point]:
                continue
            position = self.seen(body @ offset) + rng.normal(size=3) * setup.noise
            if point == "hand" and setup.computed_pose:
                position = self.seen(self._model.flange(self._measured()[0]) @ np.array([0, 0, _DRIVERS_TOOL]))
            self._sent.append(
                Pose(point, self.time + setup.latency, position, setup.tracker.rotation() @ body.rotation())
            )
