"""A window's signals, resampled and smoothed for inverse dynamics.

Every signal passes through the same Hann window, so that equations which are linear in the
signals still hold between the results.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from simreal_deploy.analysis.diagnosis.anomalies import CannotCheck
from simreal_deploy.analysis.diagnosis.nominal import NominalRobot
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.robot.rotations import GRAVITY

SMOOTHING = 0.05  # s: well within a step. An arm, which has no impacts, gets twice as long
INSTANT_SPACING = 0.025  # s
CROSSOVER = 0.008  # s, below which measured velocities are better than differences of positions
SLIDING_SPEED = 0.1  # rad/s from which dry friction has a known sign
MAX_TILT = 0.6  # rad of tilt, from which more than feet may touch the ground
MIN_DURATION = 0.5  # s


@dataclass(frozen=True)
class ImuSignals:
    rotations: Floats
    """(T, 3, 3) from the IMU's frame to the world's."""
    angular_velocity: Floats
    """(T, 3) rad/s, in the IMU's frame."""
    angular_acceleration: Floats
    """(T, 3) rad/s^2, in the IMU's frame."""
    specific_force: Floats
    """(T, 3) m/s^2, in the IMU's frame: the accelerometer's reading."""
    velocity: Floats
    """(T, 3) m/s, in the world's frame. It is integrated, and so has a slowly changing error."""

    def remounted(self, error: Floats) -> "ImuSignals":
        """What the IMU would read without a mounting error, given as a rotation vector."""
        correction = Rotation.from_rotvec(error).as_matrix().T
        return ImuSignals(
            self.rotations @ correction,
            self.angular_velocity @ correction,
            self.angular_acceleration @ correction,
            self.specific_force @ correction,
            self.velocity,
        )


@dataclass(frozen=True)
class SmoothedMotion:
    """But for `time`, arrays are (T, joints), in SI units and in the robot's order."""

    time: Floats
    pos: Floats
    vel: Floats
    acc: Floats
    torque: Floats
    friction_sign: Floats
    """A smooth sign(v), which is below 1 in size where the joint sticks or reverses."""
    damper_step: Floats
    """N m by which the damper's torque changes from one row to the next."""
    imu: ImuSignals | None

    def corrected(self, offsets: Floats | float, mounting: Floats) -> "SmoothedMotion":
        """Without these encoder offsets, (joints,) rad, and this mounting error, (3,) rad."""
        imu = self.imu and self.imu.remounted(mounting)
        return replace(self, pos=self.pos - offsets, imu=imu)


def smoothed(window: Window, nominal: NominalRobot) -> SmoothedMotion:
    """Ends where the robot falls, and corrects the sensors' errors that the world states."""
    robot = nominal.robot
    try:
        window = Window(window.log.for_robot(robot))
    except InputError:
        raise CannotCheck("the log's joints are not the robot's") from None
    if missing := [name for name in robot.joint_names if name not in window.log.joint_names]:
        raise CannotCheck(f"the log has no {listed(missing)}")
    window.require("joint_torque", seconds=MIN_DURATION, rate=100.0 if robot.floating else 25.0)
    if robot.floating:
        window.require("base_quat", "base_ang_vel", "base_lin_acc")
        rotations = Rotation.from_quat(np.roll(window["base_quat"], -1, axis=1)).as_matrix()
        if (fallen := rotations[:, 2] @ robot.imu_up < np.cos(MAX_TILT)).any():
            window = window.until(window.time[fallen.argmax()])
            if window.duration < MIN_DURATION:
                raise CannotCheck(f"it takes {MIN_DURATION:g} s in which the robot is upright")
    step = window.step
    rows = window.fresh
    grid = np.arange(window.time[0], window.time[-1], step)
    width = SMOOTHING if robot.floating else 2 * SMOOTHING
    half = max(1, round(width / step / 2))
    kernel = np.hanning(2 * half + 3)[1:-1] / (half + 1)
    instants = np.arange(half + 1, len(grid) - half, max(1, round(INSTANT_SPACING / step)))
    around = instants[:, None] + np.arange(-half, half + 1)

    def resample(values: Floats) -> Floats:
        return np.column_stack(
            [np.interp(grid, window.time[rows], each[rows]) for each in values.T]
        )

    def mean(values: Floats) -> Floats:
        return np.asarray(np.einsum("k,tkj->tj", kernel, values[around]))

    def rate(values: Floats) -> Floats:
        """A backward difference, since a row's torque acted over the step that ends there."""
        return mean(np.diff(values, axis=0, prepend=values[:1]) / step)

    vel = resample(window.velocities())
    imu = None
    # A complementary filter: the positions give slow changes of velocity with far less noise.
    if step < CROSSOVER:
        positions = resample(window["joint_pos"])
        disagreement = np.diff(positions, axis=0) / step - vel[1:]
        vel[1:] += gaussian_filter1d(disagreement, CROSSOVER / step, axis=0)
    if robot.floating:
        rotations = rotations[: len(window.log)]
        angular_velocity = resample(window["base_ang_vel"] - nominal.value("imu.gyro_bias"))
        specific_force = window["base_lin_acc"] - nominal.value("imu.accel_bias")
        in_world = resample(np.einsum("tab,tb->ta", rotations, specific_force))
        velocity = np.cumsum(in_world - [0, 0, GRAVITY], axis=0)  # in units of m/s per `step`
        middle = Rotation.from_matrix(mean(resample(rotations.reshape(-1, 9))).reshape(-1, 3, 3))
        imu = ImuSignals(
            middle.as_matrix(),
            mean(angular_velocity),
            rate(angular_velocity),
            mean(resample(specific_force)),
            step * mean(velocity),
        )
    smooth_vel = np.column_stack([np.convolve(each, kernel, "same") for each in vel.T])
    torque = mean(resample(window["joint_torque"])) * nominal.value("joints.strength")
    pos = mean(resample(window["joint_pos"]))
    friction_sign = mean(np.tanh(smooth_vel / SLIDING_SPEED))
    damper_step = mean(resample(window.command().kd)) * rate(vel) * step
    motion = SmoothedMotion(
        grid[instants], pos, mean(vel), rate(vel), torque, friction_sign, damper_step, imu
    )
    mounting = Rotation.from_euler("xyz", nominal.value("imu.rotation_error")).as_rotvec()
    return motion.corrected(nominal.value("joints.encoder_offset"), mounting)
