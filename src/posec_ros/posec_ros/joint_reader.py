"""A driver's joint states, in the bundle's order."""

from collections.abc import Callable

import numpy as np
from sensor_msgs.msg import JointState

from posec.sensing.joints import JointFilter
from posec.sensing.poses import Sensed
from posec_ros.messages import seconds
from posec_ros.node import SENSOR, PosecNode


class JointReader:
    """Passes each whole state through `filter`. If that takes it, `sensed` gets it, and `on_state` is called."""

    def __init__(self, node: PosecNode, on_state: Callable[[], object]) -> None:
        self._node, self._on_state, settings = node, on_state, node.settings
        self.topic, self._names = node.resolve_topic_name(settings.joint_states_topic), settings.joint_names
        self.filter, self.sensed = JointFilter(node.robot, settings.state_timeout, self.topic), Sensed(node.robot)
        self._incoming = np.zeros((3, len(self._names)))
        self._heard = np.zeros(len(self._names), bool)
        self._offered: dict[tuple[str, ...], np.ndarray] = {}
        self._subscription = None

    def listen(self, on: bool) -> None:
        """Readers start deaf. Fast DDS can crash if a subscription ends while its publisher is being discovered."""
        if on and not self._subscription:
            self._subscription = self._node.create_subscription(
                JointState, self._node.settings.joint_states_topic, self._receive, SENSOR
            )
        elif self._subscription and not on:
            self._node.destroy_subscription(self._subscription)
            self._subscription, self._heard[:] = None, False

    def _receive(self, message: JointState) -> None:
        if (names := tuple(message.name)) not in self._offered:
            self._learn(names)
        theirs, ours = self._offered[names]
        if not len(ours) or len(message.position) != len(names):
            return
        if self._heard[ours].all() and not self._missing():
            self.filter.flaw = f"fell silent on {', '.join(np.compress(~self._heard, self._names))}"
        efforts = message.effort if self._node.settings.efforts else b""
        for row, values in zip(self._incoming, (message.position, message.velocity, efforts), strict=True):
            row[ours] = np.frombuffer(values)[theirs] if len(values) == len(names) else np.nan
        self._heard[ours] = True
        if self._heard.all():
            self._heard[:] = False
            if self.filter.update(self._node.time(), seconds(message.header.stamp), *self._incoming[:2]):
                self.sensed.take_joints(self.filter.state)
                self.sensed.efforts[:] = self._incoming[2]
                self._on_state()

    def _learn(self, names: tuple[str, ...]) -> None:
        pairs = [(names.index(name), ours) for ours, name in enumerate(self._names) if name in names]
        self._offered[names] = np.array(pairs, int).reshape(-1, 2).T
        if missing := self._missing():
            self.filter.flaw = f"lacks {', '.join(missing)}. It has {', '.join(sorted(set().union(*self._offered)))}"

    def _missing(self) -> list[str]:
        return [name for name in self._names if not any(name in names for names in self._offered)]
