"""What `posec init` makes of model files as makers write them."""

import re
import shutil
import sys

import numpy as np
import pytest
import trimesh

import posec
from posec.model import xacro_file
from posec.model.body import Body
from posec.model.config import Config
from posec.model.kinematics import length
from posec.model.robot import Robot
from posec.model.solids import Solids
from posec.model.urdf_arm import Tree, read_xml
from posec.safety.clearance import Space
from posec_cli import app
from posec_sim.cell import ASSETS, load_cell
from posec_sim.init_config import init_config, push_layout
from posec_sim.init_config.anatomy import find_arm
from posec_sim.init_config.body import fit_shapes
from posec_sim.init_config.capsules import distances, fit_capsules
from posec_sim.init_config.layout import lay_out
from posec_sim.init_config.placement import SIDES, Placer
from posec_sim.init_config.surfaces import read_surfaces
from posec_sim.init_config.tables import find_mount, free_tables, own_tables
from posec_sim.init_config.tool import find_tool
from posec_sim.model_file import notes_of, read_model
from tests.conftest import DATA

MODELS = DATA / "models"
PLAIN = (MODELS / "inertia_typo/correct.urdf").read_text()
MJCF = (MODELS / "mjcf_flange_site/arm.xml").read_text()
SIX = ["j1", "j2", "j3", "j4", "j5", "j6"]
XACRO = '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{}</robot>'


def edited(text, *edits):
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


def on_disk(folder, model):
    """A file of tests/data/models, or a model's text."""
    if not model.startswith("<"):
        return MODELS / model
    (folder / "model.xml").write_text(model)
    return folder / "model.xml"


def initialised(folder, model, **options):
    said = init_config(on_disk(folder, model), folder / "arm.yaml", **options)
    return load_cell(folder / "arm.yaml").robot, " ".join(said)


def dissected(folder, model, hand=None, base=None):
    """The first steps of `init`, which take far less time than placing a task."""
    spec = read_model(path := on_disk(folder, model))
    anatomy = find_arm(spec, hand, base)
    shapes = fit_shapes(anatomy, read_surfaces(path, spec))
    return anatomy, shapes, find_tool(anatomy.resting, shapes.surfaces, hand)


def carried_by(*joints):
    """The plain arm, on a row of (name, type, axis, lower limit)."""
    parts, parent = '<link name="odom"/>', "odom"
    for name, kind, axis, lower in joints:
        child = "base" if name == joints[-1][0] else f"{name}_link"
        parts += f'<link name="{child}"/>' * (child != "base")
        parts += f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        parts += f'<axis xyz="{axis}"/><limit lower="{lower}" upper="1" effort="9" velocity="1"/></joint>'
        parent = child
    return edited(PLAIN, "</robot>", parts + "</robot>")


def with_shape(text, link, geometry, kind="collision", xyz="0 0 0"):
    shape = f'<{kind}><origin xyz="{xyz}"/><geometry>{geometry}</geometry></{kind}>'
    text = text.replace(f'<link name="{link}"/>', f'<link name="{link}"></link>')
    return edited(text, f'<link name="{link}">', f'<link name="{link}">{shape}')


def outside(capsules, points):
    return np.min([distances(np.array(each.ends), points) - each.radius for each in capsules], axis=0).max()


@pytest.fixture(scope="module")
def on_the_floor(tmp_path_factory):
    return initialised(tmp_path_factory.mktemp("floor"), "inertia_typo/correct.urdf")[0]


