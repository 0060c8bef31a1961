"""A window's signals, smoothed alike so that the equations of motion still hold between them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from simreal_deploy.analysis.diagnosis.nominal import Nominal
from simreal_deploy.analysis.diagnosis.trouble import CannotCheck
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.robot.rotations import GRAVITY

SMOOTHING = 0.05  # s: well within a step. An arm, which has no impacts, gets twice as long
EVERY = 0.025  # s between instants
SPEEDS_RULE = 0.008  # s, within which measured speeds are better than differences of positions
SLIDING = 0.1  # rad/s from which dry friction has a known sign
FALLING = 0.6  # rad of tilt, from which more than feet may touch the ground
SHORTEST = 0.5  # s


@dataclass(frozen=True)
class ImuSignals:
    """In its own frame, but for `gained`."""

    frames: Floats
    """(T, 3, 3) from its frame to the world's."""
    spin: Floats
    spin_rate: Floats
    felt: Floats
    gained: Floats
    """m/s in the world: the velocity, but for an error that changes slowly."""

    def remounted(self, error: Floats) -> "ImuSignals":
        """What it would read without a `rotation_error`, given as a rotation vector."""
        turn = Rotation.from_rotvec(error).as_matrix()
        spin, rate, felt = (each @ turn.T for each in (self.spin, self.spin_rate, self.felt))
        return ImuSignals(self.frames @ turn.T, spin, rate, felt, self.gained)


@dataclass(frozen=True)
class SmoothedMotion:
    """Arrays are (T, joints), in the robot's order."""

    time: Floats
    pos: Floats
    vel: Floats
    acc: Floats
    torque: Floats
    sliding: Floats
    """The sign of dry friction, and less where the joint sticks or turns round."""
    staleness: Floats
    """N m by which the damper's torque changes from one row to the next."""
    imu: ImuSignals | None

    def corrected(self, offsets: Floats | float, mounting: Floats) -> "SmoothedMotion":
        imu = self.imu and self.imu.remounted(mounting)
        return replace(self, pos=self.pos - offsets, imu=imu)


def smoothed(window: Window, known: Nominal) -> SmoothedMotion:
    robot = known.robot
    try:
        window = Window(window.log.for_robot(robot))
    except InputError:
        raise CannotCheck("the log's joints are not the robot's") from None
    if missing := [name for name in robot.joint_names if name not in window.log.joint_names]:
        raise CannotCheck(f"the log has no {listed(missing)}")
    window.need("joint_torque", seconds=SHORTEST, rate=100.0 if robot.floating else 25.0)
    if robot.floating:
        window.need("base_quat", "base_ang_vel", "base_lin_acc")
        frames = Rotation.from_quat(np.roll(window["base_quat"], -1, axis=1)).as_matrix()
        if (down := frames[:, 2] @ robot.imu_up < np.cos(FALLING)).any():
            window = window.until(window.time[down.argmax()])
            if window.duration < SHORTEST:
                raise CannotCheck(f"it takes {SHORTEST:g} s in which the robot is upright")
    step = window.step
    rows = window.fresh
    grid = np.arange(window.time[0], window.time[-1], step)
    half = max(1, round(SMOOTHING * (2 - robot.floating) / step / 2))
    kernel = np.hanning(2 * half + 3)[1:-1] / (half + 1)
    picks = np.arange(half + 1, len(grid) - half, max(1, round(EVERY / step)))
    around = picks[:, None] + np.arange(-half, half + 1)

    def even(values: Floats) -> Floats:
        return np.column_stack(
            [np.interp(grid, window.time[rows], each[rows]) for each in values.T]
        )

    def mean(values: Floats) -> Floats:
        return np.asarray(np.einsum("k,tkj->tj", kernel, values[around]))

    def rate(values: Floats) -> Floats:
        """Over the step that ends at a row, as the row's torque and acceleration are."""
        return mean(np.diff(values, axis=0, prepend=values[:1]) / step)

    vel = even(window.speeds())
    imu = None
    if step < SPEEDS_RULE:  # positions tell slow changes of speed with far less noise
        places = even(window["joint_pos"])
        apart = np.diff(places, axis=0) / step - vel[1:]
        vel[1:] += gaussian_filter1d(apart, SPEEDS_RULE / step, axis=0)
    if robot.floating:
        frames = frames[: len(window.log)]
        spin = even(window["base_ang_vel"] - known.value("imu.gyro_bias"))
        felt = window["base_lin_acc"] - known.value("imu.accel_bias")
        gained = np.cumsum(even(np.einsum("tab,tb->ta", frames, felt)) - [0, 0, GRAVITY], axis=0)
        middle = Rotation.from_matrix(mean(even(frames.reshape(-1, 9))).reshape(-1, 3, 3))
        imu = ImuSignals(
            middle.as_matrix(), mean(spin), rate(spin), mean(even(felt)), step * mean(gained)
        )
    calm = np.column_stack([np.convolve(each, kernel, "same") for each in vel.T])
    torque = mean(even(window["joint_torque"])) * known.value("joints.strength")
    pos = mean(even(window["joint_pos"]))
    sliding = mean(np.tanh(calm / SLIDING))
    staleness = mean(even(window.command().kd)) * rate(vel) * step
    motion = SmoothedMotion(grid[picks], pos, mean(vel), rate(vel), torque, sliding, staleness, imu)
    mounting = Rotation.from_euler("xyz", known.value("imu.rotation_error")).as_rotvec()
    return motion.corrected(known.value("joints.encoder_offset"), mounting)
