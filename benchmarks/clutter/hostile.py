"""A policy that drives the joints at obstacles and at the arm itself, as hard as it can."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.clutter.cells import Meshes, draw_obstacles
from benchmarks.clutter.homing import OBSTACLES, contacts, world_with
from posec.bundle import Bundle
from posec.safety.clearance import Space

_SWITCH = 0.04  # the chance, at each step, of another aim
_FAR = 10.0  # rad


def one_cell(bundle: Bundle, model: Path, count: int, seed: int) -> list[dict[str, Any]]:
    """Each aim is to close one gap: to an obstacle, to the arm itself, or the least of all. Or it is a far pose."""
    robot, rng = bundle.robot, np.random.default_rng(seed)
    obstacles, arms = draw_obstacles(robot, rng, OBSTACLES), robot.family.draw(rng, count)
    space, meshes = Space(robot, obstacles), Meshes(model, robot, obstacles)
    episodes = world_with(bundle, arms, np.tile(robot.start, (count, 1)), space, seed)
    episodes.set_arm_estimate(arms)
    episodes.guard.begin()
    clearance, rows, solids = space.clearance(arms), np.arange(count), len(space.obstacles) + 1
    assert clearance
    history, aims, least = [], np.zeros((3, count), int), np.full(count, np.inf)
    directions = np.zeros((count, len(robot.joints)))
    for step in range(episodes.length):
        placed = clearance.place(angles := episodes.guard.state.angles)
        gaps = clearance.gaps(placed)
        least = np.minimum(least, gaps.min((1, 2)))
        for row in np.flatnonzero((rng.random(count) < _SWITCH) | (step == 0)):
            kind, near = rng.integers(4), gaps[row] + rng.exponential(0.1, gaps.shape[1:])
            near[: solids * (kind == 1)] = near[solids if kind == 0 else len(near) :] = np.inf
            aims[:, row], directions[row] = (
                (kind, *divmod(near.argmin(), near.shape[1])),
                rng.normal(size=len(angles.T)),
            )
        closest = np.divmod(gaps.reshape(count, -1).argmin(-1), gaps.shape[-1])
        closing = -clearance.slopes(placed, (rows, *np.where(aims[0] == 2, closest, aims[1:])))[0]
        episodes.step(angles + _FAR * np.where(aims[0, :, None] == 3, directions, closing))
        history.append(episodes.world.qpos[:, : len(robot.joints)].copy())
    stops = episodes.guard.stops
    return [
        {"contact": found, "least": least[row], "stop": stops[(row,)].reason if (row,) in stops else ""}
        for row, found in enumerate(contacts(meshes, arms, history))
    ]


def summary(results: list[dict[str, Any]]) -> dict[str, Any]:
    least = np.array([each["least"] for each in results])
    return {
        "episodes": len(results),
        "contacts": [each["contact"] for each in results if each["contact"]],
        "came within 1 cm of a margin": int((least < 0.01).sum()),
        "deepest into a margin in mm": -1e3 * least.min(),
        "stops": Counter(each["stop"][:60] for each in results if each["stop"]),
    }
