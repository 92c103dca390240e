"""Tasks: what is on the table, how an episode starts, and what is rewarded."""

from pkgutil import resolve_name

from posec.config import Config
from posec.errors import PosecError, unknown
from posec_sim.tasks.push import Push
from posec_sim.tasks.reach import Reach
from posec_sim.tasks.task import State, Task

__all__ = ["Push", "Reach", "State", "Task", "task_class"]


def task_class(config: Config) -> type[Task]:
    """`task.kind` is push, reach, or `module:Class` for a task of one's own."""
    kind, shipped = config.task.kind, {"push": Push, "reach": Reach}
    if kind not in shipped and ":" not in kind:
        raise PosecError(f"task.kind: {unknown('task', kind, shipped)}, or module:Class")
    try:
        found = shipped.get(kind) or resolve_name(kind)
    except (ImportError, AttributeError, ValueError) as error:
        raise PosecError(f"task.kind: cannot import {kind}: {error}. Is it on PYTHONPATH?") from None
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise PosecError(f"task.kind: {kind} is not a subclass of posec_sim.tasks.Task")
    if found.has_object != (config.task.object is not None):
        raise PosecError(f"task.object: {kind} needs {'this section' if found.has_object else 'no object'}")
    return found
