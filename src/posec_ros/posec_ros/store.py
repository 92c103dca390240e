"""Where calibrations are kept between runs."""

import os
from datetime import UTC, datetime
from pathlib import Path

from posec.calibration import Calibration
from posec.schema import write_new
from posec_ros.node import PosecNode


class Store:
    """One folder for each arm and bundle. Nothing in it is changed or removed, and its newest file decides."""

    def __init__(self, node: PosecNode) -> None:
        settings = node.settings
        root = settings.calibration_folder or Path(os.environ.get("ROS_HOME", "~/.ros"), "posec")
        # A simulated arm's calibration must never reach a real arm, or another simulated one.
        arm = f"sim-{settings.arm_seed}" if settings.driver == "sim" else "arm"
        self.folder = Path(
            root, node.get_namespace().strip("/"), arm, f"{node.bundle.name}-{node.bundle.id}"
        ).expanduser()

    def latest(self) -> Path | None:
        files = [*self.folder.glob("[0-9]*.json"), *self.folder.glob("[0-9]*.withdrawn")]
        newest = max(files, default=None)
        return newest if newest and newest.suffix == ".json" else None

    def save(self, calibration: Calibration) -> Path:
        calibration.save(path := self._next(".json"))
        return path

    def withdraw(self, reason: str) -> None:
        if self.latest():
            write_new(self._next(".withdrawn"), f"{reason}\n".encode())

    def _next(self, suffix: str) -> Path:
        # Numbered as well as dated, since a robot's computer may start with the wrong date.
        number = max((int(path.name[:5]) for path in self.folder.glob("[0-9]" * 5 + "*")), default=0) + 1
        return self.folder / f"{number:05d}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}{suffix}"
