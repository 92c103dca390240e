"""The preflight by itself. It moves nothing: it listens for a few seconds, and says what to mend."""

import time
from collections.abc import Iterator

from posec.preflight import JOINTS, Finding, Preflight
from posec_ros.graph import topic_problem
from posec_ros.joint_reader import JointReader
from posec_ros.node import PosecNode, run
from posec_ros.pose_reader import PoseReader
from posec_ros.speed_slider import SpeedSlider

_DISCOVERY, _LISTENING = 1.5, 2.0  # s


class Check(PosecNode):
    def __init__(self) -> None:
        super().__init__("posec_check")
        self._began: float | None = None
        self._born = time.monotonic()
        joints = JointReader(self, lambda: self._note(JOINTS))
        points = self.robot.layout.points[self.settings.tracker == "none" :]
        self._poses = PoseReader(self, joints.sensed, points, lambda point, _: self._note(point))
        self._poses.searching, self._slider = self.robot.finds_tracker, SpeedSlider(self)
        joints.listen(True)
        self._poses.listen(True)
        self._preflight = Preflight(joints.sensed, joints.filter, self._poses.filters, bool(self.space.stated))
        self.every(0.1, self._poll)

    def _note(self, name: str) -> None:
        if self._began is not None:
            self._preflight.note(name, self.time().control)

    def _poll(self) -> None:
        age = time.monotonic() - self._born
        if age > _DISCOVERY and self._began is None:
            self._began = self.time().control
        elif age > _DISCOVERY + _LISTENING and self.exit_status is None:
            findings = list(self._findings())
            for subject, problem, _ in findings:
                print(f"FAIL  {subject}: {problem}" if problem else f"ok    {subject}", flush=True)
            self.exit_status = int(any(finding.problem for finding in findings))

    def _findings(self) -> Iterator[Finding]:
        if self.time().control <= (self._began or 0):
            yield Finding("clock", "use_sim_time is set, and /clock stands still. Start the simulator, or unset it")
            return
        yield Finding("command topic", topic_problem(self))
        if self.settings.speed_scaling_topic:
            yield Finding("speed slider", self._slider.problem())
        self._poses.place_fixed_frames()
        yield from self._preflight.findings(time.monotonic(), self.robot.layout.points[1:])


def main() -> None:
    run(Check)
