"""The arm's body among obstacles. MuJoCo's own distances are the judge."""

import mujoco
import numpy as np
import pytest

import posec
from posec.control.modes import Step
from posec.model.robot import Robot
from posec.model.shapes import Obstacle
from posec.model.solids import Solids
from posec.model.transforms import from_euler, quaternion
from posec.safety import SafetyFilter
from posec.safety.clearance import Space
from posec.safety.limits import Situation
from posec_sim.cell import load_cell
from posec_sim.episodes import Episodes
from posec_sim.world import World
from tests.conftest import DATA
from tests.lockstep import Lockstep
from tests.safety.sequences import robots
from tests.safety.test_guard import Bench

WALL = {"wall": {"shape": "plane", "position": [0, 0.35, 0], "normal": [0, -1, 0]}}
POST = {"post": {"shape": "cylinder", "position": [0.3, -0.3, 0.5], "radius": 0.01, "height": 1}}
SHELF = {"shelf": {"shape": "box", "position": [0.3, 0, 1], "size": [0.4, 1, 0.02], "rpy": [0, 0.2, 0]}}
FIRST = np.eye(7)[0]


def true_distance(obstacle, first, second=None, radius=1e-3):
    """From an obstacle to a capsule, or to a small sphere."""
    spec, turn = mujoco.MjSpec(), np.roll(quaternion(from_euler(np.array(obstacle.rpy))), 1)
    kind = getattr(mujoco.mjtGeom, f"mjGEOM_{obstacle.shape.upper()}")
    size = np.divide(obstacle.size or (2 * (obstacle.radius or 1), obstacle.height or 1, 1), 2)
    geom = spec.worldbody.add_geom(type=kind, pos=obstacle.position, quat=turn, size=size)
    if obstacle.normal:
        mujoco.mju_quatZ2Vec(geom.quat, np.array(obstacle.normal, float))
    if second is None:
        spec.worldbody.add_geom(pos=first, size=[radius, 0, 0])
    else:
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, fromto=[*first, *second], size=[radius, 0, 0])
    data = mujoco.MjData(model := spec.compile())
    mujoco.mj_kinematics(model, data)
    return mujoco.mj_geomDistance(model, data, 0, 1, 10, None)


def least_distance(robot, arm, angles, obstacles):
    """Of the configuration's own capsules, and of the rod."""
    kinematics, body = robot.chain.of(arm), robot.config.arm.body
    frames, tool = kinematics.frames(angles), [robot.chain.origins[-1, :3, 3], kinematics.origins[-1, :3, 3]]
    parts = [(robot.joints.index(each.joint), each.ends, each.radius) for each in body if each.joint]
    return min(
        true_distance(
            Obstacle(**obstacle), *kinematics.to_base(ends @ frames[joint][:3, :3].T + frames[joint][:3, 3]), r
        )
        for joint, ends, r in [*parts, (6, tool, robot.config.arm.tool_radius)]
        for obstacle in obstacles.values()
    )


@pytest.mark.parametrize("described", [WALL, POST, SHELF], ids=lambda named: next(iter(named)))
def test_distances_to_each_shape_are_the_true_ones(described):
    obstacle = Obstacle(**next(iter(described.values())))
    points = obstacle.position + np.random.default_rng(0).normal(0, 0.4, (30, 3))
    true = [true_distance(obstacle, point) + 1e-3 for point in points]
    assert Solids([obstacle]).distances(points)[0] == pytest.approx(true, abs=1e-5)


def test_slopes_say_how_each_gap_changes():
    robot, rng = robots()[0], np.random.default_rng(0)
    clearance = Space(robot, WALL | POST | SHELF).clearance(robot.family.draw(rng, 3))
    angles, step = robot.start + rng.normal(0, 0.4, (3, 7)), rng.normal(0, 1e-6, (3, 7))
    pairs = np.isfinite(gaps := clearance.at(angles)).nonzero()
    rows, _ = clearance.slopes(clearance.place(angles), pairs)
    assert (rows * step[pairs[0]]).sum(-1) == pytest.approx(clearance.at(angles + step)[pairs] - gaps[pairs], abs=1e-9)


