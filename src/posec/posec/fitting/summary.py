"""A fit and a plan in a few sentences."""

from posec.fitting.planning import Plan
from posec.fitting.result import Fit

SETUPS = {
    "fixed": "the hand in a frame that stands still",
    "wrist": "a fixed target, seen from the wrist",
    "sockets": "a ball in sockets",
}


def describe_fit(found: Fit) -> str:
    figures = found.figures
    before, after = (f"{error * 1e3:.2f} mm" for error in figures["held_out_error"].values())
    lines = [
        f"Fitted {figures['model']} to {figures['poses']} poses of {SETUPS[found.setup]}."
        + f" Wild poses left out: {figures['wild_poses']}." * bool(figures["wild_poses"]),
        f"The mean error on held-out poses is {after}. With the model as it was, it is {before}.",
        *figures["undetermined"],
    ]
    if figures["latency"]:
        lines.append(f"The poses lag the joint states by {figures['latency']['value'] * 1e3:.0f} ms.")
    if figures["scale"]["interval"]:
        lines.append(
            f"The measured lengths are {figures['scale']['value']:.4f} times the true ones. "
            "TF corrects that only in the middle of the recorded positions."
        )
    if len(found.trackers) > 1 and found.setup != "sockets":
        lines.append("The tracker moved between the recordings. The transform is that of the last one.")
    if found.transform_command:
        lines += ["To put the frame of the measurements on TF, run:", f"  {found.transform_command}"]
    return "\n".join(lines)


def describe_plan(planned: Plan) -> str:
    safety = (
        "They are among the recorded ones."
        if planned.from_recording
        else "They keep the joints' limits and stay above the base, but are not checked for collisions."
    )
    return f"These {len(planned.angles)} poses should leave the model {planned.error * 1e3:.2f} mm off. {safety}"
