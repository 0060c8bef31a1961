"""The torques with which a robot's joints carry its own links."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import GRAVITY, gravity_direction

UP = np.array([0.0, 0.0, 1.0])


class Statics:
    """The model's root stays where it is, and gravity is turned instead."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._model = model = robot.source.model
        self._data = mujoco.MjData(model)
        self._qpos = model.jnt_qposadr[robot.joint_ids]
        self._dofs = model.jnt_dofadr[robot.joint_ids]
        site = robot.file.imu.site
        frame = self._data.site(site) if site else self._data.body(robot.root_body)
        self._imu_axes = frame.xmat.reshape(3, 3)

    def gravity_torque(self, pose: Floats, base_quat: Floats) -> Floats:
        """(joints,) N m, while the root is held."""
        self._move(pose)
        return self._gravity(self._up(base_quat))

    def _move(self, pose: Floats) -> None:
        self._data.qpos[self._qpos] = pose
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)

    def _up(self, base_quat: Floats) -> Floats:
        """(3,) the direction against gravity, in the model's world."""
        return np.asarray(-self._imu_axes.dot(gravity_direction(base_quat.tolist())))

    def _gravity(self, up: Floats) -> Floats:
        model = self._model
        if self._robot.floating:  # an acceleration of the root acts as gravity does
            first = model.body_dofadr[self._robot.root_body]
            self._data.qacc[first : first + 3] = GRAVITY * up + model.opt.gravity
        torque = np.zeros(model.nv)
        mujoco.mj_rne(model, self._data, 1, torque)
        return np.asarray(torque[self._dofs])
