"""Masses, load, friction, damping and the driver, fitted to how the joints of one arm followed what it was sent.

Over any stretch of time, the driver's mean torque moved the arm. That torque was sent, or follows from the tracking
error, so each control step gives an equation for each joint, whenever it came and however slow it was.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from posec.bundle import Bundle
from posec.calibration.drivers import Driver, possible_drivers
from posec.calibration.inertia import Inertia, read_inertia
from posec.calibration.motion_steps import SIMPSON, Steps, measure_steps, step_starts
from posec.calibration.recording import Recording
from posec.calibration.step_noise import ALIKE, UNKNOWN, StepNoise
from posec.model.parameters import Mass, Parameter
from posec.model.robot import Robot
from posec.schema import Array

_LEAST_STEPS = 10
_ITERATIONS = 7
_SETTLING = 3  # iterations before what is left counts as noise
_NUDGE = 2e-3  # s
_WILD = 3.0  # deviations
_TIMING = 0.002  # s that no fit resolves
_MASS_DOUBT = 0.05  # of each link, in the driver's torques
_INERTIA_DOUBT = 0.06  # of the model's inertia, which is all that gives the fitted torques their scale
_WEIGHT_DOUBT = 0.002  # of the arm's own mass, which a driver may fail to hold up
_GRAVITY_ROOM = 0.2  # by which the efforts may differ from the torques that hold the arm up
_GAINS = 200


class _Unknowns(NamedTuple):
    """Each one's name, value and deviation. Those that a family may have are named as in `Effects`.

    `servo_gain` and `gain` hold the inverse, in which the fit is linear: a stiff servo shows only that it is near zero.
    """

    names: np.ndarray
    values: Array
    deviations: Array

    def place(self, name: str, index: int = 0) -> int:
        return int(np.flatnonzero(self.names == name)[index])


class _Fit(NamedTuple):
    """`cost` is minus the logarithm of how likely the motion is behind this `driver`."""

    unknowns: _Unknowns
    driver: Driver
    cost: float


def fit_dynamics(bundle: Bundle, recording: Recording, arm: Array) -> tuple[Array, Array] | None:
    """The value and the deviation of each of the family's dynamic parameters, if the recording shows them."""
    robot = bundle.robot
    if len(starts := step_starts(robot, recording)) < _LEAST_STEPS:
        return None
    kinematics = robot.chain.of(arm)
    inertia = read_inertia(bundle, kinematics)
    steps = measure_steps(robot, recording, kinematics, inertia, starts)
    prior = _prior(robot, inertia, recording, steps)
    loads = _loads(robot, inertia, steps, prior.names)
    fits = [_solve(robot, inertia, steps, loads, driver, prior) for driver in possible_drivers(robot, recording, steps)]
    best = min(fits, key=lambda fit: fit.cost)
    values, deviations = np.transpose([_reported(robot, each, best) for each in _dynamic(robot)])
    return values, deviations


def _dynamic(robot: Robot) -> list[Parameter]:
    return [parameter for parameter, dynamic in zip(robot.parameters, robot.family.dynamic, strict=True) if dynamic]


def _reported(robot: Robot, parameter: Parameter, fit: _Fit) -> tuple[float, float]:
    """Its value, and a deviation that includes what the fit cannot see."""
    part = parameter.behaviour.changes
    place = fit.unknowns.place(part, parameter.index)
    value, deviation = fit.unknowns.values[place], fit.unknowns.deviations[place]
    if part == "delay":
        usual = robot.config.control.command_delay
        return value - np.mean(usual), math.hypot(
            deviation, _TIMING + np.ptp(usual) / 3, fit.driver.delay_doubt * value
        )
    if part in ("gain", "servo_gain"):
        value, deviation = _gain(value, deviation, parameter.low, parameter.high)
    unweighed = _WEIGHT_DOUBT * robot.chain.masses.sum() * (part == "payload")
    return value, math.hypot(deviation, _INERTIA_DOUBT * value, unweighed)


def _prior(robot: Robot, inertia: Inertia, recording: Recording, steps: Steps) -> _Unknowns:
    """What the family leaves out may differ from the model too, if only a little."""
    n, rotors, servo = len(robot.joints), inertia.rotors, recording.torques is None
    priors: dict[str, Any] = {
        "servo_gain": [(0.7, 1) if servo else (1, 0)],
        "delay": [(0.04, 0.05) if servo else (np.mean(robot.config.control.command_delay), 0.01)],
        "payload": [(0, 0.1)],
        "friction": [(1, 0.5)] * n,
        "mass": [(1, 0.01)] * n,
        "gain": [(1, 0.05)] * n,
        "damping": [(1, 0)] * n,
        "rotor": np.column_stack([rotors, rotors / 2 + 1e-3]),
        "drag": np.column_stack([0 * rotors, rotors + 1e-3]),
        "reach": [(0, 0.05)],
        "rounding": [(0, 1e-3 * servo), (0, 1e-4 * servo)],
    }
    names = np.array([name for name, rows in priors.items() for _ in rows])
    prior = _Unknowns(names, *np.vstack(list(priors.values())).T.copy())
    for parameter in _dynamic(robot):
        if (part := parameter.behaviour.changes) == "servo_gain":
            continue
        ends = np.array([parameter.low, parameter.high]) ** (-1 if part == "gain" else 1)
        place = prior.place(part, parameter.index)
        prior.values[place], prior.deviations[place] = ends.mean(), 0.3 * np.ptp(ends)
        # The motion hardly tells these pairs apart, so the family's parameter stands for both.
        if twin := {"gain": "rotor", "damping": "drag"}.get(part):
            prior.deviations[prior.place(twin, parameter.index)] = 0
    if servo and (payload := _payload_from_efforts(recording, steps)):
        prior.values[prior.place("payload")], prior.deviations[prior.place("payload")] = payload
    return prior


