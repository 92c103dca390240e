"""The command that is nearest to a wanted one, among those that meet a list of constraints."""

from collections.abc import Iterable, Sequence

import daqp
import numpy as np

from posec.model.kinematics import matvec
from posec.safety.limits import Constraint
from posec.schema import Array

_FIRM, _SOFT = 0, 8  # DAQP's marks for a constraint that must be met, and one that is met as nearly as it can be
_UNBOUNDED = 1e30  # DAQP's infinity
_TOLERANCE = 1e-9
_MOST_SOFT = 100  # rows: each takes an iteration, and a thousand would hold the guard up for a second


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
    excess = np.maximum(least - values, values - most)
    if not (broken := (excess > _TOLERANCE).any(-1)).any():
        return command
    size, costs = len(weights), np.diag(weights) + np.zeros((*command.shape, 1))
    for each in coupled:
        if each.cost and each.rows is not None:
            costs = costs + each.rows.swapaxes(-1, -2) * each.cost @ each.rows
    slopes, boxes = -matvec(costs, wanted), [(low, high), _intersect(c for c in bounds if not c.yields)]
    # The arms of a batch share a number of rows, and many of one arm's may be empty.
    real = np.concatenate([np.ones(command.shape, bool), np.isfinite(least) | np.isfinite(most)], axis=-1)
    lowers, uppers = (
        [np.concatenate([end + 0 * command, ends], axis=-1).clip(-_UNBOUNDED, _UNBOUNDED) for end in side]
        for side, ends in zip(zip(*boxes, strict=True), (least, most), strict=True)
    )
    for index in map(tuple, np.argwhere(broken).tolist()):
        kept = real[index]
        # First with every constraint, then without those that yield, and last as near to the worst rows as can be.
        for box, row_sense in (0, _FIRM), (1, _FIRM), (1, _SOFT):
            if row_sense == _SOFT:
                kept[size + np.argsort(excess[index])[:-_MOST_SOFT]] = False
            problem = costs[index], slopes[index], rows[index][kept[size:]]
            lower, upper = lowers[box][index][kept], uppers[box][index][kept]
            sense = np.zeros(len(lower), np.intc)
            sense[size:] = row_sense
            found, _, status, _ = daqp.solve(*problem, upper, lower, sense, primal_tol=_TOLERANCE)
            if status > 0:
                command[index] = found.clip(lower[:size], upper[:size])
                break
    return command


def _intersect(bounds: Iterable[Constraint]) -> tuple[Array, Array]:
    (low, high, *_), *rest = bounds
    for bound in rest:
        low, high = (np.minimum(np.maximum(end, low), high) for end in bound[:2])
    return low, high
