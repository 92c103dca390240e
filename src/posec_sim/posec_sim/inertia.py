"""Replacing the masses and inertias that a model leaves out, or that no real link could have."""

import mujoco
import numpy as np

from posec.model.kinematics import length
from posec.schema import Array

_TUBE = 3.0  # kg/m: a slim aluminium tube
_SHORTEST = 0.05  # m
_WIDEST_SHARE = 0.4  # of the longest chain: how far from its centre a short link's mass may lie
_LOPSIDED = 1.5  # no body's greatest moment exceeds the sum of its other two. Rounding may, up to this factor
_HEAVIEST = 10  # times the mass of all other links together


def mend_inertia(spec: mujoco.MjSpec) -> dict[str, str]:
    """Returns what was wrong with each link that it changed. A part that is fixed may have no mass at all."""
    widest, flaws = _WIDEST_SHARE * max(_longest_chain(spec.worldbody), 1.0), {}
    masses = np.array([body.mass if 0 < body.mass < np.inf else 0 for body in spec.bodies])
    for index, body in enumerate(spec.bodies[1:], 1):
        if not body.explicitinertial and (body.geoms or not body.joints):
            continue
        span = max((child.pos for child in body.bodies), key=length, default=np.zeros(3))
        long, others = max(float(length(span)), _SHORTEST), np.delete(masses, index)
        mass, center, moments = body.mass, np.nan_to_num(body.ipos), _moments(body)
        if mass == 0 and not body.joints:
            set_inertial(body, 0, np.zeros(3), np.zeros(3))
            continue
        if not masses[index] or (np.count_nonzero(others) >= 3 and mass > _HEAVIEST * others.sum()):
            flaws[body.name] = f"an implausible mass of {mass:g} kg" if mass else "no mass"
            mass, center = _TUBE * long, span / 2
        elif length(center) > 2 * max(widest, long):
            flaws[body.name], center = f"its centre of mass {length(center):.3g} m away", span / 2
        elif not moments.any():
            flaws[body.name] = "no inertia"
        elif not (moments[0] > 0 and moments[2] <= min(_LOPSIDED * moments[:2].sum(), mass * max(widest, long) ** 2)):
            flaws[body.name] = "an impossible inertia"
        else:
            continue
        set_inertial(body, mass, center, np.full(3, mass * long**2 / 12))
    return flaws


def set_inertial(body: mujoco.MjsBody, mass: float, center: Array, moments: Array, quat: object = (1, 0, 0, 0)) -> None:
    body.mass, body.ipos, body.inertia, body.iquat = mass, center, moments, quat
    body.fullinertia = [np.nan] * 6
    body.explicitinertial = True


def _moments(body: mujoco.MjsBody) -> Array:
    """The principal ones, the least first."""
    if np.isnan(body.fullinertia[0]):
        return np.sort(body.inertia)
    full = body.fullinertia[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]
    return np.linalg.eigvalsh(full) if np.isfinite(full).all() else np.full(3, np.nan)


def _longest_chain(body: mujoco.MjsBody, moving: bool = False) -> float:
    """From the first joint on, so that where the robot is mounted does not count."""
    moving = moving or bool(body.joints)
    return max((moving * length(child.pos) + _longest_chain(child, moving) for child in body.bodies), default=0)
