"""Homing from random poses in cluttered cells, before calibration, through the guard."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.clutter.cells import Meshes, draw_obstacles
from posec.bundle import Bundle
from posec.errors import CalibrationError
from posec.homing import follow
from posec.homing.free_space import FreeSpace
from posec.homing.planner import Planning, plan
from posec.safety import SafetyFilter
from posec.safety.clearance import Space
from posec.sensing.joints import JointState
from posec.sensing.poses import Sensed
from posec_sim.cell import Cell
from posec_sim.episodes import Episodes
from posec_sim.world import World

OBSTACLES = 8


class TrueSpace(FreeSpace):
    """Where the meshes touch nothing, with no margin and no workspace. It decides whether a refused pose has a path."""

    def __init__(self, limits: SafetyFilter, origin: np.ndarray, meshes: Meshes) -> None:
        self._meshes = meshes
        super().__init__(limits, origin)

    def gaps(self, poses: np.ndarray) -> np.ndarray:
        touching = [bool(self._meshes.contact(pose)) for pose in np.atleast_2d(poses)]
        return np.where(touching, -1.0, 1.0).reshape(*poses.shape[:-1], 1)

    def describe(self, pose: np.ndarray) -> str:
        return self._meshes.contact(pose)


def finished(planning: Planning[Any]) -> Any:
    """The path, or the refusal."""
    try:
        while True:
            next(planning)
    except StopIteration as done:
        return done.value
    except CalibrationError as refusal:
        return refusal


def world_with(bundle: Bundle, arms: np.ndarray, poses: np.ndarray, space: Space, seed: int) -> Episodes:
    """The arms at true angles `poses`, with the object out of the way."""
    episodes = Episodes(World(Cell.of(bundle), arms, seed), False, True, bundle.manifest.trust.max_load, space)
    goals, objects = episodes.world.draw_scene(None)
    objects[:, 0] += 5
    episodes.set_arm_estimate(None)
    episodes.reset(poses + episodes.world.kinematics.encoder_offsets, scene=(goals, objects))
    return episodes


def contacts(meshes: Meshes, arms: np.ndarray, history: list[np.ndarray]) -> list[str]:
    """The first of each arm, from the true angles at each control step and at two moments between."""
    found = []
    for arm, angles in zip(arms, np.swapaxes(history, 0, 1), strict=True):
        meshes.set_arm(arm)
        moving = angles[: np.flatnonzero(np.abs(angles - angles[-1]).max(-1) > 1e-3).max(initial=0) + 2]
        between = np.linspace(moving[:-1], moving[1:], 4, axis=1)[:, 1:].reshape(-1, angles.shape[-1])
        found.append(next(filter(None, map(meshes.contact, between)), ""))
    return found


def one_cell(bundle: Bundle, model: Path, count: int, seed: int) -> list[dict[str, Any]]:
    robot, rng = bundle.robot, np.random.default_rng(seed)
    obstacles, arms = draw_obstacles(robot, rng, OBSTACLES), robot.family.draw(rng, count)
    space, meshes, poses = Space(robot, obstacles), Meshes(model, robot, obstacles), []
    for arm in arms:
        meshes.set_arm(arm)
        while meshes.contact(pose := rng.uniform(robot.config.limits.lower, robot.config.limits.upper)):
            pass
        poses.append(pose)
    episodes, limits = world_with(bundle, arms, np.array(poses), space, seed), SafetyFilter.within(space, None)
    results: list[dict[str, Any]] = []
    sensed, moves = [Sensed(robot) for _ in arms], {}
    for row, origin in enumerate(episodes.guard.state.angles):
        began = time.process_time()
        path = finished(plan(FreeSpace(limits, origin), origin))
        results.append({"seconds": time.process_time() - began, "outcome": "arrived", "pose": poses[row]})
        if isinstance(path, CalibrationError):
            meshes.set_arm(arms[row])
            true = finished(plan(TrueSpace(limits, poses[row], meshes), poses[row]))
            results[-1] |= {"outcome": "no path" if isinstance(true, CalibrationError) else "refused", "why": str(path)}
        else:
            moves[row] = follow(sensed[row], path)
    guard, history = episodes.guard, [np.array(poses)]
    while moves:
        requests, ended = guard.state.angles.copy(), np.ones(count, bool)
        for row, move in list(moves.items()):
            state = guard.state
            sensed[row].take_joints(JointState(state.time, state.angles[row], state.velocities[row], state.interval))
            try:
                if not guard.moving[row]:
                    raise CalibrationError("STOPPED", guard.stops[(row,)].reason)
                requests[row], ended[row] = next(move).command, False
            except (StopIteration, CalibrationError) as end:
                results[row] |= {"outcome": "stopped", "why": str(end)} if str(end) else {}
                del moves[row]
        guard.stop(episodes.world.time, rows=ended)
        episodes.step(requests)
        history.append(episodes.world.qpos[:, : len(robot.joints)].copy())
    return [each | {"contact": found} for each, found in zip(results, contacts(meshes, arms, history), strict=True)]


def summary(results: list[dict[str, Any]]) -> dict[str, Any]:
    seconds = [each["seconds"] for each in results]
    return {
        "poses": len(results),
        "outcomes": Counter(each["outcome"] for each in results),
        "contacts": [each["contact"] for each in results if each["contact"]],
        "seconds to plan": {"median": np.median(seconds), "99%": np.quantile(seconds, 0.99), "most": max(seconds)},
        "did not arrive": [each["why"] for each in results if each["outcome"] in ("refused", "stopped")],
    }
