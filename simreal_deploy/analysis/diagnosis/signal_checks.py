"""Checks for frozen sensors, limp motors, heat and saturation: cheap enough for every window."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from simreal_deploy.analysis.diagnosis.anomalies import Anomaly
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.analysis.report.saturation import at_torque_limit
from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.safety.monitors import MOVING, NEARLY_HOT, NUDGES, OVERHEAT_TIME

FROZEN_TIME = 0.1  # s: longer than a joint takes to reverse
FROZEN_ROWS = 10
BREAKAWAY = 0.25  # s in which a joint that friction holds answers a target that has passed it
NOISY = 0.9  # of a sensor's readings differ from the last, if its noise is above its resolution
FINE = 1e-4  # rad; an encoder with finer counts shows its noise
SATURATED = 0.15  # of the time; a healthy gait touches its limits only as a foot lands or leaves
LIMP_TIME = 2.0  # s: longer than any delay that is searched for
LIMP_TRAVEL = 0.2  # rad that a target covers in that time, which no dry friction withstands
LIMP_RESPONSE = 0.03  # of that travel; a loaded leg with soft gains still covers a tenth
_IMU = {"base_quat": "orientation", "base_ang_vel": "gyro", "base_lin_acc": "accelerometer"}


def _constant_runs(time: Floats, same: Flags) -> Iterator[slice]:
    """The long stretches of equal readings. `same` tells if a row equals the one before."""
    edges = np.flatnonzero(np.diff(same, prepend=False, append=False))
    starts = edges[::2]
    ends = edges[1::2]
    long = (ends - starts >= FROZEN_ROWS) & (time[ends] - time[starts] >= FROZEN_TIME)
    return (slice(start, end + 1) for start, end in zip(starts[long], ends[long], strict=True))


def _quantized(values: Floats) -> bool:
    """Whether a signal comes back to the very values that it had, or moves by whole counts."""
    changes = values[1:][np.diff(values) != 0]
    gaps = np.diff(np.unique(changes))
    if len(gaps) + 1 < NOISY * len(changes):
        return True
    counts = gaps / gaps.min()
    return bool(gaps.min() > FINE and np.abs(counts - np.rint(counts)).max() < 0.05)


def check_response(window: Window) -> Iterator[Anomaly]:
    """Finds half or more of the driven joints at rest while their targets move."""
    span = round(LIMP_TIME / window.step)
    if not window.has("target_pos") or not 2 < span < len(window.log):
        return

    def travel(values: Floats) -> Floats:
        """(spans, joints) within the span that begins at each row."""
        ranges = maximum_filter1d(values, span, axis=0) - minimum_filter1d(values, span, axis=0)
        return np.asarray(ranges[span // 2 : len(values) - (span - 1) // 2])

    powered = np.ones_like(window["joint_pos"]) * window.log.columns.get("torque_enable", True)
    if window.has("kp"):
        powered *= window["kp"] > 0
    asked = travel(window["target_pos"])
    moved = travel(window["joint_pos"])
    driven = (asked > LIMP_TRAVEL) & (travel(powered) == 0) & (powered[: len(asked)] > 0)
    still = driven & (moved < LIMP_RESPONSE * asked)
    limp = still.sum(axis=1) >= np.maximum(driven.sum(axis=1) / 2, 2)
    if not limp.any():
        return
    first = int(limp.argmax())
    row = int(np.argmax(still.sum(axis=1) * limp))
    joint = int(np.argmax(asked[row] * still[row]))
    text = (
        f"{still[row].sum()} of {len(window.log.joint_names)} joints do not follow their targets: "
        f"within {LIMP_TIME:g} s, the target of {window.log.joint_names[joint]} covers "
        f"{asked[row, joint]:.2f} rad and the joint {moved[row, joint]:.3f}."
    )
    if not moved[row, still[row]].any():
        text += " Not one of their readings changes, so the states may be stale."
    yield Anomaly("unresponsive", text, float(window.time[first]), None, float(still[row].sum()))


def _lasting(time: Floats, run: slice) -> str:
    """A stretch that meets an end of the window may go on beyond it."""
    least = "at least " if run.start == 0 or run.stop >= len(time) else ""
    return f"{least}{np.ptp(time[run]):.2f} s"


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
            errors = tracking_errors[at[time[run] <= time[run][-1] - BREAKAWAY], joint]
            before = same[: run.start, joint]
            noisy = len(before) >= FROZEN_ROWS and 1 - before.mean() > NOISY
            recent = positions[max(run.start - FROZEN_ROWS, 0) : run.start + 1, joint]
            noisy = noisy and bool(np.diff(recent).all()) and not _quantized(positions[:, joint])
            if abs(speeds[at[1:-1], joint].mean()) * duration > NUDGES[0]:
                why = "its own speed reading says that it moves"
            elif min(errors.max(initial=0), -errors.min(initial=0)) > 2 * NUDGES[0]:
                why = "its target passes it on both sides"
            elif noisy and (~same[run.start : run.stop - 1]).mean(axis=0).max() > NOISY:
                why = "it had changed at every reading, and other joints still do"
            else:
                continue
            name = window.log.joint_names[joint]
            text = f"The position of {name} stays exactly the same for {_lasting(time, run)}"
            text += f", though {why}."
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
                text = f"The IMU's {_IMU[signal]} stays exactly the same for {_lasting(time, run)}"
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
    """Finds the joint that is longest at its limit. `diagnose` adds its fraction of the log."""
    saturated = at_torque_limit(window.log, limits)
    fractions = saturated.mean(axis=0)
    if fractions[joint := int(fractions.argmax())] > SATURATED:
        name = window.log.joint_names[joint]
        verb = "is at" if window.has("joint_torque") else "is asked for"
        text = f"{name} {verb} its torque limit of {limits[joint]:.3g}"
        yield Anomaly("saturation", text, float(window.time[saturated[:, joint].argmax()]), name)
