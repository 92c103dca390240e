"""What the fit reads, and what it writes."""

import json
import re
import shlex

import numpy as np
import pytest

import posec
from posec.calibration.readers import bag
from posec_sim.model_file import read_model
from tests.fitting.bags import write_bag
from tests.fitting.cells import SLIM, SLIM_JOINTS, Cell, link_poses, matrix
from tests.test_docs import snippets

SAVED = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.([-\de]+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: "# " + text.replace(",", "   "),
    "padding": lambda text: text.replace(",", " , "),
    "a title and empty rows": lambda text: "Prüfung, Halle 3\n\n" + text.replace("\n", "\n,,,\n\n"),
    "capitals and an index": lambda text: "".join(f"{i or ''},{line}\n" for i, line in enumerate(text.upper().split())),
    "a repeated header": lambda text: text + text.split()[0],
    "old line ends": lambda text: text.replace("\n", "\r"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_as_people_save_it_gives_the_same_result(cell, tmp_path, how):
    clean = cell.table(tmp_path / "clean.csv", cell.angles(20))
    urdf = posec.fit(cell.urdf, clean).urdf
    for encoding in "utf-8-sig", "utf-16", "cp1252":
        (tmp_path / "saved.csv").write_text(SAVED[how](clean.read_text()), encoding)
        assert posec.fit(cell.urdf, tmp_path / "saved.csv").urdf == urdf


def test_a_typographic_minus_is_a_minus(cell, tmp_path):
    clean = cell.table(tmp_path / "clean.csv", cell.angles(20))
    (tmp_path / "saved.csv").write_text(clean.read_text().replace("-", "\N{MINUS SIGN}", 1))
    assert posec.fit(cell.urdf, tmp_path / "saved.csv").urdf == posec.fit(cell.urdf, clean).urdf


def test_columns_and_units_come_from_the_cell_file(cell, tmp_path):
    poses = cell.truth(angles := cell.angles(30))
    turn = poses[:, :3, :3]
    euler = (
        np.arctan2(-turn[:, 1, 2], turn[:, 2, 2]),
        np.arcsin(turn[:, 0, 2]),
        np.arctan2(-turn[:, 0, 1], turn[:, 0, 0]),
    )
    rows = np.column_stack([np.degrees(angles), poses[:, :3, 3] * 1000, *np.degrees(euler)])
    np.savetxt(tmp_path / "poses.csv", rows, delimiter=",", header="a,b,c,d,e,f,g,X mm,Y mm,Z mm,rx,ry,rz", comments="")
    (tmp_path / "cell.yaml").write_text("""
        /left/**:
          ros__parameters:
            fit: {joints: [a, b, c, d, e, f, g], joint_unit: deg, position: [X mm, Y mm, Z mm], length_unit: mm,
                  orientation: [rx, ry, rz], euler_axes: XYZ, euler_unit: deg}
    """)
    found = posec.fit(cell.urdf, tmp_path / "poses.csv", config=tmp_path / "cell.yaml")
    np.testing.assert_allclose(found.measurements(angles), poses, atol=5e-5)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda _: "", "the table is empty"),
        (lambda text: text.split()[0], "a header and no rows"),
        (lambda text: text.replace("joint5", "joint_5"), "unknown column 'fr3_joint5'. Did you mean 'fr3_joint_5'"),
        (lambda text: text.replace("fr3_joint", "q"), "no header that names the joints.*q1, q2"),
        (lambda text: text.replace("x,y,z", "a,b,c"), "no columns x, y, z"),
        (lambda text: text.replace("qw", "x"), "two columns are named 'x'"),
        (lambda text: text.replace(".", ","), "line 2 has 28 values"),
        (lambda text: text[:-60], "line 21 has 1. values"),
        (lambda text: text.replace("\n", "\n1.2", 1), "line 2: .* in column fr3_joint1 is not a number"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(cell, tmp_path, change, words):
    table = cell.table(tmp_path / "poses.csv", cell.angles(20))
    table.write_text(change(table.read_text()))
    with pytest.raises(posec.PosecError, match=f"poses.csv.*{words}"):
        posec.fit(cell.urdf, table)


@pytest.mark.parametrize("tf", [False, True])
@pytest.mark.parametrize("suffix", [".mcap", ".db3", ".bag"])
def test_a_bag_is_fitted_and_a_truncated_one_is_named(cell, tmp_path, suffix, tf):
    path = write_bag(tmp_path / f"run{suffix}", cell, tf=tf)
    found = posec.fit(cell.urdf, path)
    assert cell.error(found, cell.path(np.arange(12.0))) < 0.0003
    assert found.figures["latency"]["value"] == pytest.approx(0.04, abs=0.001)
    assert found.transform_command.endswith("--frame-id base --child-frame-id camera_frame")
    file = path if suffix == ".bag" else next(path.glob(f"*{suffix}"))
    assert posec.fit(cell.urdf, file).urdf == found.urdf
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(posec.PosecError, match=r"run.*truncated or damaged"):
        posec.fit(cell.urdf, path)


def test_a_bags_topics_are_found_or_named(cell, tmp_path):
    path = write_bag(tmp_path / "run.mcap", cell, topics=("/arm/joint_states", "/vrpn/hand"))
    assert posec.fit(cell.urdf, path, config={"joint_states_topic": "joint_states"}).figures["poses"] > 300
    for config, words in [
        ({"hand_topic": "vrpn/hnd"}, "hand_topic: unknown topic 'vrpn/hnd'. Did you mean '/vrpn/hand'"),
        ({"joint_states_topic": "franka/states"}, "joint_states_topic: unknown topic"),
        ({"hand_frame": "tag"}, "no topic with poses of tag. Its topics are: /arm/joint_states, /vrpn/hand"),
        ({"joint_names": list("abcdefg")}, "no position for a, b.*They have: finger, fr3_joint1"),
    ]:
        with pytest.raises(posec.PosecError, match=words):
            posec.fit(cell.urdf, path, config=config)
    with pytest.raises(posec.PosecError, match="Did you mean 'tag_3'"):
        posec.fit(cell.urdf, write_bag(tmp_path / "tf.mcap", cell, tf=True), config={"hand_frame": "tag"})


def test_a_frame_whose_name_begins_like_the_markers_crowds_no_pose_out(cell, tmp_path):
    path = write_bag(tmp_path / "run.mcap", cell, tf=True, other_tag="tag_30")
    assert posec.fit(cell.urdf, path, config={"hand_frame": "tag_3"}).figures["poses"] > 300


def test_a_bag_whose_clocks_disagree_can_be_timed_by_arrival(cell, tmp_path):
    path = write_bag(tmp_path / "run.mcap", cell, clock=-37)
    with pytest.raises(posec.PosecError, match=r"clocks disagree.*37\.0 s earlier"):
        posec.fit(cell.urdf, path)
    unstamped = write_bag(tmp_path / "unstamped.mcap", cell, clock=None)
    for found in posec.fit(cell.urdf, path, config={"fit": {"use_stamps": False}}), posec.fit(cell.urdf, unstamped):
        assert found.figures["latency"]["value"] == pytest.approx(0.04, abs=0.001)


@pytest.mark.parametrize("rate", [30, 0.13])
def test_only_stretches_of_a_long_bag_are_kept_and_no_rare_pose_is_lost(cell, tmp_path, monkeypatch, rate):
    monkeypatch.setattr(bag, "_STRETCHES", 20)
    found = posec.fit(cell.urdf, write_bag(tmp_path / "run.mcap", cell, 150, (50, rate), latency=0.3))
    assert len(found.sources[0].recording.angles) < 150 * 50 / 2.5
    assert found.figures["poses"] >= min(500, int(150 * rate))
    assert found.figures["latency"]["value"] == pytest.approx(0.3, abs=0.002)


@pytest.mark.parametrize("on_wrist", [False, True])
def test_mujoco_and_the_printed_transform_give_the_poses_of_the_fit(cli, tmp_path, on_wrist):
    cell = Cell(SLIM, SLIM_JOINTS, on_wrist=on_wrist)
    run = cli("fit", SLIM, table := cell.table(tmp_path / "poses.csv", cell.angles(50)), "--out", "out", "--json")
    figures, angles = json.loads(run.stdout), cell.angles(20)
    assert figures == json.loads((tmp_path / "out/fit.json").read_text())
    model, found = read_model(tmp_path / "out/calibrated.urdf").compile(), posec.fit(SLIM, table)
    markers = link_poses(model, SLIM_JOINTS, "calibrated_marker", angles)
    np.testing.assert_allclose(markers, found.marker_poses(angles), atol=1e-7)
    words = shlex.split(figures["static_transform_publisher"])
    given = {key.strip("-"): value for key, value in zip(words[4::2], words[5::2], strict=True)}
    pose = matrix([float(given[key]) for key in "xyz"], [float(given[f"q{key}"]) for key in "wxyz"])
    ends = (link_poses(model, SLIM_JOINTS, given["frame-id"], angles) @ pose) @ cell.truth(angles)
    np.testing.assert_allclose(ends, np.broadcast_to(found.trackers, ends.shape) if on_wrist else markers, atol=0.003)
    names = [set(re.findall(r'<(?:link|joint) name="([^"]*)"', text)) for text in (SLIM.read_text(), found.urdf)]
    assert names[1] == names[0] | {"calibrated_marker", "calibrated_marker_joint"}
    again = posec.fit(tmp_path / "out/calibrated.urdf", table)
    assert again.urdf.count("calibrated_marker_joint") == 1


def test_nothing_in_the_output_folder_is_lost_or_half_written(cell, tmp_path, monkeypatch):
    table, out = cell.table(tmp_path / "poses.csv", cell.angles(20)), tmp_path / "out"
    out.mkdir()
    (out / "report.html").write_text("mine")
    with pytest.raises(posec.PosecError, match=r"report\.html already exists"):
        posec.fit(cell.urdf, table, out=out)
    (out / "report.html").rename(out / "notes.html")

    def fill_the_disk(path, data):
        path.write_bytes(data[:10])
        if path.name == "report.html":
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("posec.files.write_through", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        posec.fit(cell.urdf, table, out=out)
    assert [(path.name, path.read_text()) for path in out.iterdir()] == [("notes.html", "mine")]


def test_names_stay_text_in_the_report_and_the_command(tmp_path):
    text = SLIM.read_text().replace('"slim_arm"', '"&lt;script&gt;{{ 7 * 7 }}"').replace("base_link", "$(base) link")
    (urdf := tmp_path / "arm.urdf").write_text(text)
    cell = Cell(SLIM, SLIM_JOINTS)
    found = posec.fit(urdf, cell.table(tmp_path / "<img>.csv", cell.angles(20)), out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;{{ 7 * 7 }}" in page
    assert "<script>" not in page
    assert "<img>" not in page
    assert "--frame-id '$(base) link'" in found.transform_command


def test_the_docs_example_runs(tmp_path, monkeypatch, capsys):
    cell = Cell(SLIM, SLIM_JOINTS)
    cell.table(tmp_path / "poses.csv", cell.angles(30))
    (tmp_path / "arm.urdf").write_text(SLIM.read_text())
    monkeypatch.chdir(tmp_path)
    exec(snippets("docs/fit.md")[0], {})
    assert "static_transform_publisher" in capsys.readouterr().out
    assert (tmp_path / "calibrated/report.html").exists()
