"""The checks that are cheap enough for every second of a log."""

from collections.abc import Iterator

import numpy as np

from simreal_deploy.analysis.diagnosis.trouble import Trouble
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.analysis.report.motion import AT_LIMIT
from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.monitors import MOVING, NEARLY_HOT, NUDGES, OVERHEAT_TIME

FROZEN_TIME, FROZEN_ROWS = 0.1, 10  # s and readings: longer than a joint takes to turn round
LIVELY = 0.9  # of its readings differ from the last, if a sensor's noise is above its resolution
SATURATED = 0.15  # of the time; a healthy gait touches its limits only as a foot lands or leaves
RINGING = 8.0  # Hz: above any gait's third harmonic
RING_SIZE = 0.075  # rad RMS, in targets: a third of the usual scale of an action
RING_TIME, RING_SHARE = 1.5, 0.75  # s, and how much of them; a stumble is over sooner
_IMU = {"base_quat": "orientation", "base_ang_vel": "gyro", "base_lin_acc": "accelerometer"}


def _stills(time: Floats, same: Flags) -> Iterator[slice]:
    """The long stretches of equal readings. `same` tells if a row equals the one before."""
    edges = np.flatnonzero(np.diff(same, prepend=False, append=False))
    starts = edges[::2]
    ends = edges[1::2]
    long = (ends - starts >= FROZEN_ROWS) & (time[ends] - time[starts] >= FROZEN_TIME)
    return (slice(start, end + 1) for start, end in zip(starts[long], ends[long], strict=True))


def _coarse(values: Floats) -> bool:
    """Whether a signal comes back to the very values that it had before."""
    changes = values[1:][np.diff(values) != 0]
    return len(np.unique(changes)) < LIVELY * len(changes)


def frozen(window: Window) -> Iterator[Trouble]:
    """A coarse encoder at rest repeats too, and so does one whose joint presses on something."""
    rows = np.flatnonzero(window.fresh)
    if len(rows) <= FROZEN_ROWS:
        return
    time = window.time[rows]
    positions = window["joint_pos"][rows]
    same = positions[1:] == positions[:-1]
    suspects = np.flatnonzero(same.sum(axis=0) >= FROZEN_ROWS)
    speeds = window.speeds()
    aims = np.zeros_like(window["joint_pos"])
    if len(suspects) and window.has("target_pos"):
        stiff = window.command().kp > 0 if window.has("kp") else True
        aims = (window["target_pos"] - window["joint_pos"]) * stiff
        aims *= window.log.columns.get("torque_enable", True)
    for joint in suspects.tolist():
        for still in _stills(time, same[:, joint]):
            at = rows[still]
            lasted = np.ptp(time[still])
            errors = aims[at, joint]
            before = same[: still.start, joint]
            lively = len(before) >= FROZEN_ROWS and 1 - before.mean() > LIVELY
            recent = positions[max(still.start - FROZEN_ROWS, 0) : still.start + 1, joint]
            lively = lively and bool(np.diff(recent).all()) and not _coarse(positions[:, joint])
            if abs(speeds[at[1:-1], joint].mean()) * lasted > NUDGES[0]:
                why = "its own speed reading says that it moves"
            elif min(errors.max(), -errors.min()) > 2 * NUDGES[0]:
                why = "its target passes it on both sides"
            elif lively and (~same[still.start : still.stop - 1]).mean(axis=0).max() > LIVELY:
                why = "it had changed at every reading, and other joints still do"
            else:
                continue
            name = window.log.joint_names[joint]
            text = (
                f"The position of {name} stays exactly the same for {lasted:.2f} s, though {why}."
            )
            yield Trouble("frozen", text, float(time[still.start]), name, float(lasted))
            break
    yield from _frozen_imu(window, rows)


