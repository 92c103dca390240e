"""Expanding a xacro file with its arguments, with no need to build the packages that it names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from posec.errors import PosecError, unknown
from posec.model.capped import run_capped
from posec.model.packages import find_package

MAX_SECONDS = 5  # of processor time


def expand_xacro(path: Path, arguments: dict[str, str], max_bytes: int) -> tuple[str, dict[str, str]]:
    """The expanded text, and the arguments that were left at their defaults."""
    try:
        return run_capped(_expand, MAX_SECONDS, str(path), arguments, max_bytes)
    except PosecError as error:
        raise PosecError(f"cannot expand {path}: {error}") from None


class _Arguments(dict[str, str]):
    """Notes which of them the file declares or reads."""

    def __init__(self, given: dict[str, str]) -> None:
        super().__init__(given)
        self.known: set[str] = set()

    def __contains__(self, name: Any) -> bool:
        self.known.add(name)
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        if name not in self:
            raise PosecError(
                f"it needs the argument {name}. Give `posec init` {name}:=VALUE after the file, "
                "which it keeps under arm.arguments"
            )
        return super().__getitem__(name)


def _expand(path: str, given: dict[str, str], max_bytes: int) -> tuple[str, dict[str, str]]:
    import xacro
    from xacro import substitution_args

    def find(name: str) -> str:
        if (folder := find_package(name, Path(path))) is None:
            raise PosecError(f"the package {name} was not found. Source its workspace, or put it on ROS_PACKAGE_PATH")
        return str(folder)

    # xacro has no option for this. The change ends with this process.
    substitution_args._eval_find = substitution_args._eval_dict["find"] = find
    arguments = _Arguments(given)
    try:
        text = xacro.process_file(path, mappings=arguments).toxml()
    except (xacro.XacroException, RecursionError) as error:
        for cause in _causes(error):
            if isinstance(cause, RecursionError):
                raise PosecError("a file includes itself, or a macro calls itself, without end") from None
            if isinstance(cause, PosecError | MemoryError):
                raise cause from None
        defaults = " ".join(f"{name}:={value}" for name, value in arguments.items() if name not in given)
        empty = ", ".join(name for name, value in arguments.items() if value == "")
        hints = [f"Arguments left at their defaults: {defaults}"] * bool(defaults)
        hints += [f"These are empty, and the file may need one of them as name:=value: {empty}"] * bool(empty)
        raise PosecError(". ".join([str(error), *hints])) from None
    if len(text) > max_bytes:
        raise PosecError(f"it grows larger than the limit of {max_bytes:,} bytes")
    for name in given.keys() - arguments.known:
        raise PosecError(unknown("argument", name, sorted(arguments.known)))
    return text, {name: str(value) for name, value in arguments.items() if name not in given}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__context__
