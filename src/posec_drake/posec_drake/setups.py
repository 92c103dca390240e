"""The truth about one cell, and the conditions from which cells are drawn. Units are SI, and angles are radians."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydrake.math import RigidTransform, RollPitchYaw, RotationMatrix

from posec.bundle import Bundle
from posec.errors import PosecError, unknown
from posec.schema import Array

type Changes = dict[str, Any]
type Draw = Callable[["Setup", np.random.Generator], Changes]


@dataclass(frozen=True)
class Setup:
    """`friction`, `rotors`, `gains` and `stretch` are factors on the bundle's model. Arrays have a row for each joint.

    The driver's setpoint passes a dead time `delay` and then a first-order `servo_lag`.
    `marker` is measured from the tool's tip, and `object_marker` from the object's centre, each in its own frame.
    `tracker` is the base's pose in the tracker's frame. `ruler` holds what the operator has measured.
    """

    tool_length: float
    payload: float
    table_height: float
    object_mass: float
    table_friction: float

    friction: Array
    encoder_offsets: Array
    joint_shifts: Array
    joint_tilts: Array
    stretch: Array
    delay: float
    tracker: RigidTransform
    latency: float
    rotors: float = 1
    gains: float = 1
    servo_lag: float = 0
    gives_efforts: bool = False
    restarts: bool = False

    scale: float = 1
    noise: tuple[float, float, float] = (0.001, 0.001, 0.001)
    pose_rate: float = 30
    gaps: float = 0.3  # in a second, each of up to 0.2 s
    marker: tuple[float, float, float] = (0, 0, 0)
    object_marker: tuple[float, float, float] = (0, 0, 0)
    ruler: tuple[tuple[str, Any], ...] = ()

    # Faults.
    joint_order: tuple[int, ...] = ()
    marker_slip: tuple[float, Array] | None = None
    marker_swing: Array | None = None
    computed_pose: bool = False
    slider: float = 1
    echoes: bool = False
    inactive: bool = False


def _log_uniform(rng: np.random.Generator, low: float, high: float, size: int | None = None) -> Any:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def direction(rng: np.random.Generator) -> Array:
    return (drawn := rng.normal(size=3)) / np.linalg.norm(drawn)


def _ordinary(bundle: Bundle, rng: np.random.Generator) -> Setup:
    """A soft impedance driver, a marker at the tool's tip, and a tracker whose frame is nearly the base's."""
    config, n = bundle.robot.config, len(bundle.robot.joints)
    if config.control.mode != "position" or config.arm.tool_radius is None:
        raise PosecError(f"the Drake cell has a position driver and a rod for a tool, and {bundle.name} does not")
    ranges = {entry.kind: entry.range for entry in config.family.values()}
    thing = config.task.object
    return Setup(
        tool_length=rng.uniform(*ranges.get("tool", (0, 0))),
        payload=rng.uniform(*ranges.get("payload", (0, 0))),
        table_height=config.task.table,
        object_mass=rng.uniform(*thing.mass) if thing else 0,
        table_friction=rng.uniform(*thing.friction) if thing else 0.5,
        friction=_log_uniform(rng, 0.5, 2, n),
        encoder_offsets=rng.uniform(*ranges.get("encoder_offset", (0, 0)), n),
        joint_shifts=np.zeros((n, 3)),
        joint_tilts=np.zeros((n, 3)),
        stretch=np.ones(n),
        delay=rng.uniform(0, 0.02),
        tracker=RigidTransform(RollPitchYaw(rng.uniform(-0.035, 0.035, 3)), rng.uniform(-0.02, 0.02, 3)),
        latency=rng.uniform(0, 0.03),
    )


def _misplaced(setup: Setup, rng: np.random.Generator) -> Changes:
    shape = setup.joint_shifts.shape
    return {"joint_shifts": rng.normal(0, 0.001, shape), "joint_tilts": rng.normal(0, np.radians(0.1), shape)}


def _stiff(setup: Setup, rng: np.random.Generator) -> Changes:
    return {"gains": _log_uniform(rng, 10, 30), "servo_lag": rng.uniform(0.03, 0.04), "gives_efforts": True}


def _beside(setup: Setup, rng: np.random.Generator) -> Changes:
    angle = rng.uniform(0, 2 * np.pi)
    return {"marker": (0.02 * np.cos(angle), 0.02 * np.sin(angle), 0)}


def _on_the_hand(setup: Setup, rng: np.random.Generator) -> Changes:
    """Anywhere from the flange to the tip, and up to 6 cm aside. The tool is measured with a ruler."""
    marker = (*rng.uniform(-0.06, 0.06, 2), -rng.uniform(0, setup.tool_length))
    return {"marker": marker, "ruler": (("tool_length", round(setup.tool_length, 3)),)}


def _anywhere(setup: Setup, rng: np.random.Generator) -> Changes:
    turn = RotationMatrix(_any_rotation(rng))
    return {"tracker": RigidTransform(turn, rng.uniform(-1.5, 1.5, 3))}


def _any_rotation(rng: np.random.Generator) -> Array:
    matrix, triangle = np.linalg.qr(rng.normal(size=(3, 3)))
    matrix = matrix * np.sign(triangle.diagonal())
    return matrix * np.linalg.det(matrix)


_TOP_FACE = (0, 0, 0.02)  # m, of the FR3's puck


def _each(*draws: Draw, **fixed: Any) -> Draw:
    return lambda setup, rng: {key: value for draw in draws for key, value in draw(setup, rng).items()} | fixed


def _worst(setup: Setup, rng: np.random.Generator) -> Changes:
    fixed = {"rotors": 0.5, "noise": (0.001, 0.001, 0.004), "latency": 0.06, "scale": 1.01, "object_marker": _TOP_FACE}
    changes = {"friction": setup.friction / 5, "table_height": setup.table_height - 0.015}
    return _each(_misplaced, _stiff, _beside, _anywhere, **fixed, **changes)(setup, rng)


def _everything(setup: Setup, rng: np.random.Generator) -> Changes:
    driver = _stiff if rng.random() < 0.5 else _each(gains=_log_uniform(rng, 0.7, 1.3))
    return _each(_misplaced, driver, _on_the_hand, _anywhere, _any_table)(setup, rng) | {
        "friction": setup.friction * _log_uniform(rng, 0.2, 1),
        "rotors": rng.uniform(0.5, 1),
        "noise": (rng.uniform(0.0005, 0.003),) * 3,
        "latency": rng.uniform(0, 0.2),
        "pose_rate": _log_uniform(rng, 15, 240),
        "scale": rng.uniform(0.99, 1.01),
        "object_marker": (0, 0, rng.uniform(0, _TOP_FACE[2])),
    }


def _table(rise: float) -> Draw:
    return lambda setup, _: {"table_height": setup.table_height + rise}


def _any_table(setup: Setup, rng: np.random.Generator) -> Changes:
    return {"table_height": setup.table_height + rng.uniform(-0.1, 0.1)}


def _factory(setup: Setup, rng: np.random.Generator) -> Changes:
    """An arm as true as factories make them, a tracker whose frame is known to 3 mm, and a measured tool."""
    return _each(_misplaced, _stiff)(setup, rng) | {
        "encoder_offsets": setup.encoder_offsets / 10,
        "tracker": RigidTransform(rng.uniform(-0.003, 0.003, 3)),
        "ruler": (("tool_length", round(setup.tool_length, 3)),),
    }


def _swapped(setup: Setup, rng: np.random.Generator) -> Changes:
    """Two joints that the start pose has at the same angle. Others would be refused for their ranges."""
    order, pair = np.arange(len(setup.friction)), rng.choice([0, 2, 4], 2, replace=False)
    order[pair] = pair[::-1]
    return {"joint_order": tuple(order)}


def _loose(setup: Setup, rng: np.random.Generator) -> Changes:
    """It slips once during the probes, or swings all the time, by 1 to 3 cm."""
    by = direction(rng) * rng.uniform(0.01, 0.03)
    return {"marker_slip": (rng.uniform(1, 11), by)} if rng.random() < 0.5 else {"marker_swing": by}


def _other_arm(setup: Setup, rng: np.random.Generator) -> Changes:
    """Each link is 5 to 20% longer or shorter."""
    return {"stretch": 1 + rng.uniform(0.05, 0.2, setup.stretch.shape) * rng.choice([-1, 1], setup.stretch.shape)}


CONDITIONS: dict[str, Draw] = {
    "as_trained": _each(),
    "half_rotor_inertia": _each(rotors=0.5),
    "table_15_mm_lower": _table(-0.015),
    "noisy_and_late": _each(noise=(0.001, 0.001, 0.004), latency=0.06),
    "joints_misplaced": _misplaced,
    "scale_off": _each(scale=1.01),
    "lower_gains": _each(gains=0.7),
    "stiff_servo": _stiff,
    "low_friction": lambda setup, _: {"friction": setup.friction / 5},
    "marker_beside_tip": _beside,
    "marker_on_top_of_puck": _each(object_marker=_TOP_FACE),
    "tracker_anywhere": _anywhere,
    "worst_together": _worst,
    "everything": _everything,
    "table_10_cm_higher": _table(0.1),
    "table_10_cm_lower": _table(-0.1),
    "table_anywhere": _any_table,
    "marker_on_the_hand": _on_the_hand,
    "factory_cell": _factory,
    "restarting_controller": _each(_stiff, restarts=True),
}
FAULTS: dict[str, Draw] = {
    "loose_marker": _loose,
    "wrong_arm": _other_arm,
    "swapped_joints": _swapped,
    "computed_pose": _each(computed_pose=True),
    "speed_slider": lambda setup, rng: _stiff(setup, rng) | {"slider": rng.uniform(0.2, 0.7)},
    "echoed_states": _each(_stiff, echoes=True),
    "inactive_controller": _each(inactive=True),
}


def draw_setup(bundle: Bundle, condition: str, rng: np.random.Generator) -> Setup:
    """`condition` is one name, or several joined by `+`."""
    setup, known = _ordinary(bundle, rng), CONDITIONS | FAULTS
    for name in condition.split("+"):
        if name not in known:
            raise PosecError(unknown("condition", name, known))
        setup = replace(setup, **known[name](setup, rng))
    return setup
