"""Bundles, calibrations and results in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from posec.bundle import Bundle
from posec.calibration import Calibration
from posec.errors import PosecError
from posec.model.parameters import Parameter, Table


def describe_bundle(bundle: Bundle) -> str:
    manifest, config = bundle.manifest, bundle.robot.config
    made = {key: value for key, value in manifest.provenance.items() if key not in ("seconds", "training")}
    size, layout = sum(map(len, bundle.files.values())), bundle.robot.layout
    lines = [
        f"{bundle.name} (id {bundle.id}, format {manifest.format}, {size / 1e3:.0f} kB of models)",
        f"task: {config.task.kind}, to within {config.task.radius * 100:g} cm in {config.task.duration:g} s",
        f"joints: {', '.join(config.arm.joints)}",
        f"commands: {config.control.mode} at {config.control.rate:g} Hz",
        f"observation: {layout.size} numbers (angles, velocities, {', '.join(layout.points)})",
        f"probes: {len(manifest.probes)} of {config.probes.duration:g} s",
        f"base policies: {len(bundle.base_arms)}",
        f"made with: {', '.join(f'{key} {value}' for key, value in made.items())}",
        "limits:",
        *(f"  {key}: {value}" for key, value in config.limits.model_dump(mode="json", exclude_none=True).items()),
        "family:",
        *dict.fromkeys(f"  {_label(p)}: {p.low:g} to {p.high:g} {p.unit}" for p in bundle.robot.parameters),
    ]
    try:
        # The id does not cover the results, so they may be anything.
        return "\n".join([*lines, *([describe_results(manifest.results)] if manifest.results else [])])
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise PosecError(
            f"the `results` in {bundle.name}'s manifest were edited, and cannot be read ({error!r}). "
            "Restore them, or remove that key: the bundle runs without it"
        ) from None


def _label(parameter: Parameter) -> str:
    return f"each {parameter.kind}" if parameter.behaviour.minor else parameter.name


def describe_results(results: Mapping[str, Any]) -> str:
    if results["success_rate"] is None:
        return f"none of the {results['arms']} arms can reach the task. Draw more"
    low, high = results["success_interval"]
    errors = sorted(results["parameter_rms_error"].items())
    lines = [
        f"success: {results['success_rate']:.1%} (95% interval {low:.1%} to {high:.1%}), "
        f"in {results['episodes']} episodes on {results['reachable_arms']} reachable arms of {results['arms']} unseen",
        f"return: {results['mean_return']:.1f}, and {results['mean_return_all_arms']:.1f} on all arms",
        f"calibrations refused: {results['refused_arms']}; episodes stopped: {results['stopped_episodes']}",
        f"stated 95% intervals held the truth: {results['interval_coverage']:.1%}",
        f"RMS error: {', '.join(f'{name} {error:.2g}' for name, error in errors)}",
    ]
    if "oracle" in results:
        lines.append(f"success with the true parameters: {results['oracle']['success_rate']:.1%}")
    if "refinement" in results:
        lines.append(describe_refinement(results["refinement"]))
    if results.get("unresolved_parameters"):
        lines.append(
            f"the probes cannot tell these apart, or do not show them: {', '.join(results['unresolved_parameters'])}"
        )
    return "\n".join(lines)


def describe_refinement(found: Mapping[str, Any]) -> str:
    before, after = (
        f"{found[name]['success_rate']:.1%} success and a return of {found[name]['mean_return']:.1f}"
        for name in ("mixture", "refined")
    )
    verdict = "It runs on that arm" if found["kept"] else "That is no gain, so the mixture stays"
    return (
        f"on the refined arm, in {found['episodes']} episodes, the mixture had {before}, "
        f"and the refined policy {after}. {verdict}"
    )


def describe_calibration(bundle: Bundle, calibration: Calibration, truth: Mapping[str, float] | None = None) -> str:
    width = max(map(len, [*map(_label, bundle.robot.parameters), "parameter"]))
    lines = [f"{'parameter':<{width}}  estimate  ± (95%)" + ("     true" if truth else "")]
    minor: dict[tuple[str, str], list[float]] = {}
    for p in bundle.robot.parameters:
        if p.behaviour.minor:
            minor.setdefault((p.kind, p.unit), []).append(abs(calibration.parameters[p.name]))
            continue
        true = f" {truth[p.name]:8.4f}" if truth else ""
        value, spread = calibration.parameters[p.name], 1.96 * calibration.uncertainty[p.name]
        lines.append(f"{p.name:<{width}}  {value:8.4f} {spread:8.4f}{true}  {p.unit}")
    lines += [f"the largest {kind} is {max(sizes):.4f} {unit}" for (kind, unit), sizes in minor.items()]
    weights = calibration.weights
    largest = ", ".join(f"#{index} {weights[index]:.2f}" for index in np.argsort(-weights)[:4] if weights[index])
    lines += [
        f"poses fit to {calibration.residual * 1e3:.1f} mm, and lag by {calibration.pose_latency * 1e3:.0f} ms",
        f"{np.count_nonzero(weights)} of {len(weights)} base policies have weight, most of all {largest}",
    ]
    return "\n".join([*lines, *caveats(bundle, calibration)])


def caveats(bundle: Bundle, calibration: Calibration) -> list[str]:
    """What went unmeasured, and why."""
    robot, recording = bundle.robot, calibration.samples
    if recording is None:
        return []
    stated, dynamic = recording.stated, robot.family.dynamic
    unmeasured = dynamic.any() and np.allclose(
        robot.family.arm(calibration.parameters)[dynamic], robot.family.center[dynamic]
    )
    found = {
        "With no tracker on the hand, the arm's kinematics and the frame of the other poses were taken on trust, "
        "and a change of tool will go unnoticed": not stated.tracks_hand,
        "The recording has too few of the driver's commands, so only geometry was measured: "
        "calibrate again for the rest": unmeasured,
        "The probes were slowed, so their torques were small and the intervals are wide: "
        "calibrate again at a speed of 1 to narrow them": (
            dynamic.any() and recording.speed < 1 and recording.torques is not None
        ),
        f"The table was not measured, and is taken to be at z = {robot.config.task.table:g} m: "
        "set table_height, or calibrate with object and goal in view": (
            robot.family.of_kind(Table).any() and stated.table_height is None and recording.scene is None
        ),
    }
    if detour := recording.detour:
        found[
            f"{detour.replaced} of the {detour.moves} calibration moves would have collided, and were replaced. "
            f"With 1 mm of noise, that leaves about {detour.error * 1e3:.1f} mm of error at the tip, "
            f"where the usual moves leave {detour.usual * 1e3:.1f} mm"
        ] = True
    return [text for text, holds in found.items() if holds]