def _loads(robot: Robot, inertia: Inertia, steps: Steps, names: np.ndarray) -> Array:
    """The torque (S, n, U) that one unit of each unknown takes."""
    own, bodies = np.eye(len(robot.joints)), steps.links + steps.weights
    loads = np.zeros((*steps.angles.shape, len(names)))
    loads[..., names == "payload"], loads[..., names == "mass"] = bodies[..., -1:], bodies[..., :-1]
    loads[..., names == "reach"] = steps.reach[..., None]
    loads[..., names == "friction"] = (steps.sliding * inertia.friction)[..., None] * own
    loads[..., names == "rotor"] = steps.acceleration[..., None] * own
    loads[..., names == "drag"] = steps.moved[..., None] / robot.period * own
    loads[..., names == "damping"] = loads[..., names == "drag"] * inertia.damping
    # The payload stands for all extra weight that is like it, unless the family has a link's mass for that.
    doubted = np.isin(names, ["mass", "reach"])
    doubted[[np.flatnonzero(names == "mass")[p.index] for p in robot.parameters if isinstance(p.behaviour, Mass)]] = (
        False
    )
    payload = steps.weights[..., -1]
    like = np.tensordot(payload, loads, 2) * doubted / ((payload**2).sum() + 1e-9)
    return loads - bodies[..., -1:] * like


def _solve(robot: Robot, inertia: Inertia, steps: Steps, loads: Array, driver: Driver, prior: _Unknowns) -> _Fit:
    """Gauss-Newton on the tracking error that is left, in radians."""
    (names, mean, spread), own = prior, np.eye(len(robot.joints))
    # The driver holds up the model's own links unasked.
    modelled = steps.links[..., :-1].sum(-1) - loads[..., names == "mass"].sum(-1)
    # A servo with a loop of its own rounds the corners of its setpoint's path.
    rounding = np.stack([steps.acceleration, np.gradient(steps.acceleration, robot.period, axis=0)], -1)
    values, away, noise = mean, np.zeros(len(names)), StepNoise.guess(len(own))
    for iteration in range(_ITERATIONS):
        (compliance, delay), give = values[:2], values[names == "gain"] / driver.stiffness
        torques = modelled + loads @ values
        sooner, asked, later = (driver.asked(delay + each) for each in (-_NUDGE, 0, _NUDGE))
        left = asked - compliance * give * torques - rounding @ values[names == "rounding"]
        slopes = (compliance * give)[:, None] * loads
        slopes[..., 0], slopes[..., 1] = give * torques, (sooner - later) / (2 * _NUDGE)
        slopes[..., names == "rounding"] = rounding
        slopes[..., names == "gain"] = (compliance * torques / driver.stiffness)[..., None] * own
        # A joint that is at rest may be held by any part of its friction, and one at its stop by any torque.
        held = steps.sticking * (compliance * give * inertia.friction * values[names == "friction"]) ** 2
        doubt = np.where(steps.free, held + (driver.jitter * slopes[..., 1]) ** 2, UNKNOWN)
        if settled := iteration >= _SETTLING:
            noise = noise.fitted(left, doubt)
        variance = np.maximum(noise.variance + doubt, settled * (left / _WILD) ** 2)
        white = noise.whitened(np.dstack([slopes * spread, left]), variance, driver.alike).reshape(left.size, -1)
        rows, errors = white[:, :-1], white[:, -1]
        covariance = np.linalg.inv(rows.T @ rows + np.eye(len(names)))
        away = away + covariance @ (rows.T @ errors - away)
        values = mean + spread * away
    cost = (left**2 / variance + np.log(variance)).sum() / (2 * ALIKE)
    return _Fit(_Unknowns(names, values, spread * np.sqrt(covariance.diagonal())), driver, float(cost))


def _payload_from_efforts(recording: Recording, steps: Steps) -> tuple[float, float] | None:
    """Its value and deviation. Efforts count only if they hold the arm up, which shows that they are torques."""
    if recording.efforts is None:
        return None
    efforts = np.stack([np.interp(steps.times, recording.joint_times, joint) for joint in recording.efforts.T], -1)
    efforts, own, needed = SIMPSON @ efforts, np.eye(efforts.shape[-1]), steps.links + steps.weights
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
        covariance = np.linalg.inv(rows.T @ rows / ALIKE + np.eye(rows.shape[1]))
        values = covariance @ rows.T @ (left / noise).ravel() / ALIKE
        noise = np.sqrt(((left - slopes @ values) ** 2).mean(0)) + 1e-3
    return float(values[0]), float(np.sqrt(covariance[0, 0]))


def _gain(compliance: float, deviation: float, low: float, high: float) -> tuple[float, float]:
    """The mean and the deviation of the gain, if it was as likely to be halved as doubled."""
    gains = np.geomspace(low / 4, high * 1.25, _GAINS)
    misfit = ((1 / gains - compliance) / np.hypot(deviation, 0.02 * compliance)) ** 2
    chances = np.exp((misfit.min() - misfit) / 2)
    mean = np.average(gains, weights=chances)
    return mean, np.sqrt(np.average((gains - mean) ** 2, weights=chances))
