"""An arm's motors and their driver, as far as its model tells of them."""

import mujoco
import numpy as np

from posec.schema import Array
from posec_sim.cell import mass_matrix


def guess_motors(
    spec: mujoco.MjSpec, source: mujoco.MjModel, arm: mujoco.MjModel, joints: list[str], start: Array
) -> dict[str, Array]:
    """What the model says of its motors, and guesses from its inertia for what it leaves out."""
    inertia = mass_matrix(arm, start).diagonal() - arm.dof_armature
    armature = np.where(arm.dof_armature > 0, arm.dof_armature, 0.04 * inertia.max())
    friction = np.where(arm.dof_frictionloss > 0, arm.dof_frictionloss, 3 * armature)
    inertia = inertia + armature
    torque, speed = 60 * inertia + 10 * arm.body_subtreemass[1:] * arm.stat.extent, np.ones(len(joints))
    for i, name in enumerate(joints):
        joint = source.joint(name).id
        stated = [source.jnt_actfrcrange[joint, 1]]
        for motor in np.flatnonzero((source.actuator_trnid[:, 0] == joint) & (source.actuator_trntype == 0)):
            gear = abs(source.actuator_gear[motor, 0])
            direct = source.actuator_biastype[motor] == 0
            stated += [gear * source.actuator_forcerange[motor, 1], gear * source.actuator_ctrlrange[motor, 1] * direct]
        torque[i] = min([value for value in stated if value > 0], default=torque[i])
        fastest = spec.numeric(f"speed:{name}")
        speed[i] = min(0.5 * fastest.data[0] if fastest else 1, 0.25 if source.jnt_type[joint] == 2 else 1)
    return {
        "masses": arm.body_mass[arm.jnt_bodyid],
        "armature": armature,
        "joint_damping": np.where(arm.dof_damping > 0, arm.dof_damping, 2 * armature),
        "friction": friction,
        "torque_limit": torque,
        "torque": np.minimum(2.5 * inertia + 2.5 * friction, 0.5 * torque),
        "speed": speed,
        "stiffness": 900 * inertia,
        "damping": 45 * inertia,
    }
