"""Faults at random moments of homing, probing and running: how soon the safe command comes, and the arm stops."""

import signal
import time
from collections import Counter

import numpy as np
import typer

from benchmarks.report import report
from tests.ros.rig import NODES, Rig, wait

SIGNALS = {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP, "terminate": signal.SIGTERM}
FAULTS = [*((how, name) for how in SIGNALS for name in NODES), ("freeze", "sim_node"), ("call", "stop")]


def inject(rig: Rig, how: str, name: str) -> dict[str, float]:
    """Seconds to the safe command and to rest, and the hand's path meanwhile. The cell is then put right."""
    moment = time.monotonic()
    if how == "call":
        rig.call(name)
    else:
        rig.processes[name].send_signal(SIGNALS[how])
    figures = {"safe command": rig.safe_after(moment)}
    if name != "sim_node":
        times, angles, velocities = map(
            np.array, zip(*(state for state in rig.states if state[0] >= moment), strict=True)
        )
        moving = np.flatnonzero(np.abs(velocities).max(-1) > 0.05).max(initial=0)
        robot = rig.bundle.robot
        arm = robot.family.draw(np.random.default_rng(rig.settings.arm_seed), 1, reachable=True)[0]
        path = np.linalg.norm(np.diff(robot.chain.of(arm).hand(angles[: moving + 1]), axis=0), axis=-1).sum()
        figures |= {
            "stopping time": times[moving] - moment,
            "stopping distance": path,
            "speed": np.abs(velocities[0]).max(),
        }
    if how == "freeze":
        rig.processes[name].send_signal(signal.SIGCONT)
    elif how != "call":
        rig.processes[name].wait()
        rig.restart(name)
    time.sleep(0.3)
    rig.wait_ready()
    return figures


def breaks_a_limit(rig: Rig) -> int:
    limits = rig.bundle.robot.config.limits
    times, values, durations = map(np.array, zip(*rig.commands, strict=True))
    if rig.effort:
        return int((np.abs(values) > limits.torque).any(-1).sum())
    # A command is made from one of the last few states before it.
    latest = np.searchsorted([state[0] for state in rig.states], times)[:, None] - np.arange(4)
    angles = np.array([state[1] for state in rig.states])[latest.clip(0, len(rig.states) - 1)]
    quick = (
        (np.abs(values[:, None] - angles) > np.multiply.outer(durations, limits.speed)[:, None] + 1e-9).any(-1).all(-1)
    )
    return int((quick | (values < limits.lower).any(-1) | (values > limits.upper).any(-1)).sum())


def main(bundle: str, faults: int = 100, seed: int = 0) -> None:
    rng, rows, late, phases = np.random.default_rng(seed), [], [], Counter[str]()
    with Rig(bundle) as rig:
        rig.launch(calibration=True)
        while len(rows) < faults:
            probing = rng.random() < 0.3
            if probing:
                rig.send_goal()
            else:
                rig.start()
            # Most faults wait for the quick part of the move.
            phase, quick = "probing" if probing else "running", rng.random() < 0.7
            wait(lambda: rig.guard.lease)
            wait(lambda: not quick or phase in rig.activity.values() or not rig.guard.lease)  # noqa: B023
            time.sleep(rng.uniform(0.1, 1.5))
            if not rig.guard.lease:
                phases[f"stopped before the fault: {rig.guard.fault}"] += 1
                continue
            phases[rig.activity["calibration_node" if probing else "policy_node"]] += 1
            how, name = FAULTS[len(rows) % len(FAULTS)]
            rows.append(inject(rig, how, name))
            if rows[-1]["safe command"] > 0.1:
                late.append(f"{how} {name}: {rows[-1]['safe command']:.3f} s")
        figures = {"bundle": rig.bundle.id, "faults": faults, "phases": phases, "commands": len(rig.commands)}
        figures |= {
            "commands that break a limit": breaks_a_limit(rig),
            "robot faults": rig.logs().count("robot stopped itself:"),
        }
    figures["later than 100 ms"] = late
    for key in ("safe command", "stopping time", "stopping distance", "speed"):
        values = [row[key] for row in rows if key in row]
        figures[key] = {"median": np.median(values), "most": max(values)}
    report(f"faults_{rig.bundle.name}", figures)


if __name__ == "__main__":
    typer.run(main)