def _frozen_imu(window: Window, rows: Indices) -> Iterator[Trouble]:
    time = window.time[rows]
    for signal in filter(window.has, _IMU):
        values = window[signal][rows]
        same = (values[1:] == values[:-1]).all(axis=1)
        for still in _stills(time, same):
            # One that never changes may be a fixed base's, in a simulator without noise.
            moving = np.abs(window.speeds()[rows[still]]).mean() > 3 * MOVING
            if moving and (~same).sum() >= FROZEN_ROWS and np.ptp(values, axis=0).max() > 1e-3:
                lasted = float(np.ptp(time[still]))
                text = f"The IMU's {_IMU[signal]} stays exactly the same for {lasted:.2f} s"
                text += ", while the joints move."
                yield Trouble("frozen", text, float(time[still.start]), None, lasted)
                return


def hot_motor(name: str, time: Floats, degrees: Floats, limit: float) -> Iterator[Trouble]:
    hot = degrees > limit - NEARLY_HOT
    if hot.any() and (hot.all() or np.diff(time)[hot[1:]].sum() >= OVERHEAT_TIME / 2):
        peak = float(degrees[hot].max())
        text = f"{name} reached {peak:.0f} °C; its limit is {limit:g}."
        yield Trouble("hot_motor", text, float(time[hot.argmax()]), name, peak)


def heat(window: Window, limits: Floats) -> Iterator[Trouble]:
    if (degrees := window.log.columns.get("joint_temperature")) is not None:
        for joint in np.flatnonzero((degrees > limits - NEARLY_HOT).any(axis=0)):
            name = window.log.joint_names[joint]
            yield from hot_motor(name, window.time, degrees[:, joint], limits[joint])


def saturation(window: Window, limits: Floats) -> Iterator[Trouble]:
    """By the command where the log has it: under noise and delay, the guard's limit shows there."""
    torques = [window["joint_torque"]] if window.has("joint_torque") else []
    if window.has("kp") or window.has("torque"):
        state = RobotState.zeros(window.log, (len(window.log),))
        state.joint_pos = window["joint_pos"]
        state.joint_vel = window.speeds()
        torques.append(window.command().total_torque(state))
    if not torques:
        return
    full: Flags = np.abs(torques).max(axis=0) >= AT_LIMIT * limits
    shares = full.mean(axis=0)
    if shares[joint := int(shares.argmax())] > SATURATED:
        name = window.log.joint_names[joint]
        share = float(shares[joint])
        text = f"{name} is at its torque limit of {limits[joint]:.3g} for {share:.0%} of the time"
        if others := int((shares > SATURATED).sum()) - 1:
            text += f", and {others} more for over {SATURATED:.0%}"
        yield Trouble(
            "saturation", f"{text}.", float(window.time[full[:, joint].argmax()]), name, share
        )


def oscillation(window: Window) -> Iterator[Trouble]:
    """In the targets, so that it is the policy's. A gait has quick parts too, but in bursts."""
    every = max(1, int(0.0101 / window.step))
    step = every * window.step
    if not window.has("target_pos") or step > 0.5 / RINGING or window.duration < RING_TIME / 4:
        return
    targets = window["target_pos"][::every]
    # Mirrored, so that its ends make no step; and one-sided, which gives the envelope.
    spectrum = np.fft.fft(np.vstack([targets, targets[::-1]]), axis=0)
    paces = np.fft.fftfreq(len(spectrum), step)
    spectrum *= 2 * (paces >= RINGING)[:, None]
    sizes = np.abs(np.fft.ifft(spectrum, axis=0))[: len(targets)] / 2**0.5
    loud = sizes > RING_SIZE
    span = min(round(RING_TIME / step), len(targets))
    sums = np.pad(np.cumsum(loud, axis=0), ((1, 0), (0, 0)))
    lasting = np.asarray(sums[span:] - sums[:-span] >= RING_SHARE * span)
    if lasting.any():
        joint = int(np.argmax((sizes * loud).sum(axis=0) * lasting.any(axis=0)))
        own = loud[:, joint]
        name = window.log.joint_names[joint]
        first = lasting[:, joint].argmax()
        size = float(np.median(sizes[own, joint]))
        pace = paces[np.abs(spectrum[:, joint]).argmax()]
        text = f"The target of {name} swings by {size:.2f} rad RMS, most at {pace:.0f} Hz"
        text += f", for {own.sum() * step:.1f} s."
        start = window.time[every * (first + own[first:].argmax())]
        yield Trouble("oscillation", text, float(start), name, size)
