"""Each way in which a set-up may be other than assumed, fitted on top of the unknowns that its geometry fit has."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from posec.calibration.family_fit import FamilyFit
from posec.calibration.joint_order import describe_order, reordered, swaps
from posec.model.kinematics import length
from posec.model.robot import Robot
from posec.schema import Array

_WHOLE = 0.4  # by which the fitted share of a swap may differ from all of it
_MOMENTS, _FINE_MOMENTS = 24, 144  # at which a slip is tried
_FREQUENCIES = (0.3, 4.0)  # Hz, between which a swing is tried
_FREQUENCY_STEP = 0.25  # cycles over the whole recording
_WIDE = 0.1  # m or rad: the deviation of a change that is tried
_BY_CHANCE = 3.0  # variances that a further unknown may gain
_LEAST_SLIP, _LEAST_LINK = 0.006, 0.01  # m
_STILL = 0.3  # of a change in the hand's poses, below which the object's show that the tracker had no part in it


class Change(NamedTuple):
    """`gain` is by how much it lowers the sum of the squared errors, in variances of the noise.

    One that is `ruled_out` would fit the hand's poses, but the object's speak against it.
    """

    gain: float
    matters: bool
    message: str
    ruled_out: bool = False


class Changes:
    def __init__(self, robot: Robot, fit: FamilyFit) -> None:
        sighting, samples, fitted = fit.sighting, fit.samples, fit.fitted
        self._robot, self._unit, self._recording = robot, fit.estimate.unit, samples.recordings[0]
        self._angles, velocities = samples.joints(fit.estimate.latency)
        slopes = sighting.predict(fitted.corrections, self._angles, velocities, samples.places)[1]
        self._parts = sighting.split(slopes[:, :3])
        # A slip makes the poses on one side of it look wild, so here all count alike.
        root = np.isfinite(samples.positions) / fitted.noise[0]
        sizes = length(fitted.errors[:, 0] * root)
        self._root = root = root * (sizes <= 5 * np.quantile(sizes, 0.95))[:, None]
        self._errors = (fitted.errors[:, 0] * root).ravel()
        self._known = known = (fitted.slopes[:, 0] * root[..., None]).reshape(root.size, -1)
        self._absorb = np.linalg.inv(known.T @ known + np.eye(known.shape[1]))
        self._pull = known.T @ self._errors - fitted.unknowns

    def simple(self) -> Iterator[Change]:
        """Those with so few unknowns that a clear gain proves them."""
        robot, angles = self._robot, self._angles
        yield from self._slips(_MOMENTS)
        # Two joints on nearly one axis can be swapped, and the rest of the arm bent until the poses fit.
        kinematics = robot.chain.of(robot.family.from_unit(self._unit))
        seen = kinematics.tracked(angles)
        for order in swaps(len(robot.joints)):
            gains, sizes = self._tried((kinematics.tracked(reordered(angles, order)) - seen)[None, ..., None] / _WIDE)
            if abs(sizes.item() / _WIDE - 1) < _WHOLE:
                # Chance hardly ever comes out at just the size of a swap.
                yield Change(2 * gains.item(), True, f"{describe_order(order, robot.joints)}. Check joint_names")
        gains, sizes = self._tried(np.moveaxis(self._parts.joints[..., :3], -2, 0))
        off, joint = length(sizes[best := gains.argmax()]), robot.joints[best]
        message = f"this seems to be another arm than the bundle's: a link near {joint} is {off * 1e3:.0f} mm off"
        yield Change(gains[best], bool(off > _LEAST_LINK), message)

    def elaborate(self) -> Iterator[Change]:
        """Those that only help to name the cause, once a fit is known to be bad."""
        yield from self._slips(_FINE_MOMENTS)
        frequencies = np.arange(*_FREQUENCIES, _FREQUENCY_STEP / np.ptp(self._recording.pose_times))
        phases = np.array([0, np.pi / 2])
        yield from self._in_time(
            lambda times: np.sin(2 * np.pi * frequencies[:, None, None] * times[:, None] + phases),
            "the marker is loose: it swings on the hand by about {size:.0f} mm, at {at:.1f} Hz. Fasten it",
            "the tracker shakes: its poses swing by about {size:.0f} mm, at {at:.1f} Hz. Fasten it",
            frequencies,
        )
        links = self._parts.joints[..., :3].reshape(1, len(self._angles), 3, -1)
        gains, sizes = self._tried(links)
        off = length(sizes.reshape(-1, 3)).max()
        message = f"this seems to be another arm than the bundle's: several links are off, by up to {off * 1e3:.0f} mm"
        yield Change(gains.item() - _BY_CHANCE * sizes.size, bool(off > _LEAST_LINK), message)

    def _slips(self, count: int) -> Iterator[Change]:
        moments = np.quantile(self._recording.pose_times, np.linspace(0.04, 0.96, count))
        return self._in_time(
            lambda times: (times > moments[:, None])[..., None],
            "the marker is loose: it moved on the hand by about {size:.0f} mm, {at:.0f} s into the probes. Fasten it",
            "the tracker moved: its poses shifted by about {size:.0f} mm, {at:.0f} s into the probes. Fasten it",
            moments,
        )

    def _in_time(self, courses: Callable[[Array], Array], marker: str, tracker: str, at: Array) -> Iterator[Change]:
        """A move of the marker, and one of the tracker. `courses` gives the ways (H, K, m) in which it may go."""
        recording = self._recording
        ways = courses(recording.pose_times)
        for message, slopes in (marker, self._parts.marker[..., :3]), (tracker, self._parts.bases[..., 0, :]):
            # One at a time, since all together may take much memory.
            trials = [
                self._tried((way[:, None, :, None] * slopes[..., None, :]).reshape(1, len(way), 3, -1)) for way in ways
            ]
            gain, sizes = trials[best := int(np.argmax([gain for gain, _ in trials]))]
            shift = length((slopes @ sizes.reshape(ways.shape[-1], -1).T).reshape(len(slopes), -1)).mean()
            ruled_out = False
            if recording.objects is not None and recording.object_times is not None:
                course = np.column_stack([courses(recording.object_times)[best], np.ones(len(recording.objects))])
                moved, _, rank, _ = np.linalg.lstsq(course, recording.objects, rcond=None)
                still = np.linalg.norm(moved[:-1]) < _STILL * shift
                ruled_out = bool(rank == len(moved) and still == (message is tracker))
            text = message.format(size=shift * 1e3, at=at[best])
            yield Change(gain.item() - _BY_CHANCE * sizes.size, shift > _LEAST_SLIP, text, ruled_out)

    def _tried(self, slopes: Array) -> tuple[Array, Array]:
        """The gain (H,) and the size (H, m) of changes with these slopes (H, K, 3, m)."""
        columns = (slopes * self._root[..., None]).reshape(len(slopes), self._root.size, -1)
        shared = self._known.T @ columns
        back = shared.swapaxes(1, 2) @ self._absorb
        normal = columns.swapaxes(1, 2) @ columns - back @ shared + np.eye(columns.shape[-1]) / _WIDE**2
        left = self._errors @ columns - back @ self._pull
        size = np.linalg.solve(normal, left[..., None])[..., 0]
        return (size * left).sum(-1), size
