"""`posec init`: a commented configuration for an arm's model, which trains as it is."""

import json
import os
import re
from itertools import product
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import mujoco
import numpy as np

from posec.errors import PosecError, unknown
from posec.files import parse_yaml, refuse_existing, write_new
from posec.model.config import MAX_JOINTS
from posec.model.config_file import parse_config_file
from posec.model.kinematics import Chain
from posec.schema import Array
from posec_sim.cell import ASSETS, make_cell, mass_matrix, read_links
from posec_sim.model_file import read_model
from posec_sim.placement import Placer
from posec_sim.plain_arm import joints_to, plain_arm

_PUCK = 0.038  # its radius, as a share of the arm's reach
_TABLE_RISE = 0.08  # of the arm's reach, by which a table may be higher or lower
_WORST_TRACKER = """\
  object_rate: 30
  worst: {pose_noise: 0.005, pose_latency: 0.22, object_rate: 15}  # the poorest tracker to practise with
"""
# Torque probes are too small to place every joint.
_UNDER_TORQUES = "  friction: {kind: friction, range: [0.5, 2]}\n"
_UNDER_TARGETS = """\
  friction: {kind: friction, range: [0.1, 2]}
  servo_gain: {kind: servo_gain, range: [0.6, 30]}  # from soft impedance to a stiff servo
  delay: {kind: delay, range: [0, 0.09]}
  joint_shift: {kind: joint_shift, range: [-0.002, 0.002]}
  joint_tilt: {kind: joint_tilt, range: [-0.0035, 0.0035]}
"""
_GRIPPER = re.compile("finger|gripper|knuckle|jaw|claw", re.IGNORECASE)


class _Starter(NamedTuple):
    """First settings that have been found to work in one command mode."""

    rate: int
    command_delay: list[float]
    unknowns: str
    probe_count: int
    probe_duration: float
    sweep: float
    amplitude: float
    payload_share: float
    estimator_arms: int
    step_factor: int


# Under torque probes a stiff joint may not move at all, and the network needs more arms to learn its doubt.
_STARTERS = {
    "position": _Starter(10, [0, 0], _UNDER_TARGETS, 4, 1.6, 5.6, 0.4, 1, 4000, 1),
    "effort": _Starter(20, [0, 0.02], _UNDER_TORQUES, 5, 0.6, 0, 0.8, 0.1, 12_000, 3),
}


