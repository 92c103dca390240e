"""Which part of a model is the arm: its joints and its base, among grippers, torsos, wheels and other arms."""

import re
from dataclasses import dataclass

import mujoco
import numpy as np

from posec.errors import PosecError, unknown
from posec.model.config import MAX_JOINTS
from posec_sim.model_file import notes_of
from posec_sim.plain_arm import SLIDE, Resting, is_locked, joints_to, refuse_unfit_joint

_GRIPPER = re.compile("finger|gripper|knuckle|jaw|claw", re.IGNORECASE)
_CARRIAGE = re.compile("torso|spine|trunk|lift|odom|virtual|mobile|rail|track", re.IGNORECASE)
_BALL = int(mujoco.mjtJoint.mjJNT_BALL)
_LONGEST_FINGER = 4  # joints
_SHORTEST_CARRIED_ARM = 4  # joints that must be left, once those of a torso or a mobile base are held

type Joints = tuple[int, ...]


@dataclass(frozen=True)
class Anatomy:
    """`base` is the body that the arm stands on. `frame` names the link in whose frame the root's coordinates hold."""

    resting: Resting
    base: int
    frame: str
    remarks: list[str]

    @property
    def joints(self) -> list[str]:
        return [self.resting.model.joint(joint).name for joint in self.resting.joints]


def find_arm(spec: mujoco.MjSpec, hand: str | None, base: str | None) -> Anatomy:
    model = spec.compile()
    root = 0 if base is None else _body(model, "--base", base)
    free = {
        body: tuple(j for j in joints_to(model, body)[len(joints_to(model, root)) :] if not is_locked(model, j))
        for body in range(1, model.nbody)
        if root in ancestors(model, body)
    }
    chains = list(dict.fromkeys(filter(None, free.values())))
    mimics = notes_of(spec, "mimic")
    if hand is None:
        arms = _without_fingers(model, chains, set(mimics))
    elif (tip := body_of_hand(model, hand)) not in free:
        raise PosecError(f"--hand: {hand} is not among the links that {base} carries")
    else:
        arms = [free[tip]]
    if not arms or not arms[0]:
        where = f" between {base or 'its base'} and {hand}" if hand else f" beyond {base}" if base else ""
        locked = _names(model, tuple(j for j in range(model.njnt) if is_locked(model, j)))
        raise PosecError(
            f"the model has no revolute, continuous or prismatic joint{where or ' outside a gripper'}"
            + f". These are locked, since their two limits are the same: {locked}" * bool(locked)
        )
    driven = [chain for chain in chains if model.joint(chain[-1]).name not in mimics]
    joints = arms[0] if base else arms[0][_carriage(model, arms[0], driven) :]
    if len(joints) > MAX_JOINTS:
        raise PosecError(f"the arm has {len(joints)} moving joints, and POSEC takes 1 to {MAX_JOINTS}")
    for joint in joints:
        refuse_unfit_joint(spec, model, model.joint(joint).name)
    resting = Resting(model, list(joints))
    stand = model.body_parentid[model.jnt_bodyid[joints[0]]]
    if base and joints_to(model, stand) == joints_to(model, root):
        stand = root
    why = "it lies between the links that you named" if hand and base else f"it leads to {hand}" if hand else None
    why = why or f"it is the longest chain{f' from {base}' if base else ''}, short of any fingers"
    remarks = [f"The arm is {_names(model, joints)}, because {why}."]
    for other in arms[1:]:
        first = next(j for j in other if j not in arms[0])
        its_base, its_hand = model.body_parentid[model.jnt_bodyid[first]], model.jnt_bodyid[other[-1]]
        option, link = ("--hand", its_hand) if its_base in ancestors(model, stand) else ("--base", its_base)
        remarks.append(
            f"The model has another arm, which ends in {model.joint(other[-1]).name}. It is held, and is an obstacle. "
            f"To take that one, add {option} {model.body(link).name}."
        )
    frame, mobile = _frame(spec, resting, stand)
    return Anatomy(resting, stand, frame, remarks + _held(resting) + mobile)


def ancestors(model: mujoco.MjModel, body: int) -> list[int]:
    """From `body` itself to the world."""
    return [int(body), *ancestors(model, model.body_parentid[body])] if body else [0]


def body_of_hand(model: mujoco.MjModel, hand: str) -> int:
    """`hand` names a link or, in MJCF, a site."""
    sites = {model.site(site).name: int(model.site_bodyid[site]) for site in range(model.nsite)}
    if hand in sites and mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, hand) < 0:
        return sites[hand]
    return _body(model, "--hand", hand)


