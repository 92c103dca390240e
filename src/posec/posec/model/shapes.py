"""The shapes that describe an arm's body, and the things around it. Lengths are in metres."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from posec.schema import Record

MAX_CAPSULES = 120
MAX_OBSTACLES = 500
FARTHEST = 100.0  # m
type Length = Annotated[float, Field(gt=0, le=FARTHEST)]
type Coordinate = Annotated[float, Field(ge=-FARTHEST, le=FARTHEST)]
type Point = tuple[Coordinate, Coordinate, Coordinate]
type Obstacles = Annotated[dict[str, Obstacle], Field(max_length=MAX_OBSTACLES)]

_SIZED_BY = {"box": {"size"}, "cylinder": {"radius", "height"}, "plane": {"normal"}}


class Capsule(Record):
    """Part of a `link`. Its `ends` are in the frame of the `joint` that carries it, or else in the base's."""

    link: str
    joint: str | None = None
    ends: tuple[Point, Point]
    radius: Length


class Obstacle(Record):
    """A box or a cylinder whose centre is at `position`, or a plane through it whose `normal` points at the arm.

    A cylinder stands along z. `rpy` turns a shape as it does in a URDF. The arm stays `margin` away.
    """

    shape: Literal["box", "cylinder", "plane"]
    position: Point
    rpy: Point = (0, 0, 0)
    size: tuple[Length, Length, Length] | None = None
    radius: Length | None = None
    height: Length | None = None
    normal: Point | None = None
    margin: Annotated[float, Field(ge=0.01, le=1)] = 0.02

    @model_validator(mode="after")
    def _sized(self) -> Self:
        needed = _SIZED_BY[self.shape]
        given = {key for keys in _SIZED_BY.values() for key in keys if getattr(self, key) is not None}
        if given != needed:
            others = f", and takes no {' or '.join(sorted(given - needed))}" * bool(given - needed)
            raise ValueError(f"a {self.shape} needs {' and '.join(sorted(needed))}{others}")
        if self.normal is not None and (not any(self.normal) or any(self.rpy)):
            raise ValueError("a plane takes no rpy, and its normal needs a direction, such as [-1, 0, 0]")
        return self


class _Listed(Record):
    obstacles: Obstacles


def parse_obstacles(data: object) -> dict[str, Obstacle]:
    return _Listed.parse({"obstacles": data}, "the cell").obstacles
