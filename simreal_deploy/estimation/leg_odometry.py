"""Leg odometry: the base's velocity from each leg's kinematics, and the load on each foot.

If a foot's contact point is at rest, the IMU's velocity is (J_imu - J_contact) u. The generalized
velocity u holds the joints' velocities and the root's angular velocity, which the gyro gives.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.compiled import Array, compiled
from simreal_deploy.common.linear import dot, solve_in_place
from simreal_deploy.robot.feet import Foot, padded_outlines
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
        self._qpos_indices = model.jnt_qposadr[robot.joint_ids]
        self._dofs = model.jnt_dofadr[robot.joint_ids].astype(np.intp)
        free = model.body_jntadr[robot.root_body]
        place = model.jnt_qposadr[free]
        dof = model.jnt_dofadr[free]
        data.qpos[place : place + 7] = 0, 0, 0, 1, 0, 0, 0
        self._root_dof = int(dof)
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
        self._bodies = np.array([foot.body for foot in feet], np.intp)
        self._outlines = padded_outlines(feet)
        self._contacts = np.zeros((count, 3))
        self._jacobians = np.zeros((count + 1, 6, model.nv))
        points = [*self._contacts, origin]
        bodies = [*self._bodies.tolist(), imu_body]
        self._jacobian_calls = [
            (model, data, jacobian[:3], jacobian[3:], point, body)
            for jacobian, point, body in zip(self._jacobians, points, bodies, strict=True)
        ]
        self._frames = (data.xpos, data.xmat.reshape(-1, 3, 3))
        self._motion = (data.qvel, data.qacc)
        self._up = np.zeros(3)
        self._found = np.zeros((count, _LOAD + 1))

        mujoco.mj_kinematics(model, data)
        self._length = max(_length(model, data, foot) for foot in feet)
        self._unit_load = float(model.body_subtreemass[robot.root_body]) * GRAVITY / count
        # A joint that several feet hang from, such as a waist, does not tell them apart.
        users = np.array([np.isin(np.arange(model.nv), foot.dofs) for foot in feet])
        self._leg_mask = (users & (users.sum(axis=0) == 1)) / self._length
        # The prior deviations of a wrench, in unit loads. A sole's size bounds its moments.
        sizes = [np.ptp(foot.outline[:, :3], axis=0).max() for foot in feet]
        stds = np.array(
            [[1.0] * 3 + [min(size, self._length / 3) / 2 + 1e-3] * 3 for size in sizes]
        )
        self._regularizer = (TORQUE_NOISE * count / stds) ** 2
        damping = model.dof_damping * (not robot.file.damping_is_motor_kd)
        self._losses = np.array([model.dof_armature, damping, model.dof_frictionloss])
        self._torque = np.zeros(model.nv)
        self.height = 0.0
        """m: the IMU's height above the lowest foot, at the last measurement."""

    @functools.cached_property
    def steps(self) -> tuple[Any, Any, Any]:
        """The compiled ones. They take a while to load, so only a user of `measure` does."""
        one, two, three = (Array(dimensions) for dimensions in (1, 2, 3))
        vector, rows = Array(1, written=True), Array(2, written=True)
        indices = Array(1, np.intp)
        return (
            compiled(_locate_contacts, two, three, indices, three, two, one, vector, rows, rows),
            compiled(_move, one, indices, int, two, three, one, float, vector, vector, rows),
            compiled(_load, one, indices, vector, one, one, two, three, two, two, one, float, rows),
        )

    def measure(
        self, state: RobotState, up: Floats, elapsed: float, support: float | None
    ) -> list[FootMeasurement]:
        """`up` is a unit vector in the IMU's frame. `elapsed` is s since the last call, or inf.

        `support` is the fraction of the weight that the feet are expected to bear. If it is None,
        torques are not read, and the lowest feet bear the whole weight.
        """
        model = self._model
        data = self._data
        locate_contacts, move, load = self.steps
        axes = self._imu_axes
        found = self._found
        self._qpos[self._qpos_indices] = state.joint_pos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        locate_contacts(
            *self._frames, self._bodies, self._outlines, axes, up, self._up, self._contacts, found
        )
        for arguments in self._jacobian_calls:
            mujoco.mj_jac(*arguments)
        move(
            *(state.data, self._dofs, self._root_dof, axes, self._jacobians, self._gravity),
            *(elapsed, *self._motion, found),
        )
        heights = found[:, _HEIGHT].tolist()
        ground = min(heights)
        self.height = float(self._imu_position.dot(self._up)) - ground
        closeness = [
            math.exp((ground - height) / (SWING_HEIGHT * self._length)) for height in heights
        ]
        borne = 1.0 if support is None else max(MIN_SUPPORT, min(support, 1.0))
        scale = borne * len(closeness) / sum(closeness)
        found[:, _LOAD] = [scale * each for each in closeness]
        if support is not None:
            mujoco.mj_comVel(model, data)
            mujoco.mj_rne(model, data, 1, self._torque)
            load(
                *(state.joint_torque, self._dofs, self._torque, *self._motion, self._losses),
                *(self._jacobians, self._leg_mask, self._regularizer, self._up),
                *(self._unit_load * self._length, found),
            )
        return [FootMeasurement(row[:3], row[_LOAD], row[_ROCKING]) for row in found.tolist()]


# The three steps below are compiled. Each adds to `found`, which has a row for each foot: the
# velocity that it gives, and then these.
_HEIGHT, _SPREAD, _ROCKING, _LOAD = range(3, 7)


