"""Strict, frozen records, and reading them from the files that users type."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    model_validator,
)

from posec.errors import PosecError, unknown

Array = NDArray[Any]
MAX_YAML_BYTES = 100_000
MAX_JSON_BYTES = 30_000_000


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"a range is [low, high], but {pair[0]:g} is above {pair[1]:g}")
    return pair


def _numbers(value: Any) -> Array:
    try:
        return np.asarray(value, float)
    except TypeError:
        raise ValueError("needs numbers") from None


Numbers = Annotated[np.ndarray, PlainValidator(_numbers), PlainSerializer(np.ndarray.tolist)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Vector = tuple[float, float, float]
Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
Seconds = Annotated[tuple[Annotated[float, Field(ge=0, le=1)], Annotated[float, Field(le=1)]], AfterValidator(_ordered)]


class Record(BaseModel):
    """Refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True, arbitrary_types_allowed=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", str(key), cls.model_fields))
        return data

    @classmethod
    def parse(cls, data: Any, source: object) -> Self:
        """Validate `data`. Errors name `source` and the key."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise PosecError("\n".join(f"{source}: {_describe(e)}" for e in error.errors()[:5])) from None


def _describe(error: Any) -> str:
    key = ".".join(map(str, error["loc"]))
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "literal_error":
        valid = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        message = unknown("choice", str(error["input"]), valid)
    elif error["type"] != "value_error" and isinstance(error["input"], str | float | int):
        message += f", got {error['input']!r:.60}"
    return f"{key}: {message}" if key else message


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

    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise PosecError(str(error)) from None


def read_yaml(path: Path) -> Any:
    return read_file(path, MAX_YAML_BYTES, parse_yaml) or {}


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Read a JSON object whose `format` this release knows."""
    data = read_file(path, MAX_JSON_BYTES, json.loads)
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int | float):
        raise PosecError(f"{path} was not written by POSEC: it has no format version")
    if version > newest:
        raise PosecError(f"{path} has format {version}, and this release reads up to {newest}. Upgrade POSEC")
    return data


def rounded(figures: Any) -> Any:
    """As JSON holds them, with four digits to each float."""
    return json.loads(json.dumps(figures, default=float), parse_float=lambda text: float(f"{float(text):.4g}"))


def write_new(path: Path, data: bytes) -> None:
    """Create `path` whole or not at all, and never over an existing file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".posec-") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(data)
        refuse_existing(path)
        os.replace(draft, path)


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise PosecError(f"{path} already exists. Choose another name, or remove it first")
