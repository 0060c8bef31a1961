"""The inertia that each joint's motor works against."""

from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.couplings import SPOOL_INERTIA
from simreal_deploy.robot.robot import Robot

POSES = 16


class JointInertia(NamedTuple):
    """(joints,) kg m^2 or kg, by the model's mass matrix `M`, over poses within the ranges."""

    least: Floats
    """`1 / inv(M)[j, j]`: every other joint gives way."""
    most: Floats
    """`M[j, j]`: every other joint is locked."""

    @classmethod
    def of(cls, robot: Robot) -> "JointInertia":
        model = robot.source.model
        data = mujoco.MjData(model)
        dofs = model.jnt_dofadr[robot.joint_ids]
        units = np.eye(model.nv)[dofs]
        low, high = np.nan_to_num(robot.joint_range, posinf=np.pi, neginf=-np.pi).T
        drawn = low + (high - low) * np.random.default_rng(0).random((POSES, len(dofs)))
        free = []
        locked = []
        for pose in (robot.resting_pose(), *drawn):
            data.qpos[model.jnt_qposadr[robot.joint_ids]] = pose
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            mujoco.mj_makeM(model, data)
            mujoco.mj_factorM(model, data)
            rows = np.zeros_like(units)
            mujoco.mj_solveM(model, data, rows, units)
            free.append(1.0 / (rows * units).sum(axis=1))
            for row, unit in zip(rows, units, strict=True):
                mujoco.mj_mulM(model, data, row, unit)
            locked.append((rows * units).sum(axis=1))
        wound = robot.tendon_motors / SPOOL_INERTIA  # M lacks what a spool's tendon moves
        return cls(np.min(free, axis=0), np.max(locked, axis=0) * (1.0 + wound))
