"""Estimates how much a joint's speed may change before a newer command reaches its motor."""

import math

import numpy as np

from simreal_deploy.common.arrays import Floats

MEMORY = 0.3  # s; a robot that has just been shaken or has struck something will do so again
OWN = 2.0  # the next change may be this many times the largest recent one
# Thrashing joints shake their neighbours, and sooner than a delayed state can show it. These
# three are fitted to a G1 at half its torque limits, whose gait stays under CALM.
SHARED = 6.0
DEMAND = 3.0
CALM = 1.0  # rad/s
GLITCH = 100.0  # rad/s; a larger jump is not remembered for any longer


class Transients:
    """With `jump(x)` the recent peak of `|x - low_pass(x)|`, filtered over the horizon `H`:

        agitation = mean over the joints of (jump(dq) + DEMAND jump(drive) / (inertia / H + kd))
        change = max(|dq|, OWN jump(dq)) + SHARED max(agitation - CALM, 0)

    `|dq|` is there because an obstacle may stop the joint. Works on one robot or a batch.
    """

    def __init__(self, inertia: Floats, period: float, horizon: float) -> None:
        """`inertia` is (*batch, joints)."""
        self._impedance = inertia / horizon
        self._smoothing = 1.0 - math.exp(-period / horizon)
        self._decay = math.exp(-period / MEMORY)
        self._signals = np.zeros((2, *inertia.shape))  # speed, then drive
        self._filtered: Floats | None = None
        self._jumps = np.zeros_like(self._signals)
        self._weights = np.full(inertia.shape[-1], SHARED / inertia.shape[-1])

    def speed_change(self, speed: Floats, drive: Floats, kd: Floats) -> Floats:
        """rad/s. Call it once a tick. `drive` is the torque that is asked for at zero speed."""
        signals = self._signals
        jumps = self._jumps
        signals[0] = speed
        signals[1] = drive
        if self._filtered is None:
            self._filtered = signals.copy()
        step = self._smoothing * (signals - self._filtered)
        self._filtered += step
        jump = abs(signals - self._filtered)
        jump[1] *= DEMAND / (self._impedance + kd)
        np.maximum(self._decay * jumps, np.fmin(jump, GLITCH), out=jumps)
        shared = np.einsum("k...j,j->...", jumps, self._weights) - SHARED * CALM
        change: Floats = np.maximum(abs(speed), OWN * jumps[0])
        return change + np.maximum(shared, 0.0)[..., None]
