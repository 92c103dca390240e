"""How long the guard's check of the whole body takes."""

import time
from typing import Any

import numpy as np

from benchmarks.clutter.cells import draw_obstacles
from posec.bundle import Bundle
from posec.safety import SafetyFilter
from posec.safety.clearance import Space
from posec.safety.limits import Situation

_POSES = 500
_STEP = 0.03  # rad: about what a policy asks of a joint


def measure(bundle: Bundle) -> dict[str, Any]:
    """Median milliseconds, at random clear poses: for every gap, and for those and the constraint on a random step."""
    robot, rng, figures = bundle.robot, np.random.default_rng(0), {}
    for count in 20, 200:
        limits = SafetyFilter.within(Space(robot, draw_obstacles(robot, rng, count)), robot.family.center)
        body, times = limits.body, list[list[float]]()
        assert body
        while len(times) < _POSES:
            angles = robot.start + rng.normal(0, 0.2, len(robot.joints))
            target = angles + rng.normal(0, _STEP, len(angles))
            arms, began = Situation(limits.kinematics, angles, 0 * angles, robot.period), time.perf_counter()
            excess, checked = body.excess(limits.kinematics, angles, arms.velocities), time.perf_counter()
            body.targets(target, arms)
            times += [[checked - began, time.perf_counter() - began]] * bool(excess.max() < 0)
        check, whole = np.median(times, axis=0) * 1e3
        figures[f"{count} obstacles"] = {"check": check, "check and constraint": whole}
    return figures
