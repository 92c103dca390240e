"""Whether an episode succeeds. The simulator gives it the truth, and policy_node the measured poses."""

import numpy as np

from posec.model.robot import Robot
from posec.schema import Array

LANDING_HEIGHT = 0.075  # m above the table


class Judge:
    """`miss` is the distance to the goal: at the end, at its closest, or where the object landed."""

    def __init__(self, robot: Robot) -> None:
        self.robot, self.task = robot, robot.config.task
        self.miss, self.landed = np.array(np.inf), np.array(False)

    def update(self, observation: Array) -> None:
        """Call at each control step."""
        now = self.robot.miss(observation)
        if self.task.judged == "landing":
            now = np.where(self.landed, self.miss, now)
            height = observation[..., self.robot.layout.object][..., 2] - self.task.table
            self.landed = self.landed | (height < LANDING_HEIGHT)
        self.miss = np.fmin(self.miss, now) if self.task.judged == "closest" else now

    def success(self, radius: Array | None = None) -> np.ndarray:
        near = self.miss < (self.task.radius if radius is None else radius)
        return near & self.landed if self.task.judged == "landing" else near

    def describe_miss(self) -> str:
        """Why one arm's episode, which ran to its end, is no success."""
        if self.task.judged == "landing" and not self.landed:
            return "the object did not land in time"
        what = "object" if self.robot.layout.has_object else "hand"
        when = {"end": "ended", "closest": "came no nearer than", "landing": "landed"}[self.task.judged]
        return (
            f"the {what} {when} {self.miss * 100:.1f} cm from the goal, where {self.task.radius * 100:g} cm are allowed"
        )
