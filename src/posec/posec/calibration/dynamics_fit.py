"""In position mode: load, friction and the driver, fitted to how the joints of one arm followed its targets.

Over any stretch of time, the driver's mean torque moved the arm. That torque follows from the tracking error, so each
control step gives an equation for each joint, whenever it came and however slow it was.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from posec.calibration.recording import Recording
from posec.model.kinematics import Kinematics
from posec.model.robot import Robot
from posec.schema import Array

_SIMPSON = np.array([1, 4, 2, 4, 1]) / 12
_LONGEST_STEP = 1.6  # control periods. A longer pause is between two moves
_LEAST_STEPS = 10
_SLIDING = 0.01  # rad/s, above which friction has its full size
_ITERATIONS = 6
_LEAST_NOISE = 5e-5  # rad
_WILD = 3.0  # deviations
_ALIKE = 4.0  # steps whose errors count as one, since the model's own errors last
_TIMING = 0.002  # s that no fit resolves
_MASS_DOUBT = 0.05  # of each link, in the driver's torques
_INERTIA_DOUBT = 0.06  # of the model's inertia, which is all that gives the fitted torques their scale
_WEIGHT_DOUBT = 0.002  # of the arm's own mass, which a driver may fail to hold up
_GRAVITY_ROOM = 0.2  # by which the efforts may differ from the torques that hold the arm up
_GAINS = 200


class _Steps(NamedTuple):
    """Means (S, n) over each control step. `links` (S, n, n + 1) moves each link, and last a kilogram of payload.

    `weights` holds the same ones up, and `reach` (S, n) is what the payload would add if it lay at the tool's tip.
    """

    times: Array
    angles: Array
    moved: Array
    acceleration: Array
    sliding: Array
    sticking: np.ndarray
    links: Array
    weights: Array
    reach: Array


def fit_dynamics(robot: Robot, recording: Recording, arm: Array) -> tuple[Array, Array] | None:
    """The value and the deviation (P,) of each parameter that shows in the motion, and NaN for the others."""
    if recording.targets is None or recording.target_times is None:
        return None
    gaps = np.diff(recording.target_times, prepend=-np.inf, append=np.inf) < _LONGEST_STEP * robot.period
    unbroken = gaps[:-1] & gaps[1:]
    starts = recording.target_times[unbroken]
    if len(starts := starts[starts + robot.period < recording.joint_times[-1] + 1e-6]) < _LEAST_STEPS:
        return None
    steps = _steps(robot, recording, robot.chain.of(arm), starts)
    names, mean, spread = _prior(robot, _payload_from_efforts(recording, steps))
    values, deviations = _solve(robot, recording, steps, names, mean, spread)
    found = np.full((2, len(robot.family)), np.nan)
    for column in np.flatnonzero(robot.family.dynamic):
        parameter = robot.parameters[column]
        if (part := parameter.behaviour.changes) == "servo_gain":
            found[:, column] = _gain(values[0], deviations[0], parameter.low, parameter.high)
        elif part in names:
            index = names.index(part) + parameter.index
            found[:, column] = values[index], deviations[index]
        if part != "delay":
            unweighed = _WEIGHT_DOUBT * robot.chain.masses.sum() * (part == "payload")
            found[1, column] = math.hypot(found[1, column], _INERTIA_DOUBT * found[0, column], unweighed)
        else:
            usual = robot.config.control.command_delay
            found[:, column] = (
                found[0, column] - np.mean(usual),
                math.hypot(found[1, column], _TIMING + np.ptp(usual) / 3),
            )
    return found[0], found[1]


def _steps(robot: Robot, recording: Recording, kinematics: Kinematics, starts: Array) -> _Steps:
    times = starts[:, None] + np.linspace(0, robot.period, len(_SIMPSON))
    angles, velocities = (each.reshape(*times.shape, -1) for each in recording.joints_at(times.ravel()))
    # How each link's centre, the payload and the tool's tip move, (S, start or middle or end, n + 2, 3, n).
    slopes = kinematics.mass_jacobians(angles[:, ::2])
    speeds = (slopes[:, ::2] @ velocities[:, :: len(_SIMPSON) - 1, None, :, None])[..., 0]
    moving = np.einsum("sbij,sbi->sjb", slopes[:, 1], (speeds[:, 1] - speeds[:, 0]) / robot.period)
    holding = -np.einsum("sbij,i->sjb", slopes[:, 1], robot.gravity)
    masses, sliding = np.append(robot.chain.masses, 1), np.tanh(velocities / _SLIDING)
    return _Steps(
        times=times,
        angles=_SIMPSON @ angles,
        moved=angles[:, -1] - angles[:, 0],
        acceleration=(velocities[:, -1] - velocities[:, 0]) / robot.period,
        sliding=_SIMPSON @ sliding,
        sticking=np.abs(_SIMPSON @ sliding) < 0.95,
        links=moving[..., :-1] * masses,
        weights=holding[..., :-1] * masses,
        reach=holding[..., -1] - holding[..., -2],
    )


def _prior(robot: Robot, payload: tuple[float, float] | None) -> tuple[list[str], Array, Array]:
    """Each unknown's name, mean and deviation. Those that the family has are named as in `Effects`.

    The `compliance` is the inverse of the driver's gain, since a stiff servo shows only that it is near zero.
    """
    n, family = len(robot.joints), robot.family
    slopes = robot.chain.of(family.center).mass_jacobians(robot.start)[:n]
    rotors = np.maximum(robot.inertia - np.einsum("bij,b->j", slopes**2, robot.chain.masses), 0)
    priors: dict[str, Any] = {
        "compliance": [(0.7, 1)],
        "delay": [(0.04, 0.05)],
        "payload": [(0, 0.1)],
        "friction": [(1, 0.5)] * n,
        "mass": [(1, 0.01)] * n,
        "gain": [(1, 0.05)] * n,
        "rotor": np.column_stack([rotors, rotors / 2 + 1e-3]),
        "drag": np.column_stack([0.5 * rotors, rotors + 1e-3]),
        "reach": [(0, 0.05)],
        "rounding": [(0, 1e-3), (0, 1e-4)],
    }
    names = [name for name, rows in priors.items() for _ in rows]
    mean, spread = np.vstack(list(priors.values())).T.copy()
    for parameter in robot.parameters:
        if (part := parameter.behaviour.found_from == "motion" and parameter.behaviour.changes) in names:
            index = names.index(str(part)) + parameter.index
            mean[index], spread[index] = (parameter.low + parameter.high) / 2, 0.3 * (parameter.high - parameter.low)
    if payload:
        mean[names.index("payload")], spread[names.index("payload")] = payload
    return names, mean, spread


def _solve(
    robot: Robot, recording: Recording, steps: _Steps, names: list[str], mean: Array, spread: Array
) -> tuple[Array, Array]:
    """Gauss-Newton on the tracking error that is left, in radians."""
    stiffness, own = robot.gains[0], np.eye(len(robot.joints))
    parts = {name: np.equal(names, name) for name in names}
    friction = np.array(robot.friction) / robot.family.greatest.friction
    # The torque that one unit of each unknown takes. The driver holds up the model's own links unasked.
    loads = np.zeros((*steps.angles.shape, len(names)))
    loads[..., parts["payload"]] = (steps.links + steps.weights)[..., -1:]
    loads[..., parts["mass"]] = (steps.links + steps.weights)[..., :-1]
    loads[..., parts["friction"]] = (steps.sliding * friction)[..., None] * own
    loads[..., parts["rotor"]] = steps.acceleration[..., None] * own
    loads[..., parts["drag"]] = steps.moved[..., None] / robot.period * own
    loads[..., parts["reach"]] = steps.reach[..., None]
    # A servo with a loop of its own rounds the corners of its setpoint's path.
    rounding = np.stack([steps.acceleration, np.gradient(steps.acceleration, robot.period, axis=0)], -1)
    values, noise = mean.copy(), np.full(len(stiffness), 1e-3)
    for iteration in range(_ITERATIONS):
        compliance, delay = values[:2]
        give = 1 / (stiffness * values[parts["gain"]])
        torques = loads @ values - steps.weights[..., :-1].sum(-1)
        sooner, error, later = (_tracking_error(robot, recording, steps, delay + each) for each in (-2e-3, 0, 2e-3))
        left = error - compliance * give * torques - rounding @ values[parts["rounding"]]
        slopes = (compliance * give)[:, None] * loads
        slopes[..., 0], slopes[..., 1], slopes[..., parts["rounding"]] = (
            give * torques,
            (sooner - later) / 4e-3,
            rounding,
        )
        slopes[..., parts["gain"]] = -(compliance * give * torques / values[parts["gain"]])[..., None] * own
        # A joint that is at rest may be held by any part of its friction.
        held = steps.sticking * (compliance * give * friction * values[parts["friction"]]) ** 2
        if iteration:
            noise = np.maximum(np.sqrt(np.mean(left**2 * noise**2 / (noise**2 + held), 0)), _LEAST_NOISE)
        variance = noise**2 + held
        weights = 1 / _ALIKE / np.maximum(variance, (left / _WILD) ** 2 * (iteration > 0))
        rows, weighted = (each.reshape(-1, len(names)) * spread for each in (slopes, slopes * weights[..., None]))
        covariance = np.linalg.inv(weighted.T @ rows + np.eye(len(names)))
        values = values + spread * (covariance @ (weighted.T @ left.ravel() - (values - mean) / spread))
    return values, spread * np.sqrt(covariance.diagonal())


def _tracking_error(robot: Robot, recording: Recording, steps: _Steps, delay: float) -> Array:
    """The driver's mean torque in each step, over its stiffness."""
    assert recording.targets is not None
    assert recording.target_times is not None
    starts, targets = recording.target_times, recording.targets
    following, ramped = np.append(starts[1:], np.inf), starts + robot.period
    ends = np.minimum(ramped, following)
    anew = np.diff(starts, prepend=-np.inf)[:, None] >= _LONGEST_STEP * robot.period
    origins = np.where(anew, recording.joints_at(starts)[0], np.roll(targets, 1, axis=0))
    knots, path = np.column_stack([starts, ends]).ravel(), np.stack([origins, targets], 1).reshape(2 * len(starts), -1)
    setpoints = np.stack([np.interp(steps.times - delay, knots, joint) for joint in path.T], -1)
    change = setpoints[:, -1] - setpoints[:, 0] - steps.moved
    return _SIMPSON @ setpoints - steps.angles + robot.gains[1] / robot.gains[0] * change / robot.period


