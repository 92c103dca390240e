"""Which saved calibration is in force, and whether a stored one can be believed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import posec
from posec.calibration.keeper import Keeper
from posec.calibration.store import Store
from posec.report.describe import describe_calibration
from posec_sim.env import ArmEnv
from tests.conftest import DATA


@pytest.fixture(scope="module")
def rods(fr3):
    """Calibrations of one arm with a short rod, and then with a long one."""
    envs = [ArmEnv(task=fr3, arm_seed=1, arm={"tool_length": rod}) for rod in (0.1, 0.24)]
    return [posec.calibrate(fr3, env, seed=0).calibration for env in envs]


@pytest.fixture(scope="module")
def retrained(fr3):
    return fr3.updated(probes=(0.9 * np.array(fr3.manifest.probes)).tolist())


@pytest.fixture
def start(tmp_path, fr3):
    """What calibration_node does when it starts."""

    def start(bundle=fr3, named=None):
        keeper = Keeper(bundle, Store(tmp_path / "arm" / f"{bundle.name}-{bundle.id}"))
        keeper.load(named) if named else keeper.load_newest()
        return keeper

    return start


def rod(keeper):
    return keeper.in_force and round(keeper.in_force.parameters["tool_length"], 2)


def saved(remark):
    return Path(remark.removeprefix("saved as "))


@pytest.mark.parametrize("name", ["2027-01-04_short_rod.json", "99999 copy.json", "00001-20990101T000000Z (copy).json"])
def test_a4_a_copy_in_the_store_is_not_taken_for_the_newest(start, rods, name):
    keeper = start()
    short, _ = (saved(keeper.adopt(each)) for each in rods)
    shutil.copy(short, short.with_name(name))
    assert rod(start()) == 0.24


@pytest.mark.parametrize("refused", [["write_bytes", "write_text"], ["write_bytes", "write_text", "touch"]])
def test_a4_a_calibration_that_cannot_be_saved_leaves_none_to_load(start, rods, monkeypatch, refused):
    keeper = start()
    keeper.adopt(rods[0])

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        for name in refused:
            patch.setattr(Path, name, full)
        assert "could not be saved" in keeper.adopt(rods[1])
    assert (rod(keeper), rod(start())) == (0.24, None)
    start().adopt(rods[1])
    assert rod(start()) == 0.24


def test_a4_a_withdrawn_calibration_is_never_loaded_wherever_it_lies(start, rods, retrained, tmp_path):
    keeper = start()
    shutil.copy(saved(keeper.adopt(rods[0])), tmp_path / "monday.json")
    assert rod(start(named=tmp_path / "monday.json")) == 0.1
    keeper.withdraw("the hand is 140 mm off")
    assert rod(start()) is None
    keeper.adopt(rods[1])
    for bundle in (keeper._bundle, retrained):
        with pytest.raises(posec.PosecError, match="was withdrawn"):
            start(bundle, named=tmp_path / "monday.json")


def test_a4_a_withdrawal_by_release_0_1_still_holds(start, tmp_path, fr3):
    (folder := tmp_path / "arm" / f"fr3_pusher-{fr3.id}").mkdir(parents=True)
    shutil.copy(old := DATA / "format_1" / "fr3_pusher.json", folder / "00001-20261201T100000Z.json")
    assert rod(start()) == 0.19
    (folder / "00002-20261201T090000Z.withdrawn").write_text("the arm has changed\n")
    assert rod(start()) is None
    with pytest.raises(posec.PosecError, match="was withdrawn"):
        start(named=old)


def test_one_that_was_only_replaced_can_still_be_named(start, rods):
    keeper = start()
    short = saved(keeper.adopt(rods[0]))
    keeper.see_hand(rods[1].samples.angles[0], rods[1].samples.hands[0])
    keeper.adopt(rods[1])
    assert rod(start(named=short)) == 0.1


def test_a4_the_newest_calibration_decides_whichever_bundle_made_it(start, rods, retrained):
    start().adopt(rods[0])
    start(retrained).adopt(rods[0].for_bundle(retrained))
    assert start().in_force.uncertainty == rods[0].uncertainty
    start(retrained).adopt(rods[1].for_bundle(retrained))
    assert rod(start()) == 0.24
    start(retrained).withdraw("the arm has changed")
    assert rod(start()) is None


@pytest.mark.parametrize(
    ("code", "rod_seen", "doubt"),
    [
        *((code, 0, True) for code in ("TOO_LOW", "CONTACT", "NOT_HOME", "POOR_FIT")),
        ("CANCELED", 0, False),
        ("CANCELED", 1, True),
        ("NO_DATA", 1, True),
    ],
)
def test_a3_a_calibration_that_casts_doubt_on_the_arm_withdraws_the_old_one(start, rods, code, rod_seen, doubt):
    keeper, seen = start(), rods[rod_seen].samples
    keeper.adopt(rods[0])
    keeper.see_hand(seen.angles[0], seen.hands[0])
    assert keeper.casts_doubt(code) == doubt


@pytest.mark.parametrize("keep_recording", [True, False])
@pytest.mark.parametrize(
    ("key", "value"), [("tool_length", 0.0187), ("tool_length", 16.5), ("friction_fr3_joint2", -1)]
)
def test_a5_a_value_that_was_edited_out_of_the_family_is_refused(fr3, rods, key, value, keep_recording):
    data = json.loads(rods[0].model_dump_json(exclude=None if keep_recording else {"samples"}))
    data["parameters"][key] = value
    with pytest.raises(posec.PosecError, match=f"{key} is"):
        posec.Policy(fr3, posec.Calibration.parse(data, "edited"))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda data: data["parameters"].update(tool_length=0.15), "its own recording gives another tool_length"),
        (lambda data: data.update(pose_latency=0.2), "another pose_latency"),
        (
            lambda data: data["samples"].update(hands=data["samples"]["hands"][::-1]),
            "stray from every arm of this family",
        ),
        (lambda data: data["samples"].update(joint_times=data["samples"]["joint_times"][::-1]), "must rise"),
        (lambda data: data["samples"].update(speed=0), "speed"),
    ],
)
def test_a5_a_calibration_must_agree_with_its_own_recording(start, rods, tmp_path, edit, message):
    edit(data := json.loads(rods[0].model_dump_json()))
    (tmp_path / "edited.json").write_text(json.dumps(data))
    with pytest.raises(posec.PosecError, match=rf"edited\.json.*{message}"):
        start(named=tmp_path / "edited.json")


def test_a6_a_saved_calibration_of_a_computed_pose_is_refused(start, rods, fr3, tmp_path):
    family, recording = fr3.robot.family, rods[0].samples
    nominal = fr3.robot.chain.of(family.arm(family.named(family.nominal) | {"tool_length": 0.1034}))
    computed = recording.model_copy(update={"hands": nominal.hand(recording.angles)})
    posec.Calibration.from_samples(fr3, computed).save(tmp_path / "computed.json")
    with pytest.raises(posec.PosecError, match="computed from the nominal model"):
        start(named=tmp_path / "computed.json")


@pytest.mark.parametrize("released", [True, False])
def test_a_calibration_survives_the_retraining_of_its_bundle(retrained, rods, released):
    calibration = posec.Calibration.load(DATA / "format_1" / "fr3_pusher.json") if released else rods[1]
    again = posec.Policy(retrained, calibration).calibration
    assert again.bundle_id == retrained.id
    assert again.parameters["tool_length"] == pytest.approx(calibration.parameters["tool_length"], abs=5e-4)
    assert ("only geometry" in describe_calibration(retrained, again)) == released
    assert (again.parameters["payload"] == calibration.parameters["payload"]) != released
