"""A preflight that moves nothing: it listens for a few seconds, and says what to mend."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from posec.errors import PosecError
from posec.plausibility import check_arm, check_joints, check_task, is_nominal
from posec.safety import SafetyFilter
from posec.schema import Array
from posec_ros.graph import topic_problem
from posec_ros.joint_reader import JointReader
from posec_ros.node import PosecNode, run
from posec_ros.pose_reader import PoseReader

_DISCOVERY, _LISTENING = 1.5, 2.0  # s
_LEAST_STATE_RATE = {"position": 50, "effort": 100}  # Hz

Finding = tuple[str, str | None]


class Check(PosecNode):
    def __init__(self) -> None:
        super().__init__("posec_check")
        self._arrivals: defaultdict[str, list[float]] = defaultdict(list)
        self._observations: list[Array] = []
        self._began: float | None = None
        self._born = time.monotonic()
        self.joints = JointReader(self, lambda: self._arrivals["joints"].append(self.now()))
        self.poses = PoseReader(self, self.joints.sensed, self.robot.layout.points, self._on_pose)
        self.every(0.1, self._poll)

    def _on_pose(self, point: str, _: float) -> None:
        self._arrivals[point].append(self.now())
        if point == "hand" and self.joints.count:
            self._observations.append(self.joints.sensed.observation.copy())

    def _poll(self) -> None:
        age = time.monotonic() - self._born
        if age > _DISCOVERY and self._began is None:
            self._began = self.now()
            self._arrivals.clear()
        elif age > _DISCOVERY + _LISTENING and self.exit_status is None:
            findings = list(self._findings(self.now() - (self._began or 0)))
            for subject, problem in findings:
                print(f"FAIL  {subject}: {problem}" if problem else f"ok    {subject}", flush=True)
            self.exit_status = int(any(problem for _, problem in findings))

    def _findings(self, elapsed: float) -> Iterator[Finding]:
        robot, joints, poses, observation = (self.robot, self.joints, self.poses, self.joints.sensed.observation)
        if elapsed <= 0:
            yield "clock", "use_sim_time is set, and /clock stands still. Start the simulator, or unset it"
            return
        yield "command topic", topic_problem(self)
        problem = joints.problem()
        yield (
            f"joints on {joints.topic}",
            problem and f"{problem}. Start the driver, or set joint_states_topic and joint_names",
        )
        if not problem:
            yield self._rate(
                "joints",
                elapsed,
                max(_LEAST_STATE_RATE[robot.config.control.mode], 2 / robot.period),
                "Use the driver's fastest joint state topic",
            )
            yield "joint units", _raised(lambda: check_joints(robot, joints.angles))
            yield "limits", self._limits()
        for point in robot.layout.points:
            problem = poses.problem([point])
            remedy = (
                f"Publish it, with a transform to {self.settings.base_frame}, or set {point}_topic or {point}_frame"
            )
            yield f"{point} from {poses.sources[point]}", problem and f"{problem}. {remedy}"
            if not problem and point != "goal":
                yield self._rate(point, elapsed, min(1 / robot.period, 20) * 0.8, "Raise the tracker's rate")
        if not joints.problem() and not poses.problem(["hand"]):
            yield "the hand's pose agrees with the joints", _raised(lambda: check_arm(robot, observation))
            computed = "it is computed from the nominal model, and says nothing of the real arm. Use an outside tracker"
            yield (
                "the hand's pose is measured",
                computed if is_nominal(robot, np.array(self._observations or [observation])) else None,
            )
        if not poses.problem(robot.layout.points[1:]):
            problem = _raised(lambda: check_task(robot, observation, robot.chain.of(robot.family.center)))
            yield "the task's layout", problem and f"{problem}. Move it there, or train with another `task`"

    def _rate(self, name: str, elapsed: float, least: float, remedy: str) -> Finding:
        # From the first message on, since a publisher may have been discovered late.
        times = self._arrivals[name]
        rate = (len(times) - 1) / (self.now() - times[0]) if len(times) > 2 else len(times) / elapsed
        return (f"{name} at {rate:.0f} Hz", None if rate >= 0.9 * least else f"{least:.0f} Hz are needed. {remedy}")

    def _limits(self) -> str | None:
        limits = SafetyFilter(self.robot, self.robot.chain.of(self.robot.family.center))
        excess = limits.excess(self.joints.angles, self.joints.velocities)
        return (
            f"{limits.describe(int(excess.argmax()))}. Guide the arm nearer its start pose"
            if excess.max() > 1
            else None
        )


def _raised(check: Callable[[], None]) -> str | None:
    try:
        check()
    except PosecError as error:
        return str(error)
    return None


def main() -> None:
    run(Check)