def _body(model: mujoco.MjModel, option: str, name: str) -> int:
    if name not in (names := [model.body(body).name for body in range(model.nbody)]):
        raise PosecError(f"{option}: {unknown('link', name, names[1:])}")
    return names.index(name)


def _names(model: mujoco.MjModel, joints: Joints) -> str:
    return ", ".join(model.joint(joint).name for joint in joints)


def _branches(chain: Joints, chains: list[Joints], depth: int) -> int:
    """How many joints the longest other branch has, of those that leave `chain` after `depth` joints."""
    others = [each for each in chains if each[:depth] == chain[:depth] and each[depth:][:1] != chain[depth:][:1]]
    return max((len(each) - depth for each in others), default=0)


def _is_palm(chain: Joints, chains: list[Joints], index: int) -> bool:
    return index + 1 < len(chain) and not _branches(chain, chains, index) and _branches(chain, chains, index + 1) > 0


def _without_fingers(model: mujoco.MjModel, chains: list[Joints], mimics: set[str]) -> list[Joints]:
    """The longest arms, in the model's order."""
    arms = []
    for chain in chains:
        if any(len(each) > len(chain) and each[: len(chain)] == chain for each in chains):
            continue
        names = [model.joint(joint).name for joint in chain]
        # A joint that turns both fingers is a wrist's, whatever it is called.
        named = [i for i, name in enumerate(names) if _GRIPPER.search(name) and not _is_palm(chain, chains, i)]
        named += [i for i in range(len(chain)) if set(names[i:]) <= mimics]
        # Fingers are about as long as each other. A short branch is a counterweight or a parallel rod.
        forks = [
            i
            for i in range(max(2, len(chain) - _LONGEST_FINGER), len(chain))
            if _branches(chain, chains, i) >= max(1, len(chain) - i - 1)
        ]
        arms.append(chain[: min([*named, *forks], default=None)])
    most = max(map(len, arms), default=0)
    return [arm for arm in dict.fromkeys(arms) if len(arm) == most]


def _carriage(model: mujoco.MjModel, chain: Joints, chains: list[Joints]) -> int:
    """How many of the first joints belong to a mobile base, a rail or a torso."""
    count, slides = 0, model.jnt_type[list(chain)] == SLIDE
    for i in range(len(chain) - _SHORTEST_CARRIED_ARM):
        named = count == i and _CARRIAGE.search(model.joint(chain[i]).name)
        rail = count == i and slides[i] and len(chain) - i > _SHORTEST_CARRIED_ARM + 1
        heading = count == i == 2 and slides[:2].all() and len(chain) - i > _SHORTEST_CARRIED_ARM + 1
        # It also carries a head or another arm.
        if named or rail or heading or (_branches(chain, chains, i + 1) >= 2 and len(chain) - i > _LONGEST_FINGER + 1):
            count = i + 1
    return count


def _held(resting: Resting) -> list[str]:
    model, (first, *_, last) = resting.model, 2 * resting.joints
    path = joints_to(model, model.jnt_bodyid[last])

    def at(joints: list[int]) -> str:
        return ", ".join(f"{model.joint(j).name} at {resting.data.joint(j).qpos[0]:.3g}" for j in joints)

    before, locked = path[: path.index(first)], [j for j in path if j > first and is_locked(model, j)]
    carriage = (
        f"These joints carry the whole arm, so they are held: {at(before)}. "
        "Keep the real robot there. --base LINK chooses where the arm begins."
    )
    remarks = [carriage] * bool(before) + [f"These are locked by their limits, and held: {at(locked)}."] * bool(locked)
    line = ancestors(model, model.jnt_bodyid[last])
    balls = tuple(j for j in range(model.njnt) if model.jnt_type[j] == _BALL and model.jnt_bodyid[j] in line)
    return remarks + [f"POSEC drives no ball joint, so these are held: {_names(model, balls)}."] * bool(balls)


def _frame(spec: mujoco.MjSpec, resting: Resting, base: int) -> tuple[str, list[str]]:
    """A mobile base drives away from the model's root, so the arm is described in a link that drives along."""
    model, wheeled = resting.model, notes_of(spec, "mobile")
    frame = spec.text("frame").data if spec.text("frame") else "world"
    line = ancestors(model, base)
    remarks = [f"{model.body(b).name} is a mobile base, and is held." for b in line if model.body(b).name in wheeled]
    for index, body in enumerate(line[:-1]):
        drives = joints_to(model, body) or any(model.body(b).name in wheeled for b in line[index:])
        if drives and np.allclose(resting.poses[body], np.eye(4), atol=1e-6):
            return model.body(body).name, remarks
    return frame, remarks
