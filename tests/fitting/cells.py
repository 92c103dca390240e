"""Arms that differ from their URDF, seen by a tracker that stands anywhere. MuJoCo does the kinematics, not our fit."""

import csv
import functools
from pathlib import Path

import mujoco
import numpy as np

import posec
from posec.model.urdf import skeleton
from posec_sim.model_file import read_model

SLIM = Path(__file__).parents[1] / "data" / "slim_arm.urdf"
SLIM_JOINTS = ["waist", "shoulder", "elbow", "pitch", "roll"]


@functools.cache
def _fr3():
    robot = posec.load("fr3_pusher").robot
    return skeleton(robot, robot.family.nominal), robot.joints


def fr3(folder):
    """A seven-joint URDF, and its joints."""
    (path := folder / "fr3.urdf").write_text(_fr3()[0])
    return path, _fr3()[1]


def turned(quaternion, by):
    """MuJoCo's quaternions have w first."""
    result = np.array(quaternion, float)
    mujoco.mju_quatIntegrate(result, np.asarray(by, float), 1)
    return result


def matrix(position, quaternion):
    pose, rotation = np.eye(4), np.zeros(9)
    mujoco.mju_quat2Mat(rotation, np.asarray(quaternion, float) / np.linalg.norm(quaternion))
    pose[:3, :3], pose[:3, 3] = rotation.reshape(3, 3), position
    return pose


def link_poses(model, joints, link, angles):
    data, poses = mujoco.MjData(model), np.tile(np.eye(4), (len(angles), 1, 1))
    columns, body = [model.joint(name).qposadr[0] for name in joints], data.body(link)
    for pose, row in zip(poses, angles, strict=True):
        data.qpos[columns] = row
        mujoco.mj_kinematics(model, data)
        pose[:3, :3], pose[:3, 3] = body.xmat.reshape(3, 3), body.xpos
    return poses


class Cell:
    """`flaws` is how far each joint is misplaced, in metres and in half radians."""

    def __init__(self, urdf, joints, seed=0, flaws=0.001, on_wrist=False, scale=1):
        self.urdf, self.joints, self.on_wrist, self.scale = urdf, joints, on_wrist, scale
        self.rng = rng = np.random.default_rng(seed)
        self.model = read_model(urdf).compile()
        for name in joints:
            body = self.model.body(self.model.joint(name).bodyid[0])
            body.pos, body.quat = body.pos + rng.normal(0, flaws, 3), turned(body.quat, rng.normal(0, 2 * flaws, 3))
        self.model.body_sameframe[:] = 0
        self._link, self.marker = body.name, matrix(rng.uniform(-0.15, 0.15, 3), rng.normal(size=4))
        self.move_tracker()
        self.ranges = np.array([self.model.joint(name).range for name in joints]).T
        self.ranges[:, self.ranges[0] == self.ranges[1]] = [[-3], [3]]

    def move_tracker(self):
        self.tracker = matrix(self.rng.uniform(-3, 3, 3), self.rng.normal(size=4))

    def angles(self, count, share=0.8):
        return self.ranges.mean(0) + share * np.ptp(self.ranges, axis=0) * self.rng.uniform(
            -0.5, 0.5, (count, len(self.joints))
        )

    def path(self, times):
        """Smooth motion of every joint, which never repeats."""
        rates = np.sqrt([2, 3, 5, 7, 11, 13, 17])[: len(self.joints)] / 4
        return self.ranges.mean(0) + 0.7 * np.sin(times[:, None] * rates + rates * 9)

    def markers(self, angles):
        return link_poses(self.model, self.joints, self._link, angles) @ self.marker

    def truth(self, angles):
        poses = np.linalg.inv(self.tracker) @ self.markers(angles)
        poses = np.linalg.inv(poses) if self.on_wrist else poses
        poses[:, :3, 3] *= self.scale
        return poses

    def measure(self, angles, noise=0.0003, turn_noise=0.002):
        """Rows of x, y, z, qx, qy, qz, qw."""
        poses, rows = self.truth(angles), np.zeros((len(angles), 7))
        for row, pose, error in zip(rows, poses, self.rng.normal(0, turn_noise, (len(rows), 3)), strict=True):
            mujoco.mju_mat2Quat(row[3:], pose[:3, :3].ravel())
            mujoco.mju_quatIntegrate(row[3:], error, 1)
        rows[:, :3] = poses[:, :3, 3] + self.rng.normal(0, noise, (len(rows), 3))
        return rows[:, [0, 1, 2, 4, 5, 6, 3]]

    def table(self, path, angles, poses=None, times=None):
        poses = self.measure(angles) if poses is None else poses
        header = [
            *self.joints,
            *["x", "y", "z", "qx", "qy", "qz", "qw"][: poses.shape[1]],
            *["time"] * (times is not None),
        ]
        path.parent.mkdir(exist_ok=True)
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(
                [header, *np.column_stack([angles, poses, *[times] * (times is not None)]).tolist()]
            )
        return path

    def error(self, found, angles):
        """The mean distance between what a fit predicts and what a tracker without noise would measure."""
        return np.linalg.norm((found.measurements(angles) - self.truth(angles))[:, :3, 3], axis=-1).mean()
