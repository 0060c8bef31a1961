"""The model's inverse dynamics along a motion, in the frame of the robot's root."""

from typing import NamedTuple

import mujoco
import numpy as np

from simreal_deploy.analysis.diagnosis.motion import ImuSignals, SmoothedMotion
from simreal_deploy.analysis.diagnosis.nominal import Nominal
from simreal_deploy.analysis.diagnosis.trouble import CannotCheck
from simreal_deploy.common.arrays import Floats, Indices

_KEPT = ("cdof", "cvel", "cacc", "cfrc_int", "xpos", "xmat")


class Posture(NamedTuple):
    """MuJoCo's arrays of these names, at each instant. Spatial ones are about `centre`."""

    cdof: Floats
    cvel: Floats
    cacc: Floats
    cfrc_int: Floats
    xpos: Floats
    xmat: Floats
    centre: Floats

    def place(self, body: int, point: Floats) -> Floats:
        """(T, 3) of a point that is given in a body's frame."""
        return np.asarray(self.xpos[:, body] + (self.xmat[:, body] @ point[..., None])[..., 0])

    def velocity(self, body: int, place: Floats) -> Floats:
        twist = self.cvel[:, body]
        return np.asarray(twist[:, 3:] + np.cross(twist[:, :3], place - self.centre))

    def acceleration(self, body: int, place: Floats) -> Floats:
        """As an accelerometer there would feel it."""
        rate = self.cacc[:, body]
        spin = self.cvel[:, body, :3]
        turning = np.cross(rate[:, :3], place - self.centre)
        return np.asarray(rate[:, 3:] + turning + np.cross(spin, self.velocity(body, place)))


class Body:
    def __init__(self, known: Nominal) -> None:
        self.robot, self.model = robot, model = known.robot, known.model
        if (model.eq_active0 & (model.eq_type != mujoco.mjtEq.mjEQ_JOINT)).any():
            raise CannotCheck("the model has closed chains, whose forces are not known")
        self._data = mujoco.MjData(model)
        self.dofs: Indices = model.jnt_dofadr[robot.joint_ids]
        self._places = model.jnt_qposadr[robot.joint_ids]
        free = model.body_jntadr[robot.root_body]
        self.base: Indices = model.jnt_dofadr[free] + np.arange(6 * robot.floating)
        if robot.floating:
            self._data.qpos[model.jnt_qposadr[free] :][:7] = 0, 0, 0, 1, 0, 0, 0
        self.rows: Indices = np.concatenate([self.dofs, self.base])
        """The equations that are used: the joints', then the base's forces and moments."""
        self.bodies: Indices = np.flatnonzero(model.body_rootid == robot.root_body)
        self.mass = float(model.body_mass[self.bodies].sum())
        within = np.eye(model.nbody, dtype=bool)
        for body in range(1, model.nbody):
            within[body] |= within[model.body_parentid[body]]
        self.moves = within[:, model.dof_bodyid[self.rows]]
        """(bodies, rows): whether a degree of freedom moves a body."""
        self.carrier = robot.root_body
        self.imu_place = np.zeros(3)
        self._imu_axes = np.eye(3)
        if robot.file.imu.site:
            site = model.site(robot.file.imu.site)
            axes = np.zeros(9)
            mujoco.mju_quat2Mat(axes, site.quat)
            self.carrier = int(site.bodyid[0])
            self.imu_place = site.pos
            self._imu_axes = axes.reshape(3, 3)

    def follow(self, motion: SmoothedMotion) -> tuple[Posture, Floats]:
        """Also gives (T, 3, 3), from the root's frame to the world's."""
        if (imu := motion.imu) is None:
            return self._posture(motion, None), np.eye(3)[None]
        # With joints between the root and the IMU, their own motion has to be taken out.
        jointed = self.moves[self.carrier, : len(self.dofs)].any()
        held = self._posture(motion, None, count=None if jointed else 1)
        axes = held.xmat[:, self.carrier] @ self._imu_axes
        root = self._root(imu, held, axes)
        return self._posture(motion, root), imu.frames @ axes.swapaxes(1, 2)

    def _root(self, imu: ImuSignals, held: Posture, axes: Floats) -> tuple[Floats, Floats, Floats]:
        at = self.carrier
        arm = held.place(self.carrier, self.imu_place)
        spin, rate, felt = (
            (axes @ v[..., None])[..., 0] for v in (imu.spin, imu.spin_rate, imu.felt)
        )
        spin = spin - held.cvel[:, at, :3]
        rate = rate - held.cacc[:, at, :3] - np.cross(spin, held.cvel[:, at, :3])
        whirl = np.cross(spin, np.cross(spin, arm) + 2 * held.velocity(at, arm))
        return spin, rate, felt - np.cross(rate, arm) - whirl - held.acceleration(at, arm)

    def _posture(
        self,
        motion: SmoothedMotion,
        root: tuple[Floats, Floats, Floats] | None,
        count: int | None = None,
    ) -> Posture:
        model = self.model
        data = self._data
        count = count or len(motion.time)
        qpos = np.tile(data.qpos, (count, 1))
        qvel, qacc = np.zeros((2, count, model.nv))
        qpos[:, self._places] = motion.pos[:count]
        qvel[:, self.dofs] = motion.vel[:count]
        qacc[:, self.dofs] = motion.acc[:count]
        if root:
            qvel[:, self.base[3:]], qacc[:, self.base[3:]], qacc[:, self.base[:3]] = root
        views = [*(getattr(data, name) for name in _KEPT), data.subtree_com[self.robot.root_body]]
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
        posture = Posture(*kept)
        return posture._replace(
            cdof=posture.cdof[:, self.rows], xmat=posture.xmat.reshape(count, -1, 3, 3)
        )

    def needed(self, posture: Posture) -> Floats:
        """(T, rows) the forces that the links' motion takes."""
        carried = posture.cfrc_int[:, self.model.dof_bodyid[self.rows]]
        return np.asarray(np.einsum("trk,trk->tr", posture.cdof, carried))

    def passive(self, motion: SmoothedMotion) -> Floats:
        """(T, joints) what rotors, friction and springs take."""
        model = self.model
        dofs = self.dofs
        stretch = motion.pos - model.qpos_spring[self._places]
        return np.asarray(
            model.dof_armature[dofs] * motion.acc
            + model.dof_damping[dofs] * motion.vel
            + model.dof_frictionloss[dofs] * motion.sliding
            + model.jnt_stiffness[self.robot.joint_ids] * stretch
        )

    def share_of(self, posture: Posture, body: int) -> Floats:
        """(T, rows) the part of `needed` that is for one body."""
        children = np.flatnonzero(self.model.body_parentid == body)
        own = posture.cfrc_int[:, body] - posture.cfrc_int[:, children].sum(axis=1)
        return np.asarray(np.einsum("trk,tk->tr", posture.cdof, own) * self.moves[body])

    def levers(self, posture: Posture, body: int, place: Floats) -> Floats:
        """(T, rows, 6) what a force at a place on a body, and a moment, give in each equation."""
        axes = posture.cdof[..., :3]
        forces = posture.cdof[..., 3:] + np.cross(axes, (place - posture.centre)[:, None])
        return np.asarray(np.concatenate([forces, axes], axis=-1) * self.moves[body, :, None])

    def point_mass(self, posture: Posture, body: int, point: Floats) -> Floats:
        """(T, rows) what 1 kg more at a point of a body would take."""
        place = posture.place(body, point)
        forces = self.levers(posture, body, place)[..., :3]
        return np.asarray(np.einsum("trk,tk->tr", forces, posture.acceleration(body, place)))
