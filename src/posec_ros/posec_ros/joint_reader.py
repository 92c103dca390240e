"""A driver's joint states, in the bundle's order."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState

from posec.motion import Sensed
from posec_ros.node import LINGER, SENSOR, PosecNode

_JUMP = 0.25  # s
_DIFFERENCE_TIME = 0.008  # s


def seconds(stamp: Any) -> float:
    return stamp.sec + stamp.nanosec * 1e-9


class JointReader:
    """Keeps the joints of `sensed` up to date, and calls `on_state` each time that all of them have been heard.

    Freshness is judged by arrival on the steady clock, since stamps may be zero or from another computer's clock.
    """

    def __init__(self, node: PosecNode, on_state: Callable[[], object]) -> None:
        self._node, self._on_state, robot = node, on_state, node.robot
        self.names = node.settings.joint_names
        self.sensed = Sensed(np.full(robot.layout.size, np.nan))
        self.angles = self.sensed.observation[robot.layout.angles]
        self.velocities = self.sensed.observation[robot.layout.velocities]
        self.arrived, self.stamp, self.jumps, self.count = -np.inf, 0.0, 0, 0
        self._incoming = np.zeros((2, len(self.names)))
        self._heard = np.zeros(len(self.names), bool)
        self._offered: dict[tuple[str, ...], tuple[np.ndarray, np.ndarray]] = {}
        self._earlier = (-np.inf, np.zeros(len(self.names)))
        self._wraps = [i for i, link in enumerate(robot.links[:-1]) if link.range is None and not link.slides]
        self._flaw = ""
        self.topic = node.resolve_topic_name(node.settings.joint_states_topic)
        self._subscription = None
        self.listen(True)

    def listen(self, on: bool) -> None:
        if on and not self._subscription:
            self._subscription = self._node.create_subscription(
                JointState, self._node.settings.joint_states_topic, self._receive, SENSOR
            )
        elif self._subscription and not on:
            self._node.destroy_subscription(self._subscription)
            self._subscription, self._heard[:] = None, False

    def problem(self) -> str | None:
        """Why the joint state cannot be used now, if it cannot."""
        if time.monotonic() - self.arrived < self._node.settings.state_timeout:
            return None
        if not self._offered:
            return f"{self.topic} is silent"
        offered = {name for names in self._offered for name in names}
        if missing := [name for name in self.names if name not in offered]:
            return f"{self.topic} lacks {', '.join(missing)}. It has {', '.join(sorted(offered))}"
        if self._flaw:
            return f"{self.topic} {self._flaw}"
        lost = [name for name, heard in zip(self.names, self._heard, strict=True) if not heard]
        return f"{self.topic} fell silent" + (f" on {', '.join(lost)}" if self._heard.any() else "")

    def _receive(self, message: JointState) -> None:
        names = tuple(message.name)
        if names not in self._offered:
            pairs = [(names.index(name), ours) for ours, name in enumerate(self.names) if name in names]
            self._offered[names] = tuple(np.array(pairs, int).reshape(-1, 2).T)  # type: ignore[assignment]
        theirs, ours = self._offered[names]
        if not len(ours) or len(message.position) != len(names):
            return
        self._incoming[0, ours] = np.frombuffer(message.position)[theirs]
        self._incoming[1, ours] = (
            np.frombuffer(message.velocity)[theirs] if len(message.velocity) == len(names) else np.nan
        )
        self._heard[ours] = True
        if self._heard.all():
            self._heard[:] = False
            self._accept(seconds(message.header.stamp))

    def _accept(self, stamp: float) -> None:
        (angles, velocities), now = self._incoming, self._node.now()
        finite = np.isfinite(self._incoming.sum(1))
        if not finite[0]:
            self._flaw = f"has no finite position for {self.names[np.isfinite(angles).argmin()]}"
            return
        if stamp and stamp == self.stamp and (angles == self.angles).all():
            self._flaw = "repeats an old state"
            return
        if 0 < stamp < self.stamp - _JUMP or now < self.sensed.time:
            self.jumps += 1
        if self._wraps:
            # Some drivers wrap a continuous joint to ±π. Idle nodes last heard different angles, and must agree.
            near = (self.angles if time.monotonic() - self.arrived < LINGER else self._node.robot.start)[self._wraps]
            angles[self._wraps] = near + (angles[self._wraps] - near + np.pi) % (2 * np.pi) - np.pi
        self._differentiate(angles, stamp if stamp > self.stamp else now)
        if finite[1]:
            self.velocities[:] = velocities
        self.angles[:] = angles
        if 0 < now - self.sensed.time < self._node.settings.state_timeout:
            self.sensed.interval += 0.05 * (now - self.sensed.time - self.sensed.interval)
        self.sensed.time, self.stamp, self.arrived, self._flaw = now, stamp, time.monotonic(), ""
        self.count += 1
        self._on_state()

    def _differentiate(self, angles: np.ndarray, when: float) -> None:
        then, before = self._earlier
        if not 0 <= when - then < _DIFFERENCE_TIME:
            self.velocities[:] = (angles - before) / (when - then) if 0 < when - then < 1 else 0
            self._earlier = when, angles.copy()