def test_capsules_hold_a_whole_surface_and_follow_its_bend():
    bars = [trimesh.creation.box(bounds=[[0, 0, 0], far]) for far in ([0.4, 0.06, 0.06], [0.06, 0.3, 0.06])]
    mesh = trimesh.util.concatenate(bars)
    capsules = fit_capsules(np.array(mesh.triangles))
    assert outside(capsules, trimesh.sample.sample_surface(mesh, 20_000, seed=0)[0]) <= 0
    # Half the diagonal of a bar's section is 0.042, and one capsule around both would need over 0.12.
    assert 2 <= len(capsules) <= 3
    assert max(each.radius for each in capsules) < 0.05


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae"])
def test_meshes_are_found_in_a_package_and_scaled(tmp_path, monkeypatch, suffix):
    (meshes := tmp_path / "install/share/maker/meshes").mkdir(parents=True)
    trimesh.creation.box(extents=[40, 60, 400]).export(meshes / f"l2.{suffix}")
    scale = "0.001 0.001 0.001"
    if suffix == "dae":
        text, scale = (meshes / "l2.dae").read_text(), "1 1 1"
        (meshes / "l2.dae").write_text(re.sub("<asset>", '<asset><unit name="mm" meter="0.001"/>', text, count=1))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    mesh = f'<mesh filename="package://maker/meshes/l2.{suffix}" scale="{scale}"/>'
    spec = read_model(path := on_disk(tmp_path, with_shape(PLAIN, "l2", mesh, xyz="0 0 0.2")))
    corners = read_surfaces(path, spec)["l2"].triangles.reshape(-1, 3)
    np.testing.assert_allclose([corners.min(0), corners.max(0)], [[-0.02, -0.03, 0], [0.02, 0.03, 0.4]], atol=1e-6)


def test_a_body_covers_links_and_held_parts_and_the_bench_is_an_obstacle(tmp_path):
    text = (MODELS / "wrist_camera/arm.urdf").read_text()
    bench = '<link name="bench"/><joint name="b" type="fixed"><parent link="bench"/><child link="base"/>'
    text = edited(text, "</robot>", bench + '<origin xyz="0 0 0.7"/></joint></robot>')
    text = with_shape(text, "bench", '<box size="1.2 0.8 0.7"/>', xyz="0 0 0.35")
    text = with_shape(text, "base", '<cylinder radius="0.06" length="0.15"/>', xyz="0 0 0.075")
    text = with_shape(text, "l2", '<sphere radius="0.04"/>', "visual")
    text = with_shape(text, "l3", '<mesh filename="package://gone/l3.stl"/>')
    text = with_shape(text, "camera_optical_frame", '<sphere radius="0.02"/>')
    _, shapes, tool = dissected(tmp_path, text)
    of = {link: [each for each in shapes.body if each.link == link] for link in ("base", "l2", "l3")}
    assert {each.joint for each in of["base"]} == {None}
    assert outside(of["base"], np.array([[0.06, 0, 0.7], [0, -0.06, 0.85]])) <= 0
    assert 0.04 <= of["l2"][0].radius < 0.043
    assert (of["l3"][0].ends, of["l3"][0].radius > 0.08) == (((0, 0, 0), (0, 0, 0.1)), True)
    assert "package://gone/l3.stl was not found" in " ".join(shapes.remarks)
    camera = next(each for each in shapes.body if each.link == "camera_optical_frame")
    assert camera.joint == "j6"
    np.testing.assert_allclose(np.mean(camera.ends, axis=0), [0.07, 0, 0.06], atol=0.002)
    assert list(shapes.surroundings) == ["bench"]
    assert sorted(shapes.surroundings["bench"].size) == pytest.approx([0.7, 0.8, 1.2], abs=0.003)
    assert (tool.hand, tool.offset.tolist()) == ("tool0", [0, 0, 0])


@pytest.mark.parametrize(
    ("model", "hand", "offset", "axis"),
    [
        ("reversed_last_axis/arm.urdf", "tool0", [0, 0, 0], [0, 0, 1]),
        ("mjcf_flange_site/arm.xml", "wrist", [0, 0, -0.1], [0, 0, -1]),
        ("wrist_camera/arm.urdf", "tool0", [0, 0, 0], [0, 0, 1]),
        ((MODELS / "wrist_camera/arm.urdf").read_text().replace("tool0", "end"), "end", [0, 0, 0], [0, 0, 1]),
        (with_shape(PLAIN, "tool0", '<box size="0.04 0.04 0.1"/>', xyz="0 0 0.05"), "tool0", [0, 0, 0.1], [0, 0, 1]),
    ],
    ids=["reversed", "site", "camera", "camera and no flange", "gripper"],
)
def test_the_tool_starts_at_the_flange_and_points_away(tmp_path, model, hand, offset, axis):
    tool = dissected(tmp_path, model)[2]
    assert (tool.hand, tool.offset.tolist(), tool.axis.tolist()) == (hand, offset, axis)


