"""`posec init`: a commented configuration for an arm's model, which trains as it is."""

import json
import os
import re
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import mujoco
import numpy as np

from posec.errors import PosecError
from posec.files import parse_yaml, refuse_existing, write_all_new
from posec.model.config import Config
from posec.model.config_file import parse_config_file
from posec.model.family import expand
from posec.model.kinematics import Chain, Link, length
from posec.model.robot import Robot
from posec.model.shapes import FARTHEST, Capsule, Obstacle
from posec.schema import Array, Record
from posec_sim.cell import ASSETS, cell_from_model, read_links
from posec_sim.init_config.anatomy import Anatomy, find_arm
from posec_sim.init_config.body import fit_shapes
from posec_sim.init_config.layout import lay_out
from posec_sim.init_config.motors import guess_motors
from posec_sim.init_config.pairs import never_touch
from posec_sim.init_config.placement import Placer, reach_of
from posec_sim.init_config.push_layout import PUCK
from posec_sim.init_config.surfaces import read_surfaces
from posec_sim.init_config.tables import find_mount
from posec_sim.init_config.tool import find_tool
from posec_sim.model_file import notes_of, read_model
from posec_sim.plain_arm import plain_arm

_SIGNATURE = "posec init"  # in the picture's metadata
_TIP_AHEAD = 0.02  # m by which the shortest tool outreaches the capsules of the hand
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


_STARTERS = {
    "position": _Starter(10, [0, 0], _UNDER_TARGETS, 4, 1.6, 5.6, 0.4, 1),
    "effort": _Starter(20, [0, 0.02], _UNDER_TORQUES, 5, 0.6, 0, 0.8, 0.1),
}
# Rewards summed over many noisy steps would blur the last millimetres of a reach, so its lookahead is short.
_LEARNING = {
    ("push", "position"): {"steps": 1_200_000, "batch_arms": 128, "discount": 0.96, "lookahead": 5, "retries": 0.3},
    ("push", "effort"): {"steps": 7_500_000, "batch_arms": 256, "discount": 0.96, "lookahead": 5, "retries": 0.3},
    ("reach", "position"): {
        "steps": 160_000,
        "batch_arms": 128,
        "discount": 0.8,
        "lookahead": 2,
        "width": 64,
        "duration": 2.5,
    },
    ("reach", "effort"): {"steps": 1_200_000, "batch_arms": 256, "discount": 0.96, "lookahead": 2},
}


