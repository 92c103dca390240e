"""How an arm is mounted, and which tables it could work on."""

from itertools import product
from typing import NamedTuple

import numpy as np

from posec.model.kinematics import length
from posec.model.solids import Solids
from posec.schema import Array
from posec_sim.init_config.placement import Placer

# Shares of the arm's reach.
_BELOW_CEILING, _BELOW_SHOULDER = 0.75, 0.6  # from a mount to the table
_HANGING = 0.05  # by which the arm is below its mount on average
_OFF_THE_FLOOR = 0.5  # from which a mount that faces sideways is on a wall or a torso
_RISES = (0.15, -0.15, 0.3, -0.3, -0.45)  # from the usual table to the others that are tried
_LEGS = 0.1  # from the ground to the lowest table, for an arm that is carried above it
_AT_HAND = (0.3, 0.7)  # from the first joint: the ring in which a top of the model may be a table
_NEAR = 0.3  # by which such a top may be below the usual table, or above the mount
_LEAST_TOP = 0.1  # of the ring, which a table fills
_LEVEL = 0.7  # cosine, below which a first joint's axis lies sideways
_FLUSH = 0.003  # m, within which two tops are one


class Mount(NamedTuple):
    """`floor` is the usual height of the table."""

    height: float
    floor: float
    hangs: bool
    remark: str


class Table(NamedTuple):
    """One that the model has is made of its `solids`. Any other is taken to be as large as is needed."""

    height: float
    solids: Solids | None = None

    def covers(self, places: Array) -> np.ndarray:
        """Which of `places` (k, 2 or 3) it lies under."""
        if self.solids is None:
            return np.ones(len(places), bool)
        just_below = np.column_stack([places[:, :2], np.full(len(places), self.height - _FLUSH)])
        return self.solids.distances(just_below).min(0) <= 0


def find_mount(placer: Placer, link: str, height: float) -> Mount:
    size, kinematics = placer.size, placer.kinematics
    heights = [frame[:, 2, 3] for frame in kinematics.frames(placer.poses)[1:]]
    upright = abs(kinematics.origins[0, 2, :3] @ kinematics.chain.axes[0]) > _LEVEL
    raised = height > _OFF_THE_FLOOR * size
    if np.mean(heights) < height - _HANGING * size and np.mean(heights[0]) < height:
        floor, how = height - _BELOW_CEILING * size, "hangs from"
    elif raised and not upright:
        floor, how = height - _BELOW_SHOULDER * size, "reaches sideways from"
    else:
        return Mount(height, height, False, f"The arm stands on {link}, at a height of {height + 0:.3f} m.")
    remark = f"The arm {how} {link}, at a height of {height:.3f} m, so it works below that."
    return Mount(height, max(floor, 0) if raised else floor, how == "hangs from", remark)


def own_tables(placer: Placer, mount: Mount) -> list[Table]:
    """The level tops of the rest of the model that lie within the arm's reach, from the highest down."""
    shapes, size = list(placer.draft.config.arm.surroundings.values()), placer.size
    steps = np.array(list(product(np.linspace(-_AT_HAND[1], _AT_HAND[1], 29), repeat=2)))
    ring = placer.base[:2] + size * steps[(length(steps) > _AT_HAND[0]) & (length(steps) < _AT_HAND[1])]
    tops, tables = Solids(shapes).tops(), list[Table]()
    near = (tops > mount.floor - _NEAR * size) & (tops < mount.height + _NEAR * size * (not mount.hangs))
    for top in np.sort(tops[near])[::-1]:
        table = Table(top, Solids(shapes[index] for index in np.flatnonzero(np.abs(tops - top) < _FLUSH)))
        if table.covers(ring).mean() > _LEAST_TOP and not (tables and tables[-1].height - top < _FLUSH):
            tables.append(table)
    return tables


def free_tables(placer: Placer, mount: Mount) -> list[Table]:
    """The usual one first. Only an arm on a torso or a pedestal has room for a lower one."""
    solids = Solids(placer.draft.config.arm.surroundings.values())
    ground = (2 * solids.centers[:, 2] - solids.tops()).min(initial=np.inf)
    lowest = min(ground + _LEGS * placer.size, mount.height) if ground < mount.floor else mount.floor
    heights = mount.floor + placer.size * np.array([0, *_RISES])
    return [Table(height) for height in heights[heights >= lowest]]
