"""Tables as people save them: with any usual separator, decimal commas, empty rows, or a title above the header."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import batched, islice
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from posec.calibration.readers.request import NoPoses, Request
from posec.calibration.readers.streams import recording_of
from posec.calibration.recording import Recording
from posec.errors import PosecError, unknown
from posec.files import read_file
from posec.schema import Array

MAX_TABLE_BYTES = 200_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = "\t;|, "
_LAST_HEADER_LINE = 50
_SLOWEST_STREAM = 0.2  # s between rows. If they are farther apart, the arm is taken to have been at rest in each
_MISSING = {"", "na", "n/a", "#n/a", "none", "null", "-"}
_QUATERNION = ["qx", "qy", "qz", "qw"]

type Row = tuple[int, list[str]]


def read_table(path: Path, request: Request) -> Recording:
    if (text := from_bytes(read_file(path, MAX_TABLE_BYTES), cp_isolation=_ENCODINGS).best()) is None:
        raise PosecError("it is not text. Save it as CSV, or give a bag or a saved calibration")
    if not (lines := str(text).splitlines()) or not any(map(str.strip, lines)):
        raise PosecError("the table is empty")
    settings, count = request.settings, len(request.joints)
    joints = settings.joints or request.joints
    if len(joints) != count:
        raise PosecError(f"`fit.joints` names {len(joints)} columns, and the arm has {count} joints")
    try:
        separator, skipped, header = _layout(lines, joints)
        pose, time = _pose_columns(header, request), _time_column(header, request)
        columns = [_column(header, name) for name in (*joints, *pose, *time)]
        values = _numbers(_rows(lines, separator, skipped), header, columns)
    except csv.Error as error:
        raise PosecError(f"it is no table: {error}") from None
    angles, poses = values[:, :count], values[:, count:][:, : len(pose)] if pose else np.zeros((len(values), 3))
    times = values[:, -1]
    if not (time and pose and len(times) > 1 and _is_stream(times)):
        return recording_of(request, angles, poses)
    return recording_of(request, angles, poses, (times, times))


def _is_stream(times: Array) -> bool:
    """Times that are text, are missing or start again say nothing of motion, and each row then stands by itself."""
    steps = np.diff(times)
    return bool(((steps >= 0).all() or (steps <= 0).all()) and 0 < np.median(np.abs(steps)) < _SLOWEST_STREAM)


def _rows(lines: Sequence[str], separator: str, skipped: int = 0) -> Iterator[Row]:
    """Each row that holds something, with its line's number."""
    reader = csv.reader(islice(lines, skipped, None), delimiter=separator, skipinitialspace=True)
    return ((skipped + reader.line_num, cells) for cells in reader if "".join(cells).strip())


def _key(name: str) -> str:
    return name.strip(" #%\ufeff\xa0").casefold()


def _layout(lines: Sequence[str], joints: list[str]) -> tuple[str, int, list[str]]:
    """The separator, the lines before the data, and the header. Bare rows of one number for each joint need none."""
    wanted, top = set(map(_key, joints)), lines[:_LAST_HEADER_LINE]
    rows = [(separator, line, cells) for separator in _SEPARATORS for line, cells in _rows(top, separator)]
    if not rows:
        raise PosecError(f"its first {_LAST_HEADER_LINE} lines are empty")
    naming = {number for number, text in enumerate(top, 1) if any(name in text.casefold() for name in wanted)}
    named = [(len(wanted & set(map(_key, row[2]))), row) for row in rows if row[1] in naming]
    count, (separator, line, header) = max(named, key=lambda each: each[0], default=(0, rows[0]))
    if count:
        # NumPy writes its header as a comment.
        return separator, line, header[separator == " " and header[0] == "#" :]
    for separator, line, cells in sorted(rows, key=lambda row: row[1]):
        if sum(map(bool, cells)) >= len(joints) and all(re.fullmatch(r"[-+\d.,eE]*", c.strip()) for c in cells):
            if sum(map(bool, cells)) == len(joints):
                return separator, line - 1, joints
            break
        if len(cells) >= len(joints) and separator != " ":
            header = cells
            break
    raise PosecError(
        f"it has no header that names the joints {', '.join(joints)}. Its columns seem to be: "
        f"{', '.join(header):.300}. If they have other names, list them as `fit.joints` in the cell file"
    )


def _has(header: list[str], names: Sequence[str]) -> bool:
    return any(_key(name) in map(_key, header) for name in names)


def _pose_columns(header: list[str], request: Request) -> list[str]:
    settings = request.settings
    if not request.needs_poses:
        return []
    if not _has(header, settings.position):
        raise NoPoses(
            f"it has no columns {', '.join(settings.position)}. In the cell file, name the position's columns as "
            "`fit.position` or, for a ball in two sockets, give `fit.socket_distance`"
        )
    usual = _QUATERNION if _has(header, _QUATERNION) else []
    return [*settings.position, *(usual if settings.orientation is None else settings.orientation)]


def _time_column(header: list[str], request: Request) -> list[str]:
    return [request.settings.time] if request.settings.time else ["time"] * _has(header, ["time"])


def _column(header: list[str], name: str) -> int:
    found = [i for i, each in enumerate(header) if each.strip() == name]
    found = found or [i for i, each in enumerate(header) if _key(each) == _key(name)]
    if len(found) != 1:
        raise PosecError(f"two columns are named {name!r}" if found else unknown("column", name, filter(None, header)))
    return found[0]


def _numbers(rows: Iterator[Row], header: list[str], columns: list[int]) -> Array:
    """In batches, since a long table would fill the memory as Python's strings."""
    parts, width = [], len(header)
    for batch in batched(rows, 5000):
        try:
            if any(len(cells) != width for _, cells in batch):
                raise ValueError
            parts.append(np.array([[cells[i].replace(",", ".") for i in columns] for _, cells in batch], float))
        except ValueError:
            parts.append(np.array([_row(line, cells, header, columns) for line, cells in batch]))
    if not parts:
        raise PosecError("the table is empty: it has a header and no rows")
    return np.concatenate(parts)


def _row(line: int, cells: list[str], header: list[str], columns: list[int]) -> list[float]:
    """What is missing is NaN. So are comments, and a header that comes again."""
    if cells == header or cells[0].startswith("#"):
        return [np.nan] * len(columns)
    if len(cells) <= max(columns) or "".join(cells[len(header) :]).strip():
        raise PosecError(f"line {line} has {len(cells)} values, and the table has {len(header)} columns")
    values = []
    for column in columns:
        text = cells[column].strip().replace("\N{MINUS SIGN}", "-")
        try:
            values.append(np.nan if text.lower() in _MISSING else float(text.replace(",", ".")))
        except ValueError:
            if _key(header[column]) != "time":
                raise PosecError(f"line {line}: {text!r:.40} in column {header[column]} is not a number") from None
            values.append(np.nan)
    return values
