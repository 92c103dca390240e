"""Whether a bundle's intervals, refusals and alarms can be believed."""

import numpy as np
import typer

import posec
from benchmarks.report import report
from posec.model.parameters import Delay, Payload, Tool
from posec.monitor import Monitor
from posec.schema import Array
from posec_sim.cell import Cell
from posec_sim.episodes import near_start
from posec_sim.evaluation import Trial, mixture_controller
from tests.lockstep import Lockstep


def alarm_steps(bundle: posec.Bundle, trial: Trial, change: Array, at: int) -> Array:
    """The step of each arm's first alarm, or infinity, if its parameters move by `change` at step `at`."""
    found = trial.calibrate(bundle).found
    estimates, episodes = bundle.robot.family.from_unit(found.unit), trial.episodes
    policy, monitor = (
        mixture_controller(bundle, estimates),
        Monitor(bundle.robot, bundle.manifest.trust, estimates, found.latency),
    )
    episodes.set_arm_estimate(estimates)
    latency, observation, first = episodes.world.latency, episodes.reset(), np.full(len(estimates), np.inf)
    episodes.world.latency = latency
    for step in range(at + bundle.robot.steps(2) if change.any() else episodes.length):
        if step == at and change.any():
            episodes.world.set_arms(trial.arms + change)
        command = policy(observation)
        first = np.where(monitor.update(observation, command), np.minimum(first, step), first)
        observation = episodes.step(command)
    return first


def weighed(bundle: posec.Bundle, trial: Trial, change: Array) -> float:
    """The share of arms on which `change` is noticed at the start pose, before an episode."""
    found = trial.calibrate(bundle).found
    robot, episodes = bundle.robot, trial.episodes
    episodes.world.set_arms(trial.arms + change)
    episodes.reset(near_start(robot, episodes.world.rng, len(trial.arms)))
    for _ in range(robot.steps(0.3)):
        observation = episodes.step(np.tile(robot.start, (len(trial.arms), 1)))
    return (
        Monitor(robot, bundle.manifest.trust, robot.family.from_unit(found.unit), found.latency)
        .check_payload(observation)
        .mean()
    )


def under_torques(bundle: posec.Bundle, trouble: str, seeds: range) -> dict[str, float]:
    """How well the dynamics are found through the guard and the recorder, as the nodes would find them."""
    family, errors, held = bundle.robot.family, [], []
    for seed in seeds:
        cell = _troubled(bundle, trouble, seed)
        try:
            calibration = cell.calibrate()
        except posec.PosecError:
            continue
        found, arm = family.arm(calibration.parameters), cell.world.arms[0]
        errors.append((family.to_unit(found) - family.to_unit(arm))[family.dynamic] / 2)
        held.append((np.abs(found - arm) <= 1.96 * family.arm(calibration.uncertainty))[family.dynamic])
    figures = {"arms": len(seeds), "refused or stopped": len(seeds) - len(held)}
    if not held:
        return figures
    return figures | {"RMS error over the range": np.sqrt(np.mean(np.square(errors))), "intervals hold": np.mean(held)}


def _troubled(bundle: posec.Bundle, trouble: str, seed: int) -> Lockstep:
    cell = Lockstep(bundle, seed, speed=0.3 if trouble == "slowed" else 1)
    send, started = cell.world.command, list[float]()

    def halve_for_a_while(torques: Array, *rest: object) -> None:
        if cell.recorder.on and not started:
            started.append(cell.time)
        send(torques / (2 if started and 1 < cell.time - started[0] < 1.8 else 1), *rest)

    if trouble == "uneven":
        cell.bend_state = lambda stamp, *state: None if round(stamp * 100) % 37 < 3 else (stamp, *state)
    if trouble == "halved unseen":
        cell.world.command = halve_for_a_while
    return cell


def main(bundle: str, arms: int = 500, seed: int = 2) -> None:
    opened, rng = posec.load(bundle), np.random.default_rng(seed)
    cell, robot, family = Cell.of(opened), opened.robot, opened.robot.family
    good = Trial.draw(cell, arms, seed)
    calibrated = good.calibrate(opened)
    found, refused = calibrated.found, calibrated.refused
    held = (good.interval_errors(found) <= 1).mean(0)
    figures = {
        "bundle": opened.id,
        "arms": arms,
        "intervals hold the truth": {"all": held.mean(), "least": held.min(), "most": held.max()},
        "good arms refused": refused.mean(),
        "false alarms": int(np.isfinite(alarm_steps(opened, good, np.zeros(len(family)), 0)).sum()),
    }

    if robot.config.control.mode == "effort" and family.dynamic.any():
        seeds = range(100 * seed, 100 * seed + arms // 10)
        troubles = ("none", "slowed", "uneven", "halved unseen")
        figures["torque probes"] = {trouble: under_torques(opened, trouble, seeds) for trouble in troubles}

    # One parameter of each arm is put 20% of its range beyond an end. A factor's range is taken in its logarithm.
    unit, which = family.to_unit(good.arms), np.arange(arms) % len(family)
    upward = family.of_kind(Payload, Delay)[which] | (rng.random(arms) < 0.5)
    unit[np.arange(arms), which] = np.where(upward, 1.4, -1.4)
    refused = Trial(cell, family.from_unit(unit), seed).calibrate(opened).refused
    kinds = np.array([p.kind for p in family.parameters])[which]
    figures["outside arms refused"] = {"all": refused.mean()} | {
        kind: refused[kinds == kind].mean() for kind in sorted({*kinds})
    }

    tool = family.of_kind(Tool) if family.of_kind(Tool).any() else np.array(family.names) == "forearm_length"
    changes = {"3 cm at the tip": 0.03 * tool * rng.choice([-1, 1], (200, 1))}
    if family.of_kind(Payload).any():
        changes["3 kg more"] = 3 * family.of_kind(Payload)
        figures["noticed before an episode"] = {
            f"{mass} kg more": weighed(
                opened, Trial.draw(cell, 200 if mass else arms, seed), mass * family.of_kind(Payload)
            )
            for mass in (0, 0.5, 1, 2)
        }
    for name, change in changes.items():
        at = robot.steps(1.5)
        delay = (alarm_steps(opened, Trial.draw(cell, 200, seed + 1), change, at) - at) * robot.period
        figures[name] = {"noticed within 1 s": np.mean(delay <= 1), "median seconds": min(np.median(delay), 99)}
    report(f"trust_{opened.name}", figures)


if __name__ == "__main__":
    typer.run(main)
