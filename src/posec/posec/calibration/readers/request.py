"""What a reader is asked to find in a file, and the cell file's words for it."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import AfterValidator, Field

from posec.errors import PosecError
from posec.schema import Positive, Record

METRES = {"m": 1, "cm": 0.01, "mm": 0.001, "in": 0.0254}
RADIANS = {"rad": 1, "deg": np.pi / 180}
MOST_POSES = 3000  # More would add time and no accuracy.
LONGEST_LATENCY = 0.5  # s


class NoPoses(PosecError):
    """A file has nothing but joint angles, which will do for a plan."""


def _a_rotation(columns: list[str]) -> list[str]:
    if len(columns) not in (0, 3, 4, 9):
        raise ValueError("needs 4 columns for a quaternion, 3 for Euler angles, or 9 for a matrix")
    return columns


class FitSettings(Record):
    """The cell file's `fit` section. docs/fit.md describes each key."""

    joints: list[str] | None = None
    position: tuple[str, str, str] = ("x", "y", "z")
    orientation: Annotated[list[str], AfterValidator(_a_rotation)] | None = None
    time: str | None = None
    euler_axes: Annotated[str, Field(pattern="^([xyz]{3}|[XYZ]{3})$")] = "xyz"
    length_unit: Literal["m", "cm", "mm", "in"] = "m"
    joint_unit: Literal["rad", "deg"] = "rad"
    euler_unit: Literal["rad", "deg"] = "rad"
    use_stamps: bool = True
    socket_distance: Annotated[float, Field(gt=0, le=2)] | None = None
    length_tolerance: Positive = 0.008


class Request(NamedTuple):
    """`joints` are the driver's names, and `slides` marks those that are no angles.

    A topic or a frame that is None was not stated, so a bag's only one of its kind is taken.
    """

    joints: list[str]
    slides: np.ndarray
    settings: FitSettings
    joint_states_topic: str | None = None
    hand_topic: str | None = None
    hand_frame: str | None = None
    model_links: frozenset[str] = frozenset()
    needs_poses: bool = True
    most_poses: int = MOST_POSES
