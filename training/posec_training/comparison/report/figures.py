"""The report's figures. Each takes the tasks of a comparison, and has a panel for those that hold its data."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

_RIVALS = {
    "randomised": "Domain randomisation",
    "lstm": "LSTM",
    "adaptive": "Online adaptation",
    "nominal": "Nominal arm's policy",
}
LABELS = {
    "posec": "POSEC",
    "oracle": "Oracle",
    **_RIVALS,
    **{f"{key}_untracked": f"{label}, no tracker" for key, label in _RIVALS.items()},
    "uniform": "Uniform mixture",
    "paper": "The paper's recipe",
    "scratch": "TRPO from scratch",
}
_OURS, _OTHER, _THIRD = "#2a6fdb", "#9aa3b2", "#e08a1e"
_MAPPED = ("posec", "randomised", "nominal", "paper")
Tasks = dict[str, dict[str, Any]]


def methods(tasks: Tasks) -> Figure:
    rows = {
        name: {LABELS[key]: row for key, row in task["methods"].items()}
        | {f"POSEC, probes: {key}": row for key, row in task.get("probe_counts", {}).items()}
        for name, task in tasks.items()
    }
    labels = list(dict.fromkeys(label for each in rows.values() for label in each))
    figure = Figure((2.6 + 1.7 * len(tasks), 0.9 + 0.27 * len(labels)), layout="constrained")
    for axes, (name, each) in zip(
        figure.subplots(1, len(tasks), sharey=True, squeeze=False)[0], rows.items(), strict=True
    ):
        for label, row in each.items():
            rate, (low, high) = row["success"]
            colour = _OURS if label.startswith("POSEC") else _OTHER
            axes.barh(
                labels.index(label),
                100 * rate,
                xerr=[[100 * max(rate - low, 0)], [100 * max(high - rate, 0)]],
                color=colour,
            )
        axes.set(title=name, xlim=(0, 100), ylim=(len(labels) - 0.5, -0.5), xlabel="Success, %")
        axes.set_yticks(range(len(labels)), labels)
    return figure


def refinement(tasks: Tasks) -> Figure | None:
    studied = {name: task["refinement"] for name, task in tasks.items() if "refinement" in task}
    if not studied:
        return None
    figure = Figure((1 + 3.3 * len(studied), 5), layout="constrained")
    grid = figure.subplots(2, len(studied), sharex="col", squeeze=False)
    for panels, (name, starts) in zip(grid.T, studied.items(), strict=True):
        for (start, curves), colour in zip(starts.items(), (_OURS, _THIRD), strict=True):
            steps, *measures = np.transpose(curves) * [[[1e-3]], [[100]], [[1]]]
            for axes, values in zip(panels, measures, strict=True):
                axes.plot(steps[:, 0], values.mean(1), color=colour, label=f"From {start}".replace("mix", "the mix"))
                axes.fill_between(steps[:, 0], values.min(1), values.max(1), color=colour, alpha=0.2, linewidth=0)
        panels[0].set(title=name, ylim=(-2, 102))
        panels[1].set_xlabel("Thousand steps on the arm")
    grid[0, 0].set_ylabel("Success, %")
    grid[1, 0].set_ylabel("Return")
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(), title="Mean and range of the arms", loc="outside lower center", ncols=2
    )
    return figure


def plane(tasks: Tasks) -> Figure | None:
    tasks = {name: task for name, task in tasks.items() if len(task["parameters"]) == 2}
    shown = [key for key in _MAPPED if any(key in task["methods"] for task in tasks.values())]
    if not shown:
        return None
    figure = Figure((1.2 + 2.4 * len(shown), 0.3 + 2.3 * len(tasks)), layout="constrained")
    grid = figure.subplots(len(tasks), len(shown), sharey="row", squeeze=False)
    for panels, (name, task) in zip(grid, tasks.items(), strict=True):
        across, up = (label.replace("$", r"\$") for label in task["parameters"])
        for axes, key in zip(panels, shown, strict=True):
            if key not in task["methods"]:
                axes.set_axis_off()
                continue
            rates = 100 * np.array(task["methods"][key]["by_arm"])
            dots = axes.scatter(*np.transpose(task["arms"]), c=rates, s=16, vmin=0, vmax=100)
            axes.set_title(f"{name}\n{LABELS[key]}", fontsize=9)
            axes.set_xlabel(across)
        panels[0].set_ylabel(up)
    figure.colorbar(dots, ax=grid, label="Success, %", aspect=15 * len(tasks))
    return figure


def probes(tasks: Tasks) -> Figure:
    figure = Figure((10.5, 2.6 * len(tasks)), layout="constrained")
    for (table, *views), (name, task) in zip(figure.subplots(len(tasks), 3, squeeze=False), tasks.items(), strict=True):
        values, poses, path = (np.array(task["probes"][key]) for key in ("values", "poses", "path"))
        most = np.abs(values).max()
        figure.colorbar(
            table.imshow(values.T, cmap="RdBu_r", vmin=-most, vmax=most, aspect="auto"), label="N m, or rad"
        )
        table.set(title=name, xlabel="Probe")
        table.set_xticks(range(len(values)), map(str, range(1, len(values) + 1)))
        table.set_yticks(range(values.shape[1]), task["probes"]["joints"], parse_math=False)
        for axes, up, title in zip(views, (1, 2), ("From above", "From the side"), strict=True):
            for pose, shade in zip(poses, np.linspace(0.25, 1, len(poses)), strict=True):
                axes.plot(pose[:, 0], pose[:, up], "o-", color=colormaps["Blues"](shade), markersize=3)
            axes.plot(path[:, 0], path[:, up], color=_THIRD)
            axes.set(title=f"{title}, later is darker", xlabel="x, m", ylabel=f"{'xyz'[up]}, m")
            axes.set_aspect("equal", "datalim")
    return figure
