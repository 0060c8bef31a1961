"""A camera that keeps a robot in the picture."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.rendering.parts import Parts
from simreal_deploy.robot.robot import Robot

FIELD_OF_VIEW = 35.0  # degrees, from top to bottom
MARGIN = 1.15  # of the robot's radius: room for the caption, and for the camera's lag
SMOOTHING = 0.15  # s: hides the sway of a gait
MAX_LAG = 0.3  # of the robot's radius
WORKSPACE_POSES = 100
SIDES = (16, 4096)  # pixels


@dataclass(frozen=True, kw_only=True)
class View:
    size: tuple[int, int] = (960, 540)
    """Width and height in pixels."""
    azimuth: float = 60.0
    """Degrees from the robot's front towards its left, as it faces at the start."""
    elevation: float = 15.0
    """Degrees above the horizon."""

    def __post_init__(self) -> None:
        low, high = SIDES
        whole = all(isinstance(side, int) and low <= side <= high for side in self.size)
        if len(self.size) != 2 or not whole:
            problem = f"is {self.size}; give a width and a height of {low} to {high} pixels"
            raise InputError(problem, field="size")
        if not math.isfinite(self.azimuth):
            raise InputError("must be a number of degrees", field="azimuth")
        if not -90 <= self.elevation <= 90:
            raise InputError("must be from -90 to 90 degrees", field="elevation")


def reachable_poses(robot: Robot, model: mujoco.MjModel, first: Floats) -> Floats:
    """Values of qpos to frame a motion that is yet to come: `first`, and an arm's workspace."""
    poses = np.tile(first, (1 if robot.floating else WORKSPACE_POSES, 1))
    joints = [model.joint(name).qposadr[0] for name in robot.joint_names]
    low, high = np.clip(robot.joint_range.T, -math.pi, math.pi)
    poses[1:, joints] = np.random.default_rng(0).uniform(low, high, poses[1:, joints].shape)
    return poses


class FollowingCamera:
    """It moves with a floating robot's centre of mass, and never turns. For an arm it is still."""

    def __init__(
        self, robot: Robot, model: mujoco.MjModel, view: View, poses: Iterable[Floats]
    ) -> None:
        """`poses` are values of qpos that are to fit in the picture. The first sets the front."""
        self._robot = robot
        data = mujoco.MjData(model)
        parts = Parts(robot, model)
        centres = []
        fronts = []
        for qpos in poses:
            data.qpos[:] = qpos
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            origin = data.subtree_com[robot.root_body] if robot.floating else 0.0
            tips = [end for _, end in parts.bones(data)]
            places = [data.geom_xpos[parts.geoms], data.xpos[robot.root_body], *tips]
            centres.append(np.vstack(places) - origin)
            fronts.append(data.xmat[robot.root_body, [0, 3]])
        points = np.array(centres)
        bounds = np.zeros(points.shape[1])
        bounds[: len(parts.geoms)] = model.geom_rbound[parts.geoms]
        middle = (points.min(axis=(0, 1)) + points.max(axis=(0, 1))) / 2
        middle = np.zeros(3) if robot.floating else middle
        self.radius = max(float((np.linalg.norm(points - middle, axis=2) + bounds).max()), 0.05)
        """m, of a sphere that holds the robot."""
        width, height = view.size
        half_angle = math.atan(math.tan(math.radians(FIELD_OF_VIEW / 2)) * min(width / height, 1))
        front = math.degrees(math.atan2(fronts[0][1], fronts[0][0]))
        self.camera = mujoco.MjvCamera()
        self.camera.lookat = middle
        self.camera.distance = MARGIN * self.radius / math.sin(half_angle)
        self.camera.azimuth = front + view.azimuth + 180  # MuJoCo's is the direction of looking
        self.camera.elevation = -view.elevation

    def follow(self, data: mujoco.MjData, elapsed: float) -> None:
        """A first-order lag, lag' = lag exp(-elapsed / SMOOTHING), of bounded length."""
        if self._robot.floating:
            target = data.subtree_com[self._robot.root_body]
            lag = (self.camera.lookat - target) * math.exp(-elapsed / SMOOTHING)
            most = MAX_LAG * self.radius
            self.camera.lookat = target + lag * most / max(float(np.linalg.norm(lag)), most)
