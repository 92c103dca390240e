"""Tasks: what is on the table, how an episode starts, and what is rewarded."""

from posec.errors import PosecError, unknown
from posec.model.config import Config
from posec.own_class import import_class
from posec_sim.tasks.plough import Plough
from posec_sim.tasks.push import Push
from posec_sim.tasks.reach import Reach
from posec_sim.tasks.strike import Strike
from posec_sim.tasks.task import State, Task
from posec_sim.tasks.throw import Throw

__all__ = ["Plough", "Push", "Reach", "State", "Strike", "Task", "Throw", "task_class"]


def task_class(config: Config) -> type[Task]:
    """`task.kind` is a shipped task, or `module:Class` for a task of one's own."""
    kind, shipped = config.task.kind, {"push": Push, "plough": Plough, "reach": Reach, "strike": Strike, "throw": Throw}
    if kind not in shipped and ":" not in kind:
        raise PosecError(f"task.kind: {unknown('task', kind, shipped)}, or module:Class")
    found = shipped.get(kind) or import_class("task.kind", kind, Task)
    if found.has_object != (config.task.object is not None):
        raise PosecError(f"task.object: {kind} needs {'this section' if found.has_object else 'no object'}")
    return found