@pytest.mark.parametrize(("model", "joint", "stops"), [("lower_omitted", 2, (0, 2.5)), ("huge", 0, (-np.pi, np.pi))])
def test_limits_are_never_wider_than_the_files(tmp_path, model, joint, stops):
    limits = initialised(tmp_path, f"joint_limits/{model}.urdf")[0].config.limits
    assert (limits.lower[joint], limits.upper[joint]) == pytest.approx((stops[0] + 0.12, stops[1] - 0.12), abs=1e-3)
    assert min(limits.torque) > 10


@pytest.mark.parametrize(("aside", "pairs"), [(0.045, (("upper", "wrist"),)), (0, ())])
def test_links_whose_capsules_meet_are_excused_only_if_they_cannot_touch(tmp_path, aside, pairs):
    plate = f'<geom type="box" size="0.15 0.003 0.05" pos="0 {aside} 0.05" mass="1"/>'
    joint = '><joint name="j2" axis="0 1 0"/>'
    robot, _ = initialised(tmp_path, edited(MJCF, joint + "<geom/>", f' name="upper"{joint}{plate}'))
    assert robot.config.arm.never_touch == pairs


def varied(robot, link=None, changes=None, **arm):
    """With other settings of its arm, and with `changes` to one of its links."""
    data = robot.model_dump()
    data["config"]["arm"] |= arm
    if link is not None:
        data["links"][link] |= changes
    return Robot.parse(data, "a test")


def pushing(robot, wrist):
    """The layout of a push, and what is said of it. `wrist` is how far the fifth joint may turn."""
    limits = np.outer([-1, 1], [2.78] * 4 + [wrist, 2.78])
    placer = Placer(robot, limits)
    values, said = lay_out(placer, "push", find_mount(placer, "base", 0))
    return values, said, np.degrees(placer.tilt(values["start"]))


def test_a_push_stays_on_the_models_own_table_and_starts_low_enough_to_point_down(on_the_floor):
    # The top is 2 cm below the arm's foot, and ends before the usual place does.
    top = {"shape": "box", "position": [0.1, 0.2, -0.07], "size": [1, 0.8, 0.1]}
    values, said, tilt = pushing(varied(on_the_floor, surroundings={"top": top}), wrist=0.9)
    pucks = values["goal"][:2] + values["offset"] + values["puck"] * np.array([-1, 1])
    assert (pucks[:, 0] > [-0.4, -0.2]).all()
    assert (pucks[:, 1] < 0.6).all()
    assert (values["table"], tilt < 1, "own table." in said) == (pytest.approx(-0.02), True, True)


def test_a_wrist_that_cannot_point_down_holds_a_lean_and_says_so(on_the_floor, monkeypatch):
    monkeypatch.setattr(push_layout, "SIDES", {"+x": SIDES["+x"]})  # the others only take time
    values, said, tilt = pushing(on_the_floor, wrist=0.4)
    assert values["keep_orientation"]
    assert 10 < tilt < 40
    assert f"too little room within its joints' limits to hold the tool upright. The tool is held at {tilt:.0f}" in said


def test_only_an_arm_on_a_pedestal_may_have_a_lower_table(on_the_floor):
    pedestal = {"shape": "cylinder", "position": [0, 0, -0.2], "radius": 0.1, "height": 0.4}
    for surroundings, lowest in ({}, 0), ({"pedestal": pedestal}, pytest.approx(-0.25, abs=0.1)):
        placer = Placer(robot := varied(on_the_floor, surroundings=surroundings), robot.ranges)
        mount = find_mount(placer, "base", 0)
        assert (min(table.height for table in free_tables(placer, mount)), own_tables(placer, mount)) == (lowest, [])


