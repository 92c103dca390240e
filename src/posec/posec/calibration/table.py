"""The table's height, and a tool that only a touch can measure, for one arm whose other geometry is known."""

import numpy as np

from posec.calibration.family_fit import Estimate
from posec.calibration.recording import Recording
from posec.calibration.stated import RULER
from posec.model.kinematics import matvec
from posec.model.parameters import MarkerOffset, Table, Tool
from posec.model.robot import Robot
from posec.sensing.scene import table_under

_TOUCH = 0.002  # m: the deviation of a touch, or of the tracker's height of the table


def with_table(robot: Robot, recording: Recording, found: Estimate) -> Estimate:
    """The table is stated, or touched, or else lies under the object and the goal. Unseen, it has a wide interval."""
    family, stated = robot.family, recording.stated
    table, tool, flaw = family.of_kind(Table), family.of_kind(Tool), ""
    arm, spread = family.from_unit(found.unit), found.deviation * family.unit_size(family.from_unit(found.unit))
    arm[table] = family.nominal[table]
    doubt = np.hypot(_TOUCH, found.tip_error) + np.abs(family.greatest.tracker_offset[2]) * (not stated.tracks_hand) / 2
    if isinstance(stated.table_height, float):
        arm[table], spread[table] = stated.table_height, RULER
    elif stated.table_height is None and table.any() and recording.scene is not None:
        thing, goal = robot.chain.of(arm).from_tracker(recording.scene)[:, 2]
        goal = goal if stated.goal_height is None else stated.goal_height
        height = table_under(robot, thing, goal, stated.goal_height is None)
        if height is None:
            flaw = (
                f"the table's height is unclear: the object's marker is at z = {thing:.3f} m, and the goal at "
                f"{goal:.3f} m. Set table_height, or make it `touch`"
            )
        else:
            # How high the base stands is as doubtful as the marker's place along the tool.
            arm[table], spread[table] = height, np.hypot(doubt, _TOUCH if stated.touches else spread[tool].sum())
    if recording.touch is not None and stated.touches:
        kinematics = robot.chain.of(arm)
        hand = kinematics.frames(recording.touch)[-1]
        gap = hand[2, 3] - robot.config.task.table
        if stated.table_height == "touch":
            arm[table], spread[table] = arm[table] + gap, np.hypot(doubt, spread[tool].sum())
        else:
            # The marker stays where it was seen.
            longer = gap / -matvec(hand[:3, :3], robot.chain.tool_axes[:, 2])[2]
            along = family.of_kind(MarkerOffset) & [p.index == 2 and stated.tracks_hand for p in family.parameters]
            arm[tool], arm[along] = arm[tool] + longer, arm[along] - longer
            spread[tool | along] = np.hypot(doubt, spread[table].sum())
    unit, deviation = family.to_unit(arm), spread / family.unit_size(arm)
    return found._replace(unit=unit, deviation=deviation, flaw=np.array(found.flaw.item() or flaw, object))
