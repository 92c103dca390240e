"""A calibrated model from recordings, with no training and no ROS."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from posec.bundle import Bundle
from posec.calibration.readers import Source, read_sources
from posec.calibration.readers.request import NoPoses, Request
from posec.cell_file import Settings, read_parameters
from posec.errors import PosecError
from posec.files import refuse_existing, write_all_new
from posec.fitting.arm import Arm
from posec.fitting.planning import Plan, plan_poses
from posec.fitting.refusals import check_measured, check_samples, check_solution
from posec.fitting.result import Fit
from posec.fitting.solution import samples_of, solve

URDF, FIGURES, REPORT, PLAN = "calibrated.urdf", "fit.json", "report.html", "plan.csv"

type Place = str | Path
type Config = Place | Mapping[str, Any] | None


def fit(
    model: Place | Bundle,
    *recordings: Place | Iterable[Place],
    out: Place | None = None,
    hand: str | None = None,
    config: Config = None,
) -> Fit:
    """Calibrate a URDF's or a bundle's geometry. `config` is a cell file, or a mapping of its keys.

    Raises CalibrationError, with the cause, if the result cannot be believed.
    """
    folder = _free_folder(out, URDF, FIGURES, REPORT)
    arm = Arm.open(model, hand)
    request = _request(arm, config)
    found = _fit(arm, read_sources(_paths(recordings), request), request)
    if folder:
        from posec.fitting.page import report_page

        figures = json.dumps(found.figures, indent=1) + "\n"
        write_all_new(
            folder, {URDF: found.urdf.encode(), FIGURES: figures.encode(), REPORT: report_page(found).encode()}
        )
    return found


def plan(
    model: Place | Bundle,
    *recordings: Place | Iterable[Place],
    count: int,
    out: Place | None = None,
    hand: str | None = None,
    config: Config = None,
) -> Plan:
    """The `count` poses to measure. Recordings say where the arm works, and need hold only the joints' angles."""
    folder = _free_folder(out, PLAN)
    arm, found, recorded = Arm.open(model, hand), None, None
    request = _request(arm, config)
    if request.settings.socket_distance:
        raise PosecError("--plan is for a tracker or a camera. In sockets, turn the hand as widely as it will go")
    if paths := _paths(recordings):
        try:
            sources = read_sources(paths, request)
        except NoPoses:
            sources = read_sources(paths, request._replace(needs_poses=False))
            recorded = np.concatenate([source.recording.angles for source in sources])
        else:
            found = _fit(arm, sources, request).solution
            recorded = found.angles[found.fitted.kept]
    planned = plan_poses(arm, count, recorded, found)
    if folder:
        write_all_new(folder, {PLAN: planned.table().encode()})
    return planned


def _fit(arm: Arm, sources: list[Source], request: Request) -> Fit:
    sockets = request.settings.socket_distance is not None
    folders = [source.path.resolve().parent for source in sources]
    if sockets and folders[::2] != folders[1::2]:
        raise PosecError("each placement of the sockets needs two tables in one folder, one for each socket")
    samples = samples_of([source.recording for source in sources], request.settings)
    check_samples(arm, samples, sockets)
    check_solution(solution := solve(arm, samples, sockets), request.settings)
    check_measured(solution := solution.with_true_scale_if_likely())
    return Fit(solution, sources)


def _paths(recordings: Iterable[Place | Iterable[Place]]) -> list[Path]:
    return [Path(path) for each in recordings for path in ([each] if isinstance(each, str | Path) else each)]


def _free_folder(out: Place | None, *names: str) -> Path | None:
    if out is None:
        return None
    if Path(out).exists() and not Path(out).is_dir():
        raise PosecError(f"{out} is a file, and --out names a folder")
    for name in names:
        refuse_existing(Path(out, name))
    return Path(out)


def _request(arm: Arm, config: Config) -> Request:
    stated = read_parameters(Path(config), None) if isinstance(config, str | Path) else dict(config or {})
    cell = Settings.parse(stated, "config")
    if len(set(joints := cell.joint_names or arm.joints)) != len(arm.joints) or len(joints) != len(arm.joints):
        raise PosecError(f"joint_names: needs a different name for each of {', '.join(arm.joints)}")
    topics = cell.joint_states_topic or None, cell.hand_topic if "hand_topic" in stated else None
    needs_poses = cell.fit.socket_distance is None
    return Request(joints, arm.chain.slides, cell.fit, *topics, cell.hand_frame, frozenset(arm.tree.links), needs_poses)