@pytest.mark.parametrize("tool", [0.08, 0.25])
def test_a_gap_is_never_wider_than_the_true_one_and_allows_for_any_uncalibrated_tool(tool):
    robot, rng = robots()[0], np.random.default_rng(1)
    space, arm = Space(robot, WALL), robot.family.arm({"tool_length": tool, "table_height": 0.07})
    for angles in robot.start + rng.normal(0, 0.5, (8, 7)):
        true = least_distance(robot, arm, angles, WALL) - 0.02
        assert true - 0.025 < space.clearance(arm).at(angles)[0].min() <= true
        assert space.clearance(None).at(angles)[0].min() <= true


@pytest.mark.parametrize("mode", ["position", "effort"])
def test_a_policy_that_drives_at_obstacles_never_reaches_them(mode):
    cell, obstacles = load_cell("fr3_pusher"), WALL | POST
    if mode == "effort":
        cell = cell.with_settings(control={"mode": mode, "rate": 20, "frame": "base"}, probes={"sweep": 0})
    robot, arms = cell.robot, cell.robot.family.draw(np.random.default_rng(0), 4)
    arms[:, robot.family.names.index("delay")] *= mode == "position"
    arms[:, robot.family.names.index("servo_gain")] **= mode == "position"
    episodes = Episodes(World(cell, arms, 0), stops=True, space=Space(robot, obstacles))
    episodes.set_arm_estimate(arms)
    observation, push, nearest = episodes.reset(), np.outer([1, -1, 1, -1], FIRST), []
    for _ in range(robot.steps(4)):
        observation = episodes.step(observation[:, :7] + push if mode == "position" else 20 * push)
        nearest.append(observation[:, :7])
    clearance = episodes.guard.filter.body.clearance
    closest = clearance.at(np.array(nearest))[..., :2, :].min((-2, -1)).argmin(0)
    for row, arm in enumerate(arms):
        assert 0.01 < least_distance(robot, arm, nearest[closest[row]][row], obstacles) < 0.15


def test_a_target_keeps_clear_however_the_arm_is_moving():
    robot, rng = robots()[0], np.random.default_rng(0)
    post = {"post": POST["post"] | {"position": [0.52, -0.07, 0.1], "height": 0.6}}
    limits = SafetyFilter.within(Space(robot, post), arms := np.tile(robot.family.center, (400, 1)))
    angles, velocities = np.tile(robot.start, (len(arms), 1)), rng.uniform(-0.6, 0.6, (len(arms), 7))
    targets = limits(angles + rng.normal(0, 1, angles.shape), angles, velocities)
    assert limits.body.clearance.at(targets).min() > -0.001


def test_a_gap_that_one_pass_of_the_filter_has_closed_off_is_not_forgotten_by_the_next():
    robot = robots()[0]
    limits, angles = SafetyFilter.within(Space(robot, WALL), robot.family.center), robot.start + 0.35 * FIRST
    arms = Situation(limits.kinematics, angles, 0 * angles, robot.period)
    assert limits.body.targets(angles, arms) is None
    rows = limits.body.targets(angles + 0.1 * FIRST, arms).rows
    np.testing.assert_array_equal(limits.body.targets(angles, arms).rows, rows)


def test_no_tool_of_the_family_begins_inside_a_margin_of_the_arm_itself():
    data = robots()[0].model_dump()
    # A thick forearm beside a short tool. A long tool's spheres are further apart, and most of them are clear of it.
    next(each for each in data["parameters"] if each["name"] == "tool_length")["high"] = 0.6
    for capsule in data["config"]["arm"]["body"]:
        capsule["radius"] *= 2.5 if capsule["joint"] == "fr3_joint5" else 1
    space = Space(robot := Robot.parse(data, "a thick arm"))
    for tool in (0.08, 0.3, 0.6):
        clearance = space.clearance(robot.family.arm({"tool_length": tool}))
        assert clearance.at(robot.start)[space.solid_count :].min() >= 0


