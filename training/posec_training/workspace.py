"""Where a training run keeps its finished stages, so that the same command can go on after a kill."""

import hashlib
import json
import os
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock

from posec.bundle import refuse_occupied
from posec.errors import PosecError

type Arrays = dict[str, np.ndarray]


class Workspace:
    """Each file is named after a hash of all that decides its content."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def path(self, stage: str, inputs: object) -> Path:
        text = json.dumps(inputs, sort_keys=True, default=np.ndarray.tolist)
        return self.folder / f"{stage}-{hashlib.sha256(text.encode()).hexdigest()[:12]}.npz"

    def lock(self, stage: str, inputs: object) -> FileLock:
        """Held while a stage is computed. Another run that needs the same one waits, and then reuses it."""
        return FileLock(self.folder / "locks" / self.path(stage, inputs).stem)


def work_folder(out: Path, work: Path | None) -> Path:
    """Where to keep the stages. Whatever would bar the result from `out` is refused now, before the work."""
    refuse_occupied(out)
    work = work or out.parent / "posec_work"
    if work.resolve().is_relative_to(out.resolve()):
        raise PosecError(f"--out {out} must stay empty, but would hold the work folder {work}. Name a new folder")
    return work


def save(path: Path, arrays: Arrays) -> None:
    """Replace `path` whole or not at all."""
    draft = path.with_suffix(".draft")
    try:
        with draft.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def restore(path: Path) -> Arrays:
    """Nothing, if the file is missing or damaged. Its work is then done again."""
    try:
        with path.open("rb") as raw, np.load(raw) as file:
            return dict(file)
    except (FileNotFoundError, BadZipFile, EOFError, ValueError, NotImplementedError):
        return {}
