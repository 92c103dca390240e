"""Calibrate an unknown arm in a few moves, then run a mixture of pre-trained policies on it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from posec.errors import CalibrationError, PosecError

if TYPE_CHECKING:
    from posec.bundle import Bundle, load
    from posec.calibration import Calibration
    from posec.fitting import fit, plan
    from posec.policy import Policy, calibrate

__version__ = "0.1.0"
__all__ = ["Bundle", "Calibration", "CalibrationError", "Policy", "PosecError", "calibrate", "fit", "load", "plan"]
_HOMES = {
    "Bundle": "bundle",
    "load": "bundle",
    "Calibration": "calibration",
    "Policy": "policy",
    "calibrate": "policy",
    "fit": "fitting",
    "plan": "fitting",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `posec --help` does not wait for NumPy.
    if name not in _HOMES:
        raise AttributeError(f"module 'posec' has no attribute {name!r}")
    return getattr(import_module(f"posec.{_HOMES[name]}"), name)
