"""Which calibration is in force for one arm, from the start of a run to its end."""

from pathlib import Path

from posec.bundle import Bundle
from posec.calibration import Calibration
from posec.calibration.recording import Recording
from posec.calibration.stated import Stated
from posec.calibration.store import Store
from posec.errors import CalibrationError, PosecError
from posec.model.kinematics import length
from posec.schema import Array
from posec.sensing.plausibility import NOMINAL, is_nominal

# A calibration that ends with any other code has seen something wrong with the arm itself.
_HARMLESS = ("CANCELED", "STOPPED", "NO_DATA", "REFUSED", "NO_PATH")
_COMPUTED = 4e-5  # m: no arm follows any model this closely, in whatever frame


def refuse_computed(bundle: Bundle, calibration: Calibration) -> Calibration:
    """For a real driver. A simulator's poses may well be exact."""
    if (recording := calibration.samples) and recording.stated.tracks_hand:
        angles = recording.joints_at(recording.pose_times - calibration.pose_latency)[0]
        exact = bundle.robot.finds_tracker and calibration.residual < _COMPUTED
        if exact or is_nominal(bundle.robot, angles, recording.hands):
            raise CalibrationError("NO_DATA", f"the hand's pose is not measured: {NOMINAL}")
    return calibration


class Keeper:
    """Methods that change the store return a remark for the operator. Any driver but our simulator is `external`."""

    def __init__(self, bundle: Bundle, store: Store, external: bool = True, stated: Stated | None = None) -> None:
        self._bundle, self._store, self._external, self._stated = bundle, store, external, stated or Stated()
        self.in_force: Calibration | None = None
        self._in_doubt = False

    def fit(self, recording: Recording) -> Calibration:
        """A new calibration, which is not in force yet."""
        return self._measured(Calibration.from_samples(self._bundle, recording))

    def note_refusal(self, code: str) -> None:
        """Call before a second try, so that the arm stays in doubt if that is then stopped."""
        self._in_doubt |= code not in _HARMLESS

    def load(self, path: Path) -> None:
        """Put a saved calibration in force, or raise PosecError."""
        self.in_force = self._open(path)

    def load_newest(self) -> Path | None:
        """Put the arm's newest calibration in force, whichever bundle made it, and return its file."""
        entries = self._store.newest()
        own = next((entry for entry in entries if entry.path.parent == self._store.folder), None)
        newest = next((entry for entry in entries if entry is own or not self._is_of_other_arm(entry.path)), None)
        if newest is None or newest.kind != "json":
            return None
        path, calibration = newest.path, self._open(newest.path)
        # A fit of another bundle's recording may have only the geometry. Our own is better, if that is still the same.
        if own and own is not newest and own.kind == "json" and calibration.samples:
            older = self._open(own.path)
            if not self._disagrees(
                older, calibration.samples.angles, self._hands(calibration, calibration.samples.angles)
            ):
                path, calibration = own.path, older
        self.in_force = calibration
        return path

    def see_hand(self, angles: Array, hand: Array, frame: str = "") -> None:
        """Call before probing, with where the hand is measured. It may show that the tool has been changed."""
        if self.in_force and self.in_force.frame == frame:
            self._in_doubt |= self._disagrees(self.in_force, angles, hand, room=2)

    def adopt(self, calibration: Calibration) -> str:
        self.in_force, self._in_doubt = calibration, False
        try:
            return f"saved as {self._store.save(calibration)}"
        except OSError as error:
            remark = f"could not be saved in {self._store.folder}: {error.strerror}"
        try:
            self._store.withdraw(None, f"a newer calibration {remark}")
        except OSError:
            return f"{remark}. Remove the older calibrations there, or the next start will load one"
        return remark

    def casts_doubt(self, code: str) -> bool:
        """Whether a calibration that failed with `code` has shown that the one in force may be wrong."""
        return code not in _HARMLESS or self._in_doubt

    def withdraw(self, reason: str) -> str | None:
        calibration, self.in_force, self._in_doubt = self.in_force, None, False
        try:
            self._store.withdraw(calibration, reason)
        except OSError as error:
            return f"cannot mark the calibration as withdrawn in {self._store.folder}: {error.strerror}"
        return None

    def _open(self, path: Path) -> Calibration:
        calibration = Calibration.load(path)
        if marker := self._store.withdrawal(calibration, path):
            raise PosecError(f"{path} was withdrawn: see {marker}. Calibrate again")
        try:
            return self._measured(self._restated(calibration.for_bundle(self._bundle)))
        except PosecError as error:
            raise PosecError(f"{path}: {error}") from None

    def _restated(self, calibration: Calibration) -> Calibration:
        """The cell file may give other lengths by now than the recording was made with."""
        lengths = self._stated.model_dump(include={"tool_length", "table_height"})
        if (
            not (recording := calibration.samples)
            or (stated := recording.stated.model_copy(update=lengths)) == recording.stated
        ):
            return calibration
        return Calibration.from_samples(self._bundle, recording.model_copy(update={"stated": stated}))

    def _measured(self, calibration: Calibration) -> Calibration:
        return refuse_computed(self._bundle, calibration) if self._external else calibration

    def _is_of_other_arm(self, path: Path) -> bool:
        """Two arms may have been run in one namespace, one after the other."""
        try:
            recording = Calibration.load(max(path.parent.glob("[0-9]*Z.json"), default=path)).samples
        except PosecError:
            return False
        joints = self._bundle.robot.joints
        if recording and recording.joints:
            return recording.joints != joints
        return path.parent.name.rpartition("-")[0] != self._bundle.name

    def _hands(self, calibration: Calibration, angles: Array) -> Array:
        return self._bundle.robot.chain.of(calibration.arm(self._bundle)).tracked(angles)

    def _disagrees(self, calibration: Calibration, angles: Array, hands: Array, room: float = 0.25) -> bool:
        """`room` is a share of the gap at which the monitor raises its alarm."""
        gaps = length(self._hands(calibration, angles) - hands)
        return bool(gaps.max() > room * self._bundle.manifest.trust.max_hand_gap)
