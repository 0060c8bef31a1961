"""Checks for frozen sensors, heat, saturation and oscillation: cheap enough for every window."""

from collections.abc import Iterator

import numpy as np

from simreal_deploy.analysis.diagnosis.anomalies import Anomaly
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.analysis.report.motion import AT_LIMIT
from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.monitors import MOVING, NEARLY_HOT, NUDGES, OVERHEAT_TIME

FROZEN_TIME = 0.1  # s: longer than a joint takes to reverse
FROZEN_ROWS = 10
NOISY = 0.9  # of a sensor's readings differ from the last, if its noise is above its resolution
SATURATED = 0.15  # of the time; a healthy gait touches its limits only as a foot lands or leaves
OSCILLATION_FREQUENCY = 8.0  # Hz: above any gait's third harmonic
OSCILLATION_SIZE = 0.075  # rad RMS, in targets: a third of the usual scale of an action
OSCILLATION_TIME = 1.5  # s; a stumble is over sooner
OSCILLATION_FRACTION = 0.75  # of that time
_IMU = {"base_quat": "orientation", "base_ang_vel": "gyro", "base_lin_acc": "accelerometer"}


def _constant_runs(time: Floats, same: Flags) -> Iterator[slice]:
    """The long stretches of equal readings. `same` tells if a row equals the one before."""
    edges = np.flatnonzero(np.diff(same, prepend=False, append=False))
    starts = edges[::2]
    ends = edges[1::2]
    long = (ends - starts >= FROZEN_ROWS) & (time[ends] - time[starts] >= FROZEN_TIME)
    return (slice(start, end + 1) for start, end in zip(starts[long], ends[long], strict=True))


def _quantized(values: Floats) -> bool:
    """Whether a signal comes back to the very values that it had before."""
    changes = values[1:][np.diff(values) != 0]
    return len(np.unique(changes)) < NOISY * len(changes)


def check_frozen(window: Window) -> Iterator[Anomaly]:
    """Finds readings that repeat while other evidence says that they should change.

    Repeats alone prove nothing: a coarse encoder repeats at rest, or against an obstacle.
    """
    rows = np.flatnonzero(window.fresh)
    if len(rows) <= FROZEN_ROWS:
        return
    time = window.time[rows]
    positions = window["joint_pos"][rows]
    same = positions[1:] == positions[:-1]
    candidates = np.flatnonzero(same.sum(axis=0) >= FROZEN_ROWS)
    speeds = window.velocities()
    tracking_errors = np.zeros_like(window["joint_pos"])
    if len(candidates) and window.has("target_pos"):
        stiff = window.command().kp > 0 if window.has("kp") else True
        tracking_errors = (window["target_pos"] - window["joint_pos"]) * stiff
        tracking_errors *= window.log.columns.get("torque_enable", True)
    for joint in candidates.tolist():
        for run in _constant_runs(time, same[:, joint]):
            at = rows[run]
            duration = np.ptp(time[run])
            errors = tracking_errors[at, joint]
            before = same[: run.start, joint]
            noisy = len(before) >= FROZEN_ROWS and 1 - before.mean() > NOISY
            recent = positions[max(run.start - FROZEN_ROWS, 0) : run.start + 1, joint]
            noisy = noisy and bool(np.diff(recent).all()) and not _quantized(positions[:, joint])
            if abs(speeds[at[1:-1], joint].mean()) * duration > NUDGES[0]:
                why = "its own speed reading says that it moves"
            elif min(errors.max(), -errors.min()) > 2 * NUDGES[0]:
                why = "its target passes it on both sides"
            elif noisy and (~same[run.start : run.stop - 1]).mean(axis=0).max() > NOISY:
                why = "it had changed at every reading, and other joints still do"
            else:
                continue
            name = window.log.joint_names[joint]
            text = (
                f"The position of {name} stays exactly the same for {duration:.2f} s, though {why}."
            )
            yield Anomaly("frozen", text, float(time[run.start]), name, float(duration))
            break
    yield from _frozen_imu(window, rows)


def _frozen_imu(window: Window, rows: Indices) -> Iterator[Anomaly]:
    time = window.time[rows]
    for signal in filter(window.has, _IMU):
        values = window[signal][rows]
        same = (values[1:] == values[:-1]).all(axis=1)
        for run in _constant_runs(time, same):
            # A signal that never changes may be a fixed base's, in a simulator without noise.
            moving = np.abs(window.velocities()[rows[run]]).mean() > 3 * MOVING
            if moving and (~same).sum() >= FROZEN_ROWS and np.ptp(values, axis=0).max() > 1e-3:
                duration = float(np.ptp(time[run]))
                text = f"The IMU's {_IMU[signal]} stays exactly the same for {duration:.2f} s"
                text += ", while the joints move."
                yield Anomaly("frozen", text, float(time[run.start]), None, duration)
                return


