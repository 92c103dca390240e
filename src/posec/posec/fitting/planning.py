"""The poses to measure, so that the least error is left where the arm works."""

import csv
from dataclasses import dataclass
from io import StringIO

import numpy as np

from posec.blas import one_thread
from posec.calibration.geometry_fit import TRUST
from posec.calibration.sighting import Sighting
from posec.errors import PosecError
from posec.fitting.arm import Arm
from posec.fitting.solution import Solution
from posec.fitting.unknowns import prior_of
from posec.model.transforms import transform
from posec.schema import Array

MOST_PLANNED = 200
_CANDIDATES = 3000
_MARGIN = 0.05  # of each joint's range, that is kept free at both ends
_CLEARANCE = 0.1  # m between the plane of the base and the hand
_ASSUMED_NOISE = 0.0005  # m
_ASSUMED_MARKER = (0.03, 0.03, 0.1)  # m from the hand
_EXCHANGES = 2  # rounds in which each chosen pose may give way to a better one


@dataclass(frozen=True)
class Plan:
    """`error` is the RMS error, in metres, that the model would be left with, without the tracker's own noise."""

    joints: list[str]
    angles: Array
    error: float
    from_recording: bool

    def table(self) -> str:
        csv.writer(text := StringIO(), lineterminator="\n").writerows([self.joints, *self.angles.tolist()])
        return text.getvalue()


@one_thread()
def plan_poses(arm: Arm, count: int, recorded: Array | None, found: Solution | None) -> Plan:
    """`recorded` angles say where the arm works, and the plan takes its poses from them: they are known to be safe.

    `found` tells the marker's place and the noise.
    """
    poses = _anywhere(arm) if recorded is None else recorded
    poses = np.unique(poses[((arm.ranges[0] <= poses) & (poses <= arm.ranges[1]) | arm.endless).all(-1)], axis=0)
    poses = np.random.default_rng(0).permutation(poses)[:_CANDIDATES]
    if not 1 <= count <= min(len(poses), MOST_PLANNED):
        raise PosecError(
            f"--plan must be from 1 to {MOST_PLANNED}, and no more than the {len(poses)} poses to choose from "
            "that are within the joints' limits"
        )
    if found:
        corrected, noise = found.sighting.corrected(found.fitted.corrections), found.fitted.noise
        sighting = Sighting(
            arm.chain, corrected[[len(found.sighting.bases) - 1]], corrected[-1], found.sighting.on_wrist
        )
    else:
        marker = arm.chain.origins[-1] @ transform(np.array(_ASSUMED_MARKER), np.eye(3))
        sighting, noise = Sighting(arm.chain, np.eye(4)[None], marker), np.full((1, 3), _ASSUMED_NOISE)
    prior = prior_of(arm, sighting)
    slopes = sighting.predict(prior.mean, poses, 0 * poses, np.zeros(len(poses), int))[1] @ prior.basis.T
    cost = np.einsum("kai,kaj->ij", slopes[:, :3], slopes[:, :3], optimize=True) / len(poses)
    rows = slopes[:, : noise.size] * (np.sqrt(TRUST[: len(noise)]) / noise).reshape(-1, 1)
    chosen, covariance = _choose(rows, cost, count)
    return Plan(
        arm.joints, poses[_tour(poses, chosen)], float(np.sqrt((cost * covariance).sum())), recorded is not None
    )


def _anywhere(arm: Arm) -> Array:
    low, high = arm.ranges + _MARGIN * np.ptp(arm.ranges, axis=0) * [[1], [-1]]
    low, high = (
        np.where(arm.chain.slides, end, end.clip((low + high) / 2 - np.pi, (low + high) / 2 + np.pi))
        for end in (low, high)
    )
    poses = np.random.default_rng(0).uniform(low, high, (10 * _CANDIDATES, len(low)))
    frames = arm.frames(poses)
    heights = np.append(frames[..., 2, 3], (frames[:, -1] @ arm.chain.origins[-1])[:, 2, 3:], axis=1)
    # What no joint can lift is where the model puts it.
    floor = np.minimum(min(heights[0, 0], 0) + _CLEARANCE, heights.max(0) - 1e-9)
    return poses[(heights >= floor).all(-1)]


def _choose(rows: Array, cost: Array, count: int) -> tuple[list[int], Array]:
    """Greedily, and then by exchange, the `rows` (K, m, P) that leave the least `trace(cost @ covariance)`."""

    def covariance_after(chosen: list[int]) -> Array:
        taken = rows[chosen].reshape(-1, len(cost))
        return np.linalg.inv(taken.T @ taken + np.eye(len(cost)))

    def best_after(chosen: list[int]) -> int:
        gains = (rows.reshape(-1, len(cost)) @ covariance_after(chosen)).reshape(rows.shape)
        surprise = gains @ rows.swapaxes(1, 2) + np.eye(rows.shape[1])
        worth = (gains.reshape(-1, len(cost)) @ cost).reshape(rows.shape) @ gains.swapaxes(1, 2)
        saved = np.trace(np.linalg.solve(surprise, worth), 0, 1, 2)
        saved[chosen] = -np.inf
        return int(saved.argmax())

    chosen: list[int] = []
    for _ in range(count):
        chosen.append(best_after(chosen))
    # With many poses, no single one matters much.
    for _ in range(_EXCHANGES * count * (count < len(cost))):
        chosen = [*chosen[1:], best_after(chosen[1:])]
    return chosen, covariance_after(chosen)


def _tour(poses: Array, chosen: list[int]) -> list[int]:
    """From each pose to the nearest one that is left."""
    order, left = chosen[:1], chosen[1:]
    while left:
        order.append(left.pop(np.abs(poses[left] - poses[order[-1]]).max(-1).argmin()))
    return order
