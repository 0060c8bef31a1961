"""The model's inverse dynamics along a measured motion, in the frame of the robot's root.

MuJoCo's recursive Newton-Euler algorithm gives M(q) a + b(q, v) at each of T instants. A floating
root stays at the origin without gravity, and accelerates by the IMU's specific force, which
includes gravity. Neither its position nor its linear velocity is therefore needed.
"""

from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.analysis.diagnosis.anomalies import CannotCheck
from simreal_deploy.analysis.diagnosis.motion import ImuSignals, SmoothedMotion
from simreal_deploy.analysis.diagnosis.nominal import NominalRobot
from simreal_deploy.common.arrays import Floats, Indices

_MUJOCO_FIELDS = ("cdof", "cvel", "cacc", "cfrc_int", "xpos", "xmat")


class LinkStates(NamedTuple):
    """MuJoCo's arrays of these names, each with a leading axis of T instants.

    Spatial vectors have their rotational part first, and are taken about `centre`, (T, 3) m.
    """

    cdof: Floats
    cvel: Floats
    cacc: Floats
    cfrc_int: Floats
    xpos: Floats
    xmat: Floats
    centre: Floats

    def position(self, body: int, point: Floats) -> Floats:
        """(T, 3) m, of a point that is given in a body's frame."""
        return np.asarray(self.xpos[:, body] + (self.xmat[:, body] @ point[..., None])[..., 0])

    def velocity(self, body: int, position: Floats) -> Floats:
        """(T, 3) m/s, of the body's point that is at `position`."""
        twist = self.cvel[:, body]
        return np.asarray(twist[:, 3:] + np.cross(twist[:, :3], position - self.centre))

    def acceleration(self, body: int, position: Floats) -> Floats:
        """(T, 3) m/s^2, as an accelerometer at `position` on the body would read it."""
        spatial = self.cacc[:, body]
        angular_velocity = self.cvel[:, body, :3]
        tangential = np.cross(spatial[:, :3], position - self.centre)
        transport = np.cross(angular_velocity, self.velocity(body, position))
        return np.asarray(spatial[:, 3:] + tangential + transport)


