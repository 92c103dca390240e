"""Cells as labs have them: any tracker, marker, table and driver. Those that are broken are refused by name."""

from itertools import pairwise

import numpy as np
import pytest

import posec
from posec.calibration.keeper import Keeper
from posec.calibration.stated import Stated
from posec.calibration.store import Store
from posec.control.modes import Step
from posec.model.kinematics import length
from posec.report.describe import caveats
from posec_sim.cell import ASSETS, load_cell
from posec_sim.env import ArmEnv
from posec_training.recipe.trust import fit_trust
from tests.lockstep import Lockstep

ANYWHERE = {"tracker_offset_x": 1.2, "tracker_offset_z": -0.9, "tracker_rotation_x": 2.1, "tracker_rotation_z": -1.4}
STIFF = {"servo_gain": 20, "delay": 0.05}
TRUE_FRAME = {f"tracker_{part}_{axis}": 0 for part in ("offset", "rotation") for axis in "xyz"} | {"tracker_scale": 0}


def holds(calibration, name, truth):
    return abs(calibration.parameters[name] - truth) < 3 * calibration.uncertainty[name]


@pytest.fixture(scope="module")
def recording(fr3):
    return posec.calibrate(fr3, ArmEnv(task=fr3, arm_seed=2, arm=ANYWHERE), seed=0).calibration.samples


def test_b1_a_tracker_that_may_be_anywhere_loosens_no_threshold(fr3, tmp_path):
    text = (ASSETS / "fr3_pusher.yaml").read_text().replace("fr3.xml", str(ASSETS / "fr3.xml"))
    wide = text.replace("tracker_offset, range: [-0.02, 0.02]", "tracker_offset, range: [-1.5, 1.5]")
    (tmp_path / "wide.yaml").write_text(wide.replace("[-0.034907, 0.034907]", "[-3.14, 3.14]"))
    cell = load_cell(tmp_path / "wide.yaml").with_settings(training={"mixture_arms": 6})
    assert cell.robot.family.greatest.tracker_offset[0] == 1.5
    trust, _ = fit_trust(fr3.updated(robot=cell.robot, provenance=cell.provenance), np.random.SeedSequence(0))
    assert trust.max_residual < 0.004
    assert trust.max_hand_gap < 0.015


def test_a_stiff_arm_with_a_tag_on_its_flange_and_a_camera_anywhere():
    tag = {"tool_length": 0.2, "marker_x": 0.05, "marker_y": -0.03, "marker_z": -0.17}
    cell = Lockstep("fr3_pusher", seed=3, arm=ANYWHERE | STIFF | tag)
    calibration = cell.calibrate(tool_length=0.2)
    assert all(holds(calibration, name, value) for name, value in (STIFF | tag).items())
    assert cell.run_episode(calibration).success


def test_a_controller_that_restarts_each_line_gets_its_own_gain_and_delay():
    cell = Lockstep("fr3_pusher", seed=1, arm={"servo_gain": 4, "delay": 0.03})
    send = cell.world.command
    cell.world.command = lambda values, duration, origin: send(values, duration)
    calibration = cell.calibrate()
    assert calibration.parameters["servo_gain"] == pytest.approx(4, rel=0.2)
    assert holds(calibration, "servo_gain", 4)
    assert holds(calibration, "delay", 0.03)


def test_a_tag_far_from_the_tip_needs_the_tools_length():
    cell = Lockstep("fr3_pusher", arm={"tool_length": 0.2, "marker_z": -0.19})
    with pytest.raises(posec.CalibrationError, match="give tool_length"):
        cell.calibrate()


@pytest.mark.parametrize("speed", [1, 0.5])
def test_b2_late_steps_and_slow_probes_still_measure_the_load(speed):
    cell = Lockstep("fr3_pusher", arm={"payload": 0.4, "servo_gain": 1, "delay": 0.01}, speed=speed)
    cell.bend_state = lambda stamp, *state: None if round(stamp * 100) % 170 < 4 else (stamp, *state)
    calibration = cell.calibrate()
    assert not calibration.samples.even
    assert calibration.parameters["payload"] == pytest.approx(0.4, abs=0.08)
    assert holds(calibration, "payload", 0.4)
    assert caveats(cell.bundle, calibration) == []


@pytest.mark.parametrize("height", [0.02, -0.04, 0.1, -0.1])
def test_b3_the_table_is_measured_and_the_rod_stays_off_it(height):
    cell, forces = Lockstep("fr3_pusher", seed=5, arm={"table_height": height}), []
    calibration = cell.calibrate()
    assert calibration.parameters["table_height"] == pytest.approx(height, abs=0.008)
    cell.watch = lambda: forces.append(round(cell.time * 100) % 20 == 0 and cell.table_force())
    assert cell.run_episode(calibration).success
    assert not any(forces)


@pytest.mark.parametrize("change", [0.04, -0.03])
def test_b3_a_table_that_has_moved_since_calibration_is_refused(change):
    cell = Lockstep("fr3_pusher", arm={"table_height": 0})
    calibration = cell.exact_calibration()
    cell.change_arm(table_height=change)
    assert "the table is not at its calibrated height" in cell.run_episode(calibration).message
    assert cell.episode.phase == "homing"


@pytest.mark.parametrize("unknown", ["tool_length", "table_height"])
def test_a_gentle_touch_finds_the_tool_or_the_table(unknown):
    truth = {"tool_length": 0.17, "table_height": 0.03}
    hidden = {"marker_z": -0.12} if unknown == "tool_length" else {}
    cell, forces = Lockstep("fr3_pusher", arm=truth | hidden | {"servo_gain": 1}), []
    cell.watch = lambda: forces.append(round(cell.time * 100) % 10 == 0 and cell.table_force())
    calibration = cell.calibrate(**{unknown: "touch"})
    assert holds(calibration, unknown, truth[unknown])
    assert calibration.uncertainty[unknown] < 0.006
    assert 0 < max(forces) < 25


