"""A bundle: one folder with all that a robot needs."""

import hashlib
import json
import os
import tempfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from posec.bundle.manifest import ARM_FILE, FORMAT, SOURCE_FILE, Manifest
from posec.bundle.migrations import migrate
from posec.errors import PosecError, unknown
from posec.files import read_file, read_versioned, write_through
from posec.schema import Array

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

PRETRAINED = Path(__file__).parents[1] / "pretrained"
MANIFEST = "manifest.json"
MAX_FILE_BYTES = 100_000_000
_OUTSIDE_ID = ("id", "cell_defaults", "provenance", "results")


class Bundle:
    """A manifest, and the bytes of its files. What was checked on loading is what runs."""

    def __init__(self, manifest: Manifest, files: dict[str, bytes], stored: dict[str, Any]) -> None:
        self.manifest, self.files, self.robot = manifest, files, manifest.robot
        self._stored = stored  # the manifest in the format that its id was made in
        self.name, self.id = self.robot.config.name, manifest.id
        self._sessions: dict[str, InferenceSession] = {}

    def __reduce__(self) -> tuple[type, tuple]:
        return Bundle, (self.manifest, self.files, self._stored)

    @classmethod
    def seal(cls, manifest: Manifest, files: dict[str, bytes]) -> Self:
        """Fill in the hashes and the id."""
        hashes = {name: _hash(data) for name, data in files.items()}
        manifest = Manifest.parse(manifest.model_dump() | {"files": hashes}, "the new manifest")
        stored = manifest.model_dump(mode="json")
        stored["id"] = _identify(stored)
        return cls(manifest.model_copy(update={"id": stored["id"]}), files, stored)

    def updated(self, **changes: Any) -> Self:
        return self.seal(self.manifest.model_copy(update=changes), self.files)

    @cached_property
    def base_arms(self) -> Array:
        """The arm that each base policy was made for, (M, P)."""
        return np.vstack([policy.arms for policy in self.manifest.policies])

    def session(self, name: str) -> "InferenceSession":
        if name not in self._sessions:
            self._sessions[name] = open_graph(self.files[name], name)
        return self._sessions[name]

    def open_graphs(self) -> None:
        """Open every graph now, so that none is found slow or unusable once the arm moves."""
        for name in self.files:
            if name.endswith(".onnx"):
                self.session(name)

    def save(self, folder: Path) -> None:
        """The folder appears whole or not at all. A manifest keeps the format that it came in, and so its id."""
        refuse_occupied(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".posec-") as scratch:
            draft = Path(scratch, "bundle")
            draft.mkdir()
            for name, data in (self.files | {MANIFEST: json.dumps(self._stored, indent=1).encode() + b"\n"}).items():
                write_through(draft / name, data)
            draft.rename(folder)


def refuse_occupied(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PosecError(f"{folder} already exists and is not an empty folder. Choose another, or remove it first")


def open_graph(data: bytes, name: str) -> "InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # A thread pool would spin between calls, and these graphs are too small to gain from one.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class
        raise PosecError(f"{name} is not a usable ONNX model: {error}") from None


def shipped() -> list[str]:
    return sorted(path.parent.name for path in PRETRAINED.glob(f"*/{MANIFEST}"))


def load(bundle: "str | os.PathLike[str] | Bundle") -> Bundle:
    """Open a shipped bundle by its name, or any other by its folder, and check every hash."""
    if isinstance(bundle, Bundle):
        return bundle
    folder = Path(bundle).expanduser()
    if bundle in shipped():
        if (folder / MANIFEST).exists() and folder.resolve() != (PRETRAINED / folder).resolve():
            raise PosecError(f"{bundle!r} is both a shipped bundle and a folder here. Write ./{bundle} for the folder")
        folder = PRETRAINED / folder
    elif folder.name == MANIFEST:
        folder = folder.parent
    if not folder.is_dir():
        raise PosecError(f"{unknown('bundle', str(bundle), shipped())}, or the path of a bundle's folder")
    data = read_versioned(folder / MANIFEST, FORMAT)
    if data.get("id") != _identify(data):
        raise PosecError(f"{folder / MANIFEST} is damaged or was edited: it does not match its id")
    manifest = Manifest.parse(migrate(data), folder / MANIFEST)
    files = {}
    for name in {ARM_FILE, *manifest.files, *(policy.file for policy in manifest.policies)}:
        files[name] = read_file(folder / name, MAX_FILE_BYTES)
        if name in (ARM_FILE, SOURCE_FILE) and _hash(files[name]) != manifest.files.get(name):
            # Git gives text files Windows line ends where core.autocrlf is set.
            files[name] = files[name].replace(b"\r\n", b"\n")
        if _hash(files[name]) != manifest.files.get(name):
            raise PosecError(f"{folder / name} is damaged or from another bundle: it does not match its hash")
    return Bundle(manifest, files, data)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _identify(manifest: dict[str, Any]) -> str:
    """A hash of all that decides the bundle's behaviour, whatever the file's spacing or order of keys."""
    behaviour = {key: value for key, value in manifest.items() if key not in _OUTSIDE_ID}
    numbers_alike = json.loads(json.dumps(behaviour), parse_int=float)
    return _hash(json.dumps(numbers_alike, sort_keys=True).encode())[:16]
