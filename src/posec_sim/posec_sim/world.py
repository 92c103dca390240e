"""Many arms in MuJoCo, behind the commands and sensors of a real driver."""

import mujoco
import numpy as np
from mujoco.batch import Batch

from posec.model.config import WorstTracker
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.scene import Scene
from posec_sim.tasks import task_class

LONGEST_GAP = 0.2  # s without a pose of the object
_RESTARTING = 0.25  # of a rough world's drivers


class World:
    """One simulation for each row of `arms` (n, P). Arrays in and out have n rows.

    Scenes and noise are drawn apart, so that methods which are compared meet the same episodes.
    A `rough` world, which is for practice, draws each tracker from the usual one to the bundle's worst, and some of its
    drivers start every line again from the measured angles.
    """

    def __init__(
        self,
        cell: Cell,
        arms: Array,
        seed: int | np.random.SeedSequence | None = None,
        *,
        timestep: float | None = None,
        compensated: bool = True,
        threads: int = 0,
        rough: bool = False,
    ) -> None:
        self.robot = robot = cell.robot
        self._worst = robot.config.sensors.worst if rough else None
        self.timestep = timestep or robot.config.control.timestep
        self.task = task_class(robot.config)(robot)
        self.scene = Scene(robot, cell.arm_xml, self.task, self.timestep, compensated)
        self.seed(seed)
        self.count, self._n = len(arms), len(robot.joints)
        self._rows = np.arange(self.count)
        self.batch = Batch(self.scene.model(arms[0], np.random.default_rng(0)), self.count, threads)
        self.qpos, self.qvel, self._mocap = self.batch.qpos, self.batch.qvel, self.batch.mocap_pos
        self.goal = self._mocap[:, self.batch.model.body("goal").mocapid[0]]
        self.set_arms(arms)
        self.reset()

    def seed(self, seed: int | np.random.SeedSequence | None) -> None:
        self.rng, self._noise = np.random.default_rng(seed).spawn(2)

    def set_arms(self, arms: Array) -> None:
        """Swap the arms, and keep the state."""
        self.arms = arms
        self.kinematics = self.robot.chain.of(arms)
        self.batch.set_models([self.scene.model(arm, self.rng) for arm in arms])

    def reset(
        self,
        angles: Array | None = None,
        loaded: bool = True,
        goal: Array | None = None,
        object_qpos: Array | None = None,
    ) -> None:
        """Put the arms at rest, by default at the start pose, and draw a scene, a latency and a delay.

        Unless `loaded`, an object that the hand would hold stays on the table, where probes cannot fling it.
        """
        config, sensors, n = self.robot.config, self.robot.config.sensors, self._n
        self.batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        self.time = 0.0
        self.qpos[:, :n] = (self.robot.start if angles is None else angles) - self.kinematics.encoder_offsets
        self.latency = self.rng.uniform(*sensors.pose_latency, self.count)
        self.delay = self.rng.uniform(*config.control.command_delay, self.count)
        self.delay += self.robot.family.effects(self.arms).delay.clip(0)
        self._phase = self.rng.random(self.count)
        self._plan = self.scene.driver.at_rest(self.qpos[:, None, :n])
        self._pose_noise, self._object_rate = (
            np.full(self.count, v or 0.0) for v in (sensors.pose_noise, sensors.object_rate)
        )
        self._restarts = np.zeros(self.count, bool)
        oldest = sensors.pose_latency[1] + 1 / (sensors.object_rate or np.inf)
        if worst := self._worst:
            self._roughen(worst)
            oldest = max(oldest, worst.pose_latency + 1 / worst.object_rate)
        self._remembered = int(oldest / self.timestep) + 2
        self._history = np.repeat(self.qpos[:, None], self._remembered, axis=1)
        self.reset_scene(goal, object_qpos, loaded)

    def _roughen(self, worst: WorstTracker) -> None:
        noise, latency, rate = np.minimum(self.rng.uniform(0, 1.25, (3, self.count)), 1)
        self._pose_noise += noise * (worst.pose_noise - self._pose_noise)
        self.latency += latency * (worst.pose_latency - self.latency)
        usual = self.robot.config.sensors.object_rate or 1 / self.timestep
        self._object_rate = usual + rate * (worst.object_rate - usual)
        # Such a driver loses its lag at every message, so it trails as far behind with a shorter one.
        self._restarts = self.rng.random(self.count) < _RESTARTING
        self.delay /= 1 + self._restarts * self.delay / self.robot.period

    def draw_scene(self, angles: Array | None) -> tuple[Array, Array]:
        """Goals, and the objects' `qpos`. One that the hand holds is put into the hand at `angles`, if given."""
        goals, objects = self.task.draw(self.rng, self.count)
        if angles is not None and (thing := self.robot.config.task.object) and thing.held:
            objects[:, :3] = self.kinematics.held(angles, thing.held)
        return goals, objects

    def reset_scene(self, goal: Array | None = None, object_qpos: Array | None = None, loaded: bool = True) -> None:
        """Draw a new goal and object, or place the given ones. The arm is left as it is."""
        drawn_goal, drawn_object = self.draw_scene(self._angles() if loaded else None)
        self.goal[:] = drawn_goal if goal is None else goal
        self.qpos[:, self._n :] = drawn_object if object_qpos is None else object_qpos
        self.qvel[:, self._n :] = 0
        self._history[..., self._n :] = self.qpos[:, None, self._n :]
        self._object = np.zeros((self.count, 3 * self.task.has_object))
        self._sampled = self._blind_until = np.full(self.count, -np.inf)
        self._observed = self.time

    def command(self, values: Array, duration: float = 0, origin: Array | None = None) -> None:
        """Torques, which stay on, or encoder targets to reach in `duration` seconds, from `origin` or from the arm."""
        driver, n, timestep = self.scene.driver, self._n, self.timestep
        late, offsets = driver.lateness(self.delay / timestep)[:, None, None], self.kinematics.encoder_offsets
        ticks = np.arange(np.ceil(late.max()) + driver.ramp_ticks(duration, timestep) + 1)[:, None] - late
        start = (
            self.qpos[:, :n]
            if origin is None
            else np.where(self._restarts[:, None], self.qpos[:, :n], origin - offsets)
        )
        plan = driver.plan(values[:, None], duration, ticks, timestep, start[:, None], offsets[:, None])
        self._plan = np.where(ticks + 0.5 <= 0, self._planned(ticks.shape[1]), plan)

    def advance(self, substeps: int) -> None:
        path = self.batch.rollout(substeps, self._planned(substeps))["qpos"]
        self._plan = self._plan[:, min(substeps, self._plan.shape[1] - 1) :]
        kept = self._remembered - substeps
        self._history = np.concatenate([self._history[:, -kept:], path], axis=1) if kept > 0 else path
        self.time += substeps * self.timestep

    def joints(self) -> tuple[Array, Array]:
        """What the encoders read: angles and velocities."""
        sensors, velocities = self.robot.config.sensors, self.qvel[:, : self._n]
        return self._noisy(self._angles(), sensors.angle_noise), self._noisy(velocities, sensors.velocity_noise)

    def tracked_hand(self) -> Array:
        angles = self._past(self.latency)[:, : self._n] + self.kinematics.encoder_offsets
        return self._with_pose_noise(self.kinematics.tracked(angles))

    def tracked_goal(self) -> Array:
        return self.kinematics.to_tracker(self.goal)

    def tracked_object(self) -> tuple[Array, np.ndarray]:
        """The object's latest pose, and whether it is new since the last call."""
        sensors = self.robot.config.sensors
        if not self.task.has_object:
            return self._object, np.zeros(self.count, bool)
        if not (self._object_rate.any() or sensors.object_gaps):
            return self._tracked(self.task.locate(self._past(self.latency)[:, self._n :])), np.ones(self.count, bool)
        age = (self.time * self._object_rate + self._phase) % 1 / self._object_rate if self._object_rate.any() else 0
        taken = self.time - age + np.zeros(self.count)
        if sensors.object_gaps:
            begins = self._noise.random(self.count) < sensors.object_gaps * (self.time - self._observed)
            ends = self.time + self._noise.uniform(0, LONGEST_GAP, self.count)
            self._blind_until = np.where(begins & (self._blind_until < self.time), ends, self._blind_until)
        new = (taken > self._sampled + 1e-6) & (self.time >= self._blind_until)
        seen = self._tracked(self.task.locate(self._past(self.latency + age)[:, self._n :]))
        self._object = np.where(new[:, None], seen, self._object)
        self._sampled, self._observed = np.where(new, taken, self._sampled), self.time
        return self._object, new

    def observe(self, tracker: bool = True) -> Array:
        """All that the sensors give. Without a tracker, the hand's position is NaN."""
        hand = self.tracked_hand() if tracker else np.full((self.count, 3), np.nan)
        return np.concatenate([*self.joints(), hand, self.tracked_object()[0], self.tracked_goal()], axis=1)

    def truth(self) -> Array:
        """An observation without noise, latency or tracker error. For rewards and scoring only."""
        angles = self._angles()
        points = [self.kinematics.hand(angles), self.task.locate(self.qpos[:, self._n :]), self.goal]
        return np.concatenate([angles, self.qvel[:, : self._n], *points], axis=1)

    def reflex(self) -> np.ndarray:
        """Which joints (n, joints) break the robot's own limits, so that it would stop itself."""
        limits = self.robot.config.reflex
        if limits is None:
            return np.zeros((self.count, self._n), bool)
        angles, velocities = self.qpos[:, : self._n], self.qvel[:, : self._n]
        room = np.where(velocities > 0, limits.upper - angles, angles - limits.lower).clip(0)
        allowed = np.clip(np.sqrt(room * limits.slope) - limits.offset, 0, limits.speed)
        return (np.abs(velocities) > allowed) | (angles < self.robot.ranges[0]) | (angles > self.robot.ranges[1])

    def _angles(self) -> Array:
        return self.qpos[:, : self._n] + self.kinematics.encoder_offsets

    def _planned(self, substeps: int) -> Array:
        return self._plan.take(np.arange(substeps), axis=1, mode="clip")

    def _past(self, age: Array) -> Array:
        """`qpos` as it was `age` seconds ago."""
        back = age / self.timestep
        whole = back.astype(int)
        flat, rows = self._history.reshape(-1, self.qpos.shape[1]), (self._rows + 1) * self._history.shape[1] - whole
        newer, older = flat.take(rows - 1, axis=0), flat.take(rows - 2, axis=0)
        return newer + (back - whole)[:, None] * (older - newer)

    def _tracked(self, points: Array) -> Array:
        return self._with_pose_noise(self.kinematics.to_tracker(points))

    def _with_pose_noise(self, points: Array) -> Array:
        return (
            points + self._noise.normal(0, self._pose_noise[:, None], points.shape)
            if self._pose_noise.any()
            else points
        )

    def _noisy(self, values: Array, deviation: float) -> Array:
        return values + self._noise.normal(0, deviation, values.shape) if deviation else values.copy()
