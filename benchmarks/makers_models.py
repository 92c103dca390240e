"""`posec init`, and then a smoke bundle, for each of a list of model files.

Each line of the list has a model's path, relative to the list, and then any name:=value arguments.
"""

import shlex
import time
import traceback
from functools import reduce
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import typer

from benchmarks.report import report
from posec.errors import PosecError
from posec.model.body import Body
from posec.model.kinematics import length
from posec.model.robot import Robot
from posec.model.transforms import inverse
from posec.safety.clearance import place
from posec.schema import Array
from posec_sim.cell import load_cell
from posec_sim.init_config import init_config, parse_arguments
from posec_sim.init_config.capsules import distances
from posec_sim.init_config.surfaces import moved, read_surfaces
from posec_sim.model_file import read_model
from posec_sim.plain_arm import Resting
from posec_training.pipeline import train

POINTS = 5000  # on each link
POSES = 10  # at random, besides the start pose


def sample_surface(robot: Robot, model: Path, arguments: dict[str, str]) -> list[tuple[int, Array]]:
    """For each moving link, the joint that carries it and points on its surface, in that joint's frame.

    MuJoCo places the surface, from the maker's model, and POSEC's own kinematics place the frames.
    """
    source, rng = (spec := read_model(model, arguments)).compile(), np.random.default_rng(0)
    resting = Resting(source, [source.joint(name).id for name in robot.joints])
    resting.data.qpos[source.jnt_qposadr[resting.joints]] = robot.start
    mujoco.mj_kinematics(source, resting.data)
    frames, links = robot.chain.of(robot.family.nominal).frames(robot.start), []
    for link, surface in read_surfaces(model, spec).items():
        if (carrier := resting.carrier[(body := resting.data.body(link)).id]) >= 0 and surface.parts:
            triangles = rng.choice(surface.triangles, POINTS)
            local = (rng.dirichlet([0.3] * 3, POINTS)[..., None] * triangles).sum(1)
            links.append((carrier, moved(local @ body.xmat.reshape(3, 3).T + body.xpos, inverse(frames[carrier]))))
    return links


def farthest_outside(robot: Robot, links: list[tuple[int, Array]]) -> float:
    """How far any of the moving links' surface is outside the capsules, in metres. Less than zero is inside."""
    frames = robot.chain.of(robot.family.nominal).frames(robot.start)
    points = np.vstack([moved(points, frames[carrier]) for carrier, points in links])
    gaps = [
        distances(moved(np.array(each.ends), frames[robot.joints.index(each.joint)]), points) - each.radius
        for each in robot.config.arm.body
        if each.joint
    ]
    return float(np.min(gaps, axis=0).max())


def outside_the_skeleton(robot: Robot, links: list[tuple[int, Array]]) -> dict[str, Any]:
    """What the guard would miss if the bundle had no `arm.body`. A point counts if it is outside in any pose."""
    stored = robot.model_dump()
    stored["config"]["arm"] |= {"body": [], "never_touch": []}
    body, kinematics = Body(Robot.parse(stored, "the skeleton")), robot.chain.of(robot.family.nominal)
    low, high = robot.ranges.clip(-np.pi, np.pi)
    gaps = np.full(POINTS * len(links), -np.inf)
    for angles in [robot.start, *np.random.default_rng(0).uniform(low, high, (POSES, len(low)))]:
        centers, frames = place(body, kinematics, body.centers(kinematics), angles)
        points = np.vstack([moved(points, frames[carrier]) for carrier, points in links])
        spheres = zip(centers[~body.is_tool], body.radii[~body.is_tool], strict=True)
        gaps = np.maximum(gaps, reduce(np.minimum, (length(points - center) - radius for center, radius in spheres)))
    return {"points outside": int((gaps > 0).sum()), "farthest outside": float(gaps.max())}


def describe_push(robot: Robot) -> dict[str, Any]:
    config, hand = robot.config, robot.chain.of(robot.family.center).frames(robot.start)[-1]
    return {
        "table": config.task.table,
        "goal box": np.ptp(config.task.goal, axis=1)[:2].tolist(),
        "degrees from upright": round(np.degrees(np.arccos(np.clip(-hand[2, :3] @ config.arm.tool_axis, -1, 1)))),
        "holds its direction": config.control.keep_orientation,
    }


def attempt(model: Path, arguments: dict[str, str], folder: Path, smoke: bool) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    try:
        started = time.process_time()
        init_config(model, task := folder / "reach.yaml", arguments=arguments, picture=True)
        figures["cpu seconds"] = time.process_time() - started
        robot = load_cell(task).robot
        arm = robot.config.arm
        figures |= {"hand": arm.hand, "goal box": np.ptp(robot.config.task.goal, axis=1).tolist()}
        figures |= {"joints": len(arm.joints), "capsules": len(arm.body), "surroundings": len(arm.surroundings)}
        if arm.body:
            links = sample_surface(robot, model, arguments)
            figures |= {
                "farthest outside": farthest_outside(robot, links),
                "skeleton": outside_the_skeleton(robot, links),
            }
        if smoke:
            figures["smoke bundle"] = train(task, folder / "bundle", smoke=True).id
        started = time.process_time()
        init_config(model, task := folder / "push.yaml", "push", arguments=arguments, picture=True)
        figures["push"] = {"cpu seconds": time.process_time() - started} | describe_push(load_cell(task).robot)
    except PosecError as error:
        figures["refused"] = str(error)
    except Exception as error:  # a user would get a traceback
        traceback.print_exc()
        figures["crashed"] = repr(error)
    return figures


def main(models: Path, out: Path = Path("runs/makers_models"), smoke: bool = True) -> None:
    outcomes, root = {}, models.resolve().parent
    for number, line in enumerate(filter(str.strip, models.read_text().splitlines()), 1):
        path, *words = shlex.split(line)
        found = attempt(
            root / path, parse_arguments(words), out / f"{number:02}_{Path(path).name.split('.')[0]}", smoke
        )
        print(number, line, found, flush=True)
        # The results name no folder of the computer that made them, and none of a file's own settings.
        if "refused" in found:
            found["refused"] = found["refused"].replace(f"{root}/", "").partition(". Arguments left")[0]
        outcomes[line] = found
    counts = {
        key: sum(key in each for each in outcomes.values()) for key in ("joints", "smoke bundle", "push", "crashed")
    }
    summary = {"models": len(outcomes), "configured": counts.pop("joints")} | counts
    skeletons = [each["skeleton"] for each in outcomes.values() if "skeleton" in each]
    summary["points outside a skeleton"] = sum(each["points outside"] for each in skeletons)
    report("makers_models", {"summary": summary, "models": outcomes}, "summary")


if __name__ == "__main__":
    typer.run(main)
