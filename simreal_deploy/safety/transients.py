"""Estimates how much a joint's speed may change before a newer command reaches its motor."""

import math

import numpy as np

from simreal_deploy.common.arrays import Floats, some

MEMORY = 0.3  # s; a robot that has just been shaken or has struck something will do so again
OWN = 1.5  # the next change may be this many times the largest recent one
# Thrashing joints shake a floating base and so each other, sooner than a delayed state can show it.
# On a fixed base that term is left out: it would take a stiff arm's damping at each large move.
SHARED = 20.0  # rad/s
CALM = 0.3  # a healthy gait's agitation is about 0.1, and twice that at half the torque limits
LARGEST = (100.0, 2.0)  # rad/s and torque limits; clipped to these, a glitch is soon forgotten


class Transients:
    """With `drive` the torque that is asked for at zero speed, as a fraction of the limit:

        jump(x) = |x - low_pass(x)|, filtered over the horizon
        agitation = mean over the joints of recent_peak(max(jump(drive), |drive| - 1))
        change = OWN recent_peak(jump(dq)) + SHARED max(agitation - CALM, 0)

    Works on one robot or a batch.
    """

    def __init__(
        self, shape: tuple[int, ...], period: float, horizon: float, *, floating: bool
    ) -> None:
        """`shape` is (*batch, joints)."""
        self._shared = SHARED if floating else 0.0
        self._lag = math.exp(-period / horizon)
        self._decay = math.exp(-period / MEMORY)
        self._filtered: Floats | None = None
        self._peaks = np.zeros((2, *shape))  # of the speed, then of the drive
        self._largest = np.array([np.full(shape, size) for size in LARGEST])
        self._least = -self._largest

    def speed_change(self, speed: Floats, drive: Floats) -> Floats:
        """rad/s. Call it once a tick."""
        signals = np.array([speed, drive])
        signals = np.fmax(np.fmin(signals, self._largest), self._least)  # these drop NaN
        offsets = self._lag * (signals - (signals if self._filtered is None else self._filtered))
        self._filtered = signals - offsets
        self._peaks = peaks = np.maximum(self._decay * self._peaks, abs(offsets))
        np.maximum(peaks[1], abs(signals[1]) - 1.0, out=peaks[1])
        agitation = np.add.reduce(peaks[1], axis=-1) / speed.shape[-1]
        change: Floats = OWN * peaks[0]
        if some(agitation > CALM):
            change += self._shared * np.maximum(agitation - CALM, 0.0)[..., None]
        return change
