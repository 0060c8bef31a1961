"""Measures lasting high frequencies in the targets, which only the policy can have put there.

The RMS envelope is |z| / sqrt(2), for the analytic signal z of the high-passed targets. A joint's
swing is the level that this envelope exceeds for most of `DURATION`, so bursts do not count.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simreal_deploy.analysis.diagnosis.anomalies import Anomaly
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.common.arrays import Floats

FREQUENCY = 8.0  # Hz: above the third harmonic of most gaits
SLOWEST_GAIT = 1.0  # Hz
DURATION = 1.5  # s; a stumble is over sooner
FRACTION = 0.75  # of that time
MIN_SWING = 0.035  # rad RMS: a seventh of the usual scale of an action
_STEP = 0.0101  # s between the samples that are used
_SPANS = 10  # that begin within each `DURATION`


class Swing(NamedTuple):
    """One joint's, in one window."""

    joint: str
    size: float
    """rad RMS."""
    gait: float
    """rad RMS of the same target between `SLOWEST_GAIT` and `FREQUENCY`."""
    frequency: float
    """Hz, of the highest peak in the spectrum that reaches past `FREQUENCY`."""
    start: float
    window: Window
    """Its times and commands alone."""

    def anomaly(self, comparison: str) -> Anomaly:
        text = f"The target of {self.joint} swings by {self.size:.2f} rad RMS"
        text += f", most at {self.frequency:.0f} Hz; {comparison}."
        return Anomaly("oscillation", text, self.start, self.joint, self.size)


def _spectrum(targets: Floats, step: float) -> tuple[Floats, np.ndarray]:
    """Mirroring avoids a jump between the ends."""
    spectrum = np.fft.fft(np.vstack([targets, targets[::-1]]), axis=0)
    return np.asarray(np.fft.fftfreq(len(spectrum), step), dtype=float), spectrum


def _envelope(targets: Floats, step: float, low: float, high: float = np.inf) -> Floats:
    """The positive frequencies alone give the analytic signal."""
    frequencies, spectrum = _spectrum(targets, step)
    band = (frequencies >= low) & (frequencies < high)
    return np.abs(np.fft.ifft(spectrum * band[:, None], axis=0))[: len(targets)] * 2**0.5


def swing_sizes(targets: Floats, step: float) -> Floats:
    """(spans, joints) rad RMS, for (rows, joints) targets that are `step` s apart."""
    every = max(1, int(_STEP / step))
    envelope = _envelope(targets[::every], every * step, FREQUENCY)
    span = min(round(DURATION / (every * step)), len(envelope))
    spans = np.lib.stride_tricks.sliding_window_view(envelope, span, axis=0)
    starts = np.linspace(0, len(spans) - 1, 1 + _SPANS * len(spans) // span).astype(int)
    return np.asarray(np.quantile(spans[starts], 1 - FRACTION, axis=-1))


def find_swings(window: Window) -> list[Swing]:
    too_slow = window.step > 0.5 / FREQUENCY
    if not window.has("target_pos") or too_slow or window.duration < DURATION / 4:
        return []
    sizes = swing_sizes(window["target_pos"], window.step)
    starts = window.start + np.linspace(0, max(window.duration - DURATION, 0), len(sizes))
    commands = {key: each.copy() for key, each in window.log.columns.items() if key == "command"}
    kept = Window(replace(window.log, time=window.time.copy(), columns=commands))
    swings = []
    for joint in np.flatnonzero(sizes.max(axis=0) > MIN_SWING):
        size = float(sizes[:, joint].max())
        target = window["target_pos"][:, [joint]]
        gait = float(np.median(_envelope(target, window.step, SLOWEST_GAIT, FREQUENCY)))
        start = float(starts[np.argmax(sizes[:, joint] > size / 2)])
        name = window.log.joint_names[joint]
        swings.append(Swing(name, size, gait, _peak(target, window.step), start, kept))
    return swings


def _peak(target: Floats, step: float) -> float:
    """Hz. The band's edge is no peak: a maximum near it is followed to below the band."""
    frequencies, spectrum = _spectrum(target - target.mean(), step)
    power = np.abs(spectrum[:, 0])
    peak = int(np.argmax(power * (frequencies >= FREQUENCY)))
    while True:
        near = np.abs(frequencies - frequencies[peak]) <= 0.5
        if (higher := int(np.argmax(power * near))) == peak or power[higher] <= power[peak]:
            return abs(float(frequencies[peak]))
        peak = higher
