"""Leg odometry: the base's velocity from each leg's kinematics, and the load on each foot.

If a foot's contact point is at rest, the IMU's velocity is (J_imu - J_contact) u. The generalized
velocity u holds the joints' velocities and the root's angular velocity, which the gyro gives.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.feet import Foot
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import GRAVITY
from simreal_deploy.robot.state import RobotState

CONTACT_BAND = 0.003  # m: points of a sole that are about this near the lowest share the contact
SWING_HEIGHT = 0.02  # of the leg's length: a foot this far above the lowest is probably in the air
TORQUE_NOISE = 0.01  # of weight times leg length: friction, and errors of the model
MIN_SUPPORT = 0.2  # so that legs which are too straight to sense the ground still find it again
MAX_PULL = 0.3  # of a unit load: the ground cannot pull, so more is a joint at its end stop
SLIDING_SPEED = 0.2  # rad/s from which a joint's dry friction has a known sign


class FootMeasurement(NamedTuple):
    velocity: Sequence[float]
    """(3,) m/s of the IMU in its own frame, if the foot's lowest point is at rest."""
    load: float
    """The ground's upward force, in units of `weight / feet`."""
    rocking: float
    """m/s: the error of `velocity` if a rotating sole touches at another point."""


class LegOdometry:
    """Computes in the root's frame, so the IMU may be on any link."""

    def __init__(self, robot: Robot, feet: Sequence[Foot]) -> None:
        self._model = model = robot.source.model
        self._data = data = mujoco.MjData(model)
        self._qpos = data.qpos
        self._qvel = data.qvel
        self._qacc = data.qacc
        self._qpos_indices = model.jnt_qposadr[robot.joint_ids]
        self._dofs = model.jnt_dofadr[robot.joint_ids]
        free = model.body_jntadr[robot.root_body]
        place = model.jnt_qposadr[free]
        dof = model.jnt_dofadr[free]
        data.qpos[place : place + 7] = 0, 0, 0, 1, 0, 0, 0
        self._root_angular_velocity = data.qvel[dof + 3 : dof + 6]
        self._root_acceleration = data.qacc[dof : dof + 3]
        weightless = model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
        self._gravity = np.zeros(3) if weightless else model.opt.gravity.copy()
        imu_body = robot.root_body
        origin = data.xpos[imu_body]
        axes = data.xmat[imu_body]
        if robot.file.imu.site:
            site = model.site(robot.file.imu.site).id
            imu_body = int(model.site_bodyid[site])
            origin = data.site_xpos[site]
            axes = data.site_xmat[site]
        self._imu_position = origin
        self._imu_axes = axes.reshape(3, 3)

        count = len(feet)
        max_points = max(len(foot.outline) for foot in feet)
        self._bodies = np.array([foot.body for foot in feet])
        self._xpos = data.xpos
        self._xmat = data.xmat.reshape(-1, 3, 3)
        self._outlines = np.zeros((count, max_points, 6))
        """Each point's x, y, z, radius, squared length and 1; padding is never the lowest."""
        self._outlines[:, :, 3] = -1e3
        for rows, foot in zip(self._outlines, feet, strict=True):
            squares = np.square(foot.outline[:, :3]).sum(axis=1)
            rows[: len(squares)] = np.c_[foot.outline, squares, np.ones_like(squares)]
        self._centres = np.ascontiguousarray(self._outlines[:, :, :3])
        self._radii = np.ascontiguousarray(self._outlines[:, :, 3])
        self._contacts = np.zeros((count, 3))
        self._jacobians = np.zeros((count + 1, 6, model.nv))
        points = [*self._contacts, origin]
        bodies = [*self._bodies.tolist(), imu_body]
        self._jacobian_calls = [
            (model, data, jacobian[:3], jacobian[3:], point, body)
            for jacobian, point, body in zip(self._jacobians, points, bodies, strict=True)
        ]

        mujoco.mj_kinematics(model, data)
        self._length = max(_length(model, data, foot) for foot in feet)
        self._unit_load = float(model.body_subtreemass[robot.root_body]) * GRAVITY / count
        # A joint that several feet hang from, such as a waist, does not tell them apart.
        users = np.array([np.isin(np.arange(model.nv), foot.dofs) for foot in feet])
        self._leg_mask = (users & (users.sum(axis=0) == 1))[:, None, :] / self._length
        # The prior deviations of a wrench, in unit loads. A sole's size bounds its moments.
        sizes = [np.ptp(foot.outline[:, :3], axis=0).max() for foot in feet]
        stds = np.array(
            [[1.0] * 3 + [min(size, self._length / 3) / 2 + 1e-3] * 3 for size in sizes]
        )
        self._regularizer = (TORQUE_NOISE * count / stds[:, None, :]) ** 2 * np.eye(6)
        self._damping = model.dof_damping * (not robot.file.damping_is_motor_kd)
        self._friction = model.dof_frictionloss
        self._armature = model.dof_armature
        self._torque = np.zeros(model.nv)
        self._last_speeds = np.zeros(len(self._dofs))
        self.height = 0.0
        """m: the IMU's height above the lowest foot, at the last measurement."""

    def measure(
        self, state: RobotState, up: Floats, elapsed: float, support: float | None
    ) -> list[FootMeasurement]:
        """`up` is a unit vector in the IMU's frame. `elapsed` is s since the last call, or inf.

        `support` is the fraction of the weight that the feet are expected to bear. If it is None,
        torques are not read, and the lowest feet bear the whole weight.
        """
        model = self._model
        data = self._data
        axes = self._imu_axes
        jacobians = self._jacobians
        self._qpos[self._qpos_indices] = state.joint_pos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        up = axes.dot(up)
        heights, stds = self._locate_contacts(up)
        for arguments in self._jacobian_calls:
            mujoco.mj_jac(*arguments)
        self._qvel[self._dofs] = state.joint_vel
        self._root_angular_velocity[:] = 0.0
        self._root_angular_velocity[:] = axes.dot(state.base_ang_vel) - jacobians[-1, 3:].dot(
            self._qvel
        )
        twists = jacobians.dot(self._qvel)
        velocities = (twists[-1, :3] - twists[:-1, :3]).dot(axes).tolist()

        ground = min(heights)
        self.height = float(self._imu_position.dot(up)) - ground
        closeness = [
            math.exp((ground - height) / (SWING_HEIGHT * self._length)) for height in heights
        ]
        scale = len(closeness) / sum(closeness)
        loads = [scale * each for each in closeness]
        if support is not None:
            support = max(MIN_SUPPORT, min(support, 1.0))
            loads = self._estimate_loads(state, up, elapsed, [support * load for load in loads])
        self._last_speeds[:] = state.joint_vel
        angular_velocities = twists[:-1, 3:].tolist()
        return [
            FootMeasurement(velocity, load, std * math.hypot(*omega))
            for velocity, load, std, omega in zip(
                velocities, loads, stds, angular_velocities, strict=True
            )
        ]

    def _locate_contacts(self, up: Floats) -> tuple[list[float], list[float]]:
        """Sets each contact point to the softmin, by height, of its foot's outline.

        That point is under a ball or a wheel, at the middle of a flat sole, or at the edge of a
        tilted one. Returns the points' heights and their standard deviations along the sole, m.
        """
        frames = self._xmat.take(self._bodies, axis=0)
        ups = up @ frames
        levels = (self._centres @ ups[:, :, None])[:, :, 0] - self._radii
        lowest = levels.min(axis=1, keepdims=True)
        weights = np.exp((lowest - levels) / CONTACT_BAND)
        sums = (weights[:, None, :] @ self._outlines).tolist()
        points = []
        stds = []
        for (row,), (a, b, c), (level,) in zip(sums, ups.tolist(), lowest.tolist(), strict=True):
            x, y, z, _, square, total = row
            x, y, z = x / total, y / total, z / total
            drop = a * x + b * y + c * z - level
            points.append((x - drop * a, y - drop * b, z - drop * c))
            stds.append(math.sqrt(max(square / total - x * x - y * y - z * z, 0.0)))
        arms = (frames @ np.array(points)[:, :, None])[:, :, 0]
        np.add(self._xpos.take(self._bodies, axis=0), arms, out=self._contacts)
        return self._contacts.dot(up).tolist(), stds

    def _estimate_loads(
        self, state: RobotState, up: Floats, elapsed: float, prior_loads: list[float]
    ) -> list[float]:
        """The vertical part of each foot's most probable wrench f, by ridge regression.

        The leg's inverse dynamics leave the torque r = M a + b + friction - torque = J' f, so

            f = f0 + (J J' + L)^-1 J (r - J' f0).

        The prior mean f0 is vertical, and goes by the foot's height. L is the torque's variance
        over the prior's. A straight knee bears weight without torque, and there f0 stands.
        """
        torque = self._torque
        speeds = self._qvel
        self._qacc[self._dofs] = (state.joint_vel - self._last_speeds) / elapsed
        self._root_acceleration[:] = self._imu_axes.dot(state.base_lin_acc) + self._gravity
        mujoco.mj_comVel(self._model, self._data)
        mujoco.mj_rne(self._model, self._data, 1, torque)
        torque += self._armature * self._qacc + self._damping * speeds
        torque += self._friction * np.tanh(speeds / SLIDING_SPEED)
        torque[self._dofs] -= state.joint_torque
        jacobians = self._jacobians[:-1] * self._leg_mask
        prior = np.array(prior_loads)
        residual = torque / (self._unit_load * self._length) - prior[:, None] * (
            up @ jacobians[:, :3]
        )
        normal = jacobians @ jacobians.transpose(0, 2, 1) + self._regularizer
        wrenches = np.linalg.solve(normal, jacobians @ residual[:, :, None])
        loads: list[float] = (prior + wrenches[:, :3, 0].dot(up)).tolist()
        return [max(load, -MAX_PULL) for load in loads]


def _length(model: mujoco.MjModel, data: mujoco.MjData, foot: Foot) -> float:
    """m from the leg's first joint, through the others, to the foot's far end."""
    anchors = data.xanchor[model.dof_jntid[foot.dofs]]
    points = data.xpos[foot.body] + foot.outline[:, :3] @ data.xmat[foot.body].reshape(3, 3).T
    last = np.linalg.norm(points - anchors[-1], axis=1) + foot.outline[:, 3]
    return max(float(np.linalg.norm(np.diff(anchors, axis=0), axis=1).sum() + last.max()), 0.01)