def init_config(
    model_path: Path,
    out: Path,
    task: str = "reach",
    mode: str = "position",
    hand: str | None = None,
    base: str | None = None,
    arguments: dict[str, str] | None = None,
    picture: bool = False,
) -> list[str]:
    """Returns what was chosen and why, as sentences. `arguments` are a xacro file's. A `picture` goes beside `out`."""
    refuse_existing(out)
    png = picture_of(out)
    # Only a picture that an earlier run drew may be replaced.
    if picture and not (png.is_file() and f"Software\0{_SIGNATURE}".encode() in png.read_bytes()):
        refuse_existing(png)
    spec = read_model(model_path, arguments)
    anatomy = find_arm(spec, hand, base)
    resting, joints = anatomy.resting, anatomy.joints
    shapes = fit_shapes(anatomy, read_surfaces(model_path, spec))
    tool = find_tool(resting, shapes.surfaces, hand)
    arm = mujoco.MjModel.from_xml_string(plain_arm(spec, joints, tool.hand))
    links = read_links(arm, tool.offset)
    stops = np.array([link.range or (-np.pi, np.pi) for link in links[:-1]]).T
    limits = stops + np.minimum(0.12, 0.05 * np.ptp(stops, axis=0)) * [[1], [-1]]
    size = reach_of(Chain(links, [], (0, 0, 1)).of(np.zeros(0)), limits)
    lengths = np.array([0, 0.14 * size]) + max(0.06 * size, _bulge(shapes.body, joints, links, tool.axis) + _TIP_AHEAD)
    section = {
        "joints": joints,
        "hand": tool.hand,
        "hand_offset": tool.offset,
        "tool_axis": tool.axis,
        "tool_radius": 0.012 * size,
    }
    around = dict(shapes.surroundings)

    def draft(**more: object) -> Robot:
        return _draft(section | {"body": shapes.body, "surroundings": around} | more, links, lengths)

    def placer() -> Placer:
        return Placer(draft(never_touch=apart), limits)

    apart = never_touch(draft(), resting, shapes.surfaces, limits)
    foot = resting.poses[shapes.base, :3, 3]
    mount = find_mount(placer(), resting.model.body(shapes.base).name, foot[2])
    if mount.hangs and not around:
        around["ceiling"] = Obstacle(shape="plane", position=foot.round(4).tolist(), normal=(0, 0, -1))
    values, laid_out = lay_out(tooled := placer(), task, mount)
    values |= section | guess_motors(spec, resting.model, arm, joints, values["start"])
    values |= {
        "name": re.sub(r"\W+", "_", f"{model_path.name.split('.')[0]}_{task}"),
        "model": os.path.relpath(model_path, out.parent),
        "frame": anatomy.frame,
        "tool": lengths,
        "lower": limits[0],
        "upper": limits[1],
    }
    lines = {
        "arguments": f"  arguments: {_yaml(arguments)}  # of the xacro file\n" if arguments else "",
        "body": "".join(f"\n    - {_flow(capsule)}" for capsule in shapes.body) or " []",
        "never_touch": _yaml(apart),
        "surroundings": "".join(f"\n    {_yaml(name)}: {_flow(shape)}" for name, shape in around.items()) or " {}",
    }
    text = _fill_templates(values, lines, tooled, size, task, mode)
    cell = cell_from_model(parse_config_file(parse_yaml(text), model_path), spec)
    files = {out.name: text.encode()}
    if picture:
        from posec_sim.init_config.picture import draw

        files[png.name] = draw(cell.robot, resting, shapes.surfaces, _SIGNATURE)
        png.unlink(missing_ok=True)
    write_all_new(out.parent, files)
    return [*_on_the_file(spec, anatomy), *anatomy.remarks, tool.remark, *shapes.remarks, mount.remark, laid_out]


def picture_of(out: Path) -> Path:
    return out.with_name(re.sub(r"(\.ya?ml)?$", ".png", out.name, count=1))


def parse_arguments(words: list[str]) -> dict[str, str]:
    """Of the form name:=value."""
    pairs = [word.partition(":=") for word in words]
    for name, sign, _ in pairs:
        if not name or not sign:
            raise PosecError(f"{name or sign!r} is no xacro argument. Write one as name:=value")
    return {name: value for name, _, value in pairs}


def _on_the_file(spec: mujoco.MjSpec, anatomy: Anatomy) -> list[str]:
    model, carrier = anatomy.resting.model, anatomy.resting.carrier
    flaws: dict[str, list[str]] = {}
    for link, flaw in notes_of(spec, "guessed").items():
        if carrier[model.body(link).id] >= 0:
            flaws.setdefault(flaw, []).append(link)
    defaults = " ".join(f"{name}:={value}" for name, value in notes_of(spec, "default").items())
    remarks = [f"These xacro arguments keep their defaults. Check that they describe your arm: {defaults}"]
    return remarks * bool(defaults) + [
        f"The model gives {', '.join(links)} {flaw}, so a guess takes its place." for flaw, links in flaws.items()
    ]


def _bulge(body: list[Capsule], joints: list[str], links: list[Link], tool_axis: Array) -> float:
    """How far the last link's capsules reach along the tool."""
    start, along = np.array(links[-1].position), np.array(links[-1].rotation) @ tool_axis
    return max(
        (((each.ends - start) @ along).max() + each.radius for each in body if each.joint == joints[-1]), default=0
    )


