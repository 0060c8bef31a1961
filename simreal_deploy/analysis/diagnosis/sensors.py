"""Checks the sensors for noise, and the IMU's three signals for consistency."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from simreal_deploy.analysis.diagnosis.anomalies import Anomaly
from simreal_deploy.analysis.diagnosis.nominal import NominalRobot
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.rotations import GRAVITY

# Standard deviations of the uniform noise with which Isaac Lab trains its walking policies.
_NOISES = {
    "joint_pos": ("position", "rad", 0.01 / 3**0.5, "position_noise"),
    "joint_vel": ("speed", "rad/s", 1.5 / 3**0.5, "velocity_noise"),
    "base_ang_vel": ("gyro", "rad/s", 0.2 / 3**0.5, "gyro_noise"),
    "base_quat": ("orientation", "rad", 0.05 / 3**0.5, "orientation_noise"),
    "base_lin_acc": ("accelerometer", "m/s^2", 0.2 * GRAVITY, "accel_noise"),
}
NOISE_RATE = 100.0  # Hz; at fewer samples, a gait looks like noise
KNOWN_NOISE = 1.5  # times what a world states
MAX_DRIFT = 0.016  # rad/s; an uncalibrated gyro is off by up to 0.01 about each axis
MAX_TILT_ERROR = 0.05  # rad between the orientation's vertical and the accelerometer's
SPEED_CHANGE = 1.5  # m/s within a window, which tilts the accelerometer's mean
GRAVITY_RANGE = (0.6, 1.4)  # of g, in the accelerometer's mean
TURN_TIME = 0.2  # s, far longer than an orientation filter's lag
MIN_TURN = 0.005  # rad RMS within TURN_TIME
TURN_RANGE = (0.35, 3.0)  # the orientation's rotation over the gyro's
_LOWER_QUARTILE = 0.3186  # of |x|, for a standard normal x


def _white_noise(values: Floats) -> Floats:
    """(columns,) the standard deviation s of the white noise in (rows, columns) values.

    The third difference of white noise has the deviation sqrt(20) s. It is estimated from the lower
    quartile of the differences' sizes, which motion and impacts hardly reach.
    """
    sizes = np.abs(np.diff(values, 3, axis=0))
    return np.asarray(np.quantile(sizes, 0.25, axis=0) / (_LOWER_QUARTILE * 20**0.5))


def _vibrates(window: Window) -> bool:
    """Whether the body may really vibrate. Only the gyro can contradict an accelerometer."""
    rates = window["base_ang_vel"][window.fresh] if window.has("base_ang_vel") else None
    return rates is None or bool(_white_noise(rates).max() > _NOISES["base_ang_vel"][2] / 2)


def _orientations(window: Window) -> Rotation:
    return Rotation.from_quat(np.roll(window["base_quat"], -1, axis=1))


def check_noise(window: Window, nominal: NominalRobot) -> Iterator[Anomaly]:
    """Reports a signal's noisiest channel, if it exceeds the noise of training and of the world."""
    window.require(seconds=0.2, rate=NOISE_RATE)
    rows = window.fresh
    names = window.log.joint_names
    if rows.sum() < 20:
        return
    steps = np.diff(window.time[rows])[:, None]
    differentiated = {"joint_vel": np.diff(window["joint_pos"][rows], axis=0) / steps}
    if window.has("base_quat"):
        orientations = _orientations(window)[rows]
        differentiated["base_ang_vel"] = (
            orientations[:-1].inv() * orientations[1:]
        ).as_rotvec() / steps
    for signal in filter(window.has, _NOISES):
        what, unit, limit, key = _NOISES[signal]
        values = window[signal][rows]
        if signal == "base_quat":
            values = np.cumsum(differentiated["base_ang_vel"] * steps, axis=0)
        stds = _white_noise(values)
        if signal == "base_lin_acc" and _vibrates(window):
            continue
        if signal in differentiated:  # a vibration that the positions also show is not noise
            stds = np.minimum(stds, _white_noise(values[1:] - differentiated[signal]))
        jointed = signal.startswith("joint")
        stated = nominal.joint_values(key, names) if jointed else nominal.value(f"imu.{key}")
        excess = stds / np.maximum(limit, KNOWN_NOISE * stated)
        if excess[worst := int(excess.argmax())] > 1:
            whose = f"The {what} of {names[worst]}" if jointed else f"The IMU's {what}"
            text = f"{whose} has white noise of {stds[worst]:.2g} {unit}, over {limit:.2g}"
            if jointed and (others := int((excess > 1).sum()) - 1):
                text += f", as have {others} more"
            joint = names[worst] if jointed else None
            yield Anomaly("noise", f"{text}.", window.start, joint, float(stds[worst]))


