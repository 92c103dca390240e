"""One simulated arm, the filters, the guard and a move, wired as the nodes wire them, but on a fake clock."""

import mujoco
import numpy as np

import posec
from posec.calibration.probing import Procedure
from posec.calibration.recorder import Recorder
from posec.calibration.stated import Stated
from posec.episode import Episode
from posec.errors import CalibrationError
from posec.homing import go_home
from posec.safety import SafetyFilter
from posec.safety.arbiter import CALIBRATOR, STAND_IN, Arbiter
from posec.safety.clearance import Space
from posec.safety.guard import Guard
from posec.sensing.joints import JointFilter, Time
from posec.sensing.poses import PoseFilter, Sensed
from posec_sim.cell import Cell
from posec_sim.world import World

DT = 0.01


class Lockstep:
    """`bend_state` and `bend_pose` stand for a driver and a tracker that misbehave. None from either is silence."""

    def __init__(
        self,
        bundle,
        seed=0,
        arm=None,
        speed=1,
        gravity="driver",
        driver_gravity=None,
        start=None,
        obstacles=None,
        **settings,
    ):
        self.bundle, self.speed = (bundle := posec.load(bundle)), speed
        self.robot = robot = bundle.robot
        drawn = robot.family.draw(np.random.default_rng(seed), 1, reachable=True)[0]
        arms = robot.family.arm(robot.family.named(drawn) | (arm or {}))[None]
        compensated = (driver_gravity or gravity) == "driver"
        self.world = World(Cell.of(bundle).with_settings(**settings), arms, seed, compensated=compensated, threads=1)
        self.world.reset(start, loaded=False)
        self.sensed, self.joints = Sensed(robot), JointFilter(robot, 0.07)
        self.poses = {point: PoseFilter(self.sensed, point, point, 0.5) for point in robot.layout.points}
        self.obstacles, self.space, max_load = obstacles, Space(robot, obstacles), bundle.manifest.trust.max_load
        self.guard = Guard(robot, speed, adds_gravity=gravity == "posec", max_load=max_load, space=self.space)
        self.arbiter = Arbiter(self.guard, self.joints, bundle.id, 0.07)
        self.bend_state, self.bend_pose = lambda *state: state, lambda point, *pose: pose
        self.halted, self.watch = False, lambda: None
        self.time, self.commands, self.recorder, self.episode = 1.0, [], Recorder(bundle, speed), None
        self.arbiter.on_topics(self.now, None)
        self.wait(0.1)

    @property
    def now(self):
        return Time(self.time, self.time)

    @property
    def angles(self):
        return self.world.truth()[0, self.robot.layout.angles]

    def change_arm(self, **values):
        family = self.robot.family
        self.world.set_arms(family.arm(family.named(self.world.arms[0]) | values)[None])

    def wait(self, seconds):
        for _ in range(round(seconds / DT)):
            self._tick()

    def calibrate(self, **stated):
        self.recorder = Recorder(self.bundle, self.speed, Stated(**stated))
        for steps, arm in Procedure(self.bundle, self.sensed, self.recorder, space=self.space).moves():
            if error := self.move(steps, arm, ["hand"] * self.recorder.stated.tracks_hand):
                raise error
        return posec.Calibration.from_samples(self.bundle, self.recorder.recording())

    def exact_calibration(self):
        """What a perfect calibration would find, without the time that probing takes."""
        family, arm = self.robot.family, self.world.arms[0]
        return posec.Calibration(
            bundle_id=self.bundle.id,
            bundle_name=self.bundle.name,
            parameters=family.named(arm),
            uncertainty=family.named(0 * arm),
            weights=posec.calibration.weights.mixture_weights(self.bundle, arm),
            pose_latency=self.world.latency[0],
            residual=0.001,
        )

    def go_home(self):
        """As an arm that is not calibrated. Returns the error that ended the move, if one did."""
        return self.move(go_home(self.sensed, SafetyFilter.within(self.space, None, self.speed), self.speed))

    def run_episode(self, calibration, tracks_hand=True):
        """Returns the result, and leaves the reason for any stop in `error`."""
        policy = posec.Policy(self.bundle, calibration, self.speed, self.obstacles)
        self.episode = Episode(policy, self.sensed, tracks_hand, lambda: self.world.reset_scene() or (lambda: True))
        points = self.robot.layout.points[not tracks_hand :]
        self.error = self.move(self.episode.steps(), calibration.arm(self.bundle), points, self.episode.after_step)
        return self.episode.result(self.error)

    def move(self, steps, arm=None, points=(), after_step=lambda: None):
        """Returns the error that ended the move, if one did, and sets `ended` to the time."""
        arbiter, due, error = self.arbiter, 0, None
        lease = arbiter.acquire(self.now, "a node", self.bundle.id, arbiter.stops, arm)

        def on_state():
            nonlocal due, error
            if not arbiter.lease or self.time < due - DT / 2:
                return
            try:
                for problem in filter(None, (self.poses[point].problem(self.time) for point in points)):
                    raise CalibrationError("NO_DATA", problem)
                if (step := next(steps, None)) is None:
                    return arbiter.on_release(self.now, lease)
                arbiter.on_request(self.now, lease, step.command.copy(), step.duration)
                due = self.time + step.duration
                after_step()
            except posec.PosecError as raised:
                error = raised
                arbiter.on_release(self.now, lease, str(raised))

        while arbiter.lease:
            self._tick(on_state)
        self.ended = self.time
        self.wait(0.5)
        return error or (arbiter.fault and CalibrationError(arbiter.fault.code, arbiter.fault.reason))

    def table_force(self):
        """MuJoCo's normal force between the table and the arm, in newtons, as the last physics step left it."""
        model, world = self.world.batch.get_model(0), self.world
        data, force, total = mujoco.MjData(model), np.zeros(6), 0
        data.qpos, data.qvel, data.ctrl = world.qpos[0], world.qvel[0], world._planned(1)[0, 0]
        mujoco.mj_forward(model, data)
        for index, contact in enumerate(data.contact):
            if (names := {model.geom(geom).name for geom in contact.geom}) & {"table"} and "object" not in names:
                mujoco.mj_contactForce(model, data, index, force)
                total += force[0]
        return total

    def _tick(self, on_state=lambda: None):
        world, arbiter, n = self.world, self.arbiter, len(self.robot.joints)
        held = world.qpos[:, :n].copy()
        world.advance(round(DT / world.timestep))
        # Without the driver's compensation, an arm stands on its brakes until the first command.
        if self.halted or not (world.scene.compensated or self.commands):
            world.qpos[:, :n], world.qvel[:, :n] = held, 0
        self.time += DT
        self.watch()
        seen, new = world.tracked_object()
        for point, rows in {"hand": world.tracked_hand(), "object": seen[new], "goal": world.tracked_goal()}.items():
            pose = self.bend_pose(point, self.time, rows[0]) if len(rows) else None
            if pose and self.poses[point].update(self.now, *pose):
                self.recorder.add_pose(self.time, *pose, point)
        for node in (CALIBRATOR, STAND_IN):
            arbiter.on_heartbeat(self.now, node, True)
        arbiter.on_tick(self.now)
        state = self.bend_state(self.time, *(each[0] for each in world.joints()))
        if state and self.joints.update(self.now, *state):
            self.sensed.take_joints(self.joints.state)
            arbiter.on_state(self.now)
            on_state()
            self.recorder.add_state(self.joints.state, self.joints.stamp)
        if step := arbiter.command(self.now):
            self.commands.append((self.time, self.angles, step.command, step.duration))
            if not self.halted:
                world.command(step.command[None], step.duration, step.origin)


def press_on_table(seed, speed=1, servo_gain=1):
    """An FR3 that is calibrated, and then gets a 36 cm rod. Returns what stopped it, and the force at each tick."""
    cell, forces = Lockstep("fr3_pusher", seed, {"servo_gain": servo_gain}, speed), []
    calibration = cell.exact_calibration()
    cell.change_arm(tool_length=0.36)
    cell.watch = lambda: cell.arbiter.lease and forces.append(cell.table_force())
    cell.run_episode(calibration, tracks_hand=False)
    return cell.error, np.array(forces)