@pytest.mark.parametrize(
    ("link", "center", "point"),
    [(1, (0, 0.15, 0.2), (0, 0.3, 0.2)), (1, (0, 0, 0), (0, -0.2, 0.2)), (0, (0, 0, 0), (0.13, 0, -0.14))],
    ids=["by its centre of mass", "between parallel axes", "a turret"],
)
def test_a_skeleton_holds_a_link_that_lies_aside_and_keeps_slim_cores(on_the_floor, link, center, point):
    body = Body(robot := varied(on_the_floor, link, {"center_of_mass": center}))
    centers, own = body.centers(robot.chain.of(robot.family.nominal)), body.carriers == link
    holding = own & (length(centers - point) < body.radii)
    assert holding.any()
    assert (body.cores[holding] == -np.inf).all()
    assert body.cores.max() < 0.05
    bench = {"shape": "box", "position": [0, 0, -0.4], "size": [0.3, 0.3, 0.8]}
    assert Space(robot, {"bench": bench}).clearance(None).at(robot.start).min() > 0


def test_a_locked_joint_is_held_where_it_is_locked(tmp_path):
    robot, said = initialised(tmp_path, "joint_limits/locked_off_zero.urdf")
    assert robot.joints == ["j1", "j2", "j3", "j5", "j6"]
    assert "j4 at 0.5" in said
    assert robot.links[3].rotation[0] == pytest.approx([np.cos(0.5), -np.sin(0.5), 0])


@pytest.mark.parametrize(
    ("model", "link"),
    [
        ("impossible_inertia/on_moving_link.urdf", "l2"),
        ("inertia_typo/arm.urdf", "l5"),
        (edited(PLAIN, '"1.5"', '"1500"'), "l1"),
        (edited(PLAIN, 'ixx="0.01"', 'ixx="nan"'), "l1"),
        (edited(MJCF, "<site", '<inertial pos="0 0 0" mass="1" diaginertia="0.01 0.01 10"/><site'), "wrist"),
    ],
    ids=["negative", "typo", "grams", "nan", "mjcf"],
)
def test_an_implausible_link_gets_a_guess(tmp_path, model, link):
    spec = read_model(on_disk(tmp_path, model))
    body = spec.compile().body(link)
    assert list(notes_of(spec, "guessed")) == [link]
    assert 0.1 < body.mass[0] < 2
    assert 0 < body.inertia.min() <= body.inertia.max() < 0.03


def test_a_typo_is_named_and_a_fixed_part_does_not_matter(tmp_path, on_the_floor):
    text = (MODELS / "impossible_inertia/on_fixed_part.urdf").read_text()
    good = '<link name="l5"><inertial><mass value="1.5"/><inertia ixx="0.01"'
    robot, said = initialised(tmp_path, edited(text, good, good.replace("0.01", "10")))
    assert "l5 an impossible inertia" in said
    assert "aerial" not in said
    assert robot.config.control.stiffness == pytest.approx(on_the_floor.config.control.stiffness, rel=0.2)


def test_a_bench_raises_the_whole_layout(tmp_path, on_the_floor):
    raised, level = initialised(tmp_path, "arm_on_bench/arm.urdf")[0].config, on_the_floor.config
    up = np.array([[0], [0], [0.75]])
    assert (raised.task.table, raised.arm.start) == (0.75, level.arm.start)
    np.testing.assert_allclose(raised.task.goal, level.task.goal + up, atol=1e-3)
    np.testing.assert_allclose(raised.limits.workspace, level.limits.workspace + up, atol=1e-3)


def test_a_hanging_arm_works_below_its_ceiling(tmp_path):
    config = initialised(tmp_path, "ceiling_mount/arm.urdf")[0].config
    low, high = config.task.goal[2]
    assert config.task.table < low < low + 0.1 < high < 2.1
    assert config.arm.surroundings["ceiling"].position[2] == 2.3


