"""What must be true of the sensors before an arm moves. `posec check` prints these findings, and nodes obey them."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from posec.control.modes import mode_of
from posec.errors import PosecError
from posec.model.kinematics import Kinematics, length
from posec.safety import SafetyFilter
from posec.schema import Array
from posec.sensing.joints import JointFilter
from posec.sensing.plausibility import NOMINAL, check_hand, check_joints, is_in_base_frame, is_nominal
from posec.sensing.poses import PoseFilter, Sensed
from posec.sensing.scene import check_task

JOINTS = "joints"
_LEAST_MESSAGES = 5  # to judge a rate by
_KEPT = 50  # messages
_RATE_SLACK = 0.95
_POSE_RATE_SHARE = 0.8  # of the control rate
_ENOUGH_POSE_RATE = 20  # Hz


class Finding(NamedTuple):
    """A problem that `may_pass` is one that more listening could clear."""

    subject: str
    problem: str | None
    may_pass: bool = False


class Preflight:
    """`note` each message as it is accepted, and then read the `findings`."""

    def __init__(
        self, sensed: Sensed, joints: JointFilter, poses: Mapping[str, PoseFilter], knows_walls: bool = False
    ) -> None:
        """Where the cell file has obstacles, and so `knows_walls`, a hand may go home from outside its workspace."""
        self._knows_walls = knows_walls
        self._sensed, self._robot, self._joints, self._poses = sensed, sensed.robot, joints, poses
        self._arrivals: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_KEPT))
        self._hands: deque[tuple[Array, Array]] = deque(maxlen=_KEPT)

    def note(self, name: str, time: float) -> None:
        """`name` is JOINTS or a point, and `time` is the control time."""
        self._arrivals[name].append(time)
        if name == "hand" and self._arrivals[JOINTS]:
            self._hands.append((self._sensed.angles.copy(), self._sensed.position("hand").copy()))

    def hand(self) -> tuple[Array, Array] | None:
        """The joint angles and the hand's position, as the middle of the last few, so that one wild pose is ignored."""
        if len(self._hands) < _LEAST_MESSAGES - 1:
            return None
        angles, hands = zip(*list(self._hands)[-_LEAST_MESSAGES:], strict=True)
        return np.median(angles, axis=0), np.median(hands, axis=0)

    def findings(
        self, now: float, scene: Sequence[str], kinematics: Kinematics | None = None, external: bool = True
    ) -> Iterator[Finding]:
        """`scene` names the points that must lie where an episode starts, by a calibration's `kinematics` if given.

        Our own simulator is not `external`, and need not show that it is a fit driver.
        """
        robot, joints = self._robot, self._joints
        problem = joints.problem(now)
        remedy = "Start the driver, or set joint_states_topic and joint_names"
        yield Finding(f"joints on {joints.source}", _with_remedy(problem, remedy), True)
        if not problem:
            if external:
                least = max(mode_of(robot).least_state_rate, 2 / robot.period)
                yield self._rate(JOINTS, least, "Use the driver's fastest joint state topic")
            yield Finding("joint units", _raised(check_joints, robot, self._sensed.angles))
            if external:
                yield Finding("limits", self._past_limit(kinematics))
        for point, pose in self._poses.items():
            problem = pose.problem(now)
            remedy = f"Publish it, or set {point}_topic or {point}_frame"
            yield Finding(f"{point} from {pose.source}", _with_remedy(problem, remedy), True)
            if external and not problem and point != "goal":
                least = min(1 / robot.period, _ENOUGH_POSE_RATE) * _POSE_RATE_SHARE
                yield self._rate(point, least, "Raise the tracker's rate")
        if "hand" in self._poses and not (joints.problem(now) or self._poses["hand"].problem(now)):
            yield from self._hand_findings(external)
        if scene and not (joints.problem(now) or any(self._poses[point].problem(now) for point in {*scene, "goal"})):
            yield self._layout(kinematics, scene)

    def _rate(self, name: str, least: float, remedy: str) -> Finding:
        if len(times := self._arrivals[name]) < _LEAST_MESSAGES:
            return Finding(f"{name} too seldom to time", f"{least:.0f} Hz are needed. {remedy}", True)
        # By the usual gap or the mean one, whichever is shorter: hold-ups spoil the mean, and bursts the usual one.
        gaps = np.diff(times)
        rate = 1 / max(min(np.median(gaps), gaps.mean()), 1e-4)
        problem = None if rate >= _RATE_SLACK * least else f"{least:.0f} Hz are needed. {remedy}"
        return Finding(f"{name} at {rate:.0f} Hz", problem, True)

    def _hand_findings(self, external: bool) -> Iterator[Finding]:
        subject = "the hand's pose agrees with the joints"
        if (measured := self.hand()) is None:
            yield Finding(subject, "too few poses have come to tell", True)
            return
        yield Finding(subject, _raised(check_hand, self._robot, *measured))
        if external:
            computed = is_nominal(self._robot, *map(np.array, zip(*self._hands, strict=True)))
            yield Finding("the hand's pose is measured", NOMINAL if computed else None)

    def _past_limit(self, kinematics: Kinematics | None) -> str | None:
        robot, sensed = self._robot, self._sensed
        # Until it is calibrated, an arm is only too low if every arm of the family would be.
        limits = SafetyFilter(
            robot, kinematics or robot.chain.of(robot.family.from_unit(-robot.family.towards_caution))
        )
        if limits.workspace and self._knows_walls:
            limits.workspace.begin(sensed.angles)
        excess = limits.excess(sensed.angles, sensed.velocities)
        return (
            f"{limits.breaches[excess.argmax()]}. Guide the arm nearer its start pose" if (excess > 1).any() else None
        )

    def _layout(self, kinematics: Kinematics | None, scene: Sequence[str]) -> Finding:
        robot, sensed, greatest, doubt = self._robot, self._sensed, self._robot.family.greatest, np.zeros(3)
        if kinematics is None:
            if "hand" in self._poses and not is_in_base_frame(robot, sensed.angles, sensed.position("hand")):
                return Finding("the task's layout waits for calibration to find the tracker", None)
            # Until then, the tracker and the table may be as far off as the family allows.
            kinematics, reach = robot.chain.of(robot.family.center), length(sensed.position("goal"))
            doubt += np.abs(greatest.tracker_offset).max() + np.abs(greatest.tracker_rotation).max() * reach
            doubt[2] += greatest.table_rise - kinematics.table_rise
            # What a hand holds is also as far off as its links are long.
            doubt += greatest.lengthening.sum() if robot.config.task.object and robot.config.task.object.held else 0
        return Finding("the task's layout", _raised(check_task, robot, sensed.observation, kinematics, scene, doubt))


def _with_remedy(problem: str | None, remedy: str) -> str | None:
    return problem and f"{problem}{'' if problem.endswith('?') else '.'} {remedy}"


def _raised(check: Callable[..., None], *arguments: object) -> str | None:
    try:
        check(*arguments)
    except PosecError as error:
        return str(error)
    return None
