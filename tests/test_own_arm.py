"""From a user's model and configuration to a cell."""

import shutil
from functools import cache

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import posec
from posec.model.kinematics import rotation_matrix
from posec.model.transforms import quaternion
from posec.model.urdf import TIP, calibrated_urdf
from posec_sim import model_file
from posec_sim.cell import ASSETS, load_cell
from posec_sim.init_config import init_config, layout
from posec_sim.model_file import read_model
from tests.conftest import DATA

PUSHER = (ASSETS / "pusher.yaml").read_text()
URDF = (DATA / "slim_arm.urdf").read_text()
XACRO = """<robot name="two" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:property name="span" value="0.3"/>
  <xacro:macro name="segment" params="name parent kind axis">
    <link name="${name}"/>
    <joint name="${name}: no #1" type="${kind}">
      <parent link="${parent}"/><child link="${name}"/><origin xyz="${span} 0 0.05"/><axis xyz="${axis}"/>
      <limit lower="-0.3" upper="${span * 4}" effort="20" velocity="1"/>
    </joint>
  </xacro:macro>
  <link name="world"/>
  <xacro:segment name="a" parent="world" kind="revolute" axis="0 0 1"/>
  <xacro:segment name="b" parent="a" kind="prismatic" axis="0 0 1"/>
  <xacro:segment name="c" parent="b" kind="revolute" axis="0 0 1"/>
  <xacro:segment name="tip" parent="c" kind="fixed" axis="0 0 1"/>
</robot>"""
MJCF = """<mujoco><compiler meshdir="missing"/><asset><mesh name="shell" file="shell.stl"/></asset><worldbody>
  <geom type="plane" size="1 1 1"/>
  <body pos="0 0 0.2"><joint name="a" range="-150 150"/><geom type="mesh" mesh="shell"/>
    <body pos="0 0 0.1"><joint name="b" axis="0 1 0" range="-90 90" pos="0 0 -0.02"/>
      <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.02"/>
      <body pos="0.3 0 0"><joint name="c" axis="0 1 0" range="-140 140"/>
        <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.02"/>
        <body name="tip" pos="0.3 0 0"/></body></body></body>
  <body pos="1 0 0"><freejoint/><geom size="0.03"/></body>
</worldbody><actuator><motor joint="b" gear="3" ctrlrange="-5 5"/></actuator><keyframe><key/></keyframe></mujoco>"""


@pytest.fixture
def pusher_file(tmp_path):
    shutil.copy(ASSETS / "paper_arm.xml", tmp_path)
    return tmp_path / "task.yaml"


@pytest.fixture
def quick_init(monkeypatch):
    """Leaves out what only takes time here: trying an arm's other sides, and checking one MJCF text again."""
    monkeypatch.setattr(layout, "SIDES", {"+x": layout.SIDES["+x"]})
    monkeypatch.setattr(model_file, "run_capped", cache(model_file.run_capped))


def retyped(edits):
    text = PUSHER
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new)
    return text.encode()


