"""Where a simulated camera truly is and how wide it sees, with its world's errors."""

from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.robot.camera import WORLD, Camera
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import from_euler, multiply, rotate
from simreal_deploy.sim.draw import Draw

NO_MOUNT = "cannot be simulated without a `mount`; add its body, pos and quat, and the `fov`"


class Viewpoint(NamedTuple):
    position: Floats
    """(3,) m, in the world."""
    axes: Floats
    """(3, 3) columns: forward, left and up, in the world."""
    fov_scale: float
    """It multiplies the tangent of each ray's angle from the optical axis."""


class Mounting:
    """With the body's pose (p, R), the mount (r, M) and the world's errors (e, E):

    position = p + R (r + M e),   axes = R M E
    """

    def __init__(self, robot: Robot, camera: Camera, draw: Draw) -> None:
        mount = camera.mount
        if mount is None:
            raise InputError(NO_MOUNT)
        self.body = robot.root_body
        if mount.body is not None:
            with located(field="mount.body"):
                self.body = 0 if mount.body == WORLD else body_id(robot, mount.body)
        self._pos = np.array(mount.pos)
        self._quat = np.array(mount.quat) / np.linalg.norm(mount.quat)
        self._draw = draw
        self._known: dict[int, tuple[bytes, Floats, Floats]] = {}

    def viewpoint(self, data: mujoco.MjData, index: int) -> Viewpoint:
        """Of simulation `index`, whose bodies are where `data` has them."""
        offset, axes = self._on_body(index)
        turn = data.xmat[self.body].reshape(3, 3)
        scale = float(self._draw["camera.fov_scale"][index])
        return Viewpoint(data.xpos[self.body] + turn @ offset, turn @ axes, scale)

    def _on_body(self, index: int) -> tuple[Floats, Floats]:
        shift = self._draw["camera.position_error"][index]
        angles = self._draw["camera.rotation_error"][index]
        drawn = shift.tobytes() + angles.tobytes()
        if index not in self._known or self._known[index][0] != drawn:
            quat = np.array(multiply(self._quat, from_euler(angles)))
            axes = np.array(rotate(quat[:, None], np.eye(3)))
            self._known[index] = drawn, self._pos + rotate(self._quat, shift), axes
        return self._known[index][1:]
