"""The README's GIF: a run of the real nodes, drawn from what was published on their topics."""

import time
from pathlib import Path

import numpy as np
import typer
from geometry_msgs.msg import PoseStamped
from PIL import Image, ImageDraw, ImageFont

from posec_ros.node import SENSOR
from posec_sim.env import ArmEnv
from posec_sim.rendering import Camera
from tests.ros.rig import Rig

RATE = 12
CAPTIONS = {"probing": "Probing an unknown arm", "returning": "Back to the start", "running": "Running the mixture"}


def main(out: Path = Path("docs/demo.gif"), arm_seed: int = 3) -> None:
    moments, pucks = [], []
    with Rig(arm_seed=arm_seed) as rig:
        rig.node.create_subscription(PoseStamped, "object_pose", lambda pose: pucks.append(pose.pose.position), SENSOR)
        rig.launch()
        rig.node.create_timer(
            1 / RATE, lambda: moments.append((rig.states[-1][1], pucks[-1], {*rig.activity.values()}))
        )
        found = rig.calibrate().calibration.values
        rig.episode()
        time.sleep(0.2)
    world = ArmEnv(arm_seed=arm_seed).world
    camera, font, frames = Camera(world), ImageFont.load_default(17), []
    lengths = "\nupper arm {:.1f} mm, forearm {:.1f} mm".format
    for angles, puck, doing in moments:
        for phase in doing & CAPTIONS.keys():
            world.qpos[0] = [*angles, puck.x, puck.y]
            frames.append(Image.fromarray(camera.picture()).resize((480, 360), Image.Resampling.LANCZOS))
            caption = CAPTIONS[phase] + lengths(*np.multiply(found, 1e3)) * (phase == "running")
            ImageDraw.Draw(frames[-1]).text((12, 308), caption, fill="black", font=font)
    camera.close()
    palette = frames[-1].quantize(128, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(out, save_all=True, append_images=rest, duration=1000 // RATE, loop=0, optimize=True)


if __name__ == "__main__":
    typer.run(main)
