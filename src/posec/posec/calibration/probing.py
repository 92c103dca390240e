"""The moves of a calibration. Like those in `control.motion`, they are generators of steps."""

from collections.abc import Callable, Iterator

import numpy as np

from posec.bundle import Bundle
from posec.calibration.acceptance import TOO_LOW, too_low
from posec.calibration.recorder import Recorder
from posec.control.modes import Step, mode_of
from posec.control.motion import check_gravity, go_home
from posec.errors import CalibrationError
from posec.sensing.poses import Sensed


def probe(bundle: Bundle, sensed: Sensed, speed: float = 1) -> Iterator[Step]:
    """Run the probes, and give up if the measured hand nears the table."""
    robot, heights = bundle.robot, []
    for command in mode_of(robot).probe_commands(np.array(bundle.manifest.probes), speed):
        heights.append(sensed.position("hand")[2])
        if too_low(robot, np.array(heights[-3:])):
            raise CalibrationError("TOO_LOW", TOO_LOW)
        yield Step(command, robot.period)


def calibration_steps(
    bundle: Bundle, sensed: Sensed, speed: float, recorder: Recorder, report: Callable[[str, int], object]
) -> Iterator[Step]:
    """Go to the start pose, probe, and come back. `report` gets each phase, and the number of probes done."""
    each = bundle.robot.steps(bundle.robot.config.probes.duration / speed)
    report("homing", 0)
    yield from check_gravity(sensed)
    yield from go_home(sensed, speed)
    yield from check_gravity(sensed)
    for index, step in enumerate(probe(bundle, sensed, speed)):
        if index % each == 0:
            report("probing", index // each)
        recorder.add_step(sensed.time, step.command)
        yield step
    recorder.add_step(sensed.time, None)
    report("returning", len(bundle.manifest.probes))
    for step in go_home(sensed, speed):
        yield step
        # Only now, so that the state at the end of the last probe is still recorded.
        recorder.on = False