def initialised(tmp_path, name, text, **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    init_config(tmp_path / name, tmp_path / "out" / "arm.yaml", **options)
    return load_cell(tmp_path / "out" / "arm.yaml").robot


@pytest.mark.parametrize(
    ("name", "text", "joints", "hand"),
    [
        ("arm.urdf", URDF, ["waist", "shoulder", "elbow", "pitch", "roll"], "tool0"),
        (
            "arm.URDF",
            URDF.replace("\n", "\r\n").encode("utf-8-sig"),
            ["waist", "shoulder", "elbow", "pitch", "roll"],
            "tool0",
        ),
        ("arm.urdf.xacro", XACRO, ["a: no #1", "b: no #1", "c: no #1"], "tip"),
        ("arm.xml", MJCF, ["a", "b", "c"], "tip"),
    ],
    ids=["urdf", "windows", "xacro", "mjcf"],
)
@pytest.mark.usefixtures("quick_init")
def test_init_finds_the_arm_and_keeps_its_geometry(tmp_path, name, text, joints, hand):
    robot = initialised(tmp_path, name, text)
    assert (robot.joints, robot.config.arm.hand, robot.config.control.mode) == (joints, hand, "position")
    model = read_model(tmp_path / name).compile()
    data = mujoco.MjData(model)
    for joint, angle in zip(joints, robot.start, strict=True):
        data.joint(joint).qpos = angle
    mujoco.mj_kinematics(model, data)
    flange = data.body(hand).xpos + data.body(hand).xmat.reshape(3, 3) @ robot.config.arm.hand_offset
    np.testing.assert_allclose(robot.chain.of(robot.family.nominal).hand(robot.start), flange, atol=1e-8)


@pytest.mark.usefixtures("quick_init")
def test_a_missing_mesh_costs_only_its_own_mass_and_init_shows_the_masses(tmp_path):
    (tmp_path / "wedge.obj").write_text("v 0 0 0\nv .3 0 0\nv 0 .2 0\nv 0 0 .2\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    text = MJCF.replace(' meshdir="missing"', "").replace("<asset>", '<asset><mesh file="wedge.obj"/>')
    capsule = 'type="capsule" fromto="0 0 0 0.3 0 0" size="0.02"'
    initialised(tmp_path, "arm.xml", text.replace(capsule, 'type="mesh" mesh="wedge"'))
    # A tube of 10 cm, and two wedges of two litres of water.
    assert "The links weigh [0.3, 2.0, 2.0] kg" in (tmp_path / "out" / "arm.yaml").read_text()


def test_init_reads_limits_and_can_place_a_push(tmp_path):
    robot = initialised(tmp_path, "arm.urdf", URDF, task="push")
    assert robot.config.limits.torque[:4] == [40, 40, 20, 10]
    assert load_cell(tmp_path / "out" / "arm.yaml").cell_defaults.frame == "base_link"
    assert robot.layout.has_object
    assert robot.config.control.keep_orientation, "five joints do, if the last one spins the tool"
    with pytest.raises(posec.PosecError, match="already exists"):
        initialised(tmp_path, "arm.urdf", URDF)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (URDF[:900], "cannot read .*line"),
        ("<sdf/>", "starts with <sdf>"),
        ('<robot name="r"><link name="a"/></robot>', "no revolute"),
        (URDF.replace('<parent link="fore"/>', '<parent link="nowhere"/>'), "cannot load"),
        (URDF.replace('"0 0 0.3"', '"0 0 300"'), "millimetres"),
        (
            URDF.replace('effort="20" velocity="3"/>', 'effort="20" velocity="3"/><mimic joint="shoulder"/>'),
            "elbow mimics",
        ),
        (XACRO.replace("${span * 4}", "${missing}"), "cannot expand"),
        ('<robot name="r">' + "<link/>" * 301 + "</robot>", "limit of 300"),
        (URDF + " " * 5_000_000, "limit of 5,000,000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_model_is_explained_and_nothing_is_written(tmp_path, text, message):
    with pytest.raises(posec.PosecError, match=message):
        initialised(tmp_path, "arm.urdf", text)
    assert not (tmp_path / "out" / "arm.yaml").exists()


@pytest.mark.parametrize(
    "typed",
    [
        PUSHER.replace("\n", "\r\n").encode("utf-8-sig"),
        PUSHER.encode("utf-16"),
        retyped({"radius: 0.05": "radius: 5e-2", "rate: 20": "rate: 20.0"}),
        retyped({"steps: 4200000": "steps: 4.2e6", "duration: 5": 'duration: "5"'}),
    ],
    ids=["windows", "utf-16", "numbers", "quoted"],
)
def test_files_as_people_type_them_mean_the_same(pusher_file, typed):
    pusher_file.write_bytes(typed)
    typed, clean = load_cell(pusher_file), load_cell("pusher")
    assert (typed.robot.model_dump(), typed.training) == (clean.robot.model_dump(), clean.training)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  radius: 0.05\n  object", "  raduis: 0.05\n  object", "task: unknown key 'raduis'. Did you mean 'radius'"),
        ("mode: effort", "mode: efort", "control.mode: .*Did you mean 'effort'"),
        ("joint: elbow_flex", "joint: elbow", "family.upper_arm_length.joint: .*Did you mean 'elbow_flex'"),
        ("hand: hand", "hand: hnd", "arm.hand: .*Did you mean 'hand'"),
        ("kind: push", "kind: psh", "task.kind: .*Did you mean 'push'"),
        ("kind: push", "kind: os:getcwd", "not a subclass"),
        ("[0.2, 0.6]", "[0.6, 0.2]", "family.upper_arm_length.range: .*0.6 is above 0.2"),
        ("[2, 2, 2, 2, 2, 2, 2]", "[2, 2]", "limits.torque: has 2 values for 7 joints"),
        ("start: [0,", "start: [90,", "arm.start: shoulder_pan is 90"),
        ("rate: 20", "rate: 30", "control.rate: .*whole number"),
        ("duration: 5", "duration: .nan", "task.duration"),
        ("duration: 5", "duration: 4,5", "task.duration: .*'4,5'"),
        ("duration: 5", "duration: 5\n  duration: 6", "duplicate key"),
        ("above: 0.6", "above: 6", "reachable"),
        ("length, joint: elbow_flex", "payload, joint: elbow_flex", "a payload takes no `joint`"),
        ("length, joint: elbow_flex", "damping, axis: z", "a damping takes no `axis`"),
        ("training: {", "training: {evaluation_arms: 6000, ", "training.evaluation_arms"),
        ("paper_arm.xml", "other.xml", "other.xml: No such file"),
        ("task:", "sensors: {object_rate: 1e-7}\ntask:", "sensors.object_rate"),
        ("family:", "family:\n  lag: {kind: delay, range: [0, 1e9]}", "family.lag: a delay can be 1 s at most"),
        ("name: pusher", "name: pusher" + " " * 100_000, "limit of 100,000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_configuration_names_file_key_and_remedy(pusher_file, old, new, message):
    assert old in PUSHER
    pusher_file.write_text(PUSHER.replace(old, new))
    with pytest.raises(posec.PosecError, match=rf"(?s)task\.yaml.*{message}"):
        load_cell(pusher_file)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, len(PUSHER) - 1), st.sampled_from(["", "-", "0", "x", ":", "[", "\t", "\n", "~", "9e99"]))
def test_a_slip_of_the_keyboard_never_gives_a_traceback(tmp_path_factory, position, slip):
    folder = tmp_path_factory.mktemp("slip")
    shutil.copy(ASSETS / "paper_arm.xml", folder)
    (folder / "task.yaml").write_text(PUSHER[:position] + slip + PUSHER[position + 1 :])
    try:
        outcome = load_cell(folder / "task.yaml").robot.config.arm.hand
    except posec.PosecError as error:
        outcome = str(error)
    assert outcome == "hand" or "task.yaml" in outcome


@pytest.mark.parametrize("own", [True, False])
def test_the_exported_urdf_has_the_calibrated_kinematics(effort_bundle, fr3, tmp_path, own):
    bundle, rng = posec.load(effort_bundle) if own else fr3, np.random.default_rng(0)
    arm = bundle.robot.family.draw(rng, 1)[0]
    (tmp_path / "arm.urdf").write_text(text := calibrated_urdf(bundle.robot, arm, bundle.files.get("source.urdf")))
    assert ("package://slim_arm" in text) == own
    model = read_model(tmp_path / "arm.urdf").compile()
    data, angles = mujoco.MjData(model), rng.uniform(-1, 1, len(bundle.robot.joints))
    for joint, angle in zip(bundle.robot.joints, angles, strict=True):
        data.joint(joint).qpos = angle
    mujoco.mj_kinematics(model, data)
    kinematics = bundle.robot.chain.of(arm)
    np.testing.assert_allclose(kinematics.from_base(data.body(TIP).xpos), kinematics.hand(angles), atol=1e-7)


def test_quaternions_are_xyzw():
    found = quaternion(rotation_matrix(np.array([0, 0, np.pi / 3])))
    assert found * np.sign(found[3]) == pytest.approx([0, 0, 0.5, 0.75**0.5])
