"""Estimates the delay, jitter and loss between the guard and the motors.

A motor's torque follows the PD law of the last command that it received. The reported torque
therefore identifies that command, and each step in the targets times one round trip. For motors
that report no torque, and for long delays, see `lag_search.py`.
"""

from collections.abc import Iterator

import numpy as np

from simreal_deploy.analysis.diagnosis.anomalies import Anomaly, CannotCheck
from simreal_deploy.analysis.diagnosis.lag_search import MAX_LAG, Lag, lag_from_motion, long_lag
from simreal_deploy.analysis.diagnosis.nominal import NominalRobot
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.robot.command import KD, KP
from simreal_deploy.safety.monitors import MOVING

MAX_DELAY = 0.9  # of the policy's period
MIN_PERIOD = 0.02  # s; a faster policy's period is no measure, as its limbs are no faster
MIN_EXPLAINED = 0.5  # of the torque's variance, or the motors follow another law
MIN_MARGIN = 8.0  # of cost, by which a step's lag must beat all those two or more rows from it
MIN_STEPS = 15
MAX_JITTER = 0.25  # of the policy's period, between the 10th and 90th percentiles of the trips
STRAGGLING = 0.003  # s, and a row and a half, after the median trip
MAX_STRAGGLERS = 0.07  # of the trips, as if a quarter of the commands were lost
MAX_REPEATS = 0.01  # of the readings are followed by two or more repeats, if 10% are lost
MAX_STALL = 0.05  # of the time
GAIN_RANGE = (0.7, 1.4)


def check_state_stream(window: Window, nominal: NominalRobot) -> Iterator[Anomaly]:
    """Finds stalls in the stamps, and lost states in the runs of repeated readings.

    A sensor that is slower than the loop repeats too, but at even intervals.
    """
    window.require(seconds=0.2)
    periods = np.diff(window.time)
    late = periods > max(3 * window.step, nominal.period / 2)
    stalled = float(periods[late].sum() / periods.sum())
    if stalled > MAX_STALL:
        text = (
            f"The loop stalls for {stalled:.0%} of the time: up to {1e3 * periods.max():.0f} ms "
            f"pass between states that are due every {1e3 * window.step:.1f} ms."
        )
        yield Anomaly("jitter", text, float(window.time[late.argmax()]), None, stalled)
    rows = np.flatnonzero(window.fresh)
    min_speed = MOVING if window.has("joint_vel") else 5 * MOVING
    moving = np.abs(window.velocities()[rows[:-1]]).max(axis=1) > min_speed
    intervals = np.diff(rows)[moving]  # in rows
    if len(intervals) < 2 * MIN_STEPS:
        return
    typical = np.quantile(intervals, 0.25, method="lower")
    long = intervals >= 3 * typical
    lost = float(1 - typical / intervals.mean())
    expected = nominal.value("state_loss") + (nominal.value("state_jitter") > window.step)
    if long.mean() > MAX_REPEATS and long.sum() >= 3 and lost > 1.5 * expected:
        text = (
            f"{lost:.0%} of the states are lost or late: the last one is repeated, "
            f"for up to {1e3 * intervals.max() * window.step:.0f} ms."
        )
        yield Anomaly("loss", text, float(window.time[rows[:-1][moving][long][0]]), None, lost)