def _locate_contacts(
    positions: Floats,
    frames: Floats,
    bodies: Indices,
    outlines: Floats,
    imu_axes: Floats,
    imu_up: Floats,
    up: Floats,
    contacts: Floats,
    found: Floats,
) -> None:
    """Sets `up` in the model's world, and each contact to the softmin, by height, of an outline.

    That point is under a ball or a wheel, at the middle of a flat sole, or at the edge of a
    tilted one. Its spread is its standard deviation along the sole, m.
    """
    for axis in range(3):
        up[axis] = dot(imu_axes[axis], imu_up)
    own_up = np.empty(3)
    mean = np.empty(3)
    for foot in range(len(bodies)):
        frame = frames[bodies[foot]]
        for axis in range(3):
            own_up[axis] = dot(frame[:, axis], up)
            mean[axis] = 0.0
        lowest = math.inf
        for point in outlines[foot]:
            lowest = min(lowest, dot(own_up, point) - point[3])
        total = square = 0.0
        for point in outlines[foot]:
            weight = math.exp((lowest - dot(own_up, point) + point[3]) / CONTACT_BAND)
            total += weight
            for axis in range(3):
                mean[axis] += weight * point[axis]
                square += weight * point[axis] * point[axis]
        for axis in range(3):
            mean[axis] /= total
        found[foot, _SPREAD] = math.sqrt(max(square / total - dot(mean, mean), 0.0))
        drop = dot(own_up, mean) - lowest
        for axis in range(3):
            arm = dot(frame[axis], mean) - drop * up[axis]
            contacts[foot, axis] = positions[bodies[foot], axis] + arm
        found[foot, _HEIGHT] = dot(contacts[foot], up)


def _move(
    state: Floats,
    dofs: Indices,
    root: int,
    imu_axes: Floats,
    jacobians: Floats,
    gravity: Floats,
    elapsed: float,
    qvel: Floats,
    qacc: Floats,
    found: Floats,
) -> None:
    """Sets the model's velocities and accelerations from a state, and each foot's measurement."""
    joints = len(dofs)
    for joint in range(joints):
        speed = state[joints + joint]
        qacc[dofs[joint]] = (speed - qvel[dofs[joint]]) / elapsed
        qvel[dofs[joint]] = speed
    gyro = state[3 * joints + 4 : 3 * joints + 7]
    force = state[3 * joints + 7 : 3 * joints + 10]
    imu = jacobians[len(found)]
    for axis in range(3):
        qacc[root + axis] = dot(imu_axes[axis], force) + gravity[axis]
        qvel[root + 3 + axis] = 0.0
    scratch = np.empty(3)
    for axis in range(3):
        scratch[axis] = dot(imu_axes[axis], gyro) - dot(imu[3 + axis], qvel)
    for axis in range(3):
        qvel[root + 3 + axis] = scratch[axis]
    for foot in range(len(found)):
        spin = 0.0
        for axis in range(3):
            scratch[axis] = dot(imu[axis], qvel) - dot(jacobians[foot, axis], qvel)
            spin += dot(jacobians[foot, 3 + axis], qvel) ** 2
        for axis in range(3):
            found[foot, axis] = dot(imu_axes[:, axis], scratch)
        found[foot, _ROCKING] = found[foot, _SPREAD] * math.sqrt(spin)


def _load(
    measured: Floats,
    dofs: Indices,
    torque: Floats,
    qvel: Floats,
    qacc: Floats,
    losses: Floats,
    jacobians: Floats,
    leg_mask: Floats,
    regularizer: Floats,
    up: Floats,
    unit_torque: float,
    found: Floats,
) -> None:
    """The vertical part of each foot's most probable wrench f, by ridge regression.

    The leg's inverse dynamics leave the torque r = M a + b + friction - torque = J' f, so

        f = f0 + (J J' + L)^-1 J (r - J' f0).

    The prior mean f0 is vertical, and is the load that `found` has. L is the torque's variance
    over the prior's. A straight knee bears weight without torque, and there f0 stands.
    `torque` comes as the rigid bodies' part of r, and `losses` are armature, damping and friction.
    """
    for dof in range(len(torque)):
        torque[dof] += losses[0, dof] * qacc[dof] + losses[1, dof] * qvel[dof]
        torque[dof] += losses[2, dof] * math.tanh(qvel[dof] / SLIDING_SPEED)
    for joint in range(len(dofs)):
        torque[dofs[joint]] -= measured[joint]
    for foot in range(len(found)):
        prior = found[foot, _LOAD]
        normal = np.zeros((6, 6))
        wrench = np.zeros(6)
        for dof in range(len(torque)):
            mask = leg_mask[foot, dof]
            if mask:
                column = jacobians[foot, :, dof]
                residual = torque[dof] / unit_torque - prior * mask * dot(up, column)
                for row in range(6):
                    wrench[row] += mask * column[row] * residual
                    for other in range(6):
                        normal[row, other] += mask * mask * column[row] * column[other]
        for row in range(6):
            normal[row, row] += regularizer[foot, row]
        solve_in_place(normal, wrench)
        found[foot, _LOAD] = max(prior + dot(up, wrench), -MAX_PULL)


def _length(model: mujoco.MjModel, data: mujoco.MjData, foot: Foot) -> float:
    """m from the leg's first joint, through the others, to the foot's far end."""
    anchors = data.xanchor[model.dof_jntid[foot.dofs]]
    points = data.xpos[foot.body] + foot.outline[:, :3] @ data.xmat[foot.body].reshape(3, 3).T
    last = np.linalg.norm(points - anchors[-1], axis=1) + foot.outline[:, 3]
    return max(float(np.linalg.norm(np.diff(anchors, axis=0), axis=1).sum() + last.max()), 0.01)
