"""What an observation holds, and where."""

from collections.abc import Mapping
from itertools import accumulate


def columns(sizes: Mapping[str, int]) -> dict[str, slice]:
    """Where each term lies, when they stand side by side in this order."""
    ends = accumulate(sizes.values())
    return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}


class Layout:
    """An observation is joint angles, joint velocities, then the positions of hand, object (if any) and goal."""

    def __init__(self, joints: int, has_object: bool, sees_joints: bool = True, task_frame: bool = False) -> None:
        self.has_object, self.sees_joints = has_object, sees_joints
        self.points = ["hand", "object", "goal"] if has_object else ["hand", "goal"]
        self.terms = columns({"angles": joints, "velocities": joints, "hand": 3, "object": 3 * has_object, "goal": 3})
        self.angles, self.velocities, self.hand, self.object, self.goal = self.terms.values()
        self.size = self.goal.stop
        sizes = {"hand_velocity": 3, "to_object": 3 * has_object, "to_goal": 1 if has_object else 3}
        if sees_joints:
            sizes = {"observation": self.size, "hand_axes": 6, "to_object": 3 * has_object, "to_goal": 3}
        if sees_joints and task_frame:
            sizes |= {"in_task_frame": 18, "distance": 2, "heading": 2, "approach": joints}
        features = columns(sizes)
        self.to_object, self.to_goal = features["to_object"], features["to_goal"]
        self.feature_size = sum(sizes.values())