def test_a_stiff_servo_without_torques_makes_no_touch():
    with pytest.raises(posec.CalibrationError, match="too stiff to feel a touch"):
        Lockstep("fr3_pusher", arm=STIFF).calibrate(table_height="touch")


def test_with_no_tracker_on_the_hand_it_runs_and_says_what_it_could_not_check(fr3):
    exact = {name: 0 for name in fr3.robot.family.names if name.startswith("encoder")}
    cell = Lockstep(fr3, seed=1, arm=exact | TRUE_FRAME | {"tool_length": 0.15})
    cell.bend_pose = lambda point, *pose: None if point == "hand" else pose
    calibration = cell.calibrate(tool_length=0.15, tracks_hand=False)
    assert "taken on trust" in caveats(fr3, calibration)[0]
    assert cell.run_episode(calibration, tracks_hand=False).success


def bent(recording, by, object_too=False):
    objects = recording.objects + object_too * by(recording.object_times[:, None])
    return {"hands": recording.hands + by(recording.pose_times[:, None]), "objects": objects}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (
            lambda r: bent(r, lambda t: (t > 5) * np.array([0.02, 0.01, 0])),
            "^the marker is loose: it moved[^.]*. Fasten it$",
        ),
        (lambda r: bent(r, lambda t: np.sin(6 * t) * np.array([0.015, 0, 0])), "the marker is loose"),
        (lambda r: bent(r, lambda t: (t > 5) * np.array([0.02, 0.01, 0]), True), "^the tracker moved[^.]*. Fasten it$"),
        (lambda r: {"hands": 1.2 * r.hands}, r"1\.[12]\d* times the model's"),
        (
            lambda r: {key: getattr(r, key)[:, [2, 1, 0, 3, 4, 5, 6]] for key in ("angles", "velocities")},
            "wrong order.*fr3_joint1 is what is recorded as fr3_joint3",
        ),
    ],
    ids=["slip", "swing", "knock", "scale", "order"],
)
def test_a_broken_set_up_is_named(fr3, recording, spoil, cause):
    with pytest.raises(posec.CalibrationError, match=cause):
        posec.Calibration.from_samples(fr3, recording.model_copy(update=spoil(recording)))


def test_a_marker_that_swings_on_the_hand_is_the_only_cause_named(fr3, recording):
    family = fr3.robot.family
    arms = np.tile(family.arm(ANYWHERE), (len(recording.hands), 1))
    fixed = fr3.robot.chain.of(arms).tracked(recording.angles)
    arms[:, family.names.index("marker_x")] += 0.02 * np.sin(2 * np.pi * 1.4 * recording.pose_times)
    hands = recording.hands + fr3.robot.chain.of(arms).tracked(recording.angles) - fixed
    with pytest.raises(posec.CalibrationError, match=r"^the marker is loose: it swings .* at 1\.4 Hz\. Fasten it$"):
        posec.Calibration.from_samples(fr3, recording.model_copy(update={"hands": hands}))


def test_a_camera_that_moved_since_calibration_stops_the_episode():
    cell = Lockstep("fr3_pusher", arm=ANYWHERE)
    calibration = cell.exact_calibration()
    cell.change_arm(tracker_offset_x=1.23)
    cell.wait(0.1)
    assert "the tracker has moved" in cell.run_episode(calibration).message


def test_friction_far_outside_its_range_refuses_no_arm(fr3):
    smooth = {name: 0.02 for name in fr3.robot.family.names if name.startswith("friction")}
    cell = Lockstep(fr3, seed=2, arm=smooth | {"servo_gain": 1})
    assert cell.run_episode(cell.calibrate()).success


def test_a_saved_calibration_follows_the_cell_files_table(fr3, recording, tmp_path):
    first = posec.Calibration.from_samples(fr3, recording)
    Keeper(fr3, Store(tmp_path / "arm")).adopt(first)
    keeper = Keeper(fr3, Store(tmp_path / "arm"), stated=Stated(table_height=first.parameters["table_height"] + 0.01))
    keeper.load_newest()
    assert keeper.in_force.parameters["table_height"] == pytest.approx(first.parameters["table_height"] + 0.01)


def test_setpoints_are_continuous_behind_a_lagging_servo():
    cell, steps = Lockstep("fr3_pusher", arm=STIFF), []
    send = cell.world.command
    cell.world.command = lambda *step: (steps.append(Step(*step)), send(*step))
    cell.run_episode(cell.exact_calibration())
    jumps = [length(after.origin - before.command[0]) for before, after in pairwise(steps[:-1])]
    assert len(jumps) > 100
    assert max(jumps) < 1e-6


@pytest.mark.parametrize(
    ("bundle", "stated", "message"),
    [
        ("fr3_pusher", {"tracks_hand": False}, "tool_length must be given"),
        ("fr3_pusher", {"tool_length": "touch", "table_height": "touch"}, "one touch cannot find both"),
        ("pusher", {"tracks_hand": False}, "needs a tracker on the hand"),
        ("pusher", {"tool_length": 0.1}, "needs a `tool`"),
    ],
)
def test_what_a_bundle_cannot_do_is_refused_at_once(bundle, stated, message):
    with pytest.raises(posec.PosecError, match=message):
        Stated(**stated).check(posec.load(bundle).robot)
