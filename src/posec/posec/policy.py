"""The calibrated policy, and calibration in a Gymnasium environment."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from posec.bundle import Bundle, load
from posec.calibration import Calibration
from posec.calibration.probing import Procedure
from posec.calibration.recorder import Recorder
from posec.calibration.stated import Stated
from posec.control.controller import Controller
from posec.control.mixture import Mixture
from posec.errors import CalibrationError, PosecError
from posec.model.robot import Robot
from posec.safety import SafetyFilter
from posec.safety.clearance import Space
from posec.schema import Array
from posec.sensing.joints import JointFilter, JointState, Time
from posec.sensing.poses import Sensed


class Policy:
    """Call it with an observation to get torques, or joint targets in position mode, that are inside the limits.

    It keeps the arm clear of itself and of `obstacles`, which are written as in a cell file.
    It holds no state, unless calibration found that the arm's velocities must be derived from its angles.
    """

    def __init__(
        self,
        bundle: Bundle,
        calibration: Calibration,
        speed: float = 1,
        obstacles: Mapping[str, Any] | Space | None = None,
    ) -> None:
        robot, calibration = bundle.robot, calibration.for_bundle(bundle)
        self.bundle, self.calibration, arm = bundle, calibration, calibration.arm(bundle)
        self.controller = Controller(robot, arm, Mixture(bundle, calibration.weights), speed)
        space = obstacles if isinstance(obstacles, Space) else Space(robot, obstacles)
        self.limits = SafetyFilter.within(space, arm, speed)
        self._unused = np.zeros(robot.layout.size, bool)
        self._unused[robot.layout.hand] = not robot.config.sensors.track_hand
        derived = calibration.samples and calibration.samples.velocities_derived
        self._joints, self._calls = JointFilter(robot, np.inf) if derived else None, 0

    def __call__(self, observation: ArrayLike) -> Array:
        """The hand's entries may be NaN, unless the bundle has `sensors.track_hand`."""
        robot = self.bundle.robot
        observation = _observation(robot, observation)
        usable = np.isfinite(observation) | self._unused
        if not usable.all():
            raise PosecError(f"the observation is not finite at {np.flatnonzero(~usable).tolist()}")
        angles, velocities = observation[robot.layout.angles], observation[robot.layout.velocities]
        if self._joints:
            self._calls += 1
            # A state that the filter doubts is the first of a new episode.
            accepted = self._joints.update(Time(*[self._calls * robot.period] * 2), 0, angles, velocities)
            velocities[:] = self._joints.state.velocities if accepted else 0
        return self.limits(self.controller(observation), angles, velocities).astype(np.float32)


def calibrate(
    bundle: Bundle | str | os.PathLike[str],
    env: Any,
    seed: int | None = None,
    *,
    tool_length: float | None = None,
    table_height: float | None = None,
    obstacles: Mapping[str, Any] | None = None,
) -> Policy:
    """Reset `env`, probe its arm, and return the policy for it. Reset `env` again before running that.

    With a `tool_length`, the marker may be anywhere on the hand, or the hand's entries may be NaN throughout.
    """
    bundle = load(bundle)
    robot = bundle.robot
    period = getattr(env.unwrapped, "dt", robot.period)
    if env.action_space.shape != robot.start.shape or not np.isclose(period, robot.period):
        raise PosecError(
            f"{bundle.name} gives actions of shape {robot.start.shape} every {robot.period:g} s, "
            f"but the environment takes {env.action_space.shape} every {period:g} s"
        )
    sensed = Sensed(robot)
    sensed.observation[:] = _observation(robot, env.reset(seed=seed)[0])
    stated = Stated.parse({"tool_length": tool_length, "table_height": table_height}, "calibrate")
    stated.check(robot)
    if stated.touches:
        raise PosecError("a touch is made by the ROS nodes. Here, give a length in metres")
    recorder, space, seen_hand = Recorder(bundle, 1, stated), Space(robot, obstacles), False

    def record() -> None:
        nonlocal seen_hand
        recorder.add_state(JointState(sensed.time, sensed.angles, sensed.velocities), sensed.time)
        for point in robot.layout.points:
            recorder.add_pose(sensed.time, sensed.time, sensed.position(point), point)
        seen_hand |= bool(np.isfinite(sensed.position("hand")).all())
        recorder.stated = stated.model_copy(update={"tracks_hand": seen_hand or tool_length is None})

    for move in Procedure(bundle, sensed, recorder, homes=False, space=space).moves():
        for step in move.steps:
            record()
            observation, _, terminated, _, info = env.step(step.command.astype(np.float32))
            if terminated or info.get("stop_reason"):
                reason = info.get("stop_reason") or "the environment ended the episode"
                raise CalibrationError("STOPPED", f"the probes were stopped: {reason}")
            sensed.observation[:], sensed.time = _observation(robot, observation), sensed.time + robot.period
        record()
    return Policy(bundle, Calibration.from_samples(bundle, recorder.recording()), obstacles=space)


def _observation(robot: Robot, values: ArrayLike) -> Array:
    observation, layout = np.array(values, float), robot.layout
    if observation.shape != (layout.size,):
        raise PosecError(
            f"an observation is {layout.size} numbers (joint angles, joint velocities, then the positions of "
            f"{', '.join(layout.points)}), but this one has shape {observation.shape}"
        )
    return observation
