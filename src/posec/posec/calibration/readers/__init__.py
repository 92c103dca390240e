"""Recordings from what people have: bags, tables and saved calibrations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from posec.calibration import Calibration
from posec.calibration.readers.request import NoPoses, Request
from posec.calibration.readers.table import read_table
from posec.calibration.recording import Recording
from posec.errors import PosecError

MOST_RECORDINGS = 64
_LEAST_SHARE = 100  # poses that each of many recordings may keep
_BAGS, _TABLES = (".bag", ".db3", ".mcap"), (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class Source:
    """`frame` is the one that the poses are given in, where the file says so."""

    path: Path
    recording: Recording
    frame: str = ""


def read_sources(paths: Iterable[Path], request: Request) -> list[Source]:
    """A folder that is no bag stands for the recordings in it. A file that is named twice is read once."""
    files = {file.resolve(): file for path in paths for file in _files(path)}
    if not 1 <= len(files) <= MOST_RECORDINGS:
        raise PosecError(f"a fit takes from 1 to {MOST_RECORDINGS} recordings, and {len(files)} were given")
    request = request._replace(most_poses=max(request.most_poses // len(files), _LEAST_SHARE))
    return [_read(file, request) for file in files.values()]


def _files(path: Path) -> Sequence[Path]:
    if not path.exists():
        raise PosecError(f"cannot read {path}: there is no such file or folder")
    if not path.is_dir() or (path / "metadata.yaml").exists():
        return [path]
    found = [file for pattern in ("*", "*/*") for file in path.glob(pattern) if file.suffix.lower() in _BAGS + _TABLES]
    if not found:
        raise PosecError(f"{path} holds no bag and no table")
    return sorted(file for file in found if not file.name.startswith("."))


def _read(path: Path, request: Request) -> Source:
    try:
        if path.is_dir() or path.suffix.lower() in _BAGS:
            from posec.calibration.readers.bag import read_bag

            return Source(path, *read_bag(path, request))
        return Source(path, _saved(path, request) if path.suffix.lower() == ".json" else read_table(path, request))
    except PosecError as error:
        raise type(error)(
            str(error) if str(error).startswith((str(path), "cannot read")) else f"{path}: {error}"
        ) from None


def _saved(path: Path, request: Request) -> Recording:
    recording = Calibration.load(path).samples
    if recording is None:
        raise PosecError("this calibration was saved without its recording")
    if recording.angles.shape[1:] != (len(request.joints),) or not np.isfinite(recording.angles).all():
        raise PosecError(f"its recording is not of an arm with {len(request.joints)} joints")
    if not recording.stated.tracks_hand and request.needs_poses:
        raise NoPoses("this calibration was made with no tracker on the hand")
    if recording.joints and sorted(recording.joints) == sorted(request.joints):
        order = [recording.joints.index(name) for name in request.joints]
        recording = recording.model_copy(update={k: getattr(recording, k)[:, order] for k in ("angles", "velocities")})
    return recording.cleaned()
