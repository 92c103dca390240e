"""Reading the files that users type or store, and writing new ones whole."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from posec.errors import PosecError

MAX_YAML_BYTES = 100_000
MAX_YAML_VALUES = 50_000
MAX_JSON_BYTES = 30_000_000


def read_file(path: Path, max_bytes: int, parse: Callable[[bytes], Any] = bytes) -> Any:
    """Parse a file of bounded size. Errors name the file."""
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
        if len(raw) > max_bytes:
            raise ValueError(f"it is larger than the limit of {max_bytes:,} bytes")
        return parse(raw)
    except OSError as error:
        raise PosecError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, SyntaxError, RecursionError) as error:
        raise PosecError(f"cannot read {path}: {error}") from None


def parse_yaml(text: bytes | str) -> Any:
    """YAML 1.2, in which `1e-3` is a number and a repeated key is an error."""
    from ruamel.yaml import YAML, YAMLError

    reader = YAML(typ="safe", pure=True)
    try:
        if (root := reader.compose(text)) is None:
            return None
        _refuse_endless_aliases(root)
        return reader.constructor.construct_document(root)
    except (YAMLError, TypeError) as error:
        raise PosecError(str(error)) from None


def _refuse_endless_aliases(root: Any) -> None:
    """A few aliases can stand for billions of values, or for the mapping that holds them."""
    waiting, count = [root], 1
    while waiting:
        item = waiting.pop()
        children = item if isinstance(item, tuple) else item.value if isinstance(item.value, list) else ()
        waiting += children
        count += len(children)
        if count > MAX_YAML_VALUES:
            raise PosecError(f"its aliases refer to themselves, or expand to more than {MAX_YAML_VALUES:,} values")


def read_yaml(path: Path) -> Any:
    return read_file(path, MAX_YAML_BYTES, parse_yaml) or {}


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Read a JSON object whose `format` this release knows."""
    data = read_file(path, MAX_JSON_BYTES, json.loads)
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int | float) or version < 1:
        raise PosecError(f"{path} was not written by POSEC: it has no format version")
    if version > newest:
        raise PosecError(f"{path} has format {version}, and this release reads up to {newest}. Upgrade POSEC")
    return data


def rounded(figures: Any) -> Any:
    """As JSON holds them, with four digits to each float."""
    return json.loads(json.dumps(figures, default=float), parse_float=lambda text: float(f"{float(text):.4g}"))


def write_new(path: Path, data: bytes) -> None:
    """Create `path` whole or not at all, and never over an existing file."""
    write_all_new(path.parent, {path.name: data})


def write_all_new(folder: Path, files: dict[str, bytes]) -> None:
    """None of the files appears until all are on the disk."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".posec-") as drafts:
        for name, data in files.items():
            write_through(Path(drafts, name), data)
        for name in files:
            refuse_existing(folder / name)
        for name in files:
            os.replace(Path(drafts, name), folder / name)


def write_through(path: Path, data: bytes) -> None:
    """Return only once the data is on the disk, so that a later rename cannot outrun it."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise PosecError(f"{path} already exists. Choose another name, or remove it first")