class InverseDynamics:
    """The generalized forces that a motion needs, and the Jacobians and regressors beside them."""

    def __init__(self, nominal: NominalRobot) -> None:
        self.robot = robot = nominal.robot
        self.model = model = nominal.model
        if (model.eq_active0 & (model.eq_type != mujoco.mjtEq.mjEQ_JOINT)).any():
            raise CannotCheck("the model has closed chains, whose forces are not known")
        self._data = mujoco.MjData(model)
        self.dofs: Indices = model.jnt_dofadr[robot.joint_ids]
        self._qpos_indices = model.jnt_qposadr[robot.joint_ids]
        free = model.body_jntadr[robot.root_body]
        self.base_dofs: Indices = model.jnt_dofadr[free] + np.arange(6 * robot.floating)
        if robot.floating:
            self._data.qpos[model.jnt_qposadr[free] :][:7] = 0, 0, 0, 1, 0, 0, 0
        self.rows: Indices = np.concatenate([self.dofs, self.base_dofs])
        """The equations that are used: the joints', then the base's forces and moments."""
        self.bodies: Indices = np.flatnonzero(model.body_rootid == robot.root_body)
        self.mass = float(model.body_mass[self.bodies].sum())
        in_subtree = np.eye(model.nbody, dtype=bool)
        for body in range(1, model.nbody):
            in_subtree[body] |= in_subtree[model.body_parentid[body]]
        self.moves = in_subtree[:, model.dof_bodyid[self.rows]]
        """(bodies, rows): whether a degree of freedom moves a body."""
        self.imu_body = robot.root_body
        self.imu_position = np.zeros(3)
        self._imu_axes = np.eye(3)
        if robot.file.imu.site:
            site = model.site(robot.file.imu.site)
            axes = np.zeros(9)
            mujoco.mju_quat2Mat(axes, site.quat)
            self.imu_body = int(site.bodyid[0])
            self.imu_position = site.pos
            self._imu_axes = axes.reshape(3, 3)

    def link_states(self, motion: SmoothedMotion) -> tuple[LinkStates, Floats]:
        """Also returns (T, 3, 3), the rotations from the root's frame to the world's."""
        if (imu := motion.imu) is None:
            return self._evaluate(motion, None), np.eye(3)[None]
        # With joints between the root and the IMU, their own motion has to be taken out.
        jointed = self.moves[self.imu_body, : len(self.dofs)].any()
        fixed_root = self._evaluate(motion, None, count=None if jointed else 1)
        axes = fixed_root.xmat[:, self.imu_body] @ self._imu_axes
        root = self._root_motion(imu, fixed_root, axes)
        return self._evaluate(motion, root), imu.rotations @ axes.swapaxes(1, 2)

    def _root_motion(
        self, imu: ImuSignals, fixed_root: LinkStates, axes: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The root's angular velocity w, angular acceleration dw and specific force, each (T, 3).

        The IMU is at p, and moves relative to the root with velocity v and acceleration a:

            f_root = f_imu - dw x p - w x (w x p + 2 v) - a.
        """
        body = self.imu_body
        arm = fixed_root.position(body, self.imu_position)
        readings = imu.angular_velocity, imu.angular_acceleration, imu.specific_force
        omega, alpha, force = ((axes @ each[..., None])[..., 0] for each in readings)
        relative_omega = fixed_root.cvel[:, body, :3]
        omega = omega - relative_omega
        alpha = alpha - fixed_root.cacc[:, body, :3] - np.cross(omega, relative_omega)
        rotating = np.cross(omega, np.cross(omega, arm) + 2 * fixed_root.velocity(body, arm))
        force = force - np.cross(alpha, arm) - rotating - fixed_root.acceleration(body, arm)
        return omega, alpha, force

    def _evaluate(
        self,
        motion: SmoothedMotion,
        root: tuple[Floats, Floats, Floats] | None,
        count: int | None = None,
    ) -> LinkStates:
        """Runs the first `count` instants, or all. Without `root`, the root is at rest."""
        model = self.model
        data = self._data
        count = count or len(motion.time)
        qpos = np.tile(data.qpos, (count, 1))
        qvel, qacc = np.zeros((2, count, model.nv))
        qpos[:, self._qpos_indices] = motion.pos[:count]
        qvel[:, self.dofs] = motion.vel[:count]
        qacc[:, self.dofs] = motion.acc[:count]
        if root:
            omega, alpha, specific_force = root
            qvel[:, self.base_dofs[3:]] = omega
            qacc[:, self.base_dofs[3:]] = alpha
            qacc[:, self.base_dofs[:3]] = specific_force
        views = [
            *(getattr(data, name) for name in _MUJOCO_FIELDS),
            data.subtree_com[self.robot.root_body],
        ]
        kept = [np.empty((count, *view.shape)) for view in views]
        own_pos = data.qpos
        own_vel = data.qvel
        own_acc = data.qacc
        for row in range(count):
            own_pos[:] = qpos[row]
            own_vel[:] = qvel[row]
            own_acc[:] = qacc[row]
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            mujoco.mj_comVel(model, data)
            mujoco.mj_rnePostConstraint(model, data)
            for store, view in zip(kept, views, strict=True):
                store[row] = view
        states = LinkStates(*kept)
        return states._replace(
            cdof=states.cdof[:, self.rows], xmat=states.xmat.reshape(count, -1, 3, 3)
        )

    def generalized_forces(self, states: LinkStates) -> Floats:
        """(T, rows) N m and N: M(q) a + b(q, v), without the rotors' inertia."""
        subtree_wrenches = states.cfrc_int[:, self.model.dof_bodyid[self.rows]]
        return np.asarray(np.einsum("trk,trk->tr", states.cdof, subtree_wrenches))

    def passive_torques(self, motion: SmoothedMotion) -> Floats:
        """(T, joints) N m: armature a + damping v + friction sign(v) + stiffness (q - q0)."""
        model = self.model
        dofs = self.dofs
        deflection = motion.pos - model.qpos_spring[self._qpos_indices]
        return np.asarray(
            model.dof_armature[dofs] * motion.acc
            + model.dof_damping[dofs] * motion.vel
            + model.dof_frictionloss[dofs] * motion.friction_sign
            + model.jnt_stiffness[self.robot.joint_ids] * deflection
        )

    def link_forces(self, states: LinkStates, body: int) -> Floats:
        """(T, rows) the part of `generalized_forces` that is due to one link's mass and inertia."""
        children = np.flatnonzero(self.model.body_parentid == body)
        own = states.cfrc_int[:, body] - states.cfrc_int[:, children].sum(axis=1)
        return np.asarray(np.einsum("trk,tk->tr", states.cdof, own) * self.moves[body])

    def jacobian(self, states: LinkStates, body: int, position: Floats) -> Floats:
        """(T, rows, 6) J', which maps a force at `position` and a moment to generalized forces."""
        axes = states.cdof[..., :3]
        forces = states.cdof[..., 3:] + np.cross(axes, (position - states.centre)[:, None])
        return np.asarray(np.concatenate([forces, axes], axis=-1) * self.moves[body, :, None])

    def point_mass_forces(self, states: LinkStates, body: int, point: Floats) -> Floats:
        """(T, rows) the generalized forces that 1 kg more at a point of a body would need."""
        position = states.position(body, point)
        forces = self.jacobian(states, body, position)[..., :3]
        return np.asarray(np.einsum("trk,tk->tr", forces, states.acceleration(body, position)))
