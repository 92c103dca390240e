"""Which processes a run needs, with which parameters. The launch file and `posec run` both start what this plans."""

import secrets
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from ament_index_python import get_packages_with_prefixes
from pydantic import BeforeValidator

from posec.bundle import load
from posec.cell_file import Name, Settings, read_parameters
from posec.errors import PosecError
from posec.schema import Record

# `ros2 launch` leaves its processes running when it gets SIGTERM. With this prefix, the kernel ends them.
DIE_WITH_LAUNCHER = ("setpriv", "--pdeathsig", "TERM")
# Pydantic's search for plugins would take a tenth of a node's time to start.
_LEAN = {"OPENBLAS_NUM_THREADS": "1", "PYDANTIC_DISABLE_PLUGINS": "1"}
_ALWAYS = ("guard_node", "calibration_node", "policy_node")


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
    environment = _LEAN | (private if simulated and not switches.network else {})
    parameters = settings.model_dump(mode="json", exclude_defaults=True, exclude={"fit"})
    return Plan(executables, parameters, namespace, environment, switches.rviz)


def frame_prefix(namespace: str) -> str:
    """What the names of the view's TF frames begin with."""
    return f"{namespace.strip('/')}/posec/".lstrip("/")
