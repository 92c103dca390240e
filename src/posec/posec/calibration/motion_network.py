"""In effort mode: masses, friction, damping, gains and delay, which a network reads from the joints' motion."""

import numpy as np

from posec.bundle import Bundle
from posec.bundle.manifest import ESTIMATOR_FILE
from posec.calibration.recording import EVEN_TIMING, Recording
from posec.control.modes import mode_of
from posec.model.robot import Robot
from posec.schema import Array

_LOG_DEVIATIONS = (-7, 1)


def needs_network(robot: Robot) -> bool:
    return bool(mode_of(robot).sends == "torques" and robot.family.dynamic.any())


def has_probes_of(bundle: Bundle, recording: Recording) -> bool:
    """Whether the recording was made with the same probes as this bundle's."""
    if recording.commands is None:
        return recording.bundle_id in (None, bundle.id)
    own = mode_of(bundle.robot).probe_commands(np.array(bundle.manifest.probes), recording.speed)
    return own.shape == recording.commands.shape and np.allclose(own, recording.commands, atol=1e-6)


def why_only_geometry(bundle: Bundle, recording: Recording) -> str | None:
    """The network has only seen its own probes, at full speed and on time, and would misread any others."""
    if not needs_network(bundle.robot):
        return None
    if recording.speed < 1:
        return "The probes were slowed, so only geometry was measured: calibrate again at a speed of 1"
    if not has_probes_of(bundle, recording):
        return "The probes were another bundle's, so only geometry was measured: calibrate again for the rest"
    if not recording.even:
        return (
            "The timing was uneven, so only geometry was measured: "
            "try again with less else running, and joint states at 100 Hz or more"
        )
    if recording.velocities_derived and np.diff(recording.joint_times).max() > 2 * EVEN_TIMING:
        return "The velocities had to be derived from sparse angles, so only geometry was measured"
    return None


def motion_features(robot: Robot, recording: Recording, geometry: Array) -> Array:
    """The network's input: the joints at each control step of the probes, and the fitted lengths."""
    probes = robot.config.probes
    angles, velocities = recording.joints_at(np.arange(probes.count * robot.steps(probes.duration) + 1) * robot.period)
    flat = (*geometry.shape[:-1], -1)
    lengths = geometry[..., robot.family.geometric & robot.family.physical]
    return np.concatenate([angles.reshape(flat), velocities.reshape(flat), lengths], axis=-1, dtype=np.float32)


def read_dynamics(bundle: Bundle, recording: Recording, geometry: Array) -> tuple[Array, Array]:
    """The mean and the deviation of each parameter that is not geometric, in unit coordinates."""
    features = motion_features(bundle.robot, recording, geometry)
    output = bundle.session(ESTIMATOR_FILE).run(None, {"features": features.reshape(-1, features.shape[-1])})[0]
    mean, log_deviation = np.split(output.reshape(*features.shape[:-1], -1), 2, axis=-1)
    return mean, np.exp(log_deviation.clip(*_LOG_DEVIATIONS))
