"""Renders a camera's frame from the state of a simulation, in that simulation's own world."""

import copy
from typing import Protocol

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import located
from simreal_deploy.robot.camera import Camera, Pixels
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.cameras.depth_rays import DepthRays
from simreal_deploy.sim.cameras.rgb import RgbImager
from simreal_deploy.sim.cameras.snapshot import restore, snapshots
from simreal_deploy.sim.cameras.viewpoint import Mounting, Viewpoint
from simreal_deploy.sim.draw import Seed, generator
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

MIN_DEPTH = 1e-3  # m; noise must not make a depth of zero, which ROS reads as a hole


class Imager(Protocol):
    """Makes the pixels of one kind of camera."""

    def draw(
        self, model: mujoco.MjModel, data: mujoco.MjData, view: Viewpoint, index: int
    ) -> Pixels:
        """`model` is a scratch copy of simulation `index`'s, and `data` has its kinematics."""


def _imager(plant: Plant, camera: Camera, carrier: int) -> Imager:
    if camera.kind == "depth":
        return DepthRays(plant.robot, plant.model, camera, carrier)
    return RgbImager(plant, camera)


class FrameRenderer:
    def __init__(self, plant: Plant, name: str, camera: Camera) -> None:
        """`name` is the image's, in its bundle."""
        self.plant = plant
        self.name = name
        self.camera = camera
        self._model = copy.copy(plant.model)
        self._data = mujoco.MjData(self._model)
        self.viewpoint: Viewpoint
        """Of the last frame."""
        with located(field=f"images.{name}.camera"):
            self._mounting = Mounting(plant.robot, camera, plant.draw)
            self.imager = _imager(plant, camera, self._mounting.body)

    @classmethod
    def alone(
        cls, robot: Robot, world: World | None, seed: Seed, name: str, camera: Camera
    ) -> "FrameRenderer":
        """For a process that is sent the `snapshots` of another's plant, of this world and seed."""
        plant = Plant(robot, world=world)
        plant.begin(plant.resting_pose(), [seed])
        return cls(plant, name, camera)

    def render(self, snapshot: Floats | None = None, index: int = 0, number: int = 0) -> Pixels:
        """What simulation `index` shows at a snapshot, or else now.

        Its noise and holes depend only on the simulation's seed and on the frame's `number`.
        """
        batch = self.plant.batch
        batch.get_model(index, self._model)
        restore(self._model, self._data, snapshots(batch)[index] if snapshot is None else snapshot)
        self.viewpoint = view = self._mounting.viewpoint(self._data, index)
        frame = self.imager.draw(self._model, self._data, view, index)
        if self.camera.kind == "depth":
            self._degrade(frame, index, number)
        return frame

    def _degrade(self, depth: Pixels, index: int, number: int) -> None:
        """d' = d + depth_noise (d / 1 m)^2 n, with n standard normal in each pixel."""
        draw = self.plant.draw
        seed = [*np.ravel(draw.seeds[index]).tolist(), number]
        if noise := draw["camera.depth_noise"][index]:
            hit = np.isfinite(depth)
            normal = generator(seed, f"{self.name} noise").standard_normal(depth.shape, np.float32)
            depth[hit] = np.maximum(depth[hit] + noise * depth[hit] ** 2 * normal[hit], MIN_DEPTH)
        if holes := draw["camera.depth_holes"][index]:
            depth[generator(seed, f"{self.name} holes").random(depth.shape) < holes] = np.nan
