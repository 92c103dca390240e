"""Making a recording from streams that each have their own rate and clock."""

import numpy as np

from posec.bundle import Bundle
from posec.calibration.recording import EVEN_TIMING, Detour, Recording, sent_fields
from posec.calibration.stated import Stated
from posec.errors import CalibrationError
from posec.schema import Array
from posec.sensing.joints import JointState

MOST_POSES = 600
MOST_STATES = 4000  # enough to show a ripple within each step of slowed probes
_STEADY_LAG = 0.03  # s by which the time from a stamp to its arrival may vary


class Recorder:
    """Keeps what it is given only while it is `on`. Times are control times, and stamps are the sender's.

    `frame` is the one that the poses are in, and `touch` holds the angles at which the tool met the table.
    """

    def __init__(self, bundle: Bundle, speed: float, stated: Stated | None = None) -> None:
        self._bundle, self.speed, self.stated, self.on = bundle, speed, stated or Stated(), False
        self.frame = ""
        self.touch: Array | None = None
        self.detour: Detour | None = None
        self._states: list[list[float]] = []
        self._poses: dict[str, list[list[float]]] = {"hand": [], "object": [], "goal": []}
        self._probe_times: list[float] = []
        self._commands: list[Array] = []
        self._sent: list[list[float]] = []

    def add_state(self, state: JointState, stamp: float, efforts: Array | None = None) -> None:
        if self.on and not (self._states and state.time == self._states[-1][0] and stamp == self._states[-1][1]):
            efforts = np.nan * state.angles if efforts is None else efforts
            self._states.append([state.time, stamp, *state.angles, *state.velocities, *efforts])

    def add_pose(self, time: float, stamp: float, position: Array, point: str = "hand") -> None:
        if self.on and np.isfinite(position).all():
            self._poses[point].append([time, stamp, *position])

    def add_step(self, time: float, probe: Array | None, sent: Array) -> None:
        """The first one begins the recording. `probe` is the bundle's own command, and `sent` what the driver got."""
        self.on = True
        if probe is not None:
            self._probe_times.append(time)
            self._commands.append(probe)
        self._sent.append([time, *sent])

    def add_end(self, time: float) -> None:
        """The end of the last probe."""
        self._probe_times.append(time)

    def object(self) -> Array:
        """Where it was last seen, or NaN."""
        return np.array(self._poses["object"][-1][2:]) if self._poses["object"] else np.full(3, np.nan)

    def recording(self) -> Recording:
        """The first state is the one at which the first probe went out."""
        if len(self._states) < 3 or (self.stated.tracks_hand and len(self._poses["hand"]) < 2):
            raise CalibrationError("NO_DATA", "too few joint states or hand poses came during the probes")
        joint_times, joints = _timed(np.array(self._states), MOST_STATES)
        pose_times, hands = np.zeros(0), np.zeros((0, 3))
        if self.stated.tracks_hand:
            pose_times, hands = _timed(np.array(self._poses["hand"]), MOST_POSES)
        seen = self._poses["object"]
        object_times, objects = _timed(np.array(seen), MOST_POSES) if len(seen) > 1 else (None, None)
        angles, velocities, efforts = np.split(joints, 3, axis=1)
        zero, arrivals, sent = joint_times[0], [row[0] for row in self._states], np.array(self._sent)
        unevenness = max(np.abs(gaps - np.median(gaps)).max() for gaps in map(np.diff, (arrivals, self._probe_times)))
        return Recording(
            joint_times=joint_times - zero,
            angles=angles,
            velocities=velocities,
            pose_times=pose_times - zero,
            hands=hands,
            speed=self.speed,
            even=bool(unevenness < EVEN_TIMING),
            joints=self._bundle.robot.joints,
            commands=np.array(self._commands),
            bundle_id=self._bundle.id,
            frame=self.frame,
            efforts=efforts if np.isfinite(efforts).all() else None,
            scene=self._scene(),
            object_times=None if object_times is None else object_times - zero,
            objects=objects,
            touch=self.touch,
            detour=self.detour,
            stated=self.stated,
            **sent_fields(self._bundle.robot, sent[:, 0] - zero, sent[:, 1:]),
        )

    def _scene(self) -> Array | None:
        """A goal that is stated was not seen, and the object stands in for it."""
        thing, goal = self._poses["object"], self._poses["goal" if self.stated.goal_height is None else "object"]
        return np.array([np.median(rows, axis=0)[2:] for rows in (thing, goal)]) if thing and goal else None


def _timed(rows: Array, most: int) -> tuple[Array, Array]:
    """Stamps are free of transport jitter. They are used, shifted to our clock, if they keep pace with it."""
    arrival, stamp = rows[:, 0], rows[:, 1]
    lag = arrival - stamp
    steady = (np.diff(stamp) >= 0).all() and np.ptp(np.quantile(lag, [0.1, 0.9])) < _STEADY_LAG
    times = stamp + np.quantile(lag, 0.1) if steady else arrival
    kept = np.unique(times, return_index=True)[1][:: -(-len(times) // most)]
    return times[kept], rows[kept, 2:]