def init_config(
    model_path: Path, out: Path, task: str = "reach", mode: str = "position", hand: str | None = None
) -> None:
    refuse_existing(out)
    spec = read_model(model_path)
    source = spec.compile()
    hand = hand or _find_hand(spec, source)
    names = [body.name for body in spec.bodies[1:]]
    if hand not in names:
        raise PosecError(f"--hand: {unknown('link', hand, names)}")
    joints = [source.joint(j).name for j in joints_to(source, source.body(hand).id)]
    if not 1 <= len(joints) <= MAX_JOINTS:
        raise PosecError(f"{model_path} has {len(joints)} moving joints up to {hand}. POSEC takes 1 to {MAX_JOINTS}")
    arm = mujoco.MjModel.from_xml_string(plain_arm(spec, joints, hand))
    links = read_links(arm, (0, 0, 0))
    stops = np.array([link.range or (-np.pi, np.pi) for link in links[:-1]]).T
    limits = stops + np.minimum(0.12, 0.05 * np.ptp(stops, axis=0)) * [[1], [-1]]
    tool_axis = _tool_axis(np.array(links[-1].position), np.array(links[-1].rotation), np.array(links[-2].axis))

    def placer(tool: float) -> Placer:
        return Placer(Chain(read_links(arm, tool * tool_axis), [], (0, 0, 1)).of(np.zeros(0)), limits, tool_axis)

    size = placer(0).size
    tool = np.array([0.06, 0.2]) * size
    tooled = placer(tool.mean())
    values = {"reach": _reach, "push": _push}[task](tooled)
    on_any_table = task == "push" and mode == "position"
    rise = _TABLE_RISE * tooled.size * on_any_table
    above_table = tooled.kinematics.hand(values["start"])[2] - values["table"] - rise - np.ptp(tool) / 2
    around = tooled.base[:, None] + 1.5 * tooled.size * np.array([-1, 1])
    around[2, 0] = values["table"] + 0.45 * _PUCK * tooled.size
    spans = {joint: np.linalg.norm(link.position) for joint, link in zip(joints[1:], links[1:], strict=False)}
    lengths = [
        f"  {_yaml(joint + '_length')}: {{kind: length, joint: {_yaml(joint)}, "
        f"range: {_yaml(spans[joint] * np.array([0.97, 1.03]))}}}\n"
        for joint in sorted(spans, key=lambda joint: -spans[joint])[:2]
        if spans[joint] > 0.1 * size
    ]
    starter = _STARTERS[mode]
    values |= _motors(spec, source, arm, joints, values["start"]) | {
        "name": re.sub(r"\W+", "_", f"{model_path.name.split('.')[0]}_{task}"),
        "model": os.path.relpath(model_path, out.parent),
        "joints": joints,
        "hand": hand,
        "frame": spec.text("frame").data if spec.text("frame") else "world",
        "tool_axis": tool_axis,
        "tool_radius": 0.012 * size,
        "tool": tool,
        "payload": np.array([0, 0.025 * arm.body_mass.sum()]) * starter.payload_share,
        "lower": limits[0],
        "upper": limits[1],
        "workspace": around,
        "clearance": min((0.06 if on_any_table else 0.11) * size, 0.6 * above_table),
        "mode": mode,
        "rate": starter.rate,
        "hand_speed": 0.3 * size,
        "command_delay": starter.command_delay,
        "policy_frame": "task" if on_any_table else "base",
        "probe_count": starter.probe_count,
        "probe_duration": starter.probe_duration,
        "sweep": starter.sweep,
        "amplitude": starter.amplitude,
        # Rewards summed over many noisy steps would blur the last millimetres of a reach.
        "lookahead": 5 if task == "push" else 2,
        "retries": 0.3 if task == "push" else 0,
        "estimator_arms": starter.estimator_arms,
        "steps": starter.step_factor * (1_200_000 if on_any_table else 2_500_000 if task == "push" else 400_000),
        "batch_arms": 128 if on_any_table else 256,
    }
    section = Template((ASSETS / f"{task}.template").read_text()).substitute(_each_yaml(values))
    heights = _yaml(values["table"] + rise * np.array([-1, 1]))
    lines = {
        "task": section,
        "lengths": "".join(lengths),
        "unknowns": starter.unknowns,
        "table_height": f"  table_height: {{kind: table, range: {heights}}}\n" * on_any_table,
        "worst_tracker": _WORST_TRACKER * on_any_table,
    }
    text = Template((ASSETS / "arm.template").read_text()).substitute(_each_yaml(values) | lines)
    out.parent.mkdir(parents=True, exist_ok=True)
    make_cell(parse_config_file(parse_yaml(text), model_path), out.parent)
    write_new(out, text.encode())


def _find_hand(spec: mujoco.MjSpec, model: mujoco.MjModel) -> str:
    """The last link of the longest chain, short of any fingers."""
    chains = {body: joints_to(model, body) for body in range(1, model.nbody)}
    chain = max(chains.values(), key=len, default=[])
    names = [model.joint(j).name for j in chain]
    forks = [
        i
        for i in range(len(chain))
        if any(c[:i] == chain[:i] and c[i : i + 1] not in ([], [chain[i]]) for c in chains.values())
    ]
    fingers = [i for i, name in enumerate(names) if _GRIPPER.search(name)]
    chain = chain[: min([*fingers, *(i for i in forks if i >= max(2, len(chain) - 4))], default=None)]
    if not chain:
        raise PosecError("the model has no revolute, continuous or prismatic joint outside a gripper")
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    tips = [body for body, joints in chains.items() if joints == chain]
    return spec.bodies[
        max(tips, key=lambda b: (round(np.linalg.norm(data.xpos[b] - data.xanchor[chain[-1]]), 4), b))
    ].name


def _tool_axis(position: Array, rotation: Array, last_axis: Array) -> Array:
    """Onward from the last joint to the hand, or else along that joint."""
    direction = rotation.T @ (position if np.linalg.norm(position) > 1e-3 else last_axis)
    return direction / np.linalg.norm(direction)


