"""Noise on the readings, and an IMU whose orientation, gyro and accelerometer disagree."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from simreal_deploy.analysis.diagnosis.nominal import Nominal
from simreal_deploy.analysis.diagnosis.trouble import Trouble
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
MAX_DRIFT = 0.022  # rad/s; an uncalibrated gyro is off by up to 0.01 about each axis
MAX_LEAN = 0.05  # rad between the two ups
SPEED_CHANGE = 1.5  # m/s within a window, which tilts the accelerometer's mean
GRAVITY_RANGE = (0.6, 1.4)  # of g, in the accelerometer's mean
TURN_TIME, LEAST_TURN = 0.2, 0.005  # s, far longer than a filter's lag; and rad RMS within them
TURN_RANGE = (0.35, 3.0)  # of the gyro's turns, in the orientation
_QUARTILE = 0.3186  # of the size of a standard normal number


def _white(values: Floats) -> Floats:
    """By the quiet quarter of the third differences, which motion and impacts hardly reach."""
    sizes = np.abs(np.diff(values, 3, axis=0))
    return np.asarray(np.quantile(sizes, 0.25, axis=0) / (_QUARTILE * 20**0.5))


def _shakes(window: Window) -> bool:
    """Whether the body may really jolt so: nothing but the gyro can contradict an accelerometer."""
    rates = window["base_ang_vel"][window.fresh] if window.has("base_ang_vel") else None
    return rates is None or bool(_white(rates).max() > _NOISES["base_ang_vel"][2] / 2)


def _turns(window: Window) -> Rotation:
    return Rotation.from_quat(np.roll(window["base_quat"], -1, axis=1))


def noise(window: Window, known: Nominal) -> Iterator[Trouble]:
    window.need(seconds=0.2, rate=NOISE_RATE)
    rows = window.fresh
    names = window.log.joint_names
    if rows.sum() < 20:
        return
    steps = np.diff(window.time[rows])[:, None]
    rates = {"joint_vel": np.diff(window["joint_pos"][rows], axis=0) / steps}
    if window.has("base_quat"):
        turns = _turns(window)[rows]
        rates["base_ang_vel"] = (turns[:-1].inv() * turns[1:]).as_rotvec() / steps
    for signal in filter(window.has, _NOISES):
        what, unit, most, key = _NOISES[signal]
        values = window[signal][rows]
        if signal == "base_quat":
            values = np.cumsum(rates["base_ang_vel"] * steps, axis=0)
        sizes = _white(values)
        if signal == "base_lin_acc" and _shakes(window):
            continue
        if signal in rates:  # a vibration that the positions show too is no noise
            sizes = np.minimum(sizes, _white(values[1:] - rates[signal]))
        jointed = signal.startswith("joint")
        stated = known.of_joints(key, names) if jointed else known.value(f"imu.{key}")
        excess = sizes / np.maximum(most, KNOWN_NOISE * stated)
        if excess[worst := int(excess.argmax())] > 1:
            whose = f"The {what} of {names[worst]}" if jointed else f"The IMU's {what}"
            text = f"{whose} has white noise of {sizes[worst]:.2g} {unit}, over {most:.2g}"
            if jointed and (others := int((excess > 1).sum()) - 1):
                text += f", as have {others} more"
            joint = names[worst] if jointed else None
            yield Trouble("noise", f"{text}.", window.start, joint, float(sizes[worst]))


def conventions(window: Window, known: Nominal) -> Iterator[Trouble]:
    """Wrong units, signs or orders, which the model would put down to some joint."""
    window.need("base_quat", "base_ang_vel", seconds=1.0, rate=NOISE_RATE / 2)
    turns = _turns(window)
    rates = window["base_ang_vel"]
    if window.has("base_lin_acc"):
        felt = float(np.linalg.norm(turns.apply(window["base_lin_acc"]).mean(axis=0)))
        strongest = float(np.linalg.norm(window["base_lin_acc"], axis=1).mean())
        if strongest < GRAVITY_RANGE[0] * GRAVITY or felt > GRAVITY_RANGE[1] * GRAVITY:
            text = f"The accelerometer feels {felt:.3g} on average, where gravity alone gives"
            yield Trouble(
                "imu_convention", f"{text} {GRAVITY:.3g} m/s^2.", window.start, None, felt
            )
            return
    span = round(TURN_TIME / window.step)
    sums = np.cumsum(rates[1:] * np.diff(window.time)[:, None], axis=0)
    # Both in the IMU's own frame, and without what is steady, such as a bias or a drift.
    steps = np.cumsum((turns[:-1].inv() * turns[1:]).as_rotvec(), axis=0)
    by_gyro, turned = (each[span:] - each[:-span] for each in (sums, steps))
    by_gyro = by_gyro - by_gyro.mean(axis=0)
    turned = turned - turned.mean(axis=0)
    floor = 4 * _white(rates[window.fresh]) * window.step * span**0.5
    clear = by_gyro.std(axis=0) > np.maximum(floor, LEAST_TURN)
    shares = (turned * by_gyro).mean(axis=0) / by_gyro.var(axis=0)
    if (off := clear & ((shares < TURN_RANGE[0]) | (shares > TURN_RANGE[1]))).any():
        share = float(shares[axis := int(off.argmax())])
        text = f"About its own {'xyz'[axis]}, the IMU's orientation turns {share:.2g} times"
        yield Trouble("imu_convention", f"{text} what its gyro gives.", window.start, None, share)


def drift(window: Window, known: Nominal) -> Iterator[Trouble]:
    window.need("base_quat", "base_ang_vel", seconds=1.0, rate=NOISE_RATE / 2)
    turns = _turns(window)
    steps = np.diff(window.time)[:, None]
    gyro = turns.apply(window["base_ang_vel"] - known.value("imu.gyro_bias"))
    # In the world's frame. A lost reading only puts a step into the sum for a moment.
    apart = (turns[1:] * turns[:-1].inv()).as_rotvec() - (gyro[1:] + gyro[:-1]) / 2 * steps
    time = window.time[1:] - window.start
    angles = np.cumsum(apart, axis=0)
    rate, start = np.polyfit(time, angles, 1)
    scatter = np.linalg.norm((angles - start - np.outer(time, rate)).std(axis=0))
    rate = rate - known.value("imu.drift")
    size = float(np.linalg.norm(rate))
    lean = 0.0
    allowed = np.inf
    if window.has("base_lin_acc"):
        felt = turns.apply(window["base_lin_acc"] - known.value("imu.accel_bias"))
        x, y, z = np.hanning(len(felt)) @ felt
        lean = float(np.arctan2(np.hypot(x, y), z))
        allowed = MAX_LEAN + 2 * SPEED_CHANGE / (GRAVITY * window.duration)
        allowed += float(np.linalg.norm(known.value("imu.drift"))) * window.time[-1]
    leaning = f"its up is {lean:.2f} rad from the accelerometer's mean"
    if size > MAX_DRIFT + 3 * scatter / window.duration:
        axes = ", ".join(f"{each:+.3f}" for each in rate)
        text = f"The IMU's orientation leaves what its gyro gives by {size:.3f} rad/s"
        text += f" ({axes} about the world's x, y, z)" + (
            f", and {leaning}" if lean > MAX_LEAN else ""
        )
        yield Trouble("imu_drift", f"{text}.", window.start, None, size)
    elif lean > allowed:
        text = f"The IMU disagrees with itself: {leaning}, over {window.duration:.0f} s."
        yield Trouble("imu_drift", text, window.start, None, lean)
