"""Ways to choose what to practise, by where the learner is making progress."""

from pkgutil import resolve_name

from posec_sim.cell import Cell
from posec_training.collector import Collector


def make_collector(cell: Cell, seed: int) -> Collector:
    """The curriculum `arms` is the class `Arms` in arms.py, and so on."""
    name = cell.training.curriculum
    return (resolve_name(f"{__name__}.{name}:{name.title()}") if name else Collector)(cell, seed)
