"""The commands, Python calls and ROS interfaces that take a user's files, at the usual size and at ten times that."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import posec
from benchmarks.clutter.cells import draw_obstacles
from benchmarks.clutter.homing import finished
from posec.homing.free_space import FreeSpace
from posec.homing.planner import plan
from posec_sim.env import ArmEnv
from tests.fitting.bags import write_bag
from tests.fitting.cells import SLIM, Cell, fr3
from tests.ros.rig import Rig, wait

POSES, BAG_SECONDS, PLANNED_POSES, TRIANGLES, POSE_RATE, OBSTACLES = 100, 60, 20, 50_000, 100, 20
_HOMING_POSES = 10

type Timings = Iterator[tuple[str, float]]


def cpu_seconds(call: Callable[[], object]) -> float:
    """Of this process and its children."""
    began = time.process_time() + sum(os.times()[2:4])
    call()
    return time.process_time() + sum(os.times()[2:4]) - began


def command(*line: object) -> float:
    return cpu_seconds(partial(subprocess.run, ["posec", *map(str, line)], check=True, stdout=subprocess.DEVNULL))


def fitting(folder: Path, times: int) -> Timings:
    cell = Cell(*fr3(folder))
    table = cell.table(folder / "poses.csv", cell.angles(POSES * times))
    bag = write_bag(folder / "run.mcap", cell, BAG_SECONDS * times)
    for name, path in {"table": table, "bag": bag}.items():
        yield f"posec fit, {name}", command("fit", cell.urdf, path, "--out", folder / name)
        yield f"posec.fit, {name}", cpu_seconds(partial(posec.fit, cell.urdf, path))
    yield "posec fit --plan", command("fit", cell.urdf, "--plan", PLANNED_POSES * times, "--out", folder / "plan")


def ball(triangles: int) -> np.ndarray:
    """The corners (about `triangles`, 3, 3) of a unit sphere's mesh."""
    steps = np.linspace(0, np.pi, int((triangles / 2) ** 0.5) + 1)
    down, around = np.meshgrid(steps, 2 * steps)
    grid = np.stack([np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)], -1)
    a, b, c, d = (part.reshape(-1, 3) for part in (grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]))
    return np.concatenate([np.stack([a, b, c], 1), np.stack([a, c, d], 1)])


def with_meshes(folder: Path, triangles: int) -> Path:
    """The slim arm, with an ellipsoid from each joint to the next."""
    tree = ElementTree.parse(SLIM)
    for link in tree.iter("link"):
        link[:] = link.findall("inertial")
    joints = tree.findall("joint")[:6]
    for joint in joints:
        name = joint.find("parent").get("link")
        end = np.array(joint.find("origin").get("xyz").split(), float)
        corners = end / 2 + ball(triangles // len(joints)) * np.maximum(np.abs(end) / 2, 0.035)
        records = np.zeros(len(corners), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
        records["corners"] = corners
        (folder / f"{name}.stl").write_bytes(bytes(80) + np.uint32(len(records)).tobytes() + records.tobytes())
        shape = f'<collision><geometry><mesh filename="{name}.stl"/></geometry></collision>'
        tree.find(f"link[@name='{name}']").append(ElementTree.fromstring(shape))
    tree.write(path := folder / "arm.urdf")
    return path


def models(folder: Path, times: int) -> Timings:
    model = with_meshes(folder, TRIANGLES * times)
    for task in "reach", "push":
        yield f"posec init --task {task}", command("init", model, "--task", task, "--out", folder / f"{task}.yaml")


def calibrations(folder: Path, times: int) -> Timings:
    """Of an FR3, with as many poses as the nodes record."""
    bundle, rng = posec.load("fr3_pusher"), np.random.default_rng(0)
    found = posec.calibrate(bundle, ArmEnv(task=bundle, arm_seed=1), seed=0).calibration
    stamps = np.arange(0, found.samples.pose_times[-1], 1 / POSE_RATE / times)
    angles, velocities = found.samples.joints_at(stamps)
    hands = bundle.robot.chain.of(found.arm(bundle)).tracked(angles) + rng.normal(0, 0.001, (len(stamps), 3))
    dense = {"joint_times": stamps, "angles": angles, "velocities": velocities, "pose_times": stamps, "hands": hands}
    recording, path = found.samples.model_copy(update=dense), folder / "calibration.json"
    yield "a calibration's fit", cpu_seconds(lambda: posec.Calibration.from_samples(bundle, recording).save(path))
    yield "posec inspect --urdf", command("inspect", path, "--urdf", folder / "calibrated.urdf")


def obstacles_of(bundle: posec.bundle.Bundle, times: int) -> dict[str, dict]:
    """Beside and behind the arm, where they leave the task possible."""
    drawn = draw_obstacles(bundle.robot, np.random.default_rng(0), 3 * OBSTACLES * times)
    aside = [name for name, each in drawn.items() if each.position[0] < 0 and not each.normal][: OBSTACLES * times]
    assert len(aside) == OBSTACLES * times
    return {name: drawn[name].model_dump(mode="json", exclude_defaults=True) for name in aside}


def among_obstacles(folder: Path, times: int) -> Timings:
    bundle, rng, made = posec.load("fr3_pusher"), np.random.default_rng(0), []
    robot, env, obstacles = bundle.robot, ArmEnv(task=bundle, arm_seed=1), obstacles_of(bundle, times)
    yield "posec.calibrate", cpu_seconds(lambda: made.append(posec.calibrate(bundle, env, 0, obstacles=obstacles)))
    (policy,), observations = made, [env.reset(seed=0)[0]]
    yield "posec.Policy", cpu_seconds(partial(posec.Policy, bundle, policy.calibration, obstacles=obstacles))
    for _ in range(robot.steps(robot.config.task.duration) - 1):
        observations.append(env.step(policy(observations[-1]))[0])
    yield "a policy call", cpu_seconds(lambda: list(map(policy, observations))) / len(observations)
    poses = robot.start + rng.normal(0, 0.7, (50 * _HOMING_POSES, len(robot.joints)))
    poses = poses.clip(robot.config.limits.lower, robot.config.limits.upper)
    clear = [pose for pose in poses if policy.limits.body.clearance.at(pose).min() > 0][:_HOMING_POSES]
    yield (
        "a path home",
        np.mean([cpu_seconds(lambda p=p: finished(plan(FreeSpace(policy.limits, p), p))) for p in clear]),
    )


def nodes(folder: Path, times: int) -> Timings:
    """In seconds on the clock, and with the arm's own motion."""
    rig, began = (
        Rig("fr3_pusher", arm_seed=1, obstacles=obstacles_of(posec.load("fr3_pusher"), times)),
        time.monotonic(),
    )

    def lap() -> float:
        nonlocal began
        return -began + (began := time.monotonic())

    with rig:
        rig.launch()
        yield "the nodes' start", lap()
        outcome = rig.calibrate()
        assert not outcome.error_code, outcome.message
        yield "the calibrate action", lap()
        rig.start()
        yield "the start service's reply", lap()
        wait(lambda: rig.activity["policy_node"] == "running")
        yield "from that reply to the policy's first step", lap()


def measure() -> dict:
    figures: dict[str, list[float]] = {}
    for part in fitting, models, calibrations, among_obstacles, nodes:
        for times in 1, 10:
            with tempfile.TemporaryDirectory() as folder:
                for name, seconds in part(Path(folder), times):
                    figures.setdefault(name, []).append(seconds)
    return {"seconds, at the usual size and at ten times that": figures}
