"""The level and slope of temperatures that come in whole degrees, noisy, late or not at all."""

import math

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats

SMOOTHING = 2.0  # s
# A slope is the last change of this size over the time that it took. So a fast rise is seen soon,
# a slow one is measured over long enough, and neither noise nor a step of a degree makes one.
RISE = 3.0  # K
# On a noisy sensor that size is larger: so many times the readings' mean dip under the level.
NOISE_RISE = 12.0  # about five standard deviations
NOISE_TIME = 60.0  # s over which dips are averaged; a rise, however sudden, makes none
BRIEFEST, MEMORY = 3.0, 120.0  # s over which a slope is measured
JUMP = 5.0  # K off both the level and the last reading; it is the sensor's doing
CONFIRM, CONFIRM_FIRST = 3.0, 1.0  # s for which a jump, or a first reading, must last to count
COAST = 10.0  # s without a reading for which the slope is followed


class Trend:
    """Each array has the `shape` of the readings."""

    def __init__(self, shape: tuple[int, ...], period: float) -> None:
        self.level, self.slope = np.zeros(shape), np.zeros(shape)
        """K and K/s; zero before the first reading."""
        self.silence: Floats = np.full(shape, np.inf)
        """s since a reading counted."""
        self._smooth = np.zeros(shape)
        self._steady = np.zeros(shape)
        self._dip = np.zeros(shape)
        self._listened = np.zeros(shape)
        self._last: Floats = np.full(shape, np.nan)
        slots = round(MEMORY / period)
        self._past = np.zeros((*shape, slots))
        self._ages = np.full(slots, np.inf)

    @property
    def heard(self) -> Flags:
        return np.isfinite(self.silence)

    def update(self, elapsed: float, reading: Floats) -> None:
        """NaN is no reading."""
        alike = np.abs(reading - self._last) <= JUMP
        near = self.heard & (np.abs(reading - self.level) <= JUMP) | alike & (self.silence == 0)
        steady = (self._steady + elapsed) * (alike & ~near)
        self._steady = np.where(np.isnan(reading), self._steady, steady)
        self._last = np.where(np.isnan(reading), self._last, reading)
        jumped = steady >= np.where(self.heard, CONFIRM, CONFIRM_FIRST)
        if jumped.any():  # the past jumps too, so that it leaves no slope
            self._shift(np.where(jumped, reading - self.level, 0.0))
        self.silence = np.where(near | jumped, 0.0, self.silence + elapsed)
        dip = np.where(near, np.maximum(np.minimum(self.level, self._smooth) - reading, 0.0), 0.0)
        self._listened = np.minimum(self._listened + elapsed * near, NOISE_TIME)
        self._dip += near * (dip - self._dip) * elapsed / np.maximum(self._listened, SMOOTHING)
        gain = 1.0 - math.exp(-elapsed / SMOOTHING)
        coasted = self.slope * elapsed * (self.silence < COAST)
        self._smooth += np.where(near, gain * (reading - self._smooth), coasted)
        self._measure_slope(elapsed)
        self.level = self._smooth + self.slope * SMOOTHING  # smoothing lags by that long

    def take_level(self, where: Flags) -> Floats:
        """Give the level there, and count from zero instead."""
        taken = self.level * where
        self._shift(-taken)
        return taken

    def _shift(self, by: Floats) -> None:
        self.level += by
        self._smooth += by
        self._past += by[..., None]

    def _measure_slope(self, elapsed: float) -> None:
        self._past[..., 1:] = self._past[..., :-1]
        self._ages[1:] = self._ages[:-1] + elapsed
        self._past[..., 0] = self._smooth
        self._ages[0] = 0.0
        change = self._smooth[..., None] - self._past
        rise = np.maximum(RISE, NOISE_RISE * self._dip)[..., None]
        enough = (np.abs(change) >= rise) & (self._ages >= BRIEFEST)
        latest = enough.argmax(axis=-1)  # where there is none, the present: no change
        risen = np.take_along_axis(change, latest[..., None], axis=-1)[..., 0]
        self.slope = risen / np.maximum(self._ages[latest], BRIEFEST)
