"""Samples a policy's height scan from an elevation map, at the pose of each tick."""

import math

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.estimation.elevation.elevation_map import Patch
from simreal_deploy.robot.input_spec import HeightScan
from simreal_deploy.robot.kinematics import BodyFrame
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import heading
from simreal_deploy.robot.state import RobotState


class ScanSampler:
    def __init__(self, robot: Robot, scan: HeightScan, root: str | None = None) -> None:
        """`root` is the body that the states' base signals are of, if not the IMU's."""
        self._body = BodyFrame(robot, scan.body or robot.root_body, from_imu=True, root=root)
        ahead, left = scan.points()
        self._points = ahead + 1j * left
        self._offset = scan.offset

    def __call__(self, patch: Patch, state: RobotState) -> Floats:
        """`body z - ground z - offset`, on a grid that turns with the body's heading."""
        quat = state.base_quat.tolist()
        self._body.move(state.joint_pos)
        x, y, z = self._body.pos(state.base_pos.tolist(), quat)
        yaw = heading(self._body.quat(quat))
        if not math.isfinite(x + y + yaw):
            return np.full(len(self._points), np.nan)
        places = complex(x, y) + self._points * complex(math.cos(yaw), math.sin(yaw))
        return np.subtract(z - self._offset, patch.at(places.real, places.imag), dtype=float)
