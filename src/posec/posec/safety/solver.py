"""The command that is nearest to a wanted one, among those that meet a list of constraints."""

from collections.abc import Iterable, Sequence

import daqp
import numpy as np

from posec.model.kinematics import matvec
from posec.safety.limits import Constraint
from posec.schema import Array

_SOFT = 8  # DAQP's mark for a constraint that is met as nearly as it can be
_UNBOUNDED = 1e30  # DAQP's infinity
_TOLERANCE = 1e-9


def nearest(wanted: Array, constraints: Sequence[Constraint], weights: Array) -> Array:
    """Commands are (..., n), and `weights` (n,) weigh each joint's change.

    Where bounds on a joint conflict, the earlier one holds, and the later is met as nearly as that allows.
    """
    bounds, coupled = [c for c in constraints if c.rows is None], [c for c in constraints if c.rows is not None]
    low, high = _intersect(bounds)
    command = np.minimum(np.maximum(wanted, low), high)
    if not coupled:
        return command
    least, most = np.concatenate([c.low for c in coupled], -1), np.concatenate([c.high for c in coupled], -1)
    rows = np.concatenate([c.rows for c in coupled if c.rows is not None], axis=-2)
    values = matvec(rows, command)
    broken = ((values < least - _TOLERANCE) | (values > most + _TOLERANCE)).any(-1)
    if not broken.any():
        return command
    boxes = [(low, high), _intersect(c for c in bounds if not c.yields)]
    wanted, (lows, highs) = np.broadcast_to(wanted, command.shape), zip(*boxes, strict=True)
    lowers, uppers = (
        [np.concatenate([np.broadcast_to(b, command.shape), ends], axis=-1).clip(-_UNBOUNDED, _UNBOUNDED) for b in side]
        for side, ends in ((lows, least), (highs, most))
    )
    size, row_costs = len(weights), np.concatenate([np.full(c.low.shape[-1], c.cost) for c in coupled])
    costs = np.diag(weights) + rows.swapaxes(-1, -2) * row_costs @ rows
    slopes = -matvec(costs, wanted)
    firm = np.zeros(lowers[0].shape[-1], np.intc)
    soft = np.where(np.arange(len(firm)) < size, 0, _SOFT).astype(np.intc)
    for index in map(tuple, np.argwhere(broken)):
        problem = costs[index], slopes[index], np.ascontiguousarray(rows[index])
        # First with every constraint, then without those that yield, and last as near to the rows as can be.
        for box, sense in (0, firm), (1, firm), (1, soft):
            lower, upper = lowers[box][index], uppers[box][index]
            found, _, status, _ = daqp.solve(*problem, upper, lower, sense.copy(), primal_tol=_TOLERANCE)
            if status > 0:
                command[index] = found.clip(lower[:size], upper[:size])
                break
    return command


def _intersect(bounds: Iterable[Constraint]) -> tuple[Array, Array]:
    (low, high, *_), *rest = bounds
    for bound in rest:
        low, high = (np.minimum(np.maximum(end, low), high) for end in bound[:2])
    return low, high