class _PdTorqueModel:
    """Predicts a joint's torque at each fresh reading from the command of `lag` rows before:

        torque = a kp (target - q) + b kd (target_vel - v) + c feedforward + d kp dq + e kd dv.

    dq and dv are the changes since the row before, as a torque may be a moment older than the
    position and velocity that come with it. A motor that obeys its command has a = b = c = 1.
    """

    def __init__(self, window: Window) -> None:
        self.max_lag = max(2, min(round(MAX_LAG / window.step), len(window.log) // 3))
        self.rows: Indices = np.flatnonzero(window.fresh[self.max_lag :]) + self.max_lag
        self._command = window.command().data
        rows = self.rows
        pos = window["joint_pos"]
        vel = window.velocities()
        self._pos = pos[rows]
        self._vel = vel[rows]
        self._pos_change = pos[rows] - pos[rows - 1]
        self._vel_change = vel[rows] - vel[rows - 1]
        self.torque = window["joint_torque"][rows]
        self.coefficients = np.tile(np.array([1.0, 1.0, 1.0, 0.0, 0.0])[:, None], pos.shape[1])
        """(5, joints) a to e."""
        # A log may leave kd out. The motors damp all the same, so the fit has to find how much.
        unknown_kd = self._command[KP].any(axis=0) & ~self._command[KD].any(axis=0)
        self._command[KD][:, unknown_kd] = 1.0
        self.coefficients[1, unknown_kd] = 0.0
        self.iterations = 4 if unknown_kd.any() else 1
        """How often the lags and the coefficients must be estimated in turn."""
        self.residual_std = self.torque.std(axis=0) + 1e-9
        """(joints,) N m."""

    def regressors(self, lags: Indices | int) -> Floats:
        """(5, rows, joints) N m, the terms that a to e multiply."""
        target, target_vel, feedforward, kp, kd = self._command[:, self.rows - lags]
        spring = kp * (target - self._pos)
        damper = kd * (target_vel - self._vel)
        return np.array([spring, damper, feedforward, kp * self._pos_change, kd * self._vel_change])

    def costs(self, cap: float) -> Floats:
        """(rows, max_lag + 1) squared standardized residuals, summed over the joints.

        Each is capped, so that a joint which saturates or reads badly does not decide.
        """
        target, target_vel, feedforward, kp, kd = self._command
        a, b, c, d, e = self.coefficients
        drive = a * kp * target + b * kd * target_vel + c * feedforward
        per_kp = d * self._pos_change - a * self._pos
        per_kd = e * self._vel_change - b * self._vel
        residuals = (
            (drive[at] + kp[at] * per_kp + kd[at] * per_kd - self.torque) / self.residual_std
            for at in (self.rows - lag for lag in range(self.max_lag + 1))
        )
        return np.column_stack([np.minimum(each * each, cap).sum(axis=1) for each in residuals])

    def fit(self, lags: Indices | int) -> Floats:
        """Fits a to e by iteratively reweighted least squares, with Cauchy weights.

        Returns (joints,), the fraction of each torque's variance that is explained.
        """
        regressors = self.regressors(lags)
        weights = np.ones_like(self.torque)
        for _ in range(3):
            normal = np.einsum("arj,brj->jab", regressors * weights, regressors)
            # A coefficient that the data do not determine keeps its value.
            ridge = 1e-6 * np.trace(normal, axis1=1, axis2=2)[:, None] + 1e-12
            normal += ridge[..., None] * np.eye(5)
            right = np.einsum("arj,rj->ja", regressors * weights, self.torque)
            right += ridge * self.coefficients.T
            self.coefficients = np.linalg.solve(normal, right[..., None])[..., 0].T
            residuals = np.einsum("arj,aj->rj", regressors, self.coefficients) - self.torque
            floor = 1e-3 * np.abs(self.torque).max() + 1e-9
            self.residual_std = 1.5 * np.median(np.abs(residuals), axis=0) + floor
            weights = 1 / (1 + np.square(residuals / (3 * self.residual_std)))
        return np.asarray(1 - np.square(self.residual_std / (self.torque.std(axis=0) + 1e-12)))


def check_round_trip(window: Window, nominal: NominalRobot) -> Iterator[Anomaly]:
    """The delay is the median round trip. The trips' spread is jitter or loss."""
    known_delay = sum(float(nominal.value(f"{way}_delay")) for way in ("command", "state"))
    allowed = MAX_DELAY * max(nominal.period, MIN_PERIOD) + known_delay
    if not window.has("joint_torque") and nominal.fixed:  # a walker's contacts would mislead it
        found = lag_from_motion(window)
        if found.seconds > allowed + 1.5 * window.step:
            yield _delay("The joints begin to follow their targets", found, window, nominal)
        return
    window.require("joint_torque", seconds=0.3)
    if not window.has("torque"):
        window.require("target_pos", "kp")
    what = "There and back, the motors' torques follow the commands"
    if found_late := long_lag(window):
        if found_late.seconds > allowed + MAX_LAG / 10:
            yield _delay(what, found_late, window, nominal)
        return
    model, costs = _fit_torque_model(window)
    trips = _round_trips(window, model, costs)
    timed = len(trips) >= MIN_STEPS
    lag = float(np.median(trips)) if timed else float(costs.sum(axis=0).argmin())
    delay = max(lag - 1, 0) * window.step  # a command shows in the next state at the earliest
    known_spread = sum(float(nominal.value(f"{way}_jitter")) for way in ("command", "state"))
    # With a probability p of loss, nine in ten commands arrive within ln(0.1) / ln(p) rows.
    loss = np.clip(nominal.value("command_loss"), 1e-9, 0.99)
    known_spread += window.step * np.log(0.1) / np.log(loss)
    if timed:
        fast, slow = np.quantile(trips, [0.1, 0.9])
        spread = float(slow - fast) * window.step
        wide = spread > max(MAX_JITTER * nominal.period, 2.1 * window.step) + known_spread
        late = (trips - lag) * window.step > max(STRAGGLING, 1.5 * window.step) + known_spread
        if wide or late.sum() > max(MAX_STRAGGLERS * len(trips), MIN_STEPS / 2):
            yield _jitter_or_loss(window, trips, spread, model.max_lag)
    if delay - known_spread / 2 > allowed + window.step / 2:
        yield _delay(what, Lag(delay, at_bound=lag >= model.max_lag), window, nominal)
    yield from _wrong_gain(window, nominal, model)


def _delay(what: str, lag: Lag, window: Window, nominal: NominalRobot) -> Anomaly:
    """The end of a search is no measurement, so such a finding has no size."""
    late = f"{1e3 * lag.seconds:.0f} ms late"
    if lag.at_bound:
        late = f"at least {late}, which is the longest that this log can show"
    text = f"{what} {late}; the policy acts every {1e3 * nominal.period:.0f} ms."
    return Anomaly("delay", text, window.start, None, None if lag.at_bound else lag.seconds)


def _fit_torque_model(window: Window) -> tuple[_PdTorqueModel, Floats]:
    """Starts from one lag for all rows, then gives each row its best. Also returns the costs."""
    model = _PdTorqueModel(window)
    if len(model.rows) < 2 * MIN_STEPS:
        raise CannotCheck("the readings hardly change")
    model.fit(int(model.costs(1.0).sum(axis=0).argmin()))
    for _ in range(model.iterations):
        explained = model.fit(model.costs(25.0).argmin(axis=1))
    if np.median(explained) < MIN_EXPLAINED and explained.max() < 0.9:
        raise CannotCheck("the reported torques do not follow the commands' PD law")
    costs = model.costs(25.0)
    totals = costs.sum(axis=0)
    if totals.max() < 1.2 * totals.min():
        raise CannotCheck("the commands change too little to be timed")
    return model, costs


def _round_trips(window: Window, model: _PdTorqueModel, costs: Floats) -> Floats:
    """Rows from each step in the commands until the torque follows it, where that is clear.

    Each is a change point: the row before which commands older than the step fit best, and from
    which the step or newer commands do.
    """
    max_lag = model.max_lag
    by_row = np.zeros((len(window.log), max_lag + 1))
    by_row[model.rows] = costs
    newer = np.minimum.accumulate(by_row, axis=1)  # the best cost up to each lag
    older = np.minimum.accumulate(by_row[:, ::-1], axis=1)[:, ::-1]  # and from each lag on
    targets = np.hstack(list(window.command().data[: 2 if window.has("kp") else 3]))
    steps = np.flatnonzero(np.diff(targets, axis=0).any(axis=1)) + 1
    steps = steps[(steps >= max_lag) & (steps < len(by_row) - max_lag)]
    lags = np.arange(max_lag)
    rows = steps[:, None] + lags
    change_costs = np.cumsum(older[rows, lags + 1] - newer[rows, lags], axis=1)
    change_costs = np.pad(change_costs, ((0, 0), (1, 0)))
    best = change_costs.argmin(axis=1)
    far = np.abs(np.arange(max_lag + 1) - best[:, None]) >= 2
    margin = np.where(far, change_costs, np.inf).min(axis=1) - change_costs.min(axis=1)
    return np.asarray(best[margin > MIN_MARGIN], dtype=float)


def _jitter_or_loss(window: Window, trips: Floats, spread: float, max_lag: int) -> Anomaly:
    """Loss makes the wait geometric, and so skewed. A mean wait of n rows gives p = n / (1 + n)."""
    fast, median, slow = 1e3 * window.step * (np.quantile(trips, [0.1, 0.5, 0.9]) - 1)
    text = (
        f"Of {len(trips)} commands, the fastest tenth act within {fast:.0f} ms "
        f"and the slowest tenth after {slow:.0f} ms"
    )
    if np.quantile(trips, 0.9) >= max_lag:
        return Anomaly("jitter", f"{text} or more, where the search ends.", window.start)
    if median - fast < 0.36 * (slow - fast):
        wait = np.maximum(trips - np.quantile(trips, 0.1), 0).mean()
        lost = float(wait / (1 + wait))
        text += f", as if {lost:.0%} of the messages were lost."
        return Anomaly("loss", text, window.start, None, lost)
    return Anomaly("jitter", f"{text}.", window.start, None, spread)


def _wrong_gain(window: Window, nominal: NominalRobot, model: _PdTorqueModel) -> Iterator[Anomaly]:
    """Judges the coefficient a, where both the torque and its spring term are well above noise."""
    names = window.log.joint_names
    ratios = model.coefficients[0] / nominal.joint_values("kp_scale", names, 1.0)
    rms_torque = np.sqrt(np.square(model.torque).mean(axis=0))
    rms_spring = np.sqrt(np.square(model.regressors(1)[0]).mean(axis=0))
    identifiable = np.minimum(rms_torque, rms_spring) > 7 * model.residual_std
    wrong = identifiable & ((ratios < GAIN_RANGE[0]) | (ratios > GAIN_RANGE[1]))
    if wrong.any():
        joint = int(np.argmax(np.abs(ratios - 1) * wrong))
        text = f"{names[joint]} reports {ratios[joint]:.0%} of the torque that its kp asks for"
        text += f"; {wrong.sum() - 1} more are off too." if wrong.sum() > 1 else "."
        yield Anomaly("gain", text, window.start, names[joint], float(ratios[joint]))
