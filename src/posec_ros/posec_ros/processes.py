"""Starting the nodes without the `ros2` command."""

import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from ament_index_python import get_package_prefix

from posec_ros.bringup import DIE_WITH_LAUNCHER, Plan


def start(package: str, executable: str, plan: Plan, folder: Path, **options: object) -> subprocess.Popen:
    """Start one of a plan's executables. It is asked to end if this process dies."""
    parameters = folder / f"{executable}{plan.namespace.replace('/', '-')}.yaml"
    parameters.write_text(json.dumps({"/**": {"ros__parameters": plan.parameters}}, ensure_ascii=False))
    program = Path(get_package_prefix(package), "lib", package, executable)
    return subprocess.Popen(
        [*DIE_WITH_LAUNCHER, program, "--ros-args", "--params-file", parameters, "--remap", f"__ns:={plan.namespace}"],
        env=os.environ | plan.environment,
        start_new_session=True,
        **options,  # type: ignore[call-overload]
    )


def finish(processes: list[subprocess.Popen]) -> None:
    for process in processes:
        process.terminate()
        process.send_signal(signal.SIGCONT)
    for process in processes:
        try:
            process.wait(6)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def run_plan(plan: Plan) -> int:
    """Run until a process exits or a signal comes, and return the exit status."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.append(128 + number))
    with tempfile.TemporaryDirectory() as folder:
        running: dict[str, subprocess.Popen] = {}
        try:
            for package, name in plan.executables:
                running[name] = start(package, name, plan, Path(folder))
            while not signals and all(process.poll() is None for process in running.values()):
                time.sleep(0.05)
            ended = {name: process.returncode for name, process in running.items() if process.poll() is not None}
        finally:
            # The simulator goes last, so that the guard can bring its arm to rest.
            finish([process for name, process in running.items() if name != "sim_node"])
            finish(list(running.values()))
    for name, status in ended.items():
        if status < 0:
            print(f"error: {name} was ended by {signal.Signals(-status).name}")
    return signals[0] if signals else int(any(ended.values()))
