"""Finding the ROS packages that a model file refers to, whether or not they have been built."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_NEIGHBOUR_LEVELS = 4  # folders above the file whose other subfolders are looked into
_PACKAGE_NAME = re.compile(rb"<name>\s*([\w.-]+)\s*</name>")


def find_package(name: str, model: Path) -> Path | None:
    """The package that holds `model` comes first, then those of a sourced workspace, then those that lie nearby."""
    above = _folders_above(model)
    for folder in above:
        if _is_package(folder, name):
            return folder
    sourced = [Path(prefix, "share", name) for prefix in _search_path("AMENT_PREFIX_PATH")]
    if found := next((folder for folder in sourced if folder.is_dir()), None):
        return found
    for root in [*_search_path("ROS_PACKAGE_PATH"), *above[:_NEIGHBOUR_LEVELS]]:
        for folder in _two_levels(root, name):
            if _is_package(folder, name):
                return folder
    return None


def find_file(address: str, model: Path) -> Path | None:
    """The file that a URDF means by a path, or by a package:// or file:// address."""
    scheme, _, rest = address.rpartition("://")
    above = _folders_above(model)
    # A URDF that was expanded on another computer has the paths of that computer's workspace.
    if scheme == "file" and "/share/" in rest and not os.path.isfile(rest):
        scheme, rest = "package", rest.rpartition("/share/")[2]
    if scheme in ("package", "model"):
        name, _, inside = rest.partition("/")
        package = find_package(name, model)
        # A model is often copied out of its package, together with its meshes.
        choices = [folder / inside for folder in ([package] if package else above[:_NEIGHBOUR_LEVELS])]
    else:
        choices = [folder / rest for folder in above[:2]]
    return next((path for path in choices if os.path.isfile(path)), None)


def _folders_above(model: Path) -> list[Path]:
    """With no `..` among them, so that a model finds the same files by whichever path it is reached."""
    return list(Path(os.path.abspath(model)).parents)


def _search_path(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _two_levels(root: Path, name: str) -> Iterator[Path]:
    yield from (root, root / name)
    with suppress(OSError):
        for folder in sorted(root.iterdir()):
            yield from (folder, folder / name)


def _is_package(folder: Path, name: str) -> bool:
    """A repository's folder is often named otherwise than the package in it."""
    if folder.name == name:
        return os.path.isdir(folder) and not os.path.isfile(folder / name / "package.xml")
    with suppress(OSError):
        if os.path.isfile(manifest := folder / "package.xml") and (
            stated := _PACKAGE_NAME.search(manifest.read_bytes())
        ):
            return stated[1].decode() == name
    return False
