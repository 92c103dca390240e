"""Where one arm's calibrations are kept between runs."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from posec.calibration import Calibration
from posec.errors import PosecError

_NAME = re.compile(r"(\d{5})-(\d{8}T\d{6}Z)(?:-(\w+))?\.(json|withdrawn|outdated)")
_STAMP = "%Y%m%dT%H%M%SZ"


class Entry(NamedTuple):
    """A calibration, or a marker. A marker says all in its name, so that it can be made on a full disk."""

    number: int
    stamp: str
    fingerprint: str | None
    kind: str
    path: Path


class Store:
    """`folder` is that of one bundle. The folders beside it that match `others` are of the same arm.

    Only files that the store has named count, and none is removed or overwritten.
    """

    def __init__(self, folder: Path, others: str = "*") -> None:
        self.folder, self._others = folder, others

    def newest(self) -> list[Entry]:
        """The last entry in each bundle's folder, newest first."""
        last = [entries[-1] for folder in self._folders() if (entries := _entries(folder))]
        return sorted(last, key=lambda entry: (entry.stamp, entry.kind != "json"), reverse=True)

    def save(self, calibration: Calibration) -> Path:
        calibration.save(path := self._next(".json"))
        return path

    def outdate(self, reason: str) -> None:
        """Keep the calibrations so far from being loaded by default."""
        self._mark(".outdated", reason)

    def withdraw(self, calibration: Calibration | None, reason: str) -> None:
        """As `outdate`, and keep `calibration` from ever being loaded, wherever a copy of it lies."""
        if calibration:
            self._mark(f"-{calibration.fingerprint}.withdrawn", reason)
        elif any(entry.kind == "json" for entry in self.newest()[:1]):
            self.outdate(reason)

    def withdrawal(self, calibration: Calibration, path: Path) -> Path | None:
        """The marker that withdrew `calibration`, which was read from `path`, if one did."""
        for folder in {*self._folders(), path.resolve().parent}:
            entries = _entries(folder)
            for before, entry in zip([None, *entries], entries, strict=False):
                # A marker of release 0.1 names no calibration, and means the one before it.
                if entry.kind == "withdrawn" and (entry.fingerprint or _fingerprint(before)) == calibration.fingerprint:
                    return entry.path
        return None

    def _folders(self) -> set[Path]:
        return {self.folder, *self.folder.parent.glob(f"{self._others}/")}

    def _mark(self, suffix: str, reason: str) -> None:
        marker = self._next(suffix)
        try:
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch(exist_ok=False)
        except OSError:
            # With no room even for an empty file, the newest entry itself takes the marker's name.
            if not (newest := self.newest()):
                raise
            newest[0].path.rename(self._next(suffix, newest[0].path.parent))
        else:
            with suppress(OSError):
                marker.write_text(f"{reason}\n")

    def _next(self, suffix: str, folder: Path | None = None) -> Path:
        # A robot's computer may start with the wrong date, so numbers and dates are both made to rise.
        folder, now = folder or self.folder, datetime.now(UTC).replace(tzinfo=None)
        with suppress(IndexError, ValueError, OverflowError):
            now = max(now, datetime.strptime(self.newest()[0].stamp, _STAMP) + timedelta(seconds=1))
        number = max((entry.number for entry in _entries(folder)), default=0) + 1
        return folder / f"{number:05d}-{now:{_STAMP}}{suffix}"


def _entries(folder: Path) -> list[Entry]:
    named = [(found, path) for path in folder.glob("[0-9]*") if (found := _NAME.fullmatch(path.name))]
    entries = [Entry(int(found[1]), found[2], found[3], found[4], path) for found, path in named]
    return sorted((each for each in entries if not (each.fingerprint and each.kind == "json")), key=lambda e: e[:2])


def _fingerprint(entry: Entry | None) -> str | None:
    with suppress(PosecError):
        return Calibration.load(entry.path).fingerprint if entry and entry.kind == "json" else None
    return None
