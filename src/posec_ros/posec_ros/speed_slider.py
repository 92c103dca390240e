"""A robot's speed slider. Below 100%, its controller takes longer over each target than we allow for."""

import math
import time

from std_msgs.msg import Float64

from posec_ros.node import SENSOR, PosecNode

_FULL = 95.0  # percent: the robot's own limits take a little off at times
_TIMEOUT = 1.0  # s


class SpeedSlider:
    def __init__(self, node: PosecNode) -> None:
        self._topic, self._percent, self._arrived = "", 0.0, -math.inf
        if node.settings.speed_scaling_topic and node.settings.driver != "sim":
            self._topic = node.resolve_topic_name(node.settings.speed_scaling_topic)
            node.create_subscription(Float64, self._topic, self._receive, SENSOR)

    def problem(self) -> str | None:
        if not self._topic:
            return None
        if time.monotonic() - self._arrived > _TIMEOUT:
            return f"{self._topic} is silent. Start the driver's broadcaster, or remove speed_scaling_topic"
        if self._percent >= _FULL:
            return None
        return (
            f"the robot runs at {self._percent:.0f}% of its speed. Play its program, set its speed slider to 100%, "
            "and use `speed` to go slowly"
        )

    def _receive(self, message: Float64) -> None:
        self._percent, self._arrived = message.data, time.monotonic()
