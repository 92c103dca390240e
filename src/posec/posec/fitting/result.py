"""What a fit gives its user: figures, a URDF and a transform."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from posec.calibration.readers import Source
from posec.fitting.accuracy import held_out_errors, predicted_error
from posec.fitting.solution import Solution
from posec.model.kinematics import length
from posec.model.transforms import inverse, quaternion, transform
from posec.model.urdf import corrected_urdf, move_joint, urdf_text
from posec.model.urdf_arm import Tree, end_of
from posec.schema import Array

MARKER = "calibrated_marker"
_AXES = [*((f"shift {axis}", "m") for axis in "xyz"), *((f"turn {axis}", "rad") for axis in "xyz")]
_INTERVAL = 1.96  # deviations, for 95%
_DETERMINED = 0.5  # of the prior's variance
_STILL_JOINT = 0.1  # rad
_VAGUE = 0.01  # m
_NEAR_THE_BALL = 0.01  # m


@dataclass(frozen=True)
class Fit:
    """Lengths are in metres, and poses are (4, 4) matrices."""

    solution: Solution
    sources: Sequence[Source]

    @property
    def setup(self) -> str:
        return "sockets" if self.solution.sockets else "wrist" if self.solution.sighting.on_wrist else "fixed"

    @cached_property
    def _origins(self) -> Array:
        return self.solution.sighting.corrected(self.solution.fitted.corrections)

    @property
    def trackers(self) -> Array:
        """The pose of the frame that stands still, in the arm's base, for each place that it stood in."""
        return inverse(self._origins[: len(self.solution.sighting.bases)])

    @property
    def last_link(self) -> str:
        return end_of(self.solution.arm.tree.joints[self.solution.arm.joints[-1]], "child")

    def marker_poses(self, angles: Array) -> Array:
        """Where the calibrated arm puts its marker, (K, 4, 4) in its base's frame, at `angles` (K, n)."""
        found, angles = self.solution, np.atleast_2d(np.asarray(angles, float))
        pose = np.eye(4)
        for origin, motion in zip(
            self._origins[len(found.sighting.bases) : -1], found.arm.chain.motions(angles).swapaxes(0, 1), strict=True
        ):
            pose = pose @ origin @ motion
        return pose @ self._origins[-1]

    def measurements(self, angles: Array) -> Array:
        """The poses (K, 4, 4) that the tracker should report at `angles` (K, n), from its last place."""
        found, angles = self.solution, np.atleast_2d(np.asarray(angles, float))
        places = np.full(len(angles), len(found.sighting.bases) - 1)
        return found.sighting.predict(found.fitted.corrections, angles, 0 * angles, places)[0]

    @cached_property
    def urdf(self) -> str:
        arm, origins = self.solution.arm, self._origins[len(self.solution.sighting.bases) :]
        root = corrected_urdf(arm.urdf, arm.joints, arm.chain.origins, origins, MARKER)
        if self.solution.sockets:
            self._put_on_the_ball(Tree(root))
        return urdf_text(root)

    def _put_on_the_ball(self, tree: Tree) -> None:
        """A link that stands for the ball is corrected too."""
        arm, ball = self.solution.arm, self._origins[-1][:, 3]
        fixed = [
            link for link in tree.links if link not in (MARKER, self.last_link) and [*tree.moving(link)] == arm.joints
        ]
        shifts = {link: (inverse(tree.offset(link)) @ ball)[:3] for link in fixed}
        link = min(
            shifts,
            key=lambda link: (link != arm.hand or length(shifts[link]) > _NEAR_THE_BALL, length(shifts[link])),
            default=None,
        )
        if link and length(shifts[link]) < _NEAR_THE_BALL:
            move_joint(tree.above[link], transform(shifts[link], np.eye(3)))

    @cached_property
    def held_out(self) -> tuple[Array, Array]:
        """Each pose's error (K,) when it is left out of the fit: with the model as it was, and calibrated."""
        return held_out_errors(self.solution.nominal), held_out_errors(self.solution)

    @property
    def transform_command(self) -> str | None:
        """It ties the frame that the poses were measured in to the arm."""
        if self.solution.sockets:
            return None
        wrist, frame = self.solution.sighting.on_wrist, self.sources[-1].frame
        pose, parent = (self._origins[-1], self.last_link) if wrist else (self.trackers[-1], self.solution.arm.base)
        # TF has no scale. With this shift, the middle of the measured positions lands where it should.
        samples, scale = self.solution.samples, 1 + self.solution.values.scale
        middle = samples.positions[self.solution.fitted.kept & (samples.places == samples.places[-1])].mean(0)
        pose = pose @ transform(middle / scale - middle, np.eye(3))
        values = zip(("x", "y", "z", "qx", "qy", "qz", "qw"), (*pose[:3, 3], *quaternion(pose[:3, :3])), strict=True)
        options = [word for name, value in values for word in (f"--{name}", f"{value:.7f}")]
        # A frame that is the model's own already has its place in TF.
        child = frame if frame and frame not in self.solution.arm.tree.links else "camera" if wrist else "tracker"
        options += ["--frame-id", parent, "--child-frame-id", child]
        return f"ros2 run tf2_ros static_transform_publisher {shlex.join(options)}"

    @cached_property
    def figures(self) -> dict[str, Any]:
        """What fit.json holds."""
        found, kept = self.solution, self.solution.fitted.kept
        before, after = (errors[kept] for errors in self.held_out)
        timed = not all(each.still for each in found.samples.recordings)
        # An error in its turn moves a tracker by as much as it is far from the base.
        shifts, turns = length(found.deviations.bases.reshape(-1, 2, 3)).T
        spreads = np.hypot(shifts, turns * length(self.trackers[:, :3, 3]))
        return {
            "model": found.arm.name,
            "setup": self.setup,
            "recordings": [str(source.path) for source in self.sources],
            "poses": len(kept),
            "wild_poses": int((~kept).sum()),
            "uses_orientations": found.samples.orientations is not None,
            "held_out_error": {"before": float(before.mean()), "after": float(after.mean())},
            "predicted_error": predicted_error(found),
            "noise": dict(zip(("position", "orientation"), found.fitted.noise.tolist(), strict=False)),
            "latency": _estimate(found.latency, found.deviations.latency[0]) if timed else None,
            "scale": _estimate(1 + found.values.scale[0], found.deviations.scale[0]),
            "trackers": [
                _pose(pose, found.arm.base, spread) for pose, spread in zip(self.trackers, spreads, strict=True)
            ],
            "marker": _pose(self._origins[-1], self.last_link, length(found.deviations.marker[:3])),
            "static_transform_publisher": self.transform_command,
            "parameters": list(self._parameters()),
            "undetermined": list(self._undetermined()),
        }

    def _parameters(self) -> Iterator[dict[str, Any]]:
        found = self.solution
        rows = zip(found.arm.joints, found.values.joints, found.deviations.joints, found.determined.joints, strict=True)
        for joint, *columns in rows:
            for (name, unit), value, deviation, share in zip(_AXES, *columns, strict=True):
                determined = bool(share > _DETERMINED)
                yield {
                    "joint": joint,
                    "name": name,
                    "unit": unit,
                    **_estimate(value, deviation),
                    "determined": determined,
                }

    def _undetermined(self) -> Iterator[str]:
        found = self.solution
        for joint, span, slides in zip(
            found.arm.joints, np.ptp(found.angles, axis=0), found.arm.chain.slides, strict=True
        ):
            if span < _STILL_JOINT * (0.1 if slides else 1):
                yield f"{joint} hardly moved, so the calibration holds only near its recorded position."
        if (vague := _INTERVAL * found.deviations.marker[:3].max()) > _VAGUE:
            yield (
                f"The hand did not turn about enough axes, so the marker's place and the tracker's are each known only "
                f"to {vague * 1e3:.0f} mm. Together they are right for the recorded orientations."
            )
        if found.samples.orientations is None and not found.sockets:
            unused = any(source.recording.orientations is not None for source in self.sources)
            yield (
                "The measured orientations contradict the positions, so they were not used. Check their order and unit."
                if unused
                else "No orientations were measured, so the marker's orientation is not calibrated."
            )


def _estimate(value: float, deviation: float) -> dict[str, float]:
    return {"value": float(value), "interval": float(_INTERVAL * deviation)}


def _pose(pose: Array, parent: str, deviation: Array) -> dict[str, Any]:
    place = {"position": pose[:3, 3].tolist(), "quaternion": quaternion(pose[:3, :3]).tolist()}
    return {"parent": parent, **place, "interval": float(_INTERVAL * deviation)}
