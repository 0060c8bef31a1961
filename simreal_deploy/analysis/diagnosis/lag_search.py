"""Searches for the one lag at which the joints' torques, or their motion, follow the commands.

A gait or a sweep repeats itself, and so fits again a period later. A lag beyond `MAX_LAG` must
therefore fit clearly better than every shorter one.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from simreal_deploy.analysis.diagnosis.anomalies import CannotCheck
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.safety.monitors import MOVING, NUDGES

MAX_LAG = 0.15  # s within which each command is timed on its own
LONGEST_LAG = 2.0  # s that are searched for a constant delay
COARSE_STEP = 0.008  # s between the lags that are tried first
MIN_OVERLAP = 0.1  # s of states that a lag must leave to compare
MAX_ROWS = 150
MIN_TORQUE_EXPLAINED = 0.8  # of the torque's variance
MIN_COST_RATIO = 1.5  # of every clearly different lag, over the best
MOTION_SMOOTHING = 0.02  # s
MIN_MOTION_EXPLAINED = 0.7  # of the acceleration's variance, or other forces dominate the joint
MAX_DISAGREEMENT = 0.012  # s between the joints' estimates
# Evenly spaced rows could all fall on one phase of the policy's period, and so tie several lags.
_SCATTERED = np.arange(MAX_ROWS) * (5**0.5 - 1) / 2 % 1


class Lag(NamedTuple):
    seconds: float
    at_bound: bool = False
    """The search ended here, so the true lag may be longer."""


def long_lag(window: Window) -> Lag | None:
    """The round trip, if it is too long for `latency.py` to time each command.

    At each lag, each joint's torque is regressed on the PD law's spring and its other terms. The
    cost is the geometric mean, over the joints, of the fraction of the variance that is left.
    """
    fresh = np.flatnonzero(window.fresh)
    overlap = max(round(MIN_OVERLAP / window.step), 15)
    if len(fresh) <= overlap:
        return None
    longest = min(round(LONGEST_LAG / window.step), int(fresh[-overlap]))
    # To time each command, its trip must end well inside that search.
    short = min(round(MAX_LAG / window.step), len(window.log) // 3) * 2 // 3
    target, target_vel, feedforward, kp, kd = window.command().data
    pos = window["joint_pos"]
    vel = window.velocities()
    torque = window["joint_torque"]
    driven = (kp.any(axis=0) | feedforward.any(axis=0)) & (np.ptp(torque, axis=0) > 0)
    if longest <= short or not driven.any():
        return None

    def cost(lag: int, first_row: int) -> float:
        rows = fresh[fresh >= max(lag, first_row)]
        rows = rows[np.unique((_SCATTERED * len(rows)).astype(int))]
        at = rows - lag
        spring = kp[at] * (target[at] - pos[rows]) + feedforward[at] + kd[at] * target_vel[at]
        damper = np.where(kd[at] > 0, kd[at], 1.0) * vel[rows]
        left = _unexplained(torque[rows], spring, damper)[driven]
        return float(np.exp(np.log(left + 1e-3).mean()))

    def best_of(lags: range, first_row: int = 0) -> tuple[float, int]:
        return min((cost(lag, first_row), lag) for lag in lags)

    stride = max(1, round(COARSE_STEP / window.step))
    _, near = best_of(range(short + 1, longest + 1, stride))
    least, lag = best_of(range(max(near - stride, short + 1), min(near + stride, longest) + 1))
    if least > 1 - MIN_TORQUE_EXPLAINED:
        return None
    # Also on the same rows, since a long lag leaves out the start, which may be the worst to fit.
    if min(best_of(range(short + 1), first)[0] for first in (0, lag)) < MIN_COST_RATIO * least:
        return None
    # A command shows in the next state at the earliest.
    return Lag((lag - 1) * window.step, at_bound=lag == longest)


def _unexplained(values: Floats, first: Floats, second: Floats) -> Floats:
    """(joints,) 1 - R^2 of each column on two regressors, by Gram-Schmidt.

    The PD law has no constant term. With one, any smooth command would fit a short stretch.
    """

    def without(these: Floats, those: Floats) -> Floats:
        gradient = (these * those).sum(axis=0) / (np.square(those).sum(axis=0) + 1e-18)
        return np.asarray(these - gradient * those)

    residuals = without(without(values, first), without(second, first))
    return np.asarray((np.square(residuals).mean(axis=0) + 1e-18) / (values.var(axis=0) + 1e-18))


def lag_from_motion(window: Window) -> Lag:
    """The median, over the joints, of the lag at which this model fits best by least squares.

    acc(t) = k0 target(t - lag) + k1 q + k2 v + k3 sign(v) + k4,    k0 > 0.
    """
    window.require("target_pos", seconds=10 * MAX_LAG, rate=25.0)
    step = window.step
    rows = window.fresh
    grid = np.arange(window.time[0], window.time[-1], step)
    lags = np.arange(round(min(LONGEST_LAG, window.duration / 3) / step) + 1)
    short = lags[: round(MAX_LAG / step) + 1]
    width = max(MOTION_SMOOTHING / step, 0.7)
    in_force = np.searchsorted(window.time, grid + step / 2) - 1  # a zero-order hold of targets
    delays = []
    for joint in np.flatnonzero(np.ptp(window["target_pos"], axis=0) > 2 * NUDGES[0]):
        pos = np.interp(grid, window.time[rows], window["joint_pos"][rows, joint])
        pos, target = gaussian_filter1d([pos, window["target_pos"][in_force, joint]], width)
        costs = _motion_costs(pos, target, lags, step)
        if MIN_COST_RATIO * costs.min() >= costs[short].min() and costs[short].argmin() < short[-1]:
            costs = _motion_costs(pos, target, short, step)  # which leaves more rows to compare
        best = int(costs.argmin())
        distances = np.abs(np.arange(len(costs)) - best) * step
        others = (distances > 2 * MOTION_SMOOTHING) & (distances <= MAX_LAG)
        # A minimum counts only if the cost rises again before the search ends.
        distinct = others[best:].any() and costs[others].min() > MIN_COST_RATIO * costs[best]
        if distinct and costs[best] < 1 - MIN_MOTION_EXPLAINED:
            delays.append(best * step)
    # A servo's own ramp or speed limit looks like a delay, but of another length at each joint.
    if len(delays) < 2 or np.ptp(delays) > max(MAX_DISAGREEMENT, 1.1 * step):
        raise CannotCheck("the log has no joint_torque, and the joints' motion does not time them")
    return Lag(float(np.median(delays)))


def _motion_costs(pos: Floats, target: Floats, lags: Indices, step: float) -> Floats:
    """(lags,) the fraction of the acceleration's variance that is left.

    The undelayed regressors are projected out of the acceleration and of each delayed target.
    """
    rows = np.arange(lags[-1] + 1, len(pos) - 1, max(1, round(COARSE_STEP / step)))
    vel = (pos[rows + 1] - pos[rows - 1]) / (2 * step)
    acc = pos[rows + 1] - 2 * pos[rows] + pos[rows - 1]
    undelayed = np.column_stack([pos[rows], vel, np.tanh(vel / MOVING), np.ones_like(vel)])
    basis = np.linalg.qr(undelayed)[0]
    table = np.column_stack([acc, target[rows[:, None] - lags]])
    table -= basis @ (basis.T @ table)
    products = np.maximum(table[:, 0] @ table[:, 1:], 0.0)
    explained = products**2 / (np.square(table[:, 1:]).sum(axis=0) + 1e-18)
    return np.asarray((np.square(table[:, 0]).sum() - explained) / (len(acc) * acc.var() + 1e-30))
