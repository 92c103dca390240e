"""Which processes a run needs, with which parameters. The launch file and `posec run` both start what this plans."""

import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from ament_index_python import get_packages_with_prefixes
from pydantic import BeforeValidator

from posec.bundle import load, shipped
from posec.errors import PosecError
from posec.files import read_yaml
from posec.schema import Record
from posec_ros.settings import Name, Settings

# `ros2 launch` leaves its processes running when it gets SIGTERM. With this prefix, the kernel ends them.
DIE_WITH_LAUNCHER = ("setpriv", "--pdeathsig", "TERM")
_ALWAYS = ("guard_node", "calibration_node", "policy_node")
_NODES = (*_ALWAYS, "sim_node", "view_node", "autostart_node")


class Switches(Record):
    """Choices of what to start, as opposed to the nodes' parameters."""

    autostart: bool | None = None
    rviz: bool = False
    network: bool = False
    namespace: Annotated[Name, BeforeValidator(lambda name: str(name).strip("/"))] = ""
    config: str | None = None


class Plan(NamedTuple):
    """`executables` are (package, name). The run is over when any of them exits."""

    executables: list[tuple[str, str]]
    parameters: dict[str, Any]
    namespace: str
    environment: dict[str, str]
    rviz: bool


def plan(arguments: dict[str, Any]) -> Plan:
    """`arguments` are switches and parameters. They override the `config` file, unless they are None or empty."""
    given = {key: value for key, value in arguments.items() if value not in (None, "")}
    switches = Switches.parse({key: given.pop(key) for key in Switches.model_fields if key in given}, "arguments")
    namespace = "/" + switches.namespace
    stored = read_parameters(Path(switches.config).expanduser(), namespace) if switches.config else {}
    values = {"driver": "sim", "arm_seed": secrets.randbelow(10**6)} | stored | given
    if values.get("real_time_factor", 1) != 1:
        values.setdefault("use_sim_time", True)
    settings = Settings.parse(values, "arguments")
    settings.resolved(load(settings.bundle))
    simulated = settings.driver == "sim"
    if settings.viewer and not simulated:
        raise PosecError("viewer: MuJoCo's viewer shows the simulator. For a real arm, use rviz")

    # Launch would find this out only after starting the nodes, and would then leave them running.
    if switches.rviz and "rviz2" not in get_packages_with_prefixes():
        raise PosecError("rviz: rviz2 is not installed. Install ros-jazzy-rviz2, or use viewer in simulation")

    executables = [("posec_sim", "sim_node")] * simulated + [("posec_ros", name) for name in _ALWAYS]
    executables += [("posec_ros", "view_node")] * switches.rviz
    executables += [("posec_ros", "autostart_node")] * (simulated if switches.autostart is None else switches.autostart)
    # A simulation that is visible on a lab's network could command a real arm.
    private = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": "", "ROS_DISCOVERY_SERVER": ""}
    environment = {"OPENBLAS_NUM_THREADS": "1"} | (private if simulated and not switches.network else {})
    parameters = settings.model_dump(mode="json", exclude_defaults=True)
    return Plan(executables, parameters, namespace, environment, switches.rviz)


def read_parameters(path: Path, namespace: str) -> dict[str, Any]:
    """A plain mapping, or a ROS parameter file. Its sections that name our nodes apply to all of them."""
    data = read_yaml(path)
    leaves = list(_leaves(data, "")) if isinstance(data, dict) else []
    if any(key == "ros__parameters" for _, key, _ in leaves):
        for _, key, value in leaves:
            if key != "ros__parameters" or not isinstance(value, dict | None):
                raise PosecError(f"{path}: {key!r} is not in a mapping under ros__parameters. Check its indentation")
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


def frame_prefix(namespace: str) -> str:
    """What the names of the view's TF frames begin with."""
    return f"{namespace.strip('/')}/posec/".lstrip("/")