def _payload_from_efforts(recording: Recording, steps: _Steps) -> tuple[float, float] | None:
    """Its value and deviation. Efforts count only if they hold the arm up, which shows that they are torques."""
    if recording.efforts is None:
        return None
    efforts = np.stack([np.interp(steps.times, recording.joint_times, joint) for joint in recording.efforts.T], -1)
    efforts, own, needed = _SIMPSON @ efforts, np.eye(efforts.shape[-1]), steps.links + steps.weights
    model = needed[..., :-1].sum(-1)
    if not abs((efforts * model).sum() / ((model**2).sum() + 1e-9) - 1) < _GRAVITY_ROOM:
        return None
    # Each joint has a friction, a rotor, a drag and an offset of its own, which need not be those behind its servo.
    each = [steps.sliding, steps.acceleration, steps.moved, np.ones_like(model)]
    slopes = np.concatenate(
        [needed[..., -1:], 0.05 * steps.reach[..., None], _MASS_DOUBT * needed[..., :-1]]
        + [np.abs(model).max() / 20 * part[..., None] * own for part in each],
        axis=-1,
    )
    noise, left = np.ones(len(own)), efforts - model
    for _ in range(3):
        rows = (slopes / noise[:, None]).reshape(left.size, -1)
        covariance = np.linalg.inv(rows.T @ rows / _ALIKE + np.eye(rows.shape[1]))
        values = covariance @ rows.T @ (left / noise).ravel() / _ALIKE
        noise = np.sqrt(((left - slopes @ values) ** 2).mean(0)) + 1e-3
    return float(values[0]), float(np.sqrt(covariance[0, 0]))


def _gain(compliance: float, deviation: float, low: float, high: float) -> tuple[float, float]:
    """The mean and the deviation of the gain, if it was as likely to be halved as doubled."""
    gains = np.geomspace(low / 4, high * 1.25, _GAINS)
    misfit = ((1 / gains - compliance) / np.hypot(deviation, 0.02 * compliance)) ** 2
    chances = np.exp((misfit.min() - misfit) / 2)
    mean = np.average(gains, weights=chances)
    return mean, np.sqrt(np.average((gains - mean) ** 2, weights=chances))
