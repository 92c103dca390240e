"""The cell file: what is true of one installation. All nodes take it as their ROS parameters, and so does a fit."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field

from posec.bundle import Bundle, shipped
from posec.calibration.readers.request import FitSettings
from posec.calibration.stated import Stated, TableHeight, ToolLength
from posec.control.modes import mode_of
from posec.errors import PosecError
from posec.files import read_yaml
from posec.model.shapes import Obstacles
from posec.safety.clearance import Space
from posec.safety.guard import STATE_TIMEOUT, Guard
from posec.schema import Record, Vector

_NODES = ("guard_node", "calibration_node", "policy_node", "sim_node", "drake_node", "view_node", "autostart_node")


def check_name(name: str) -> str:
    """For topics and namespaces."""
    if not re.fullmatch(r"(/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*)?", name):
        raise ValueError(f"{name!r} is no ROS name: those are words of letters, digits and _, joined by /")
    return name


def _plain_names[Value](named: dict[str, Value]) -> dict[str, Value]:
    for name in named:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
            raise ValueError(f"{name!r} must be one word of letters, digits, _ and -, since it names a ROS parameter")
    return named


Name = Annotated[str, AfterValidator(check_name)]
Topic = Annotated[Name, Field(min_length=1)]


class Settings(Record):
    """config/posec.yaml describes each."""

    bundle: str = "pusher"
    driver: Literal["sim", "external"] = "external"
    use_sim_time: bool = False
    episodes: Annotated[int, Field(ge=0)] = 3
    speed: Annotated[float, Field(ge=0.1, le=1)] = 1
    gravity: Literal["driver", "posec"] = "driver"
    tracker: Literal["always", "calibration", "none"] = "always"
    tool_length: ToolLength = None
    table_height: TableHeight = None
    obstacles: Annotated[Obstacles, AfterValidator(_plain_names)] = Field(default_factory=dict)

    joint_names: list[str] = Field(default_factory=list)
    controller_joints: list[str] = Field(default_factory=list)
    base_frame: str = ""
    joint_states_topic: Name = ""
    command_topic: Name = ""
    efforts: bool = True
    speed_scaling_topic: Name = ""
    hand_topic: Topic = "end_effector_pose"
    object_topic: Topic = "object_pose"
    goal_topic: Topic = "goal_pose"
    hand_frame: str | None = None
    object_frame: str | None = None
    goal_frame: str | None = None
    goal: Vector | None = None
    object_offset: Vector | None = None
    state_timeout: Annotated[float, Field(gt=0, le=1)] = STATE_TIMEOUT
    heartbeat_timeout: Annotated[float, Field(ge=0.04, le=1)] = 0.07
    pose_timeout: Annotated[float, Field(gt=0, le=60)] = 0.5

    calibration_file: str | None = None
    calibration_folder: str | None = None
    fit: FitSettings = Field(default_factory=FitSettings)

    arm_seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    arm: dict[str, float] = Field(default_factory=dict)
    start_angles: list[float] | None = None
    state_rate: Annotated[float, Field(ge=20, le=2000)] | None = None
    real_time_factor: Annotated[float, Field(ge=0.01, le=100)] = 1
    viewer: bool = False
    condition: str = "as_trained"

    @property
    def stated(self) -> Stated:
        return Stated(
            tool_length=self.tool_length,
            table_height=self.table_height,
            goal_height=self.goal and self.goal[2],
            tracks_hand=self.tracker != "none",
        )

    def resolved(self, bundle: Bundle) -> Self:
        """Fill in the bundle's defaults, and check the rest against it."""
        robot, usual = bundle.robot, bundle.manifest.cell_defaults
        names = self.joint_names or robot.joints
        order = self.controller_joints or names
        if len(set(names)) != len(robot.joints) or len(names) != len(robot.joints):
            raise PosecError(f"joint_names: needs a different name for each of {', '.join(robot.joints)}")
        if sorted(order) != sorted(names):
            raise PosecError(f"controller_joints: must list {', '.join(names)}, in the controller's order")
        if self.start_angles is not None and len(self.start_angles) != len(names):
            raise PosecError(f"start_angles: has {len(self.start_angles)} values for {len(names)} joints")
        if self.real_time_factor != 1 and not self.use_sim_time:
            raise PosecError("real_time_factor: needs use_sim_time, or the control rate would be wrong")
        if robot.config.sensors.track_hand and self.tracker == "calibration":
            raise PosecError("tracker: this bundle's policies see the hand through the tracker, so it must be always")
        robot.family.arm(self.arm)
        self.stated.check(robot)
        Space(robot, self.obstacles)
        command = {"torques": "effort_controller/commands", "targets": usual.trajectory}[mode_of(robot).sends]
        return self.model_copy(
            update={
                "joint_names": names,
                "controller_joints": order,
                "base_frame": self.base_frame or usual.frame,
                "joint_states_topic": self.joint_states_topic or usual.joint_states,
                "command_topic": self.command_topic or command,
            }
        )

    def guard(self, bundle: Bundle, space: Space) -> Guard:
        return Guard(
            bundle.robot,
            self.speed,
            adds_gravity=self.gravity == "posec",
            max_load=bundle.manifest.trust.max_load,
            state_timeout=self.state_timeout,
            space=space,
        )


