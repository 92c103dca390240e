"""A picture of how well a calibration explains its samples."""

from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from posec.bundle import Bundle
from posec.calibration import Calibration
from posec.errors import PosecError
from posec.files import write_new


def plot_fit(bundle: Bundle, calibration: Calibration, path: Path) -> None:
    samples, family = calibration.samples, bundle.robot.family
    if samples is None or not samples.stated.tracks_hand:
        raise PosecError("this calibration has no samples to plot")
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise PosecError(f"a plot's name must end in .png, .svg or .pdf, not {path.name!r}")
    arm, times = calibration.arm(bundle), samples.pose_times
    kinematics = bundle.robot.chain.of(arm)
    predicted = kinematics.tracked(samples.joints_at(times - calibration.pose_latency)[0])
    figure = Figure(figsize=(11, 7), layout="constrained")
    figure.suptitle(f"{bundle.name}: the poses fit to {calibration.residual * 1e3:.1f} mm", parse_math=False)
    (path_axes, arm_axes), (error_axes, weight_axes) = figure.subplots(2, 2)
    for axis, name in enumerate("xyz"):
        path_axes.plot(times, samples.hands[:, axis], ".", color=f"C{axis}", markersize=4, alpha=0.5)
        path_axes.plot(times, predicted[:, axis], color=f"C{axis}", label=name, linewidth=1)
        error_axes.plot(times, (samples.hands - predicted)[:, axis] * 1e3, ".", markersize=4)
    path_axes.set(title="Hand: measured (dots) and fitted (lines)", ylabel="m")
    path_axes.legend()
    error_axes.set(title="Measured less fitted", xlabel="s", ylabel="mm")
    spread = 1.96 * family.arm(calibration.uncertainty) / family.unit_size(arm)
    shown = np.flatnonzero(~family.minor & ~(family.free & bundle.robot.finds_tracker))
    rows = np.arange(len(shown))
    arm_axes.errorbar(family.to_unit(arm)[shown], rows, xerr=spread[shown], fmt="o", markersize=4)
    arm_axes.axvspan(-1, 1, color="0.93", zorder=0)
    arm_axes.set_yticks(rows, np.take(family.names, shown), fontsize=8, parse_math=False)
    arm_axes.set_xticks([-1, 1], ["low", "high"])
    arm_axes.set(title="Parameters in their ranges, with 95% intervals", ylim=(len(rows) - 0.5, -0.5))
    weight_axes.bar(np.arange(len(calibration.weights)), calibration.weights)
    weight_axes.set(title="Mixture weights", xlabel="base policy")
    figure.savefig(picture := BytesIO(), format=path.suffix[1:].lower())
    write_new(path, picture.getvalue())
