"""A fit's report: one HTML page that needs no other file."""

from base64 import b64encode
from io import BytesIO

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from posec.fitting.accuracy import FOLDS
from posec.fitting.result import Fit
from posec.fitting.summary import SETUPS


def report_page(found: Fit) -> str:
    pages = Environment(loader=PackageLoader("posec.fitting", "."), autoescape=True, undefined=StrictUndefined)
    pages.filters["milli"] = lambda value: f"{value * 1e3:z,.2f}".replace("-", "\N{MINUS SIGN}")
    pictures = {"errors": _errors(found), "places": _places(found)}
    return pages.get_template("report.html").render(
        fit=found.figures,
        setup=SETUPS[found.setup],
        by_placement=found.setup == "sockets" and len(found.trackers) > 1,
        folds=FOLDS,
        pictures={name: _embedded(figure) for name, figure in pictures.items()},
    )


def _errors(found: Fit) -> Figure:
    figure, kept = Figure(figsize=(10, 3.2), layout="constrained"), found.solution.fitted.kept
    spread, course = figure.subplots(1, 2)
    for errors, label, color in zip(found.held_out, ("Before", "After"), ("0.6", "C0"), strict=True):
        spread.plot(np.sort(errors[kept]) * 1e3, np.linspace(0, 100, kept.sum()), color=color, label=label)
        course.plot(np.flatnonzero(kept) + 1, errors[kept] * 1e3, ".", color=color, markersize=3)
    spread.set(xlabel="Error, mm", ylabel="Poses within it, %", xlim=(0, None))
    course.set(xlabel="Pose, in the order of the recording", ylabel="Error, mm", ylim=(0, None))
    spread.legend(loc="lower right")
    return figure


def _places(found: Fit) -> Figure:
    figure, kept = Figure(figsize=(10, 4), layout="constrained"), found.solution.fitted.kept
    points, errors = found.marker_poses(found.solution.angles[kept])[:, :3, 3], found.held_out[1][kept] * 1e3
    for axes, (title, up) in zip(figure.subplots(1, 2), [("From above", 1), ("From the side", 2)], strict=True):
        dots = axes.scatter(points[:, 0], points[:, up], 14, errors, vmin=0, vmax=np.quantile(errors, 0.98))
        axes.set(title=title, xlabel="x, m", ylabel=f"{'xyz'[up]}, m")
        axes.set_aspect("equal", "datalim")
    figure.colorbar(dots, ax=figure.axes, label="Error after calibration, mm")
    return figure


def _embedded(figure: Figure) -> str:
    figure.savefig(picture := BytesIO(), format="png", dpi=110)
    return f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"
