"""Calibrate an arm, simulated or real, and run a bundle's policy on it."""

from pathlib import Path

from ament_index_python import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnShutdown
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription
from posec_ros.bringup import DIE_WITH_LAUNCHER, frame_prefix, plan

# An argument that is left empty takes its value from the `config` file, or else the default named here.
ARGUMENTS = {
    "bundle": "A shipped bundle's name, or a bundle's folder (default: pusher)",
    "driver": "sim or external (default: sim)",
    "config": "A YAML file of the nodes' parameters, such as a copy of config/posec.yaml",
    "namespace": "The nodes' namespace",
    "arm_seed": "Picks the simulated arm (default: random)",
    "episodes": "How many episodes autostart runs; 0 is no end (default: 3)",
    "autostart": "Calibrate and run without being asked (default: only with the simulator)",
    "speed": "From 0.1 to 1. Slow a first run down with it (default: 1)",
    "use_sim_time": "Follow /clock (default: false)",
    "rviz": "Open rviz2 (default: false)",
    "viewer": "Open MuJoCo's viewer (default: false)",
    "network": "Let other computers see a simulated run (default: false)",
}


def launch_setup(context: LaunchContext) -> list:
    run = plan({name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS})
    failures: list[str] = []

    def on_exit(event: ProcessExited, context: LaunchContext) -> Shutdown | None:
        if context.is_shutdown:
            return None
        if event.returncode:
            failures.append(event.process_name)
        return Shutdown(reason=f"{event.process_name} exited")

    shared = {"namespace": run.namespace, "additional_env": run.environment, "output": "screen"}
    shared["prefix"] = [" ".join(DIE_WITH_LAUNCHER), " ", LaunchConfiguration("launch-prefix", default="")]

    def node(package: str, executable: str, **options: object) -> Node:
        # Without `exec_name`, every process would be named after the prefix.
        return Node(package=package, executable=executable, exec_name=executable, **shared, **options)

    actions = [node(*names, parameters=[run.parameters], on_exit=on_exit) for names in run.executables]
    if run.rviz:
        view = Path(get_package_share_directory("posec_ros"), "config", "posec.rviz")
        arguments = ["-d", str(view), "-f", f"{frame_prefix(run.namespace)}base"]
        clock = {"use_sim_time": run.parameters.get("use_sim_time", False)}
        actions.append(node("rviz2", "rviz2", arguments=arguments, parameters=[clock]))

    def report(*_: object) -> None:
        # An exception is the only way to give `ros2 launch` a failing exit status.
        if failures:
            raise RuntimeError(f"{failures[0]} failed")

    return [RegisterEventHandler(OnShutdown(on_shutdown=report)), *actions]


def generate_launch_description() -> LaunchDescription:
    declared = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in ARGUMENTS.items()]
    return LaunchDescription([*declared, OpaqueFunction(function=launch_setup)])