def hot_motor(name: str, time: Floats, temperatures: Floats, limit: float) -> Iterator[Anomaly]:
    hot = temperatures > limit - NEARLY_HOT
    if hot.any() and (hot.all() or np.diff(time)[hot[1:]].sum() >= OVERHEAT_TIME / 2):
        peak = float(temperatures[hot].max())
        text = f"{name} reached {peak:.0f} °C; its limit is {limit:g}."
        yield Anomaly("hot_motor", text, float(time[hot.argmax()]), name, peak)


def check_heat(window: Window, limits: Floats) -> Iterator[Anomaly]:
    if (temperatures := window.log.columns.get("joint_temperature")) is not None:
        for joint in np.flatnonzero((temperatures > limits - NEARLY_HOT).any(axis=0)):
            name = window.log.joint_names[joint]
            yield from hot_motor(name, window.time, temperatures[:, joint], limits[joint])


def check_saturation(window: Window, limits: Floats) -> Iterator[Anomaly]:
    """Also judges the commanded torque, which still shows the limit under noise and delay."""
    torques = [window["joint_torque"]] if window.has("joint_torque") else []
    if window.has("kp") or window.has("torque"):
        state = RobotState.zeros(window.log, (len(window.log),))
        state.joint_pos = window["joint_pos"]
        state.joint_vel = window.velocities()
        torques.append(window.command().total_torque(state))
    if not torques:
        return
    saturated: Flags = np.abs(torques).max(axis=0) >= AT_LIMIT * limits
    fractions = saturated.mean(axis=0)
    if fractions[joint := int(fractions.argmax())] > SATURATED:
        name = window.log.joint_names[joint]
        fraction = float(fractions[joint])
        text = (
            f"{name} is at its torque limit of {limits[joint]:.3g} for {fraction:.0%} of the time"
        )
        if others := int((fractions > SATURATED).sum()) - 1:
            text += f", and {others} more for over {SATURATED:.0%}"
        yield Anomaly(
            "saturation",
            f"{text}.",
            float(window.time[saturated[:, joint].argmax()]),
            name,
            fraction,
        )


def check_oscillation(window: Window) -> Iterator[Anomaly]:
    """Finds lasting high frequencies in the targets, which only the policy can have put there.

    The RMS envelope is |z| / sqrt(2), for the analytic signal z of the high-passed targets. A gait
    has high frequencies too, but only in bursts.
    """
    every = max(1, int(0.0101 / window.step))
    step = every * window.step
    if (
        not window.has("target_pos")
        or step > 0.5 / OSCILLATION_FREQUENCY
        or window.duration < OSCILLATION_TIME / 4
    ):
        return
    targets = window["target_pos"][::every]
    # Mirroring avoids a step between the ends. The positive frequencies give the analytic signal.
    spectrum = np.fft.fft(np.vstack([targets, targets[::-1]]), axis=0)
    frequencies = np.fft.fftfreq(len(spectrum), step)
    spectrum *= 2 * (frequencies >= OSCILLATION_FREQUENCY)[:, None]
    envelope = np.abs(np.fft.ifft(spectrum, axis=0))[: len(targets)] / 2**0.5
    large = envelope > OSCILLATION_SIZE
    span = min(round(OSCILLATION_TIME / step), len(targets))
    sums = np.pad(np.cumsum(large, axis=0), ((1, 0), (0, 0)))
    lasting = np.asarray(sums[span:] - sums[:-span] >= OSCILLATION_FRACTION * span)
    if lasting.any():
        joint = int(np.argmax((envelope * large).sum(axis=0) * lasting.any(axis=0)))
        own = large[:, joint]
        name = window.log.joint_names[joint]
        first = lasting[:, joint].argmax()
        size = float(np.median(envelope[own, joint]))
        frequency = frequencies[np.abs(spectrum[:, joint]).argmax()]
        text = f"The target of {name} swings by {size:.2f} rad RMS, most at {frequency:.0f} Hz"
        text += f", for {own.sum() * step:.1f} s."
        start = window.time[every * (first + own[first:].argmax())]
        yield Anomaly("oscillation", text, float(start), name, size)
