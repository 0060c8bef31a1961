"""Pulls simulations after measured robots by forces."""

import contextlib
from collections.abc import Collection

import numpy as np

from simreal_deploy.analysis.twin.footing import ContactProjection, moving
from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.common.errors import DriverError, InputError
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.feet import find_feet
from simreal_deploy.robot.kinematics import BodyFrame
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, rotate
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.mechanics import apply_mechanics
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

BANDWIDTH = 30.0  # rad/s
STABLE = 0.55  # rad: bandwidth times the time that a correction is held; at 1 it diverges
DRIFT_RATE = 10.0  # 1/s, of the base's velocity, which is only an estimate
LONGEST_HOLD = 0.025  # s after which a correction is out of date, and would overshoot
SMOOTHING = 0.5  # s: about a stride
# Of the smoothed gap, applied as it is, so that a steady gap costs little error. The rest keeps
# the twin of a lifted robot on the floor, and that of a lying one from winding up.
CARRIED = 0.8
LOST = 1.0  # rad or m of error, from which pulling is no way back
ABYSS = 3.0  # m below the start: the twin has walked off the edge of its scene's floor


class Tracker:
    """Call `advance` and `correct` in turn. Arrays have a row for each robot."""

    def __init__(self, robot: Robot, world: World, count: int, signals: Collection[str]) -> None:
        self.robot = robot
        self.plant = Plant(robot, count, 1, world)
        model = self.plant.model
        batch = self.plant.batch
        joints = len(robot.joint_names)
        self.assumptions = list(self.plant.assumptions)
        self.state = RobotState.zeros(robot, (count,))
        """What the simulations' sensors report."""
        self.dofs = np.array([model.joint(name).dofadr[0] for name in robot.joint_names])
        self._applied = batch.bind("qfrc_applied")
        self._inertia = batch.bind("M")
        self._dense = np.zeros((count, model.nv, model.nv))
        self._filled = np.repeat(np.arange(model.nv), model.M_rownnz), np.array(model.M_colind)
        self._drive = batch.bind("ctrl")[:, -joints:]
        self._gains = batch.expand("actuator_biasprm")[:, -joints:]
        self._footing: ContactProjection | None = None
        if robot.floating:
            self._fit_base()
        self._speeds, self._turns, self._spins, self._moves = (
            name in signals for name in ("joint_vel", "base_quat", "base_ang_vel", "base_lin_vel")
        )
        self._pull, self._carried, self._rest = np.zeros((3, count, model.nv))
        self._error = np.zeros((count, joints))
        self._held = 0.0
        self.latest: Floats = np.zeros((count, joints + 6))
        """The last correction: joint torques, then the base's force and torque, as in `Gap`."""
        self.smoothed: Floats = np.zeros_like(self.latest)
        self.jumps = np.zeros(count, int)
        """How often each has blown up or lost its robot."""

    def _fit_base(self) -> None:
        robot = self.robot
        model = self.plant.model
        batch = self.plant.batch
        free = model.body_jntadr[robot.root_body]
        self._base = slice(model.jnt_dofadr[free], model.jnt_dofadr[free] + 6)
        self._home = model.qpos0[model.jnt_qposadr[free] :][:7]
        self._root = BodyFrame(robot, robot.root_body, from_imu=True)
        self._imu_axes = self._root_axes = batch.bind("xmat")[:, robot.root_body]
        self._axes = batch.bind("cdof")
        self._waist = np.zeros(0, np.intp)
        if robot.file.imu.site:
            site = model.site(robot.file.imu.site)
            self._imu_axes = batch.bind("site_xmat")[:, site.id]
            self._waist = self.dofs[moving(model, int(site.bodyid[0]))[self.dofs]]
        try:
            self._footing = ContactProjection(self.plant, find_feet(robot), self.dofs)
        except InputError as error:
            self.assumptions.append(
                f"the twin shows a load on the base as joint torques: odom.feet: {error.problem}"
            )

    def jump(self, measured: RobotState, ids: Indices) -> None:
        """Put these simulations where their robots are, with the lowest point on the ground."""
        if not len(ids):
            return
        plant = self.plant
        pose = measured.joint_pos[ids] - plant.draw["joints.encoder_offset"][ids]
        base = None
        if self.robot.floating:
            base = np.array(
                [self._landing(measured, *each) for each in zip(ids, pose, strict=True)]
            )
        plant.begin(pose, ids.tolist(), ids, speeds=measured.joint_vel[ids], base=base)
        self._pull[ids] = self._error[ids] = 0.0
        plant.read(self.state)

    def _landing(self, measured: RobotState, index: int, pose: Floats) -> Floats:
        """(13,) the base's qpos and qvel."""
        imu = measured.base_quat[index] / np.linalg.norm(measured.base_quat[index])
        self._root.move(pose)
        quat = np.array(self._root.quat(imu))
        home = self._home.copy()
        place = self.plant.truth[index, :3]
        if not (np.abs(place).max() < 1e4 and place[2] > home[2] - ABYSS):
            place = home
        self._home[3:] = quat  # `standing_base` takes the orientation from the model
        base = self.plant.standing_base(pose, place[:2], index)
        self._home[:] = home
        spin = rotate(inverse(quat), rotate(imu, measured.base_ang_vel[index]))
        return np.concatenate([base, rotate(imu, measured.base_lin_vel[index]), spin])

    def retune(self) -> None:
        """Take up `plant.draw.pinned`, without stopping."""
        plant = self.plant
        ids = np.arange(self.plant.batch.nsim)
        plant.draw.redraw(ids, ids.tolist())
        apply_mechanics(self.robot, plant.batch, plant.draw, ids)

    def advance(self, command: MotorCommand, ticks: int) -> None:
        for _ in range(ticks):
            fresh = self._held < LONGEST_HOLD
            self._applied[...] = self._carried + self._pull if fresh else self._carried
            self._held += self.plant.period
            with contextlib.suppress(DriverError):  # `correct` finds what has gone wrong
                self.plant.tick(command)
        self.plant.read(self.state)

    def correct(self, measured: RobotState, sound: Flags) -> None:
        """Renew the forces and the gap. Rows that are not `sound` run on unaided."""
        elapsed = self._held
        self._held = 0.0
        lost = self._lost(measured) & sound
        self._smooth(elapsed, ~lost)
        if lost.any():
            self.jumps += lost
            self.smoothed[lost] = self._carried[lost] = 0.0
            self.jump(measured, np.flatnonzero(lost))
        error = measured.joint_pos - self.state.joint_pos
        rate = measured.joint_vel - self.state.joint_vel
        if not self._speeds:
            rate = (error - self._error) / max(elapsed, self.plant.period)
        self._error = np.where(sound[:, None], error, 0.0)
        errors = np.zeros((*self._pull.shape, 2))
        errors[:, self.dofs, 0] = error
        errors[:, self.dofs, 1] = rate
        if self.robot.floating:
            errors[:, self._base] = self._base_errors(measured, errors)
        pace = min(BANDWIDTH, STABLE / max(min(elapsed, LONGEST_HOLD), self.plant.period))
        self._pull = np.where(sound[:, None], self._force(errors, pace), 0.0)
        # The twin's motors steer by its own joints, and so do a part of the correcting.
        helped = self.motor_torque() - self.motor_torque(error, rate)
        force = self._pull + self._carried
        force[:, self.dofs] += helped
        force[~sound] = 0.0
        self._account(force, sound)

    def motor_torque(self, error: Floats | float = 0.0, rate: Floats | float = 0.0) -> Floats:
        """(count, joints) what the simulated motors give, or would if their joints were so off."""
        exact = self.plant.exact
        limit = self.robot.model_max_torque * self.plant.motors.gain
        spring = self._gains[..., 1] * (exact.joint_pos + error)
        damper = self._gains[..., 2] * (exact.joint_vel + rate)
        return np.asarray(np.minimum(np.maximum(self._drive + spring + damper, -limit), limit))

    def _lost(self, measured: RobotState) -> Flags:
        near = np.abs(measured.joint_pos - self.state.joint_pos).max(axis=1) < LOST
        if self.robot.floating:
            near &= self.plant.truth[:, 2] > self._home[2] - ABYSS
        if self.robot.floating and self._turns:
            alike = np.abs((measured.base_quat * self.state.base_quat).sum(axis=1))
            near &= alike > np.cos(LOST / 2)
        return np.asarray(~near | self.plant.diverged() | (self.plant.batch.status != 0))

    def _base_errors(self, measured: RobotState, joints: Floats) -> Floats:
        """(count, 6, 2) of position and velocity. `joints` has those of the other freedoms."""
        own = self.state
        local = np.zeros((len(joints), 2, 3, 2))
        if self._moves:
            local[:, 0, :, 1] = measured.base_lin_vel - own.base_lin_vel
        if self._turns:
            turn = np.array(multiply(inverse(own.base_quat.T), measured.base_quat.T))
            local[:, 1, :, 0] = (np.copysign(2.0, turn[0]) * turn[1:]).T
        if self._turns or self._spins:
            local[:, 1, :, 1] = measured.base_ang_vel - own.base_ang_vel
        world = self._imu_axes.reshape(-1, 1, 3, 3) @ local
        if self._turns and len(self._waist):  # what these joints add is not the root's error
            world[:, 1] -= self._axes[:, self._waist, :3].swapaxes(1, 2) @ joints[:, self._waist]
        turned = self._root_axes.reshape(-1, 3, 3).swapaxes(1, 2) @ world[:, 1]
        return np.concatenate([world[:, 0], turned], axis=1)

    def _force(self, errors: Floats, pace: float) -> Floats:
        """`M (w^2 e + 2 w de)`, from errors of position and velocity, (count, freedoms, 2)."""
        rows, columns = self._filled
        inertia = self._dense
        inertia[:, rows, columns] = inertia[:, columns, rows] = self._inertia
        wanted = errors @ [pace**2, 2 * pace]
        if self.robot.floating:
            # Nothing measures the position, so those pulls must leave the centre of mass alone:
            # otherwise they are no springs, and pump energy into a robot that stands.
            shift = slice(self._base.start, self._base.start + 3)
            centre = inertia[:, shift] / inertia[:, shift, shift][:, :1, :1]
            wanted[:, shift] = 0.0
            drift = DRIFT_RATE * self._moves * errors[..., 1]
            wanted[:, shift] = (centre @ (drift - wanted)[..., None])[..., 0]
        return np.asarray((inertia @ wanted[..., None])[..., 0])

    def _account(self, force: Floats, sound: Flags) -> None:
        joints = len(self.dofs)
        with np.errstate(all="ignore"):
            rest = self._footing.unexplained(force) if self._footing else force
        self._rest = np.where(sound[:, None], rest, self._carried / CARRIED)
        self.latest[:, :joints] = force[:, self.dofs]
        if self.robot.floating:
            self.latest[:, joints:] = self._rest[:, self._base]
        self.latest[~sound] = self.smoothed[~sound]

    def _smooth(self, elapsed: float, kept: Flags) -> None:
        """Count the last correction, for as long as it has acted."""
        share = kept[:, None] * (min(elapsed, LONGEST_HOLD) / SMOOTHING)
        self.smoothed += share * (self.latest - self.smoothed)
        self._carried += share * (CARRIED * self._rest - self._carried)

    def forget(self) -> None:
        self.smoothed[...] = self.latest[...] = self._carried[...] = self._rest[...] = 0.0
