"""A bundle in Drake, through the guard: one calibration and one episode for each arm. A refusal or a stop fails."""

import json
import re
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import Annotated, Any

import numpy as np
import typer

import posec
from benchmarks.report import RESULTS, report
from posec_drake.judge import Run
from posec_drake.setups import CONDITIONS
from posec_drake.truth import intervals_hold, tip_error

FINAL_SEED = 16_100  # tuning used seeds below 100, and earlier policies met 16,000
WALL_AND_POST = {
    "wall": {"shape": "plane", "position": [0.72, 0, 0], "normal": [-1, 0, 0]},
    "post": {"shape": "cylinder", "position": [0.5, 0.55, 0.5], "radius": 0.02, "height": 1},
}
EXTRA = {
    "stiff_servo_and_everything": ("everything+stiff_servo", {}),
    "geometry_unknown": ("joints_misplaced+scale_off+marker_beside_tip+tracker_anywhere", {}),
    "no_tracker_on_the_hand": ("factory_cell", {"tracks_hand": False}),
    "table_touched": ("table_anywhere", {"table_height": "touch"}),
    "tool_touched": ("stiff_servo+marker_on_the_hand", {"tool_length": "touch"}),
    "slowed": ("everything", {"speed": 0.3}),
    "wall_and_post": ("as_trained", {"obstacles": WALL_AND_POST}),
}
_PARTS = ("table_anywhere", "marker_on_the_hand", "factory_cell")
ROWS = {name: (name, {}) for name in CONDITIONS if name not in _PARTS} | EXTRA
CAUSES = {
    "loose_marker": "the marker is loose",
    "wrong_arm": "another arm|times the model's",
    "swapped_joints": "joints are in the wrong order",
    "computed_pose": "computed from the nominal model",
    "camera_moved": "the tracker has moved",
    "speed_slider": "speed slider",
    "echoed_states": "only echo",
    "inactive_controller": "controller is inactive",
}
_load = cache(posec.load)


def good_arm(bundle: str, row: str, seed: list[int]) -> dict[str, Any]:
    condition, options = ROWS[row]
    run = Run(_load(bundle), condition, seed, **options)
    try:
        calibration = run.calibrate()
    except posec.PosecError as error:
        return {"failure": f"refused: {error}"}
    found = {"held": intervals_hold(run.cell, calibration), "tip": tip_error(run.cell, run.bundle, calibration)}
    return found | {"failure": run.episode(calibration).message}


def broken_arm(bundle: str, row: str, seed: list[int]) -> str:
    """The message that refuses the cell, or nothing if the policy is let loose on it."""
    run = Run(_load(bundle), "everything" + f"+{row}" * (row != "camera_moved"), seed)
    try:
        calibration = run.calibrate()
    except posec.PosecError as error:
        return str(error)
    if row != "camera_moved":
        return ""
    run.cell.move_tracker()
    verdict = run.episode(calibration)
    return "" if verdict.success or verdict.message.startswith("missed") else verdict.message


def summary_of_good(results: list[dict[str, Any]]) -> dict[str, Any]:
    failures = {seed: result["failure"] for seed, result in enumerate(results) if result["failure"]}
    figures: dict[str, Any] = {"arms": len(results), "successes": len(results) - len(failures), "failures": failures}
    if calibrated := [result for result in results if "held" in result]:
        held = {name: np.mean([each["held"][name] for each in calibrated]) for name in calibrated[0]["held"]}
        tips = np.array([each["tip"] for each in calibrated]) * 1e3
        figures["intervals that hold least often"] = dict(sorted(held.items(), key=lambda item: item[1])[:3])
        figures["tip error in mm"] = {"RMS": np.sqrt(np.mean(tips**2)), "most": tips.max()}
    return figures


def summary_of_broken(row: str, messages: list[str]) -> dict[str, Any]:
    other = [re.sub(r"[\d.]*\d", "N", text) for text in messages if text and not re.search(CAUSES[row], text)]
    figures = {"set-ups": len(messages), "accepted": messages.count(""), "another cause named": Counter(other)}
    return figures | {
        "named among several causes": sum(bool(re.search("Otherwise|Or else", text)) for text in messages)
    }


def main(
    bundle: str = "fr3_pusher",
    rows: Annotated[list[str] | None, typer.Option("--row")] = None,
    arms: int = 100,
    broken: int = 40,
    seed: int = FINAL_SEED,
    workers: int | None = None,
) -> None:
    """Rows that are not run keep their figures, if those are of the same bundle and seed."""
    opened = _load(bundle)
    name, figures = f"drake_{opened.name}", {"bundle": opened.id, "seed": seed}
    if (path := RESULTS / f"{name}.json").exists() and figures.items() <= (
        kept := json.loads(path.read_text())
    ).items():
        figures = kept
    with ProcessPoolExecutor(workers) as pool:
        for row in rows or [*ROWS, *CAUSES]:
            seeds = [[seed, arm, *row.encode()] for arm in range(broken if row in CAUSES else arms)]
            if row in CAUSES:
                figures[row] = summary_of_broken(row, list(pool.map(partial(broken_arm, bundle, row), seeds)))
            else:
                figures[row] = summary_of_good(list(pool.map(partial(good_arm, bundle, row), seeds)))
            report(name, figures, shown=row)


if __name__ == "__main__":
    typer.run(main)