def _draft(arm: dict[str, Any], links: list[Link], tool: Array) -> Robot:
    """As much of a robot as its kinematics and its clearance need."""
    ones, everywhere = [1.0] * len(arm["joints"]), [(-FARTHEST, FARTHEST)] * 3
    sections = {
        "name": "draft",
        "arm": arm
        | {"start": ones, "hand_offset": arm["hand_offset"].tolist(), "tool_axis": arm["tool_axis"].tolist()},
        "control": {"mode": "effort"},
        "limits": {"torque": ones, "workspace": everywhere},
        "family": {"tool": {"kind": "tool", "range": tool.tolist()}},
        "task": {"kind": "reach", "duration": 1, "goal": everywhere, "radius": 1},
    }
    config = Config.parse(sections, "the model")
    parameters = expand(config, [float(length(np.array(link.position))) for link in links])
    return Robot(
        config=config,
        links=links,
        parameters=parameters,
        gravity=(0, 0, 0),
        inertia=ones,
        least_inertia=ones,
        friction=ones,
    )


def _fill_templates(
    values: dict[str, Any], lines: dict[str, str], tooled: Placer, size: float, task: str, mode: str
) -> str:
    """`size` is the arm's reach without its tool."""
    joints, links, tool = values["joints"], tooled.draft.links, values["tool"]
    on_any_table = task == "push" and mode == "position"
    rise = _TABLE_RISE * tooled.size * on_any_table
    above_table = tooled.kinematics.hand(values["start"])[2] - values["table"] - rise - np.ptp(tool) / 2
    around = tooled.base[:, None] + 1.5 * tooled.size * np.array([-1, 1])
    around[2, 0] = values["table"] + 0.45 * PUCK * tooled.size
    spans = {joint: np.linalg.norm(link.position) for joint, link in zip(joints[1:], links[1:], strict=False)}
    lengths = [
        f"  {_yaml(_length_key(joint))}: {{kind: length, joint: {_yaml(joint)}, "
        f"range: {_yaml(spans[joint] * np.array([0.97, 1.03]))}}}\n"
        for joint in sorted(spans, key=lambda joint: -spans[joint])[:2]
        if spans[joint] > 0.1 * size
    ]
    starter = _STARTERS[mode]
    values = values | {
        "payload": np.array([0, 0.025 * values["masses"].sum()]) * starter.payload_share,
        "workspace": around,
        "clearance": min((0.06 if on_any_table else 0.11) * size, 0.6 * above_table),
        "mode": mode,
        "rate": starter.rate,
        "hand_speed": 0.3 * size,
        "command_delay": starter.command_delay,
        "policy_frame": "task" if mode == "position" else "base",
        "probe_count": starter.probe_count,
        "probe_duration": starter.probe_duration,
        "sweep": starter.sweep,
        "amplitude": starter.amplitude,
    }
    section = Template((ASSETS / f"{task}.template").read_text()).substitute(_each_yaml(values))
    heights = _place(values["table"] + rise * np.array([-1, 1]))
    lines = lines | {
        "task": section,
        "learning": "".join(f"  {key}: {value}\n" for key, value in _LEARNING[task, mode].items()),
        "lengths": "".join(lengths),
        "unknowns": starter.unknowns,
        "table_height": f"  table_height: {{kind: table, range: {heights}}}\n" * on_any_table,
        "worst_tracker": _WORST_TRACKER * on_any_table,
    }
    return Template((ASSETS / "arm.template").read_text()).substitute(_each_yaml(values) | lines)


def _length_key(joint: str) -> str:
    return "tool_link_length" if joint == "tool" else f"{joint}_length"


def _flow(record: Record) -> str:
    """On one line, with its numbers as they are: rounding them could uncover what they hold."""
    pairs = record.model_dump(exclude_defaults=True).items()
    return "{" + ", ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in pairs) + "}"


def _yaml(value: Any) -> str:
    """JSON is YAML, and keeps any name a string."""
    if isinstance(value, np.ndarray | float):
        value = np.vectorize(lambda x: float(f"{round(x, 9):.4g}") + 0.0, otypes=[float])(value).tolist()
    return json.dumps(value, ensure_ascii=False)


def _each_yaml(values: dict[str, Any]) -> dict[str, str]:
    return {key: (_place if key in ("goal", "table", "workspace") else _yaml)(value) for key, value in values.items()}


def _place(value: Array) -> str:
    """To 0.1 mm, however far from the model's root the arm stands."""
    return json.dumps((np.round(value, 4) + 0.0).tolist())
