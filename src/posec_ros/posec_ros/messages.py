"""Calibrations and times, to and from ROS."""

from collections.abc import Callable
from typing import Any

import numpy as np

from posec.calibration import Calibration
from posec.errors import PosecError
from posec_msgs import msg
from posec_ros.node import LATCHED, PosecNode

_PLAIN = ("bundle_id", "bundle_name", "pose_latency", "residual", "frame")


def seconds(stamp: Any) -> float:
    return stamp.sec + stamp.nanosec * 1e-9


def to_message(calibration: Calibration) -> msg.Calibration:
    return msg.Calibration(
        **calibration.model_dump(include={*_PLAIN, "weights"}),
        names=list(calibration.parameters),
        values=list(calibration.parameters.values()),
        uncertainties=[calibration.uncertainty[name] for name in calibration.parameters],
    )


def from_message(message: msg.Calibration) -> Calibration:
    plain = {key: getattr(message, key) for key in _PLAIN}
    named = {
        "parameters": dict(zip(message.names, message.values, strict=False)),
        "uncertainty": dict(zip(message.names, message.uncertainties, strict=False)),
    }
    return Calibration.parse(plain | named | {"weights": np.array(message.weights)}, "calibration")


def follow_calibration(node: PosecNode, on_change: Callable[[Calibration | None, str], object]) -> None:
    """`on_change` gets each calibration that suits the node's bundle, or None and the reason why there is none."""

    last = None

    def receive(message: msg.Calibration) -> None:
        nonlocal last
        # A calibration node that restarts publishes the saved calibration again.
        if message == last:
            return
        last = message
        try:
            if not message.weights:
                raise PosecError("the last calibration was withdrawn. Calibrate again")
            calibration = from_message(message)
            calibration.arm(node.bundle)
        except PosecError as error:
            on_change(None, str(error))
        else:
            on_change(calibration, "")

    node.create_subscription(msg.Calibration, "calibration", receive, LATCHED)
