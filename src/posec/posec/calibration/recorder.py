"""Making a recording from streams that each have their own rate and clock."""

import numpy as np

from posec.bundle import Bundle
from posec.calibration.recording import EVEN_TIMING, Recording
from posec.errors import CalibrationError
from posec.schema import Array
from posec.sensing.joints import JointState

MOST_POSES = 400
MOST_STATES = 2000
_STEADY_LAG = 0.03  # s by which the time from a stamp to its arrival may vary


class Recorder:
    """Keeps what it is given only while it is `on`. Times are control times, and stamps are the sender's."""

    def __init__(self, bundle: Bundle, speed: float) -> None:
        self._bundle, self._speed, self.on = bundle, speed, False
        self._states: list[list[float]] = []
        self._poses: list[list[float]] = []
        self._steps: list[float] = []
        self._commands: list[Array] = []

    def add_state(self, state: JointState, stamp: float) -> None:
        if self.on:
            self._states.append([state.time, stamp, *state.angles, *state.velocities])

    def add_pose(self, time: float, stamp: float, position: Array) -> None:
        if self.on:
            self._poses.append([time, stamp, *position])

    def add_step(self, time: float, command: Array | None) -> None:
        """The first one begins the recording, and one without a command is the end of the last probe."""
        self.on = True
        self._steps.append(time)
        self._commands += [] if command is None else [command]

    def recording(self) -> Recording:
        """The first state is the one at which the first probe went out."""
        if len(self._states) < 3 or len(self._poses) < 2:
            raise CalibrationError("NO_DATA", "too few joint states or hand poses came during the probes")
        joint_times, joints = _timed(np.array(self._states), MOST_STATES)
        pose_times, hands = _timed(np.array(self._poses), MOST_POSES)
        angles, velocities = np.split(joints, 2, axis=1)
        zero, arrivals = joint_times[0], [row[0] for row in self._states]
        unevenness = max(np.abs(gaps - np.median(gaps)).max() for gaps in map(np.diff, (arrivals, self._steps)))
        return Recording(
            joint_times=joint_times - zero,
            angles=angles,
            velocities=velocities,
            pose_times=pose_times - zero,
            hands=hands,
            speed=self._speed,
            even=bool(unevenness < EVEN_TIMING),
            joints=self._bundle.robot.joints,
            commands=np.array(self._commands),
            bundle_id=self._bundle.id,
        )


def _timed(rows: Array, most: int) -> tuple[Array, Array]:
    """Stamps are free of transport jitter. They are used, shifted to our clock, if they keep pace with it."""
    arrival, stamp = rows[:, 0], rows[:, 1]
    lag = arrival - stamp
    steady = (np.diff(stamp) >= 0).all() and np.ptp(np.quantile(lag, [0.1, 0.9])) < _STEADY_LAG
    times = stamp + np.quantile(lag, 0.1) if steady else arrival
    kept = np.unique(times, return_index=True)[1][:: -(-len(times) // most)]
    return times[kept], rows[kept, 2:]
