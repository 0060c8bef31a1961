"""Delay, jitter and loss between the guard and the motors.

A motor's torque follows the PD law of the command that it last got. So the reported torque says
which command that was, and each step in the targets times one round trip.
"""

from collections.abc import Iterator

import numpy as np

from simreal_deploy.analysis.diagnosis.nominal import Nominal
from simreal_deploy.analysis.diagnosis.response import response_delay
from simreal_deploy.analysis.diagnosis.trouble import CannotCheck, Trouble
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.robot.command import KD, KP
from simreal_deploy.safety.monitors import MOVING

LONGEST = 0.15  # s of lag that are searched
LEAST_DELAY = 0.02  # s; a quicker policy's period is no measure, as limbs are no quicker
EXPLAINED = 0.5  # of the torque's variance, or the motors follow another law
DECISIVE = 8.0  # how much better a timing must fit than those two rows from it, in misfits
FEWEST_STEPS = 15
JITTER_SHARE = 0.25  # of the policy's period, between the quick and the slow tenth of the trips
LOST = 0.03  # of the readings are followed by two or more repeats, if 17% are lost
STALLED = 0.05  # of the time
GAIN_RANGE = (0.7, 1.4)


def pace(window: Window, known: Nominal) -> Iterator[Trouble]:
    """A sensor that is slower than the loop repeats too, but evenly."""
    window.need(seconds=0.2)
    steps = np.diff(window.time)
    late = steps > max(3 * window.step, known.period / 2)
    if (share := float(steps[late].sum() / steps.sum())) > STALLED:
        text = f"The loop stalls for {share:.0%} of the time: up to {1e3 * steps.max():.0f} ms"
        text += f" pass between states that are due every {1e3 * window.step:.1f} ms."
        yield Trouble("jitter", text, float(window.time[late.argmax()]), None, share)
    rows = np.flatnonzero(window.fresh)
    moving = (
        np.abs(window.speeds()[rows[:-1]]).max(axis=1)
        > (1 if window.has("joint_vel") else 5) * MOVING
    )
    if len(gaps := np.diff(rows)[moving]) < 2 * FEWEST_STEPS:
        return
    usual = np.quantile(gaps, 0.25, method="lower")
    long = gaps >= 3 * usual
    share = float(1 - usual / gaps.mean())
    stated = known.value("state_loss") + (known.value("state_jitter") > window.step)
    if long.mean() > LOST and long.sum() >= 3 and share > 1.5 * stated:
        text = f"{share:.0%} of the states are lost or late: the last one is repeated"
        text += f", for up to {1e3 * gaps.max() * window.step:.0f} ms."
        yield Trouble("loss", text, float(window.time[rows[:-1][moving][long][0]]), None, share)


