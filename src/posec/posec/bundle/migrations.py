"""From each released format of the manifest to today's. A migrated bundle keeps its id, and so its calibrations."""

from typing import Any

from posec.errors import PosecError
from posec.model.config_file import split_by_owner


def migrate(manifest: dict[str, Any]) -> dict[str, Any]:
    try:
        return _to_format_2(manifest) if manifest["format"] == 1 else manifest
    except (KeyError, TypeError, ValueError) as error:
        raise PosecError(f"the manifest is not a whole one of format {manifest['format']}: {error!r}") from None


def _to_format_2(manifest: dict[str, Any]) -> dict[str, Any]:
    """The cell's names and the training settings leave `robot.config`."""
    config, cell_defaults, training = split_by_owner(manifest["robot"]["config"])
    return manifest | {
        "format": 2,
        "robot": manifest["robot"] | {"config": config},
        "cell_defaults": cell_defaults,
        "provenance": manifest.get("provenance", {}) | {"training": training},
    }
