"""Keeps simulations in step with measured robots by corrective forces.

The tracker is a disturbance observer. With the error e = measured - simulated, it applies

    u = M(q) (w^2 e + 2 w de/dt) + u_ff,    u_ff = FEEDFORWARD * low_pass(project(correction)).

The first term is critically damped feedback of bandwidth w. The correction is u, plus the torque
that the simulated motors add because of e. The gap is the correction's low-pass: an estimate of
the forces that act on the robot and not on its model. `ContactProjection` explains `project`.
"""

import contextlib
from collections.abc import Collection

import numpy as np

from simreal_deploy.analysis.twin.contact_projection import ContactProjection, moving_dofs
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
STABILITY_LIMIT = 0.55  # rad: w times the time that a correction is held; at 1 the loop diverges
VELOCITY_GAIN = 10.0  # 1/s, on the base's velocity, which is only an estimate
MAX_HOLD = 0.025  # s after which a correction is out of date, and would overshoot
SMOOTHING = 0.5  # s: about a stride
# The fraction of the gap that is fed forward, so that a steady gap causes little error. Being
# below 1, it keeps the twin of a lifted robot on the floor, and prevents windup if the robot lies.
FEEDFORWARD = 0.8
MAX_ERROR = 1.0  # rad or m, from which feedback cannot bring the twin back
MAX_DROP = 3.0  # m below the start: the twin has walked off the edge of its scene's floor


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
        self._dense_inertia = np.zeros((count, model.nv, model.nv))
        self._inertia_indices = (
            np.repeat(np.arange(model.nv), model.M_rownnz),
            np.array(model.M_colind),
        )
        self._drive = batch.bind("ctrl")[:, -joints:]
        self._gains = batch.expand("actuator_biasprm")[:, -joints:]
        self._projection: ContactProjection | None = None
        if robot.floating:
            self._bind_base()
        self._has_joint_vel = "joint_vel" in signals
        self._has_orientation = "base_quat" in signals
        self._has_gyro = "base_ang_vel" in signals
        self._has_base_vel = "base_lin_vel" in signals
        self._feedback = np.zeros((count, model.nv))
        self._feedforward = np.zeros((count, model.nv))
        self._projected = np.zeros((count, model.nv))
        self._error = np.zeros((count, joints))
        self._hold_time = 0.0
        self.latest: Floats = np.zeros((count, joints + 6))
        """The last correction: joint torques, then the base's force and torque, as in `Gap`."""
        self.smoothed: Floats = np.zeros_like(self.latest)
        """(count, joints + 6) N m and N: the gap."""
        self.jumps = np.zeros(count, int)
        """How often each simulation has diverged or lost its robot."""

    def _bind_base(self) -> None:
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
            self._waist = self.dofs[moving_dofs(model, int(site.bodyid[0]))[self.dofs]]
        try:
            self._projection = ContactProjection(self.plant, find_feet(robot), self.dofs)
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
                [self._base_state(measured, *each) for each in zip(ids, pose, strict=True)]
            )
        plant.begin(pose, ids.tolist(), ids, speeds=measured.joint_vel[ids], base=base)
        self._feedback[ids] = self._error[ids] = 0.0
        plant.read(self.state)

    def _base_state(self, measured: RobotState, index: int, pose: Floats) -> Floats:
        """(13,) the base's qpos and qvel."""
        imu = measured.base_quat[index] / np.linalg.norm(measured.base_quat[index])
        self._root.move(pose)
        quat = np.array(self._root.quat(imu))
        home = self._home.copy()
        position = self.plant.truth[index, :3]
        if not (np.abs(position).max() < 1e4 and position[2] > home[2] - MAX_DROP):
            position = home
        self._home[3:] = quat  # `standing_base` takes the orientation from the model
        base = self.plant.standing_base(pose, position[:2], index)
        self._home[:] = home
        angular_velocity = rotate(inverse(quat), rotate(imu, measured.base_ang_vel[index]))
        return np.concatenate([base, rotate(imu, measured.base_lin_vel[index]), angular_velocity])

    def retune(self) -> None:
        """Applies the parameters in `plant.draw.pinned` to the running simulations."""
        plant = self.plant
        ids = np.arange(self.plant.batch.nsim)
        plant.draw.redraw(ids, ids.tolist())
        apply_mechanics(self.robot, plant.batch, plant.draw, ids)

    def advance(self, command: MotorCommand, ticks: int) -> None:
        for _ in range(ticks):
            fresh = self._hold_time < MAX_HOLD
            self._applied[...] = self._feedforward + self._feedback if fresh else self._feedforward
            self._hold_time += self.plant.period
            with contextlib.suppress(DriverError):  # `correct` finds what has gone wrong
                self.plant.tick(command)
        self.plant.read(self.state)

    def correct(self, measured: RobotState, valid: Flags) -> None:
        """Renews the forces and the gap. Rows that are not `valid` run on without feedback."""
        elapsed = self._hold_time
        self._hold_time = 0.0
        lost = self._lost(measured) & valid
        self._smooth(elapsed, ~lost)
        if lost.any():
            self.jumps += lost
            self.smoothed[lost] = self._feedforward[lost] = 0.0
            self.jump(measured, np.flatnonzero(lost))
        error = measured.joint_pos - self.state.joint_pos
        rate = measured.joint_vel - self.state.joint_vel
        if not self._has_joint_vel:
            rate = (error - self._error) / max(elapsed, self.plant.period)
        self._error = np.where(valid[:, None], error, 0.0)
        errors = np.zeros((*self._feedback.shape, 2))
        errors[:, self.dofs, 0] = error
        errors[:, self.dofs, 1] = rate
        if self.robot.floating:
            errors[:, self._base] = self._base_errors(measured, errors)
        bandwidth = min(BANDWIDTH, STABILITY_LIMIT / max(min(elapsed, MAX_HOLD), self.plant.period))
        self._feedback = np.where(valid[:, None], self._feedback_force(errors, bandwidth), 0.0)
        # The twin's PD loops act on its own joints, so they supply a part of the correction.
        from_motors = self.motor_torque() - self.motor_torque(error, rate)
        force = self._feedback + self._feedforward
        force[:, self.dofs] += from_motors
        force[~valid] = 0.0
        self._record(force, valid)

    def motor_torque(self, error: Floats | float = 0.0, rate: Floats | float = 0.0) -> Floats:
        """(count, joints) N m of the simulated motors, if their joints were off by these errors."""
        exact = self.plant.exact
        limit = self.robot.model_max_torque * self.plant.motors.gain
        spring = self._gains[..., 1] * (exact.joint_pos + error)
        damper = self._gains[..., 2] * (exact.joint_vel + rate)
        return np.asarray(np.minimum(np.maximum(self._drive + spring + damper, -limit), limit))

    def _lost(self, measured: RobotState) -> Flags:
        near = np.abs(measured.joint_pos - self.state.joint_pos).max(axis=1) < MAX_ERROR
        if self.robot.floating:
            near &= self.plant.truth[:, 2] > self._home[2] - MAX_DROP
        if self.robot.floating and self._has_orientation:
            alike = np.abs((measured.base_quat * self.state.base_quat).sum(axis=1))
            near &= alike > np.cos(MAX_ERROR / 2)
        return np.asarray(~near | self.plant.diverged() | (self.plant.batch.status != 0))

    def _base_errors(self, measured: RobotState, joints: Floats) -> Floats:
        """(count, 6, 2) errors of the base's pose and velocity. `joints` has the other errors."""
        own = self.state
        local = np.zeros((len(joints), 2, 3, 2))
        if self._has_base_vel:
            local[:, 0, :, 1] = measured.base_lin_vel - own.base_lin_vel
        if self._has_orientation:
            rotation = np.array(multiply(inverse(own.base_quat.T), measured.base_quat.T))
            local[:, 1, :, 0] = (np.copysign(2.0, rotation[0]) * rotation[1:]).T
        if self._has_orientation or self._has_gyro:
            local[:, 1, :, 1] = measured.base_ang_vel - own.base_ang_vel
        world = self._imu_axes.reshape(-1, 1, 3, 3) @ local
        # The error that the waist's joints give to the IMU is not the root's.
        if self._has_orientation and len(self._waist):
            world[:, 1] -= self._axes[:, self._waist, :3].swapaxes(1, 2) @ joints[:, self._waist]
        in_root = self._root_axes.reshape(-1, 3, 3).swapaxes(1, 2) @ world[:, 1]
        return np.concatenate([world[:, 0], in_root], axis=1)

    def _feedback_force(self, errors: Floats, bandwidth: float) -> Floats:
        """M (w^2 e + 2 w de/dt), (count, nv), from the errors (e, de/dt), (count, nv, 2)."""
        rows, columns = self._inertia_indices
        inertia = self._dense_inertia
        inertia[:, rows, columns] = inertia[:, columns, rows] = self._inertia
        acceleration = errors @ [bandwidth**2, 2 * bandwidth]
        if self.robot.floating:
            # Nothing measures the position, so the feedback must not accelerate the centre of
            # mass. It would not be conservative, and would pump energy into a standing robot.
            shift = slice(self._base.start, self._base.start + 3)
            centre = inertia[:, shift] / inertia[:, shift, shift][:, :1, :1]
            acceleration[:, shift] = 0.0
            gain = VELOCITY_GAIN if self._has_base_vel else 0.0
            damping = gain * errors[..., 1]
            acceleration[:, shift] = (centre @ (damping - acceleration)[..., None])[..., 0]
        return np.asarray((inertia @ acceleration[..., None])[..., 0])

    def _record(self, force: Floats, valid: Flags) -> None:
        joints = len(self.dofs)
        with np.errstate(all="ignore"):
            projected = self._projection.project(force) if self._projection else force
        self._projected = np.where(valid[:, None], projected, self._feedforward / FEEDFORWARD)
        self.latest[:, :joints] = force[:, self.dofs]
        if self.robot.floating:
            self.latest[:, joints:] = self._projected[:, self._base]
        self.latest[~valid] = self.smoothed[~valid]

    def _smooth(self, elapsed: float, kept: Flags) -> None:
        """Low-pass filters the last correction, weighted by the time for which it has acted."""
        weight = kept[:, None] * (min(elapsed, MAX_HOLD) / SMOOTHING)
        self.smoothed += weight * (self.latest - self.smoothed)
        self._feedforward += weight * (FEEDFORWARD * self._projected - self._feedforward)

    def clear_gap(self) -> None:
        self.smoothed[...] = self.latest[...] = self._feedforward[...] = self._projected[...] = 0.0
