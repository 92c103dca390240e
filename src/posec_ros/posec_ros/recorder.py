"""Collecting `Samples` from streams that each have their own rate and clock."""

import numpy as np

from posec.errors import CalibrationError
from posec.samples import Samples
from posec.schema import Array

MOST_POSES = 400
MOST_STATES = 2000
_MOST_UNEVEN = 0.012  # s


class Recorder:
    """Each row is the time of arrival, the sender's stamp, and the values. `steps` are the commands' times."""

    def __init__(self) -> None:
        self.states: list[list[float]] = []
        self.poses: list[list[float]] = []
        self.steps: list[float] = []

    def samples(self, speed: float) -> Samples:
        """The first state is the one at which the first probe went out."""
        if len(self.states) < 2 or len(self.poses) < 2:
            raise CalibrationError("NO_DATA", "too few joint states or hand poses came during the probes")
        joint_times, joints = _timed(np.array(self.states), MOST_STATES)
        pose_times, hands = _timed(np.array(self.poses), MOST_POSES)
        angles, velocities = np.split(joints, 2, axis=1)
        zero, arrivals = joint_times[0], [row[0] for row in self.states]
        unevenness = max(np.abs(gaps - np.median(gaps)).max() for gaps in map(np.diff, (arrivals, self.steps)))
        return Samples(
            joint_times=joint_times - zero,
            angles=angles,
            velocities=velocities,
            pose_times=pose_times - zero,
            hands=hands,
            speed=speed,
            even=bool(unevenness < _MOST_UNEVEN),
        )


def _timed(rows: Array, most: int) -> tuple[Array, Array]:
    """Stamps are free of transport jitter. They are used, shifted to our clock, if they keep pace with it."""
    arrival, stamp = rows[:, 0], rows[:, 1]
    lag = arrival - stamp
    steady = (np.diff(stamp) >= 0).all() and np.ptp(np.quantile(lag, [0.1, 0.9])) < 0.03
    times = stamp + np.quantile(lag, 0.1) if steady else arrival
    kept = np.unique(times, return_index=True)[1][:: -(-len(times) // most)]
    return times[kept], rows[kept, 2:]
