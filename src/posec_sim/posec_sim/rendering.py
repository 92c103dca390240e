"""Pictures of a simulated arm."""

import threading
import time
from pathlib import Path

import mujoco
import numpy as np
from mujoco.rendering.classic.renderer import Renderer

from posec.bundle import Bundle
from posec.errors import PosecError
from posec.files import refuse_existing
from posec_sim.cell import Cell
from posec_sim.evaluation import Trial
from posec_sim.world import World

WIDTH, HEIGHT = 640, 480


def aim(camera: mujoco.MjvCamera, world: World) -> None:
    """Look at the arm and the task from the front."""
    robot = world.robot
    base, goal = np.array(robot.links[0].position), np.mean(robot.config.task.goal, axis=1)
    hand = robot.chain.of(robot.family.center).hand(robot.start)
    camera.lookat = (base + goal + hand) / 3
    camera.distance = 0.75 + 1.5 * np.linalg.norm(goal - base)
    camera.azimuth, camera.elevation = np.degrees(np.arctan2(*(base - goal)[1::-1])) - 35, -35


class _Copy:
    """A model and data of its own, which follow the first arm of a world."""

    def __init__(self, world: World) -> None:
        self.world, self.model = world, world.scene.model(world.arms[0], np.random.default_rng(0), looks=True)
        self.data = mujoco.MjData(self.model)
        # The defaults take a software renderer several times as long.
        self.model.vis.quality.shadowsize, self.model.vis.quality.offsamples = 1024, 0

    def follow(self) -> None:
        self.data.qpos, self.data.mocap_pos = self.world.qpos[0], self.world.batch.mocap_pos[0]
        mujoco.mj_forward(self.model, self.data)


class Camera(_Copy):
    """Renders off screen."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._view = mujoco.MjvCamera()
        aim(self._view, world)
        try:
            self._renderer = Renderer(self.model, HEIGHT, WIDTH)
        except Exception as error:  # MuJoCo, GLFW and PyOpenGL each have errors of their own
            raise PosecError(f"cannot render: {error}. Without a display, install libosmesa6") from None

    def picture(self) -> np.ndarray:
        self.follow()
        self._renderer.update_scene(self.data, self._view)
        return self._renderer.render()

    def close(self) -> None:
        self._renderer.close()


class Window(_Copy):
    """MuJoCo's own viewer, fed by a thread, so that slow drawing cannot hold the simulation up."""

    def __init__(self, world: World) -> None:
        from mujoco.viewer import launch_passive

        super().__init__(world)
        before = set(threading.enumerate())
        self._viewer = launch_passive(self.model, self.data, show_left_ui=False, show_right_ui=False)
        aim(self._viewer.cam, world)
        threading.Thread(target=self._feed).start()
        self._threads = set(threading.enumerate()) - before

    def is_open(self) -> bool:
        return self._viewer.is_running()

    def close(self) -> None:
        self._viewer.close()
        for thread in self._threads:
            thread.join(2)

    def _feed(self) -> None:
        while self.is_open():
            self.follow()
            self._viewer.sync(state_only=True)
            time.sleep(1 / 30)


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
