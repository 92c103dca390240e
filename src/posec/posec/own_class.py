"""A user's class that a configuration names as `module:Class`. Nodes never import one."""

from pkgutil import resolve_name
from typing import Any

from posec.errors import PosecError


def import_class(key: str, name: str, base: type) -> Any:
    """Errors name the configuration's `key`."""
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise PosecError(f"{key}: cannot import {name}: {error}. Is it on PYTHONPATH?") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise PosecError(f"{key}: {name} is not a subclass of {base.__module__}.{base.__name__}")
    return found
