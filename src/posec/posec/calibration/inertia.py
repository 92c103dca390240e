"""What resists an arm's motion, read from its bundle's model."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml.ElementTree import fromstring

from posec.bundle import Bundle
from posec.bundle.manifest import ARM_FILE
from posec.model.kinematics import Kinematics, length
from posec.model.transforms import from_quaternion
from posec.schema import Array


class Inertia(NamedTuple):
    """Each link's mass, its centre (n, 3) and its `moments` (n, 3, 3) about that, and then what each joint adds."""

    masses: Array
    centers: Array
    moments: Array
    rotors: Array
    damping: Array
    friction: Array


def read_inertia(bundle: Bundle, kinematics: Kinematics) -> Inertia:
    """Of one arm. A shape that is named `JOINT_link` is as long as that arm's link, and weighs accordingly."""
    root, robot = fromstring(bundle.files[ARM_FILE]), bundle.robot
    ends = zip(robot.joints, robot.chain.origins[:, :3, 3], kinematics.origins[:, :3, 3], strict=False)
    stretches = {f"{joint}_link": (length(new) - length(old), new - old) for joint, old, new in ends}
    links = [_link(body, stretches) for body in root.iter("body")]
    joints = [
        [float(joint.get(key, 0)) for key in ("armature", "damping", "frictionloss")] for joint in root.iter("joint")
    ]
    masses, centers, moments = map(np.array, zip(*links, strict=True))
    return Inertia(masses, centers, moments, *np.transpose(joints))


def _link(body: Element, stretches: dict[str, tuple[Array, Array]]) -> tuple[float, Array, Array]:
    if (stated := body.find("inertial")) is not None:
        moments = _numbers(stated, "fullinertia")[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]
        return _numbers(stated, "mass").item(), _numbers(stated, "pos"), moments
    parts = [_part(geom, *stretches.get(geom.get("name", ""), np.zeros(2))) for geom in body.findall("geom")]
    masses, centers, spreads = map(np.array, zip(*parts, strict=True))
    center = masses @ centers / max(masses.sum(), 1e-9)
    spread = np.tensordot(masses, spreads + (centers - center)[:, None] * (centers - center)[..., None], 1)
    return masses.sum(), center, np.trace(spread) * np.eye(3) - spread


def _part(geom: Element, longer: Array, shift: Array) -> tuple[float, Array, Array]:
    """Its mass, its centre, and the covariance of its points."""
    volume, variances = _solid(geom.get("type", ""), _numbers(geom, "size") + np.eye(3)[1] * longer / 2)
    mass = _numbers(geom, "mass") if "mass" in geom.attrib else volume * _numbers(geom, "density")
    turn = from_quaternion(np.roll(_numbers(geom, "quat"), -1))
    return mass.item(), _numbers(geom, "pos") + shift / 2, turn * variances @ turn.T


def _solid(shape: str, size: Array) -> tuple[float, Array]:
    """Its volume, and the variance of its points along each of its axes. `size` is as MJCF has it."""
    if shape == "box":
        return 8 * size.prod(), size**2 / 3
    if shape == "ellipsoid":
        return 4 / 3 * np.pi * size.prod(), size**2 / 5
    # The others are a cylinder, a ball, or a cylinder between the halves of a ball.
    radius, half = size[0], size[1] * (shape != "sphere")
    volumes = np.pi * radius**2 * np.array([2 * half, 4 / 3 * radius * (shape != "cylinder")])
    across, along = radius**2 / np.array([4, 5]), [half**2 / 3, radius**2 / 5 + half * (half + 0.75 * radius)]
    return volumes.sum(), np.array([across, across, along]) @ volumes / volumes.sum()


def _numbers(element: Element, key: str) -> Array:
    return np.array(element.attrib[key].split(), float)
