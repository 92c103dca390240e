"""A long run: the control rate and each node's memory, in its first minutes and in its last."""

import time

import numpy as np
import psutil
import typer

from benchmarks.report import report
from posec_msgs.msg import Command
from tests.ros.rig import Rig


def main(minutes: float = 20) -> None:
    periods, memory, results, steps = [], [], [], []
    with Rig() as rig:
        period = rig.bundle.robot.period
        rig.node.create_subscription(
            Command,
            "requested_command",
            lambda request: request.duration == period and steps.append(time.monotonic()),
            100,
        )
        rig.launch().calibrate()
        rig.wait_ready()
        end = time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            for log in (steps, rig.states, rig.commands):
                del log[:]
            results.append(rig.episode())
            periods.append(np.diff(steps))
            memory.append(
                {name: psutil.Process(node.pid).memory_info().rss / 1e6 for name, node in rig.processes.items()}
            )
    figures = {"bundle": rig.bundle.id, "minutes": minutes, "episodes": len(results)}
    figures |= {
        "successes": sum(each.success for each in results),
        "stops": [each.message for each in results if each.code],
    }
    tenth = max(len(periods) // 10, 1)
    for name, part, index in (("first tenth", periods[:tenth], tenth - 1), ("last tenth", periods[-tenth:], -1)):
        spans = np.concatenate(part)
        figures[name] = {
            "rate": 1 / spans.mean(),
            "p99 period": np.quantile(spans, 0.99),
            "MB at its end": memory[index],
        }
    report("soak", figures)


if __name__ == "__main__":
    typer.run(main)
