"""What each leg says of the base's velocity, and how much weight it bears."""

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

FLUSH = 0.003  # m: points of a sole that are about this near the lowest share the contact
LIFTED = 0.02  # of the leg's length: a foot this far above the lowest is probably in the air
TORQUE_DOUBT = 0.01  # of weight times leg length: friction, and errors of the model
LEAST_BORNE = 0.2  # so that legs too straight to feel the ground still find it again
MAX_PULL = 0.3  # shares: the ground cannot pull, so more than noise is a joint at its end stop
SLIDING = 0.2  # rad/s from which a joint's dry friction has a known sign


class FootMeasurement(NamedTuple):
    velocity: Sequence[float]
    """(3,) m/s of the IMU in its own frame, if the foot's lowest point is at rest."""
    load: float
    """The ground's upward force, in even shares of the robot's weight."""
    rocking: float
    """m/s by which `velocity` may be off because a turning sole touches elsewhere."""


class Legs:
    """Works in the root's frame, so the IMU may be on any link."""

    def __init__(self, robot: Robot, feet: Sequence[Foot]) -> None:
        self._model = model = robot.source.model
        self._data = data = mujoco.MjData(model)
        self._qpos = data.qpos
        self._qvel = data.qvel
        self._qacc = data.qacc
        self._places = model.jnt_qposadr[robot.joint_ids]
        self._dofs = model.jnt_dofadr[robot.joint_ids]
        free = model.body_jntadr[robot.root_body]
        place = model.jnt_qposadr[free]
        dof = model.jnt_dofadr[free]
        data.qpos[place : place + 7] = 0, 0, 0, 1, 0, 0, 0
        self._spin = data.qvel[dof + 3 : dof + 6]
        self._push = data.qacc[dof : dof + 3]
        self._gravity = model.opt.gravity * (
            not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
        )
        carrier = robot.root_body
        origin = data.xpos[carrier]
        axes = data.xmat[carrier]
        if robot.file.imu.site:
            site = model.site(robot.file.imu.site).id
            carrier = int(model.site_bodyid[site])
            origin = data.site_xpos[site]
            axes = data.site_xmat[site]
        self._origin = origin
        self._axes = axes.reshape(3, 3)

        count = len(feet)
        most = max(len(foot.outline) for foot in feet)
        self._bodies = np.array([foot.body for foot in feet])
        self._xpos = data.xpos
        self._xmat = data.xmat.reshape(-1, 3, 3)
        self._outlines = np.zeros((count, most, 6))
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
        bodies = [*self._bodies.tolist(), carrier]
        self._jacobian_calls = [
            (model, data, jacobian[:3], jacobian[3:], point, body)
            for jacobian, point, body in zip(self._jacobians, points, bodies, strict=True)
        ]

        mujoco.mj_kinematics(model, data)
        self._length = max(_length(model, data, foot) for foot in feet)
        self._share = float(model.body_subtreemass[robot.root_body]) * GRAVITY / count
        # A joint that several feet hang from, such as a waist, does not tell them apart.
        users = np.array([np.isin(np.arange(model.nv), foot.dofs) for foot in feet])
        self._own = (users & (users.sum(axis=0) == 1))[:, None, :] / self._length
        # How large forces and moments can be, in shares; a sole's size bounds the moments.
        sizes = [np.ptp(foot.outline[:, :3], axis=0).max() for foot in feet]
        spreads = np.array(
            [[1.0] * 3 + [min(size, self._length / 3) / 2 + 1e-3] * 3 for size in sizes]
        )
        self._prior = (TORQUE_DOUBT * count / spreads[:, None, :]) ** 2 * np.eye(6)
        self._damping = model.dof_damping * (not robot.file.damping_is_motor_kd)
        self._friction = model.dof_frictionloss
        self._armature = model.dof_armature
        self._torque = np.zeros(model.nv)
        self._last_speeds = np.zeros(len(self._dofs))
        self.height = 0.0
        """m of the IMU above the lowest foot, at the last reading."""

    def read(
        self, state: RobotState, up: Floats, elapsed: float, borne: float | None
    ) -> list[FootMeasurement]:
        """`up` is in the IMU's frame. `elapsed` is s since the last call, and may be inf.

        `borne` is the share of the weight that the feet are expected to bear. With None, torques
        are not read, and the lowest feet bear all of it.
        """
        model = self._model
        data = self._data
        axes = self._axes
        jacobians = self._jacobians
        self._qpos[self._places] = state.joint_pos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        up = axes.dot(up)
        heights, spreads = self._touch(up)
        for arguments in self._jacobian_calls:
            mujoco.mj_jac(*arguments)
        self._qvel[self._dofs] = state.joint_vel
        self._spin[:] = 0.0
        self._spin[:] = axes.dot(state.base_ang_vel) - jacobians[-1, 3:].dot(self._qvel)
        twists = jacobians.dot(self._qvel)
        velocities = (twists[-1, :3] - twists[:-1, :3]).dot(axes).tolist()

        ground = min(heights)
        self.height = float(self._origin.dot(up)) - ground
        near = [math.exp((ground - height) / (LIFTED * self._length)) for height in heights]
        scale = len(near) / sum(near)
        loads = [scale * each for each in near]
        if borne is not None:
            borne = max(LEAST_BORNE, min(borne, 1.0))
            loads = self._loads(state, up, elapsed, [borne * load for load in loads])
        self._last_speeds[:] = state.joint_vel
        turns = twists[:-1, 3:].tolist()
        return [
            FootMeasurement(velocity, load, spread * math.hypot(*turn))
            for velocity, load, spread, turn in zip(velocities, loads, spreads, turns, strict=True)
        ]

    def _touch(self, up: Floats) -> tuple[list[float], list[float]]:
        """Place each foot's contact. Returns their heights, and how far off each may be, m.

        That is under a ball or a wheel, at the middle of a flat sole, at the edge of a tilted one.
        """
        frames = self._xmat.take(self._bodies, axis=0)
        ups = up @ frames
        levels = (self._centres @ ups[:, :, None])[:, :, 0] - self._radii
        lowest = levels.min(axis=1, keepdims=True)
        weights = np.exp((lowest - levels) / FLUSH)
        sums = (weights[:, None, :] @ self._outlines).tolist()
        points = []
        spreads = []
        for (row,), (a, b, c), (level,) in zip(sums, ups.tolist(), lowest.tolist(), strict=True):
            x, y, z, _, square, total = row
            x, y, z = x / total, y / total, z / total
            drop = a * x + b * y + c * z - level
            points.append((x - drop * a, y - drop * b, z - drop * c))
            spreads.append(math.sqrt(max(square / total - x * x - y * y - z * z, 0.0)))
        arms = (frames @ np.array(points)[:, :, None])[:, :, 0]
        np.add(self._xpos.take(self._bodies, axis=0), arms, out=self._contacts)
        return self._contacts.dot(up).tolist(), spreads

    def _loads(
        self, state: RobotState, up: Floats, elapsed: float, guesses: list[float]
    ) -> list[float]:
        """The likeliest wrench on each foot, given the torque that the leg's motion leaves over.

        A straight knee bears weight without torque; in such directions the guess stands.
        """
        torque = self._torque
        speeds = self._qvel
        self._qacc[self._dofs] = (state.joint_vel - self._last_speeds) / elapsed
        self._push[:] = self._axes.dot(state.base_lin_acc) + self._gravity
        mujoco.mj_comVel(self._model, self._data)
        mujoco.mj_rne(self._model, self._data, 1, torque)
        torque += self._armature * self._qacc + self._damping * speeds
        torque += self._friction * np.tanh(speeds / SLIDING)
        torque[self._dofs] -= state.joint_torque
        levers = self._jacobians[:-1] * self._own
        guessed = np.array(guesses)
        left = torque / (self._share * self._length) - guessed[:, None] * (up @ levers[:, :3])
        normal = levers @ levers.transpose(0, 2, 1) + self._prior
        wrenches = np.linalg.solve(normal, levers @ left[:, :, None])
        loads: list[float] = (guessed + wrenches[:, :3, 0].dot(up)).tolist()
        return [max(load, -MAX_PULL) for load in loads]


def _length(model: mujoco.MjModel, data: mujoco.MjData, foot: Foot) -> float:
    """m from the leg's first joint, through the others, to the foot's far end."""
    anchors = data.xanchor[model.dof_jntid[foot.dofs]]
    points = data.xpos[foot.body] + foot.outline[:, :3] @ data.xmat[foot.body].reshape(3, 3).T
    last = np.linalg.norm(points - anchors[-1], axis=1) + foot.outline[:, 3]
    return max(float(np.linalg.norm(np.diff(anchors, axis=0), axis=1).sum() + last.max()), 0.01)