def read_parameters(path: Path, namespace: str | None) -> dict[str, Any]:
    """A plain mapping, or a ROS parameter file. Its sections that name our nodes apply to all of them.

    Without a `namespace`, the file must be for one arm, in whichever namespace.
    """
    data = read_yaml(path)
    leaves = list(_leaves(data, "")) if isinstance(data, dict) else []
    if any(key == "ros__parameters" for _, key, _ in leaves):
        for _, key, value in leaves:
            if key != "ros__parameters" or not isinstance(value, dict | None):
                raise PosecError(f"{path}: {key!r} is not in a mapping under ros__parameters. Check its indentation")
        if namespace is None:
            namespace = _only_namespace(path, [section for section, _, _ in leaves])
        matching = [values or {} for section, _, values in leaves if _names_ours(section, namespace)]
        if not matching:
            sections = ", ".join(section for section, _, _ in leaves)
            raise PosecError(f"{path}: none of its sections ({sections}) names our nodes in {namespace}. Use /**")
        data = {key: value for values in matching for key, value in values.items()}
    values = Settings.parse(data, path).model_dump(exclude_unset=True)
    # A path in the file means the same wherever the command is typed.
    for key in ("bundle", "calibration_file", "calibration_folder"):
        if values.get(key) and (key != "bundle" or values[key] not in shipped()):
            values[key] = str(path.resolve().parent / os.path.expanduser(values[key]))
    return values


def _only_namespace(path: Path, sections: list[str]) -> str:
    split = (section.rpartition("/") for section in sections)
    found = {head for head, _, name in split if name in (*_NODES, "*", "**") and head and "*" not in head}
    if len(found) > 1:
        raise PosecError(f"{path} is for several arms, in {' and '.join(sorted(found))}. Give a file for one of them")
    return found.pop() if found else "/"


def _leaves(data: dict, section: str) -> Iterator[tuple[str, Any, Any]]:
    """The section, key and value of each `ros__parameters`, and of whatever else is not a mapping."""
    for key, value in data.items():
        if key != "ros__parameters" and isinstance(value, dict):
            yield from _leaves(value, f"{section}/{str(key).strip('/')}")
        else:
            yield section or "/**", key, value


def _names_ours(section: str, namespace: str) -> bool:
    """As in ROS, `*` stands for one part of a name, and `**` for any number."""
    pattern = re.escape(section).replace(r"/\*\*", r"(/\w+)*").replace(r"\*", r"\w*")
    return any(re.fullmatch(pattern, f"{namespace.rstrip('/')}/{name}") for name in _NODES)
