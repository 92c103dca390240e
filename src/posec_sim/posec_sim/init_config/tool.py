"""Where the tool starts, and where it points."""

import re
from typing import NamedTuple

import numpy as np

from posec.model.kinematics import length
from posec.model.transforms import inverse, transform
from posec.schema import Array
from posec_sim.init_config.anatomy import ancestors
from posec_sim.init_config.surfaces import Surface, moved
from posec_sim.plain_arm import Resting

_FLANGE = re.compile("tool|flange|tcp|attach|end_?effector|eef|grasp|pinch|tip|(?<![a-z])ee(?![a-z])", re.IGNORECASE)
_SENSOR = re.compile("cam|optical|depth|imu|lidar|laser|realsense|d4[0-9]5|aruco|marker|range|accelero", re.IGNORECASE)
_APART = 0.001  # m, from which two points give a direction
_ALIGNED = 0.9  # cosine, from which a direction is taken to mean the axis that it is nearest
_STICKS_OUT = 0.01  # m beyond the hand's frame, from which the tool starts at the end of what the hand carries


class Tool(NamedTuple):
    """`offset` and `axis` are in the frame of the link `hand`."""

    hand: str
    offset: Array
    axis: Array
    remark: str


class _Frame(NamedTuple):
    """A link or an MJCF site, with its pose in the frame of the last joint."""

    name: str
    body: int
    pose: Array


def find_tool(resting: Resting, surfaces: list[Surface], named: str | None) -> Tool:
    model, data, local = resting.model, resting.data, inverse(resting.frames[-1])
    last = len(resting.joints) - 1
    carried = [body for body in range(model.nbody) if resting.carrier[body] == last]
    frames = [_Frame(model.body(body).name, body, local @ resting.poses[body]) for body in carried]
    frames += [
        _Frame(model.site(site).name, body, local @ transform(data.site_xpos[site], data.site_xmat[site].reshape(3, 3)))
        for site, body in enumerate(model.site_bodyid)
        if body in carried and (model.site(site).name == named or _FLANGE.search(model.site(site).name))
    ]
    # The wrist itself may be named after the camera that it carries.
    beyond = {body: [b for b in ancestors(model, body) if b in carried[1:]] for body in carried}
    seeing = {body for body in carried if _SENSOR.search(model.body(body).name) and body != carried[0]}
    rigid = [frame for frame in frames if not any(model.body_jntnum[b] for b in beyond[frame.body])]
    plain = [frame for frame in rigid if frame.body not in seeing and not _SENSOR.search(frame.name)] or frames[:1]
    outline = np.concatenate(
        [moved(surfaces[body].triangles, local @ resting.poses[body]) for body in carried if body not in seeing]
    ).reshape(-1, 3)
    if named:
        hand, why = next(frame for frame in frames if frame.name == named), "you named it"
    elif flanges := [frame for frame in plain if _FLANGE.search(frame.name)]:
        hand, why = _farthest(flanges), "it is named as a flange or a tool's frame is"
    else:
        plain = [frame for frame in plain if not seeing.intersection(beyond[frame.body])]
        hand, why = _farthest(plain), "it is the farthest frame that the last joint carries, other than a sensor's"
    axis, start = _direction(resting, hand.pose, outline), hand.pose[:3, 3]
    ahead = ((outline - start) @ axis).max(initial=0)
    shifted = bool(ahead > _STICKS_OUT) and not named
    link = inverse(local @ resting.poses[hand.body])
    offset, along = moved(start + shifted * ahead * axis, link), link[:3, :3] @ axis
    name = model.body(hand.body).name
    remark = f"The tool is fixed to {hand.name}, because {why}. "
    remark += f"It starts {ahead:.3f} m further out, where the hand's own parts end. " * shifted
    remark += f"It points away from the arm, along {(along.round(2) + 0.0).tolist()} in the frame of {name}."
    return Tool(name, offset.round(6) + 0.0, along.round(6) + 0.0, remark)


def _farthest(frames: list[_Frame]) -> _Frame:
    """Of several at one place, ROS-Industrial's tool0, or else the last."""
    return max(reversed(frames), key=lambda each: (length(each.pose[:3, 3]).round(4), each.name.endswith("tool0")))


def _direction(resting: Resting, hand: Array, outline: Array) -> Array:
    """In the last joint's frame. The sign of a joint's axis says nothing, since it only sets which way is positive."""
    model, local = resting.model, inverse(resting.frames[-1])
    spin, offset = model.jnt_axis[resting.joints[-1]], hand[:3, 3]
    if length(offset) > _APART:
        return _snapped(offset, [spin, *hand[:3, :3].T])
    middle = (outline.max(0) + outline.min(0)) / 2 if len(outline) else np.zeros(3)
    steps = [-moved(frame[:3, 3], local) for frame in reversed(resting.frames[:-1])]
    onward = next((step for step in steps if length(step) > _APART), np.zeros(3))
    # A flange's own shape often lies behind its frame, so the way that the arm came from counts first.
    for hint in (onward, middle):
        if abs(hint @ spin) > max(_APART, (1 - _ALIGNED) * length(hint)) and not _bends(middle, spin, outline):
            return spin * np.sign(hint @ spin)
    if length(middle) > _APART:
        return _snapped(middle, [spin, *np.eye(3)])
    return spin * (-1 if hand[:3, 2] @ spin < -_ALIGNED else 1)


def _bends(middle: Array, spin: Array, outline: Array) -> bool:
    """Whether the last link reaches out across its joint's axis, as it does on a joint that pitches."""
    across = length(middle - spin * (middle @ spin))
    return bool(len(outline)) and across > max(2 * abs(middle @ spin), 0.25 * np.ptp(outline, axis=0).max())


def _snapped(direction: Array, axes: list[Array]) -> Array:
    direction = direction / length(direction)
    return next((axis * np.sign(axis @ direction) for axis in axes if abs(axis @ direction) > _ALIGNED), direction)
