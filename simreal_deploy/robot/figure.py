"""A robot's bodies as a tree of frames, posed from what the robot measures."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.couplings import Couplings
from simreal_deploy.robot.kinematics import BodyFrame
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, rotate


class Figure:
    """A pose is x y z, then w x y z. Joints without a motor stay as the model has them."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self._model = model = robot.source.model
        self.data = mujoco.MjData(model)
        """As of the last `pose`."""
        roots = model.body_rootid[model.jnt_bodyid[robot.joint_ids]]
        self.bodies: list[int] = np.flatnonzero(np.isin(model.body_rootid, roots)).tolist()
        """Of each tree that has a motor, parents first."""
        self.parents: list[int] = model.body_parentid[self.bodies].tolist()
        """0 is the world."""
        self._joints = model.jnt_qposadr[robot.joint_ids]
        self._root = BodyFrame(robot, robot.root_body, from_imu=True)
        address = model.jnt_qposadr[model.body_jntadr[robot.root_body]]
        self._free = slice(address, address + 7)
        self._couplings = Couplings(model, robot.joint_ids.tolist())

    def base_from_imu(self, joint_pos: Floats, imu_pos: Floats, imu_quat: Floats) -> Floats:
        """The root body's pose. The IMU may be on another body, as on a humanoid's torso."""
        self._root.move(joint_pos)
        quat = imu_quat.tolist()
        return np.array([*self._root.pos(imu_pos.tolist(), quat), *self._root.quat(quat)])

    def pose(self, joint_pos: Floats, base: Floats | None = None) -> Floats:
        """(bodies, 7): each in its parent's frame. `base` moves a floating robot's root."""
        data = self.data
        rest = self._model.qpos0
        data.qpos[self._joints] = joint_pos
        self._couplings.follow(data.qpos)
        if self.robot.floating:
            data.qpos[self._free] = rest[self._free] if base is None else base
        mujoco.mj_kinematics(self._model, data)
        back = inverse(data.xquat[self.parents].T)
        place = rotate(back, (data.xpos[self.bodies] - data.xpos[self.parents]).T)
        return np.array([*place, *multiply(back, data.xquat[self.bodies].T)]).T
