"""One self-contained HTML page. Its figures are also left beside it as files."""

import base64
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from posec.files import write_new
from posec_training.comparison.report import figures
from posec_training.comparison.report.figures import LABELS

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
.table { overflow-x: auto } table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #d8dce3; text-align: right; white-space: nowrap }
th:first-child, td:first-child { text-align: left } small { color: #5b6472 } img { max-width: 100% }
"""
_METHOD = """Every method meets the same unseen arms and episodes, with mean actions. Brackets hold 95% intervals, from
resampling arms. POSEC uses the hand's tracker only while it calibrates. Its rivals have it at every step, unless they
are marked. The LSTM and online adaptation learn from POSEC's parent policy, and their time includes its training."""
_CAPTIONS = {
    "methods": "Success of each method, and of POSEC by its probes: the counterpart of the paper's Figure 3",
    "refinement": "Training on one arm, from the mixture and from nothing: the counterpart of the paper's Figure 4",
    "plane": "Success on each arm, the unreachable ones included",
    "probes": "The learned probes, and where they take the family's middle arm",
}


def write_report(results: dict[str, Any], folder: Path) -> None:
    parts = ["<h1>POSEC beside its rivals</h1>", f"<p>{_METHOD} Training seed {results['seed']}.</p>"]
    if results["smoke"]:
        parts.append("<p><strong>This was a smoke run, in which nothing is learned.</strong></p>")
    for name, task in results["tasks"].items():
        parts += _section(name, task)
    for name, caption in _CAPTIONS.items():
        if figure := getattr(figures, name)(results["tasks"]):
            write_new(folder / f"{name}.png", picture := _png(figure))
            source = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
            parts.append(f'<h2>{caption}</h2><img alt="{caption}" src="{source}">')
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>POSEC comparison</title>'
    page = "\n".join(['<!doctype html><html lang="en">', head, f"<style>{_STYLE}</style>", *parts, "</html>\n"])
    write_new(folder / "report.html", page.encode())


def _section(name: str, task: dict[str, Any]) -> list[str]:
    parts = [
        f"<h2>{escape(name)}</h2>",
        f"<p>{task['episodes']} episodes on each of {task['reachable']} reachable arms, of {len(task['arms'])} in all.",
    ]
    if sizes := task.get("paper_sizes"):
        parts.append(
            f"The paper's recipe has {sizes['base_arms']} base policies of {sizes['steps']:,} steps, on the "
            f"{sizes['reward']} reward. "
            "TRPO from scratch is those policies, each on its own arm, and POSEC's lead is on the same arms."
        )
    rows = [
        [LABELS[key], *_results(row), _number(row.get("return_all_arms")), _number(row["core_minutes"])]
        for key, row in task["methods"].items()
    ]
    titles = ["Success, %", "POSEC's lead, points", "Return"]
    parts += ["</p>", _table(["", *titles, "On all arms", "Core-minutes"], rows)]
    if counts := task.get("probe_counts"):
        rows = [[key, *_results(row), f"{1e3 * row['length_error']:.2f}"] for key, row in counts.items()]
        parts += ["<p></p>", _table(["Probes", *titles, "Length error, mm"], rows)]
    return parts


def _results(row: dict[str, Any]) -> list[str]:
    cells = []
    for key, scale in {"success": 100, "lead": 100, "return": 1}.items():
        mean, (low, high) = row[key]
        cells.append(f"{scale * mean:.1f} <small>({scale * low:.1f} to {scale * high:.1f})</small>")
    return cells


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}"


def _table(titles: list[str], rows: Iterable[list[str]]) -> str:
    lines = [
        f"<tr><th>{'</th><th>'.join(titles)}</th></tr>",
        *(f"<tr><td>{'</td><td>'.join(r)}</td></tr>" for r in rows),
    ]
    return f'<div class="table"><table>{"".join(lines)}</table></div>'


def _png(figure: Figure) -> bytes:
    figure.savefig(picture := io.BytesIO(), format="png", dpi=100)
    return picture.getvalue()
