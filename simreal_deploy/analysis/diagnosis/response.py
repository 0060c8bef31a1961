"""The delay of motors that report no torque, from how their joints answer the targets."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from simreal_deploy.analysis.diagnosis.trouble import CannotCheck
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.safety.monitors import MOVING, NUDGES

SMOOTHING = 0.02  # s
EXPLAINED = 0.7  # of the variance of a joint's acceleration, or other forces rule it
AGREEMENT = 0.012  # s between the joints
SHARP = 1.5  # times the best misfit, which all clearly other delays must have


def response_delay(window: Window, longest: float) -> float:
    """s: the lag at which a spring, a damper and friction best explain each acceleration."""
    window.need("target_pos", seconds=10 * longest, rate=25.0)
    step = window.step
    rows = window.fresh
    grid = np.arange(window.time[0], window.time[-1], step)
    lags = round(longest / step)
    width = max(SMOOTHING / step, 0.7)
    held = np.searchsorted(window.time, grid + step / 2) - 1
    delays = []
    for joint in np.flatnonzero(np.ptp(window["target_pos"], axis=0) > 2 * NUDGES[0]):
        pos = np.interp(grid, window.time[rows], window["joint_pos"][rows, joint])
        pos, target = gaussian_filter1d([pos, window["target_pos"][held, joint]], width)
        vel = (pos[2:] - pos[:-2])[lags:] / (2 * step)
        acc = np.diff(pos, 2)[lags:]
        pos = pos[1:-1][lags:]
        target = target[1:-1]
        shared = [pos, vel, np.tanh(vel / MOVING), np.ones_like(pos)]
        misfits = []
        for lag in range(lags + 1):
            terms = np.column_stack([target[lags - lag : len(target) - lag], *shared])
            weights = np.linalg.lstsq(terms, acc, rcond=None)[0]
            misfits.append(np.var(acc - terms @ weights) if weights[0] > 0 else np.var(acc))
        best = int(np.argmin(misfits))
        others = np.abs(np.arange(lags + 1) - best) * step > 2 * SMOOTHING
        clear = others[-1] and min(np.array(misfits)[others]) > SHARP * misfits[best]
        if clear and misfits[best] < (1 - EXPLAINED) * np.var(acc):
            delays.append(best * step)
    # A servo's own ramp or speed limit looks like a delay, but of another length at each joint.
    if len(delays) < 2 or np.ptp(delays) > max(AGREEMENT, 1.1 * step):
        raise CannotCheck("the log has no joint_torque, and the joints' motion does not time them")
    return float(np.median(delays))
