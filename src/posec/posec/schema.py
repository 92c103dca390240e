"""Strict, frozen records, whose errors name the key."""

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

type Array = NDArray[Any]


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"a range is [low, high], but {pair[0]:g} is above {pair[1]:g}")
    return pair


def _numbers(value: Any) -> Array:
    try:
        return np.asarray(value, float)
    except (TypeError, OverflowError):
        raise ValueError("needs numbers") from None


Numbers = Annotated[np.ndarray, PlainValidator(_numbers), PlainSerializer(np.ndarray.tolist)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
type Vector = tuple[float, float, float]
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
    def without_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        kinds = {key: field.annotation for key, field in cls.model_fields.items() if key in data}
        return {
            key: kind.without_unknown_keys(data[key]) if kind in Record.__subclasses__() else data[key]
            for key, kind in kinds.items()
        }

    @classmethod
    def parse(cls, data: Any, source: object) -> Self:
        """Validate `data`. Errors name `source` and the key."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise PosecError("\n".join(f"{source}: {_describe(e)}" for e in error.errors()[:5])) from None


def _describe(error: Any) -> str:
    # For a union, pydantic also names the alternative that failed.
    key = ".".join(str(part) for part in error["loc"] if not str(part).startswith(("constrained-", "literal[")))
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "literal_error":
        valid = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        message = unknown("choice", str(error["input"]), valid)
    elif error["type"] != "value_error" and isinstance(error["input"], str | float | int):
        message += f", got {error['input']!r:.60}"
    return f"{key}: {message}" if key else message
