"""A calibration beside the truth of its cell."""

import numpy as np

from posec.bundle import Bundle
from posec.calibration import Calibration
from posec.control.work_area import tip_to
from posec.schema import Array
from posec_drake.cell import Cell

_POINTS = 20


def true_arm(cell: Cell) -> Array:
    """The cell in the family's parameters. The delay includes the servo's lag."""
    setup, turn = cell.setup, cell.setup.tracker.rotation().ToAngleAxis()
    kinds = {
        "tool": setup.tool_length,
        "table": setup.table_height,
        "payload": setup.payload,
        "friction": setup.friction,
        "servo_gain": setup.gains,
        "delay": setup.delay + setup.servo_lag,
        "encoder_offset": setup.encoder_offsets,
        "joint_shift": setup.joint_shifts,
        "joint_tilt": setup.joint_tilts,
        "marker_offset": setup.marker,
        "tracker_offset": setup.scale * setup.tracker.translation(),
        "tracker_rotation": turn.angle() * turn.axis(),
        "tracker_scale": setup.scale - 1,
    }
    return np.array([np.ravel(kinds[p.kind])[p.index] if p.kind in kinds else p.nominal for p in cell.robot.parameters])


def intervals_hold(cell: Cell, calibration: Calibration) -> dict[str, bool]:
    """Whether each parameter's 95% interval holds the truth."""
    family = cell.robot.family
    errors = family.errors(family.arm(calibration.parameters), true_arm(cell))
    return dict(zip(family.names, (np.abs(errors) <= 1.96 * family.arm(calibration.uncertainty)).tolist(), strict=True))


def tip_error(cell: Cell, bundle: Bundle, calibration: Calibration) -> float:
    """The RMS distance from the tip to its estimate, at random points of the work area, as the tracker would see it."""
    robot, kinematics = bundle.robot, bundle.robot.chain.of(calibration.arm(bundle))
    task, rng = robot.config.task, np.random.default_rng(0)
    points = np.column_stack([rng.uniform(low, high, _POINTS) for low, high in task.goal])
    if task.object:
        points[:, :2] += np.column_stack([rng.uniform(low, high, _POINTS) for low, high in task.object.offset])
        points[:, 2] = task.table + task.object.height / 2
    poses = tip_to(robot, kinematics, np.tile(robot.start, (_POINTS, 1)), points)
    true = np.array([cell.seen(cell.plant.tip_at(pose - cell.setup.encoder_offsets)) for pose in poses])
    return float(np.sqrt(((kinematics.to_tracker(kinematics.hand(poses)) - true) ** 2).sum(-1).mean()))
