"""The errors that POSEC raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class PosecError(ValueError):
    """Bad input, with a message that names the cause. The CLI and the nodes show it without a traceback."""


class CalibrationError(PosecError):
    """The probes gave no calibration that can be trusted. `code` names a constant of Calibrate.action."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    """Word the message for a name that is not among the valid ones."""
    valid = list(valid)
    hint = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, valid, n=1, cutoff=0.4))
    return f"unknown {what} {name!r}.{hint} Valid: {', '.join(valid) or 'none'}"


def format_point(values: Iterable[float]) -> str:
    return f"({', '.join(f'{value:.2f}' for value in values)})"