def _reach(placer: Placer) -> dict[str, Any]:
    size, (start, _) = placer.size, placer.start(0.5, 0.35)
    hand = placer.kinematics.hand(start)
    half = 0.85 * placer.box(start, hand, size * np.array([0.15, 0.25, 0.15]), False)
    table = min(0.0, hand[2] - 0.25 * size)
    return {
        "start": start,
        "keep_orientation": False,
        "table": table,
        "goal": np.column_stack([hand - half, hand + half]),
    }


def _push(placer: Placer) -> dict[str, Any]:
    size, puck = placer.size, _PUCK * placer.size
    # The table is under the base if the hand can get down to that, and otherwise raised to meet it.
    for drop, distance in product((None, 0.32, 0.22), (0.48, 0.58, 0.68)):
        start, downward = placer.start(distance, 0.32)
        hand = placer.kinematics.hand(start)
        table = 0.0 if drop is None else hand[2] - drop * size
        half = placer.box(start, np.array([*hand[:2], table + puck / 2]), size * np.array([0.2, 0.36, 0]), downward)
        if half[:2].min() > 3 * puck:
            break
    else:
        raise PosecError("this arm cannot sweep enough of a level table to push a puck. Try --task reach")
    # The hand needs room behind the puck. Of the rest, a third is for the goal and two thirds for the puck.
    room = (half - 1.5 * puck).clip(0) / 3
    center = np.array([*hand[:2], table + 0.001])
    return {
        "start": start,
        "keep_orientation": downward,
        "table": table,
        "goal": np.column_stack([center - room, center + room]),
        "radius": 0.75 * puck,
        "puck": puck,
        "puck_mass": np.array([0.05, 0.2]) * min(size, 1) ** 3,
        "offset": 2 * np.column_stack([-room[:2], room[:2]]),
        "distance": room.max() * np.array([0.8, 2]),
    }


def _motors(
    spec: mujoco.MjSpec, source: mujoco.MjModel, arm: mujoco.MjModel, joints: list[str], start: Array
) -> dict[str, Array]:
    """What the model says of its motors, and guesses from its inertia for what it leaves out."""
    inertia = mass_matrix(arm, start).diagonal() - arm.dof_armature
    armature = np.where(arm.dof_armature > 0, arm.dof_armature, 0.04 * inertia.max())
    friction = np.where(arm.dof_frictionloss > 0, arm.dof_frictionloss, 3 * armature)
    inertia = inertia + armature
    torque, speed = 60 * inertia + 10 * arm.body_subtreemass[1:] * arm.stat.extent, np.ones(len(joints))
    for i, name in enumerate(joints):
        joint = source.joint(name).id
        stated = [source.jnt_actfrcrange[joint, 1]]
        for motor in np.flatnonzero((source.actuator_trnid[:, 0] == joint) & (source.actuator_trntype == 0)):
            gear = abs(source.actuator_gear[motor, 0])
            direct = source.actuator_biastype[motor] == 0
            stated += [gear * source.actuator_forcerange[motor, 1], gear * source.actuator_ctrlrange[motor, 1] * direct]
        torque[i] = min([value for value in stated if value > 0], default=torque[i])
        fastest = spec.numeric(f"speed:{name}")
        speed[i] = min(0.5 * fastest.data[0] if fastest else 1, 0.25 if source.jnt_type[joint] == 2 else 1)
    return {
        "masses": arm.body_mass[arm.jnt_bodyid],
        "armature": armature,
        "joint_damping": np.where(arm.dof_damping > 0, arm.dof_damping, 2 * armature),
        "friction": friction,
        "torque_limit": torque,
        "torque": np.minimum(2.5 * inertia + 2.5 * friction, 0.5 * torque),
        "speed": speed,
        "stiffness": 900 * inertia,
        "damping": 45 * inertia,
    }


def _yaml(value: Any) -> str:
    """JSON is YAML, and keeps any name a string."""
    if isinstance(value, np.ndarray | float):
        value = np.vectorize(lambda x: float(f"{round(x, 9):.4g}") + 0.0, otypes=[float])(value).tolist()
    return json.dumps(value, ensure_ascii=False)


def _each_yaml(values: dict[str, Any]) -> dict[str, str]:
    return {key: _yaml(value) for key, value in values.items()}
