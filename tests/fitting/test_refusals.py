"""Each refusal names the true cause, and writes nothing."""

import numpy as np
import pytest

import posec
from tests.fitting.cells import SLIM, SLIM_JOINTS, Cell, fr3

MISTAKES = {
    "in degrees": lambda angles, poses: (np.degrees(angles), poses),
    "in millimetres": lambda angles, poses: (angles, poses * ([1000] * 3 + [1] * 4)),
    "1.2 times the model's": lambda angles, poses: (angles, poses * ([1.2] * 3 + [1] * 4)),
    "wrong order.*joint1 is what is recorded as fr3_joint3": lambda angles, poses: (
        angles[:, [2, 1, 0, 3, 4, 5, 6]],
        poses,
    ),
    "wrong order.*joint1 is what is recorded as fr3_joint7": lambda angles, poses: (angles[:, ::-1], poses),
    "wrong order.*joint6 is what is recorded as fr3_joint7": lambda angles, poses: (
        angles[:, [0, 1, 2, 3, 4, 6, 5]],
        poses,
    ),
    "wrong sign.*joint4 is minus": lambda angles, poses: (angles * [1, 1, 1, -1, 1, 1, 1], poses),
    "not those of this model": lambda angles, poses: (angles, poses[::-1]),
    "never changes": lambda angles, poses: (angles, poses[[0] * len(poses)]),
    "too little motion: a fit needs 5": lambda angles, poses: (angles[:4], poses[:4]),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_in_the_recording_is_named(cell, tmp_path, cause):
    angles = cell.angles(40)
    table = cell.table(tmp_path / "poses.csv", *MISTAKES[cause](angles, cell.measure(angles)))
    with pytest.raises(posec.CalibrationError, match=cause):
        posec.fit(cell.urdf, table, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("moving", [np.eye(7)[0], np.eye(7)[6], np.full(7, 0.004), np.full(7, 0.02)])
def test_too_little_motion(cell, tmp_path, moving):
    angles = cell.angles(1) + moving * cell.rng.uniform(-1, 1, (100, 7))
    table = cell.table(tmp_path / "poses.csv", angles, cell.measure(angles, noise=0.002)[:, :3])
    with pytest.raises(posec.CalibrationError, match="too little motion"):
        posec.fit(cell.urdf, table)


@pytest.mark.parametrize("seed", range(12))
def test_any_nonsense_is_refused_cleanly(tmp_path, seed):
    cell = Cell(SLIM, SLIM_JOINTS, seed)
    rng, count = cell.rng, [5, 6, 9, 40][seed % 4]
    angles = cell.angles(count) * rng.choice([1, 1, 1e6], 5)
    poses = cell.measure(cell.angles(count)) * [*rng.choice([0, 1, 1e-6, 1e6], 3), 1, 1, 1, 1]
    times = [None, np.arange(count) * 0.01, np.zeros(count)][seed % 3]
    with pytest.raises(posec.PosecError):
        posec.fit(cell.urdf, cell.table(tmp_path / "poses.csv", angles, poses, times))


def test_another_arms_model_is_refused_unless_it_is_said_to_be_rough(cell, tmp_path):
    cell.model.body(cell.model.joint(cell.joints[2]).bodyid[0]).pos[1] -= 0.015
    table = cell.table(tmp_path / "poses.csv", cell.angles(60))
    with pytest.raises(posec.CalibrationError, match=r"model of another arm.*1[3-7] mm off"):
        posec.fit(cell.urdf, table)
    assert cell.error(posec.fit(cell.urdf, table, config={"fit": {"length_tolerance": 0.03}}), cell.angles(50)) < 0.0004


def ur_urdf(path, base, upper_arm, forearm, *wrist):
    """From Universal Robots' Denavit-Hartenberg lengths."""
    quarter = np.pi / 2
    origins = [(0, 0, base, 0), (0, 0, 0, quarter), (-upper_arm, 0, 0, 0), (-forearm, 0, wrist[0], 0)]
    origins += [(0, -wrist[1], 0, quarter), (0, wrist[2], 0, -quarter)]
    joints = "".join(
        f'<link name="l{i + 1}"/><joint name="j{i}" type="revolute"><parent link="l{i}"/><child link="l{i + 1}"/>'
        f'<origin xyz="{x} {y} {z}" rpy="{roll} 0 0"/><axis xyz="0 0 1"/>'
        '<limit lower="-3" upper="3" effort="1" velocity="1"/></joint>'
        for i, (x, y, z, roll) in enumerate(origins)
    )
    path.write_text(f'<robot name="ur"><link name="l0"/>{joints}</robot>')
    return path


def test_b4_a_ur10es_model_is_refused_for_a_ur10(tmp_path):
    ur10 = ur_urdf(tmp_path / "ur10.urdf", 0.1273, 0.612, 0.5723, 0.163941, 0.1157, 0.0922)
    ur10e = ur_urdf(tmp_path / "ur10e.urdf", 0.1807, 0.6127, 0.57155, 0.17415, 0.11985, 0.11655)
    cell = Cell(ur10, [f"j{i}" for i in range(6)], flaws=0.0003)
    table = cell.table(tmp_path / "poses.csv", cell.angles(100))
    assert cell.error(posec.fit(ur10, table), cell.angles(50)) < 0.0004
    with pytest.raises(posec.CalibrationError, match="model of another arm"):
        posec.fit(ur10e, table)


def test_a_pose_that_was_computed(tmp_path):
    cell = Cell(*fr3(tmp_path), flaws=0)
    angles = cell.angles(40)
    with pytest.raises(posec.CalibrationError, match="computed from the joint angles"):
        posec.fit(cell.urdf, cell.table(tmp_path / "poses.csv", angles, cell.measure(angles, 0, 0).round(6)))
    assert cell.error(posec.fit(cell.urdf, cell.table(tmp_path / "poses.csv", angles)), angles) < 0.0003


@pytest.mark.parametrize(("offset", "words"), [(3.2, r"3\.2 s behind"), (-0.8, r"0\.8 s ahead")])
def test_clocks_that_disagree(cell, tmp_path, offset, words):
    times = np.arange(0, 40, 0.05)
    table = cell.table(tmp_path / "poses.csv", cell.path(times), cell.measure(cell.path(times - offset)), times)
    with pytest.raises(posec.CalibrationError, match=f"clocks disagree.*{words}"):
        posec.fit(cell.urdf, table)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('xyz="0 0 0.3"', 'xyz="0 0 nan"', "joint pitch.*3 finite numbers"),
        ('xyz="0 0 0.3"', 'xyz="0 0,3"', "joint pitch.*3 finite numbers"),
        ('name="roll" type="continuous"', 'name="roll" type="floating"', "joint roll is not a turning"),
        ('<parent link="base_link"/>', '<parent link="palm"/>', "part of a loop"),
        ('<parent link="fore"/>', "", "joint pitch has no parent"),
        ('<child link="right"/>', '<child link="left"/>', "child of two joints"),
    ],
)
def test_a_broken_model(tmp_path, old, new, words):
    (tmp_path / "arm.urdf").write_text(SLIM.read_text().replace(old, new))
    with pytest.raises(posec.PosecError, match=words):
        posec.plan(tmp_path / "arm.urdf", count=5)