class _Law:
    """The torque that each of the recent commands would give, at each fresh reading."""

    def __init__(self, window: Window) -> None:
        self.lags = max(2, min(round(LONGEST / window.step), len(window.log) // 3))
        self.rows: Indices = np.flatnonzero(window.fresh[self.lags :]) + self.lags
        self._command = window.command().data
        rows = self.rows
        pos, vel = window["joint_pos"], window.speeds()
        self._pos = pos[rows]
        self._vel = vel[rows]
        self.torque = window["joint_torque"][rows]
        # The torque may be a moment older than the position and speed that come with it.
        self._moved = pos[rows] - pos[rows - 1]
        self._sped = vel[rows] - vel[rows - 1]
        self.gains = np.tile(np.array([1.0, 1.0, 1.0, 0.0, 0.0])[:, None], pos.shape[1])
        # A log may leave kd out. The motors damp all the same, so the fit has to find how much.
        unstated = self._command[KP].any(axis=0) & ~self._command[KD].any(axis=0)
        self._command[KD][:, unstated] = 1.0
        self.gains[1, unstated] = 0.0
        self.passes = 4 if unstated.any() else 1
        """Of timing and fitting in turn, until they agree."""
        self.scale = self.torque.std(axis=0) + 1e-9

    def parts(self, lags: Indices | int) -> Floats:
        """(5, rows, joints)."""
        target, speed, torque, kp, kd = self._command[:, self.rows - lags]
        spring = kp * (target - self._pos)
        damper = kd * (speed - self._vel)
        return np.array([spring, damper, torque, kp * self._moved, kd * self._sped])

    def misfits(self, cap: float) -> Floats:
        """(rows, lags). The cap is for a joint that saturates, or whose readings are bad."""
        target, speed, torque, kp, kd = self._command
        a, b, c, d, e = self.gains
        drive = a * kp * target + b * kd * speed + c * torque
        by_kp = d * self._moved - a * self._pos
        by_kd = e * self._sped - b * self._vel
        errors = (
            (drive[at] + kp[at] * by_kp + kd[at] * by_kd - self.torque) / self.scale
            for at in (self.rows - lag for lag in range(self.lags + 1))
        )
        return np.column_stack([np.minimum(each * each, cap).sum(axis=1) for each in errors])

    def fit(self, lags: Indices | int) -> Floats:
        """Gives the share of each joint's torque that is explained."""
        parts = self.parts(lags)
        weights = np.ones_like(self.torque)
        for _ in range(3):
            normal = np.einsum("arj,brj->jab", parts * weights, parts)
            pull = 1e-6 * np.trace(normal, axis1=1, axis2=2)[:, None] + 1e-12
            right = np.einsum("arj,rj->ja", parts * weights, self.torque) + pull * self.gains.T
            normal += pull[..., None] * np.eye(5)
            self.gains = np.linalg.solve(normal, right[..., None])[..., 0].T
            errors = np.einsum("arj,aj->rj", parts, self.gains) - self.torque
            floor = 1e-3 * np.abs(self.torque).max() + 1e-9
            self.scale = 1.5 * np.median(np.abs(errors), axis=0) + floor
            weights = 1 / (1 + np.square(errors / (3 * self.scale)))
        return np.asarray(1 - np.square(self.scale / (self.torque.std(axis=0) + 1e-12)))


def _trips(window: Window, law: _Law, misfits: Floats) -> Floats:
    """Rows from each clear step in the commands until the torque follows it, or a later one."""
    every = np.zeros((len(window.log), law.lags + 1))
    every[law.rows] = misfits
    newer = np.minimum.accumulate(every, axis=1)
    older = np.minimum.accumulate(every[:, ::-1], axis=1)[:, ::-1]
    aims = np.hstack(list(window.command().data[: 2 if window.has("kp") else 3]))
    steps = np.flatnonzero(np.diff(aims, axis=0).any(axis=1)) + 1
    steps = steps[(steps >= law.lags) & (steps < len(every) - law.lags)]
    lags = np.arange(law.lags)
    rows = steps[:, None] + lags
    costs = np.cumsum(older[rows, lags + 1] - newer[rows, lags], axis=1)
    costs = np.pad(costs, ((0, 0), (1, 0)))
    best = costs.argmin(axis=1)
    far = np.abs(np.arange(law.lags + 1) - best[:, None]) >= 2
    margin = np.where(far, costs, np.inf).min(axis=1) - costs.min(axis=1)
    return np.asarray(best[margin > DECISIVE], dtype=float)


def round_trip(window: Window, known: Nominal) -> Iterator[Trouble]:
    stated = sum(float(known.value(f"{way}_delay")) for way in ("command", "state"))
    most = max(known.period, LEAST_DELAY) + stated
    if not window.has("joint_torque") and known.fixed:  # a walker's feet would mislead it
        if (delay := response_delay(window, LONGEST)) > most + 1.5 * window.step:
            text = f"The joints begin to follow their targets {1e3 * delay:.0f} ms late"
            yield Trouble("delay", f"{text}{_pace(known)}", window.start, None, delay)
        return
    window.need("joint_torque", seconds=0.3)
    if not window.has("torque"):
        window.need("target_pos", "kp")
    law = _Law(window)
    if len(law.rows) < 2 * FEWEST_STEPS:
        raise CannotCheck("the readings hardly change")
    lag = int(law.misfits(1.0).sum(axis=0).argmin())
    law.fit(lag)
    for _ in range(law.passes):
        explained = law.fit(law.misfits(25.0).argmin(axis=1))
    misfits = law.misfits(25.0)
    totals = misfits.sum(axis=0)
    if np.median(explained) < EXPLAINED and explained.max() < 0.9:
        raise CannotCheck("the reported torques do not follow the commands' PD law")
    if totals.max() < 1.2 * totals.min():
        raise CannotCheck("the commands change too little to be timed")
    trips = _trips(window, law, misfits)
    timed = len(trips) >= FEWEST_STEPS
    lag_rows = float(np.median(trips)) if timed else float(totals.argmin())
    # A command shows in the next state at the earliest.
    delay = max(lag_rows - 1, 0) * window.step
    wobble = sum(float(known.value(f"{way}_jitter")) for way in ("command", "state"))
    wobble += window.step * np.log(0.1) / np.log(np.clip(known.value("command_loss"), 1e-9, 0.99))
    if timed:
        quick, slow = np.quantile(trips, [0.1, 0.9])
        spread = float(slow - quick) * window.step
        if spread > max(JITTER_SHARE * known.period, 2.1 * window.step) + wobble:
            yield _uneven(window, trips, spread)
    if delay - wobble / 2 > most + window.step / 2:
        text = f"The motors' torques follow the commands {1e3 * delay:.0f} ms late, there and back"
        yield Trouble("delay", f"{text}{_pace(known)}", window.start, None, delay)
    yield from _gains(window, known, law)


def _pace(known: Nominal) -> str:
    return f"; the policy acts every {1e3 * known.period:.0f} ms."


def _uneven(window: Window, trips: Floats, spread: float) -> Trouble:
    """Waiting for a command to get through has a long tail, and no rise before it."""
    quick, middle, slow = 1e3 * window.step * (np.quantile(trips, [0.1, 0.5, 0.9]) - 1)
    text = f"Of {len(trips)} commands, the quickest tenth act within {quick:.0f} ms"
    text += f" and the slowest after {slow:.0f} ms"
    if middle - quick < 0.36 * (slow - quick):
        waits = np.maximum(trips - np.quantile(trips, 0.1), 0).mean()
        share = float(waits / (1 + waits))
        text += f", as if {share:.0%} of the messages were lost."
        return Trouble("loss", text, window.start, None, share)
    return Trouble("jitter", f"{text}.", window.start, None, spread)


def _gains(window: Window, known: Nominal, law: _Law) -> Iterator[Trouble]:
    names = window.log.joint_names
    ratios = law.gains[0] / known.of_joints("kp_scale", names, 1.0)
    clear = np.sqrt(np.square(law.torque).mean(axis=0)) > 7 * law.scale
    springy = np.sqrt(np.square(law.parts(1)[0]).mean(axis=0)) > 7 * law.scale
    off = clear & springy & ((ratios < GAIN_RANGE[0]) | (ratios > GAIN_RANGE[1]))
    if off.any():
        joint = int(np.argmax(np.abs(ratios - 1) * off))
        text = f"{names[joint]} reports {ratios[joint]:.0%} of the torque that its kp asks for"
        text += f"; {off.sum() - 1} more are off too." if off.sum() > 1 else "."
        yield Trouble("gain", text, window.start, names[joint], float(ratios[joint]))
