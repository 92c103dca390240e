"""What calibration is told, as opposed to what it measures."""

from typing import Annotated, Literal

from pydantic import Field

from posec.errors import PosecError
from posec.model.parameters import Length, MarkerOffset, ServoGain, Table, Tool
from posec.model.robot import Robot
from posec.schema import Record

RULER = 0.0005  # m: the deviation of a stated length
type ToolLength = Annotated[float, Field(ge=0, le=2)] | Literal["touch"] | None
type TableHeight = Annotated[float, Field(ge=-3, le=3)] | Literal["touch"] | None


class Stated(Record):
    """What the operator says of the cell, in metres. `touch` asks for a gentle touch of the table instead.

    `goal_height` is that of a goal which is given in the base's frame, and not measured by the tracker.
    """

    tool_length: ToolLength = None
    table_height: TableHeight = None
    goal_height: float | None = None
    tracks_hand: bool = True

    @property
    def lengths(self) -> dict[str, float]:
        """Those that were measured with a ruler."""
        return {key: value for key in ("tool_length", "table_height") if isinstance(value := getattr(self, key), float)}

    @property
    def touches(self) -> bool:
        return "touch" in (self.tool_length, self.table_height)

    def check(self, robot: Robot) -> None:
        family = robot.family
        has_tool, has_table = family.of_kind(Tool).any(), family.of_kind(Table).any()
        if self.tool_length == self.table_height == "touch":
            raise PosecError("one touch cannot find both tool_length and table_height. State either, or leave it out")
        if self.tool_length is None and has_tool and not self.tracks_hand:
            raise PosecError("with no tracker on the hand, tool_length must be given, as a length or as `touch`")
        if not self.tracks_hand and (family.of_kind(Length).any() and not robot.finds_tracker):
            raise PosecError(f"{robot.config.name} needs a tracker on the hand, to measure the arm's links")
        if not self.tracks_hand and robot.config.sensors.track_hand:
            raise PosecError(f"{robot.config.name} steers by the tracker on the hand, and cannot run without one")
        lacking = {
            "tool_length needs a `tool`": self.tool_length is not None and not has_tool,
            "tool_length needs a `marker_offset`": self.tool_length is not None
            and self.tracks_hand
            and family.of_kind(MarkerOffset).sum() < 3,
            "table_height needs a `table`": self.table_height not in (None, robot.config.task.table) and not has_table,
            "a touch needs a `servo_gain`": self.touches and not family.of_kind(ServoGain).any(),
        }
        for need in (need for need, lacks in lacking.items() if lacks):
            raise PosecError(f"{need} in the bundle's family, and {robot.config.name} was trained without one")