@pytest.mark.parametrize(
    ("model", "said", "frame"),
    [
        ("mobile_base/arm.urdf", "base is a mobile base", "base"),
        (carried_by(("torso_lift", "prismatic", "0 0 1", 0.2)), "torso_lift at 0.2", "odom"),
        (
            carried_by(
                ("a", "prismatic", "1 0 0", -1), ("b", "prismatic", "0 1 0", -1), ("c", "continuous", "0 0 1", 0)
            ),
            "a at 0, b at 0, c at 0",
            "base",
        ),
    ],
    ids=["planar", "torso", "three joints"],
)
def test_what_carries_the_arm_is_held(tmp_path, model, said, frame):
    anatomy = dissected(tmp_path, model)[0]
    assert (anatomy.joints, anatomy.frame) == (SIX, frame)
    assert said in " ".join(anatomy.remarks)


def test_base_chooses_where_the_arm_begins(tmp_path):
    assert dissected(tmp_path, carried_by(("torso", "prismatic", "0 0 1", 0)), base="odom")[0].joints == ["torso", *SIX]
    assert dissected(tmp_path, PLAIN, base="l1")[0].joints == SIX[1:]
    assert dissected(tmp_path, "two_arms/arms.urdf", base="right_base")[0].joints == [f"right_{j}" for j in SIX]
    with pytest.raises(posec.PosecError, match=r"--base: unknown link 'bse'. Did you mean 'base'"):
        dissected(tmp_path, PLAIN, base="bse")


def test_a_second_arm_is_named_and_the_task_keeps_clear_of_it(tmp_path):
    # It stands where the goals would otherwise be.
    text = edited((MODELS / "two_arms/arms.urdf").read_text(), '"0 -0.4 0"', '"0.55 0.4 0"')
    robot, said = initialised(tmp_path, text)
    assert robot.joints == [f"left_{j}" for j in SIX]
    assert "--base right_base" in said
    solids, space = Solids(robot.config.arm.surroundings.values()), Space(robot)
    assert solids.distances(np.array([[0.55, 0.4, 0.6]])).min() < 0
    assert (
        solids.distances(np.random.default_rng(0).uniform(*np.transpose(robot.config.task.goal), (99, 3))).min() > 0.1
    )
    assert (solids.distances(space.clearance(robot.family.center).place(robot.start).points) > space.body.radii).all()


def test_the_command_keeps_xacro_arguments_and_draws_the_arm(tmp_path, capsys):
    model = tmp_path / "arm.urdf.xacro"
    text = (MODELS / "xacro_arguments/arm.urdf.xacro").read_text()
    model.write_text(edited(text, "<link", '<xacro:arg name="dof" default="7"/><link'))
    command = ["init", str(model), "upper_arm:=0.35", "--out", str(out := tmp_path / "arm.yaml")]
    app(command, standalone_mode=False)
    assert "dof:=7" in capsys.readouterr().out
    assert length(np.array(load_cell(out).robot.links[2].position)) == pytest.approx(0.35)
    assert (tmp_path / "arm.png").read_bytes().startswith(b"\x89PNG")
    out.unlink()
    (tmp_path / "arm.png").write_text("a photograph")
    with pytest.raises(posec.PosecError, match=r"arm\.png already exists"):
        app(command, standalone_mode=False)


def test_xacro_finds_a_package_that_was_never_built_and_names_a_wrong_argument(tmp_path):
    (package := tmp_path / "a_repository").mkdir()
    (package / "package.xml").write_text("<package><name>maker</name></package>")
    shutil.copy(MODELS / "xacro_arguments/arm.urdf.xacro", package)
    model = on_disk(tmp_path, XACRO.format('<xacro:include filename="$(find maker)/arm.urdf.xacro"/>'))
    with pytest.raises(posec.PosecError, match=r"unknown argument 'uper_arm'. Did you mean 'upper_arm'"):
        read_model(model, {"upper_arm": "0.3", "uper_arm": "0.3"})


def test_an_empty_argument_that_a_xacro_file_needs_is_named(tmp_path):
    parts = (
        '<xacro:arg name="a" default="1"/><xacro:arg name="dof" default=""/><xacro:include filename="$(arg dof)/x"/>'
    )
    with pytest.raises(posec.PosecError, match=r"These are empty, .*: dof$"):
        read_model(on_disk(tmp_path, XACRO.format(parts)), {})


