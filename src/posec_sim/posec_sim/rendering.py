"""Pictures of a simulated arm."""

import os
from pathlib import Path

import mujoco
import numpy as np

from posec.bundle import Bundle
from posec.errors import PosecError
from posec.schema import refuse_existing
from posec_sim.cell import Cell
from posec_sim.evaluation import Trial
from posec_sim.world import World

WIDTH, HEIGHT = 640, 480


def aim(camera: mujoco.MjvCamera, world: World) -> None:
    """Look at the arm and the task from the front."""
    robot = world.robot
    base, goal = np.array(robot.links[0].position), np.mean(robot.config.task.goal, axis=1)
    camera.lookat = 0.4 * base + 0.6 * goal + [0, 0, 0.08]
    camera.distance = 0.6 + 1.5 * np.linalg.norm(goal - base)
    camera.azimuth, camera.elevation = np.degrees(np.arctan2(*(base - goal)[1::-1])) - 35, -32


class Camera:
    """Renders the first arm of a world, off screen."""

    def __init__(self, world: World) -> None:
        self.world, self._model = world, world.batch.get_model(0)
        self._data, self._view = mujoco.MjData(self._model), mujoco.MjvCamera()
        aim(self._view, world)
        try:
            self._renderer = mujoco.Renderer(self._model, HEIGHT, WIDTH)
        except (AttributeError, ImportError, RuntimeError, mujoco.FatalError) as error:
            raise PosecError(
                f"cannot render with MUJOCO_GL={os.environ.get('MUJOCO_GL', 'glfw')} ({error}). "
                "Without a display, install libosmesa6 and set MUJOCO_GL=osmesa"
            ) from None

    def picture(self) -> np.ndarray:
        self.world.batch.get_data(0, self._data)
        mujoco.mj_forward(self._model, self._data)
        self._renderer.update_scene(self._data, self._view)
        return self._renderer.render()

    def close(self) -> None:
        self._renderer.close()


def record(bundle: Bundle, path: Path, seed: int, arms: int = 3) -> None:
    """Film unseen arms, each through its probes and one episode."""
    import imageio.v2 as imageio

    if path.suffix.lower() != ".mp4":
        raise PosecError(f"a video's name must end in .mp4, not {path.name!r}")
    refuse_existing(path)
    cell, pictures = Cell.of(bundle), []
    drawn = Trial.draw(cell, arms, seed, until_reachable=True)
    for index, arm in enumerate(drawn.arms[drawn.reachable]):
        trial = Trial(cell, arm[None], seed + index)
        camera = Camera(trial.episodes.world)
        trial.run_bundle(bundle, 1, lambda camera=camera: pictures.append(camera.picture()))  # type: ignore[misc]
        camera.close()
    path.parent.mkdir(parents=True, exist_ok=True)
    imageio.mimwrite(path, pictures, fps=bundle.robot.config.control.rate)  # type: ignore[arg-type]