def check_imu_conventions(window: Window, nominal: NominalRobot) -> Iterator[Anomaly]:
    """Finds wrong units, signs or orders, which the regression would attribute to some joint.

    The mean specific force must be about g. About each axis, the orientation's rotation y within
    `TURN_TIME` is regressed on the gyro's integral x, and cov(x, y) / var(x) must be about 1.
    """
    window.require("base_quat", "base_ang_vel", seconds=1.0, rate=NOISE_RATE / 2)
    orientations = _orientations(window)
    rates = window["base_ang_vel"]
    if window.has("base_lin_acc"):
        mean_force = orientations.apply(window["base_lin_acc"]).mean(axis=0)
        gravity = float(np.linalg.norm(mean_force))
        magnitude = float(np.linalg.norm(window["base_lin_acc"], axis=1).mean())
        if magnitude < GRAVITY_RANGE[0] * GRAVITY or gravity > GRAVITY_RANGE[1] * GRAVITY:
            text = (
                f"The accelerometer feels {gravity:.3g} on average, "
                f"where gravity alone gives {GRAVITY:.3g} m/s^2."
            )
            yield Anomaly("imu_convention", text, window.start, None, gravity)
            return
    span = round(TURN_TIME / window.step)
    gyro_angles = np.cumsum(rates[1:] * np.diff(window.time)[:, None], axis=0)
    # Both in the IMU's own frame, and without their means, which hold any bias or drift.
    orientation_angles = np.cumsum((orientations[:-1].inv() * orientations[1:]).as_rotvec(), axis=0)
    by_gyro, by_orientation = (
        each[span:] - each[:-span] for each in (gyro_angles, orientation_angles)
    )
    by_gyro = by_gyro - by_gyro.mean(axis=0)
    by_orientation = by_orientation - by_orientation.mean(axis=0)
    floor = 4 * _white_noise(rates[window.fresh]) * window.step * span**0.5
    excited = by_gyro.std(axis=0) > np.maximum(floor, MIN_TURN)
    ratios = (by_orientation * by_gyro).mean(axis=0) / by_gyro.var(axis=0)
    if (wrong := excited & ((ratios < TURN_RANGE[0]) | (ratios > TURN_RANGE[1]))).any():
        ratio = float(ratios[axis := int(wrong.argmax())])
        text = f"About its own {'xyz'[axis]}, the IMU's orientation turns {ratio:.2g} times"
        yield Anomaly("imu_convention", f"{text} what its gyro gives.", window.start, None, ratio)


def check_imu_drift(window: Window, nominal: NominalRobot) -> Iterator[Anomaly]:
    """Fits a line to the integral of the orientation's rate less the gyro's.

    The line's gradient is the drift, rad/s in the world's frame. An orientation that has already
    drifted shows as a tilt error: the mean specific force is not vertical.
    """
    window.require("base_quat", "base_ang_vel", seconds=1.0, rate=NOISE_RATE / 2)
    orientations = _orientations(window)
    steps = np.diff(window.time)[:, None]
    gyro = orientations.apply(window["base_ang_vel"] - nominal.value("imu.gyro_bias"))
    # A lost reading disturbs the integral only for a moment.
    disagreement = (orientations[1:] * orientations[:-1].inv()).as_rotvec() - (
        gyro[1:] + gyro[:-1]
    ) / 2 * steps
    time = window.time[1:] - window.start
    angles = np.cumsum(disagreement, axis=0)
    rate, start = np.polyfit(time, angles, 1)
    scatter = np.linalg.norm((angles - start - np.outer(time, rate)).std(axis=0))
    rate = rate - nominal.value("imu.drift")
    size = float(np.linalg.norm(rate))
    tilt_error = 0.0
    allowed = np.inf
    if window.has("base_lin_acc"):
        specific_force = orientations.apply(
            window["base_lin_acc"] - nominal.value("imu.accel_bias")
        )
        x, y, z = np.hanning(len(specific_force)) @ specific_force
        tilt_error = float(np.arctan2(np.hypot(x, y), z))
        allowed = MAX_TILT_ERROR + 2 * SPEED_CHANGE / (GRAVITY * window.duration)
        allowed += float(np.linalg.norm(nominal.value("imu.drift"))) * window.time[-1]
    tilt_text = f"its up is {tilt_error:.2f} rad from the accelerometer's mean"
    if size > MAX_DRIFT + 3 * scatter / window.duration:
        axes = ", ".join(f"{each:+.3f}" for each in rate)
        text = f"The IMU's orientation leaves what its gyro gives by {size:.3f} rad/s"
        text += f" ({axes} about the world's x, y, z)"
        if tilt_error > MAX_TILT_ERROR:
            text += f", and {tilt_text}"
        yield Anomaly("imu_drift", f"{text}.", window.start, None, size)
    elif tilt_error > allowed:
        text = f"The IMU disagrees with itself: {tilt_text}, over {window.duration:.0f} s."
        yield Anomaly("imu_drift", text, window.start, None, tilt_error)