def test_a_users_file_that_is_named_like_a_module_is_not_run_by_the_reader(tmp_path, monkeypatch):
    for folder in (scripts := tmp_path / "scripts", tmp_path):
        folder.mkdir(exist_ok=True)
        for module in ("sitecustomize", "nt", "xacro"):
            (folder / f"{module}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", ".")
    monkeypatch.setattr(sys.modules["__main__"], "__file__", str(scripts / "nt.py"), raising=False)
    monkeypatch.setattr(sys, "path", [str(scripts), str(tmp_path), "", *sys.path])
    text, _ = xacro_file.expand_xacro(MODELS / "xacro_arguments/arm.urdf.xacro", {"upper_arm": "0.35"}, 100_000)
    assert "0.35" in text
    assert not (tmp_path / "ran").exists()


def test_goals_outside_the_workspace_are_refused_but_a_stored_bundle_opens(tmp_path, fr3):
    text = (ASSETS / "fr3_pusher.yaml").read_text()
    (tmp_path / "arm.yaml").write_text(edited(text, "goal: [[0.45, 0.57]", "goal: [[0.45, 0.9]"))
    with pytest.raises(posec.PosecError, match=r"task\.goal: along x .* outside limits\.workspace"):
        load_cell(tmp_path / "arm.yaml")
    stored = fr3.robot.config.model_dump()
    stored["task"]["goal"] = [[0.45, 0.9], [0, 0], [0, 0]]
    assert Config.parse(stored, "a bundle").task.goal[0] == (0.45, 0.9)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("joint_limits/swapped.urdf", "joint j2 has the limits 1.2 and -0.8"),
        ("joint_limits/degrees.urdf", "joint j1 .* degrees"),
        (edited(MJCF, "<default>", '<compiler angle="radian"/><default>'), "joint j1 .* degrees"),
        (edited(MJCF, '"-160 160"', '"160 -160"'), "joint j1 .* lower limit"),
        ("macro_only/arm_macro.xacro", "only defines macros"),
        ("xacro_arguments/arm.urdf.xacro", "needs the argument upper_arm"),
        (edited(PLAIN, '"0 0 0.4"', '"0 nan 0.4"'), "joint j3: origin xyz"),
        (edited(MJCF, '"0 0 0.3"', '"0 inf 0.3"'), "link link3 is not placed by finite numbers"),
        (edited(MJCF, "0 0 -0.1", "0 inf -0.1"), "site flange is not placed"),
        (edited(PLAIN, '"j2"', '"j1"'), "two joints are named j1"),
        (edited(PLAIN, '"j2"', '"goal"'), "a joint is named goal"),
        (edited(PLAIN, '<parent link="base"/>', '<parent link="l6"/>'), "loop"),
        ("<robot>" + "<a>" * 5000 + "</a>" * 5000 + "</robot>", "nested"),
        (XACRO.format('<xacro:include filename="model.xml"/>'), "includes itself"),
        (XACRO.format("<a b=\"${'x' * 10**10}\"/><xacro:property name='p' value='1'/>"), "GB of memory"),
        (edited(MJCF, "<site", '<replicate count="400"><body/></replicate><site'), "limit of 300 links"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_broken_model_is_refused_with_its_cause(tmp_path, model, message):
    with pytest.raises(posec.PosecError, match=message):
        initialised(tmp_path, model)
    assert not (tmp_path / "arm.yaml").exists()


def test_fit_reads_limits_and_endless_files_as_init_does(tmp_path, monkeypatch):
    with pytest.raises(posec.PosecError, match="joint j2 has the limits"):
        Tree(read_xml(MODELS / "joint_limits/swapped.urdf")).arm()
    monkeypatch.setattr(xacro_file, "MAX_SECONDS", 0.3)
    twice = '<xacro:if value="${n}"><xacro:m n="${n - 1}"/><xacro:m n="${n - 1}"/></xacro:if>'
    model = on_disk(tmp_path, XACRO.format(f'<xacro:macro name="m" params="n">{twice}</xacro:macro><xacro:m n="60"/>'))
    with pytest.raises(posec.PosecError, match=r"still being read after 0.3 s"):
        posec.fit(model, [])