def test_an_arm_is_not_folded_into_itself():
    cell = Lockstep("fr3_pusher", arm={"tool_length": 0.25, "table_height": -0.1})
    config = cell.robot.config
    free = cell.robot.model_copy(
        update={"config": config.model_copy(update={"limits": config.limits.model_copy(update={"workspace": None})})}
    )
    limits, angles = SafetyFilter.within(Space(free), cell.world.arms[0]), cell.robot.start
    folded = np.array([0, -0.3, 0, -2.85, 0, 0.9, 0.785])
    assert limits.body.nearest(folded)[2] < -0.05
    for _ in range(60):
        angles = limits(folded, angles, np.zeros(7))
    link, thing, gap = limits.body.nearest(angles)
    assert (link, thing[:8], gap) == ("the tool", "fr3_link", pytest.approx(0, abs=1e-3))


def test_an_arm_that_is_pushed_towards_an_obstacle_is_stopped_with_both_names():
    bench = Bench(robots()[0], obstacles=WALL)
    bench.run(3, 0.3 * FIRST, lambda angles: angles + 0.03 * FIRST)
    assert bench.arbiter.fault.reason in ("fr3_link7 came too near wall", "fr3_link5 came too near wall")


def test_an_arm_that_was_left_inside_a_margin_is_not_moved_until_asked():
    cell = Lockstep("fr3_pusher", start=robots()[0].start + 0.52 * FIRST, obstacles=WALL)
    assert cell.guard.filter.body.nearest(angles := cell.sensed.angles.copy())[2] < -0.01
    assert cell.move(Step(angles, 0.1) for _ in range(10)) is None
    assert np.abs(cell.sensed.angles - angles).max() < 0.01


def test_a_stored_bundle_without_a_body_gets_a_generous_one():
    old, rng = posec.load(DATA / "format_1/fr3").robot, np.random.default_rng(0)
    assert not old.config.arm.body
    far = {"wall": WALL["wall"] | {"position": [0, 0.6, 0]}}
    clearance, arm = Space(old, far).clearance(old.family.center), robots()[0].family.center
    for angles in old.start + rng.normal(0, 0.5, (8, 7)):
        assert clearance.at(angles)[0].min() + 0.02 < least_distance(robots()[0], arm, angles, far)


def test_a_table_that_the_cell_file_describes_does_not_keep_the_tool_from_its_work():
    table = {"bench": {"shape": "box", "position": [0.3, 0, -0.025], "size": [1.2, 1, 0.05]}}
    cell = Lockstep("fr3_pusher", arm={"table_height": 0, "servo_gain": 1}, obstacles=table)
    calibration = cell.calibrate(table_height="touch")
    assert calibration.parameters["table_height"] == pytest.approx(0, abs=0.01)
    assert cell.run_episode(calibration).success


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"normal": [0, 1, 0], "position": [0, 3, 0]}, "obstacles.wall: at the start pose, .* is inside it "),
        ({"position": [0, 0.05, 0]}, "is inside it or its margin"),
        ({"position": [0, 0, 0.22], "normal": [0, 0, 1]}, "with the longest tool"),
        ({"position": [0, 350, 0]}, "wall.position.1: .*less than or equal to 100"),
        ({"normal": [0, 0, 0]}, "needs a direction"),
        ({"shape": "box"}, "a box needs size, and takes no normal"),
        ({"shape": "cilinder"}, "Did you mean 'cylinder'"),
        ({"margin": 0}, "wall.margin"),
    ],
)
def test_a_wrong_obstacle_is_refused_by_name(changes, message):
    with pytest.raises(posec.PosecError, match=message):
        Space(robots()[0], {"wall": WALL["wall"] | changes})
