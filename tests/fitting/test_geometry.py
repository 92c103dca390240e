"""What the fit finds, in each set-up."""

import numpy as np
import pytest

import posec
from posec_sim.env import ArmEnv
from posec_sim.model_file import read_model
from tests.fitting.cells import SLIM, SLIM_JOINTS, Cell, fr3, link_poses, matrix


@pytest.mark.parametrize("seed", range(16))
def test_a_tracker_anywhere_is_found_with_no_guess(tmp_path, seed):
    on_wrist, columns = seed % 2 == 1, [3, 7][seed // 2 % 2]
    cell = Cell(*(fr3(tmp_path) if seed < 8 else (SLIM, SLIM_JOINTS)), seed, on_wrist=on_wrist)
    angles = cell.angles(60)
    found = posec.fit(cell.urdf, cell.table(tmp_path / "poses.csv", angles, cell.measure(angles)[:, :columns]))
    assert found.setup == ("wrist" if on_wrist else "fixed")
    assert cell.error(found, cell.angles(100)) < 0.0006
    assert found.figures["held_out_error"]["after"] < found.figures["held_out_error"]["before"] / 2


def test_the_predicted_and_the_held_out_error_are_those_of_new_poses(cell, tmp_path):
    found, new = posec.fit(cell.urdf, cell.table(tmp_path / "poses.csv", cell.angles(100))), cell.angles(500)
    error = np.linalg.norm(found.measurements(new)[:, :3, 3] - cell.measure(new)[:, :3], axis=-1).mean()
    assert found.figures["predicted_error"] == pytest.approx(error, rel=0.15)
    assert found.figures["held_out_error"]["after"] == pytest.approx(error, rel=0.15)


def test_latency_scale_and_the_noise_of_each_axis_are_found(tmp_path):
    cell, times = Cell(*fr3(tmp_path), scale=1.02), np.arange(0, 20, 0.02)
    poses = cell.measure(cell.path(times - 0.23), noise=np.array([0.0003, 0.0003, 0.003]))
    found = posec.fit(cell.urdf, cell.table(tmp_path / "poses.csv", cell.path(times), poses, times))
    figures, (x, y, z, *xyz, w) = found.figures, map(float, found.transform_command.split()[5:18:2])
    on_tf = matrix([x, y, z], [w, *xyz]) @ [*poses[:, :3].mean(0), 1]
    assert on_tf == pytest.approx(found.marker_poses(cell.path(times - 0.23))[..., 3].mean(0), abs=0.001)
    assert figures["latency"]["value"] == pytest.approx(0.23, abs=0.001)
    assert figures["scale"]["value"] == pytest.approx(1.02, abs=0.003)
    assert figures["noise"]["position"] == pytest.approx([0.0003, 0.0003, 0.003], rel=0.25)


def test_wild_and_missing_poses_get_no_weight(cell, tmp_path):
    poses = cell.measure(angles := cell.angles(200))
    poses[::10, :3] += cell.rng.normal(0, 0.2, (20, 3))
    poses[1::20, :3], poses[2::20, :3], poses[3::20, :3], poses[4::20, 3:] = np.nan, 0, 1e5, [1, 0, 0, 0]
    found = posec.fit(cell.urdf, cell.table(tmp_path / "poses.csv", angles, poses))
    assert (found.figures["poses"], found.figures["wild_poses"]) == (180, 30)
    assert cell.error(found, cell.angles(100)) < 0.0002


@pytest.mark.parametrize("timed", [False, True])
def test_a_long_rest_does_not_outvote_the_motion(cell, tmp_path, timed):
    times = np.arange(0, 100, 0.05 if timed else 0.25)
    angles = cell.path(times.clip(85))
    table = cell.table(tmp_path / "poses.csv", angles, cell.measure(angles, noise=0.00005), times)
    found = posec.fit(cell.urdf, table)
    assert cell.error(found, angles[times > 85]) < 0.00005
    assert found.figures["wild_poses"] == 0


def test_orientations_help_and_are_left_out_if_they_contradict_the_positions(cell, tmp_path):
    poses, new = cell.measure(angles := cell.angles(10), turn_noise=0.0003), cell.angles(100)
    whole, bare, shuffled = (
        posec.fit(cell.urdf, cell.table(tmp_path / "poses.csv", angles, poses[:, columns]))
        for columns in (range(7), range(3), [0, 1, 2, 6, 3, 4, 5])
    )
    assert cell.error(whole, new) < 0.8 * cell.error(bare, new)
    assert cell.error(shuffled, new) == pytest.approx(cell.error(bare, new), rel=0.05)
    assert "contradict" in shuffled.figures["undetermined"][-1]


def test_a_tracker_may_move_between_recordings(cell, tmp_path):
    tables = [cell.table(tmp_path / f"{name}.csv", cell.angles(40)) for name in "ab"]
    assert len(posec.fit(cell.urdf, tables).trackers) == 1
    cell.move_tracker()
    found = posec.fit(cell.urdf, *tables, cell.table(tmp_path / "c.csv", cell.angles(15)))
    assert cell.error(found, cell.angles(100)) < 0.0004


@pytest.mark.parametrize("on_wrist", [False, True])
def test_encoders_that_are_several_degrees_off_are_corrected(tmp_path, on_wrist):
    cell = Cell(*fr3(tmp_path), on_wrist=on_wrist)
    angles, offsets = cell.angles(60), np.radians([4, -3, 5, 2, -6, 3, 4])
    found = posec.fit(cell.urdf, cell.table(tmp_path / "poses.csv", angles + offsets, cell.measure(angles)))
    assert np.abs(found.measurements(angles + offsets) - cell.truth(angles))[:, :3, 3].mean() < 0.0003


def test_a_joint_that_stood_still_is_named(cell, tmp_path):
    angles = cell.angles(60)
    angles[:, 2] = 0.3
    figures = posec.fit(cell.urdf, cell.table(tmp_path / "poses.csv", angles)).figures
    assert [sentence.split()[0] for sentence in figures["undetermined"]] == [cell.joints[2]]
    assert not any(each["determined"] for each in figures["parameters"][:6])
    assert sum(each["determined"] for each in figures["parameters"]) > 8


def in_socket(cell, socket, count):
    """Angles that put the marker at `socket`, by Newton's method from random poses."""
    angles = cell.angles(count, 0.6)
    for _ in range(25):
        points = np.array(
            [cell.markers(angles + nudge)[:, :3, 3] for nudge in np.vstack([np.zeros(7), 1e-6 * np.eye(7)])]
        )
        slopes, miss = (points[1:] - points[0]).transpose(1, 2, 0) / 1e-6, socket - points[0]
        angles += (np.linalg.pinv(slopes) @ miss[..., None])[..., 0].clip(-0.3, 0.3)
    return angles[np.linalg.norm(miss, axis=-1) < 1e-6] + cell.rng.normal(0, 1e-4, 7)


def test_a_ball_in_sockets_calibrates_the_arm_and_the_balls_own_link(cell, tmp_path):
    cell.marker = matrix(
        posec.load("fr3_pusher").robot.chain.origins[-1, :3, 3] + np.array([0.002, 0, 0.003]), [1, 0, 0, 0]
    )
    for index, place in enumerate([[0.5, 0, 0.1], [0.1, 0.5, 0.3], [0.3, -0.4, 0.5]]):
        for hole in 0, 1:
            (tmp_path / "holes" / f"{index}").mkdir(parents=True, exist_ok=True)
            angles = in_socket(cell, place + hole * np.array([0.03, 0.04, 0]), 25)
            np.savetxt(tmp_path / "holes" / f"{index}" / f"hole_{hole}.csv", angles, delimiter=",")
    found = posec.fit(cell.urdf, tmp_path / "holes", out=tmp_path, config={"fit": {"socket_distance": 0.05}})
    new = in_socket(cell, np.array([0.4, 0.3, 0.2]), 30)
    before, after = (
        link_poses(read_model(urdf).compile(), cell.joints, "calibrated_tip", new)[:, :3, 3].std(0).max()
        for urdf in (cell.urdf, tmp_path / "calibrated.urdf")
    )
    assert after < 0.0002 < 0.002 < before
    assert found.figures["held_out_error"]["after"] < 0.0003
    with pytest.raises(posec.CalibrationError, match=r"the sockets are 0\.0(49|50)\d m apart"):
        posec.fit(cell.urdf, tmp_path / "holes", config={"fit": {"socket_distance": 0.5}})
    with pytest.raises(posec.PosecError, match="two tables in one folder"):
        posec.fit(cell.urdf, tmp_path / "holes/0/hole_0.csv", config={"fit": {"socket_distance": 0.05}})


@pytest.mark.parametrize("name", ["fr3_pusher", "pusher"])
def test_a_saved_calibration_is_a_recording_of_its_bundles_arm(name, tmp_path):
    bundle = posec.load(name)
    calibration = posec.calibrate(bundle, env := ArmEnv(task=bundle, arm_seed=3), seed=0).calibration
    calibration.save(tmp_path / "saved.json")
    found, angles = posec.fit(name, tmp_path / "saved.json", out=tmp_path), calibration.samples.angles
    true = bundle.robot.chain.of(bundle.robot.family.arm(env.true_parameters))
    assert np.abs(found.measurements(angles)[:, :3, 3] - true.tracked(angles)).mean() < 0.001
    assert found.figures["latency"]["value"] == pytest.approx(calibration.pose_latency, abs=0.004)


def test_planned_poses_leave_less_error_than_random_ones(cell, tmp_path):
    work, new = cell.angles(300), cell.angles(200)
    planned = posec.plan(cell.urdf, cell.table(tmp_path / "work.csv", work, work[:, :0]), count=12, out=tmp_path)
    assert np.isin(planned.angles, work).all()
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "plan.csv", delimiter=",", skiprows=1), planned.angles)
    errors = np.zeros((12, 2))
    for seed, row in enumerate(errors):
        other = Cell(cell.urdf, cell.joints, seed)
        other.marker = matrix([0.03, 0.03, 0.2], [1, 0, 0, 0])
        for column, angles in enumerate([planned.angles, other.angles(12)]):
            table = other.table(tmp_path / "poses.csv", angles, other.measure(angles)[:, :3])
            row[column] = other.error(posec.fit(cell.urdf, table), new)
    assert errors[:, 0].mean() < 0.85 * errors[:, 1].mean()


def test_a_plan_without_a_recording_keeps_the_limits_and_stays_above_the_base():
    cell, angles = Cell(SLIM, SLIM_JOINTS, flaws=0), posec.plan(SLIM, count=20, hand="tool0").angles
    assert len(np.unique(angles, axis=0)) == 20
    assert ((cell.ranges[0] < angles) & (angles < cell.ranges[1])).all()
    assert link_poses(cell.model, SLIM_JOINTS, "tool0", angles)[:, 2, 3].min() > 0.099
    with pytest.raises(posec.PosecError, match="--plan must be from 1 to 200"):
        posec.plan(SLIM, count=0)
