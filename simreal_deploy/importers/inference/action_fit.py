"""Identifies the output that drives one joint, and the map from that action to the target."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from simreal_deploy.common.arrays import Floats
from simreal_deploy.importers.inference.regression import (
    RELATIVE_TOLERANCE,
    LinearFit,
    magnitude,
    ransac,
    unsaturated,
)
from simreal_deploy.importers.inference.rounding import shortest_decimal

MAX_OUTPUTS_TRIED = 4  # outputs that are tried for a joint, the best correlated first
MAX_BOUNDS = 200  # values that are tried for a clip


class ActionClips(NamedTuple):
    action_low: float = -np.inf
    action_high: float = np.inf
    target_low: float = -np.inf
    target_high: float = np.inf
    step: float = np.inf
    """The most that the target changes in a tick."""


@dataclass(frozen=True, kw_only=True)
class ActionFit:
    """One joint's part of an action group, with the (ticks,) data that it was fitted to.

        a[k]      = clip(action[k], action_low, action_high)
        f[k]      = weight a[k] + (1 - weight) p[k-1]        p is f or a, as `previous` says
        u[k]      = clip(offset + scale f[k] + base[k], target_low, target_high)
        target[k] = clip(u[k], target[k-1] - step, target[k-1] + step)

    Targets are in rad or m, or for a velocity in rad/s or m/s.
    """

    joint: int
    output: int
    type: str
    action: Floats
    target: Floats
    base: Floats
    """What the type adds: nothing, the measured position or the last target."""
    weight: float = 1.0
    previous: str | None = None
    """What the filter remembers: `filtered` or `action`. None without a filter."""
    scale: float = 1.0
    offset: float = 0.0

    @property
    def tolerance(self) -> float:
        return 2 * RELATIVE_TOLERANCE * magnitude(self.target, self.base)

    def filtered(self, limits: ActionClips) -> Floats:
        clipped = np.clip(self.action, limits.action_low, limits.action_high)
        w = self.weight
        taps = ([w], [1.0, w - 1.0]) if self.previous == "filtered" else ([w, 1.0 - w], [1.0])
        return np.asarray(lfilter(*taps, clipped))

    def wanted(self, limits: ActionClips) -> Floats:
        """The targets before their clip and rate limit."""
        return self.offset + self.scale * self.filtered(limits) + self.base

    def errors(self, limits: ActionClips, start: float) -> Floats:
        """(ticks,) absolute one-step prediction errors. The target before tick 0 is `start`."""
        last = delayed(self.target, start)
        wanted = self.wanted(limits)
        if self.type == "incremental":
            wanted[0] += start - self.base[0]
        wanted = np.clip(wanted, limits.target_low, limits.target_high)
        return np.abs(np.clip(wanted, last - limits.step, last + limits.step) - self.target)

    def holds(self, limits: ActionClips) -> bool:
        """From tick 1 on, as tick 0 may depend on the default pose."""
        return bool(self.errors(limits, 0.0)[1:].max() <= self.tolerance)

    def line(self, limits: ActionClips) -> LinearFit | None:
        """Scale and offset, from the ticks that no limit of the target touched."""
        free = np.abs(self.wanted(limits) - self.target) <= self.tolerance
        free[0] = False
        return LinearFit.through(self.filtered(limits)[free], (self.target - self.base)[free])

    def consistent_limits(self) -> list[ActionClips]:
        """Each set of limits under which the fit reproduces the targets."""
        first = 1 if self.type == "incremental" else 0
        if self.errors(ActionClips(), self.offset)[first:].max() <= self.tolerance:
            return [ActionClips()]
        start = self.offset if self.type in ("position", "velocity") else self.target[0]
        steps = np.abs(self.target - delayed(self.target, start))
        near = self.tolerance / 8
        choices = [
            {-np.inf, self._action_bound(-1)},
            {np.inf, self._action_bound(1)},
            {-np.inf, shortest_decimal(self.target.min(), near / 4)},
            {np.inf, shortest_decimal(self.target.max(), near / 4)},
            {np.inf, shortest_decimal(steps[1:].max(), near), shortest_decimal(steps.max(), near)},
        ]
        options = itertools.starmap(ActionClips, itertools.product(*map(sorted, choices)))
        return [each for each in options if each.action_low < each.action_high and self.holds(each)]

    def _action_bound(self, side: int) -> float:
        """The clip of the action, on this side, that explains the most ticks."""
        own = self.weight * self.scale
        past = (1 - self.weight) * self.scale
        moved = self.target - self.base - self.offset

        def residual(action: Floats) -> Floats:
            memory = moved / self.scale if self.previous == "filtered" else action
            return moved - own * action - past * delayed(memory, 0.0)

        shortfall = residual(self.action) / own
        rows = np.flatnonzero(side * shortfall < -self.tolerance / abs(own))
        rows = rows[np.argsort(-side * self.action[rows])][:MAX_BOUNDS]
        bounds = [side * np.inf, *(self.action + shortfall)[rows]]
        clip = np.minimum if side > 0 else np.maximum
        misses = [(np.abs(residual(clip(self.action, b))) > self.tolerance).sum() for b in bounds]
        return shortest_decimal(bounds[int(np.argmin(misses))], self.tolerance / abs(own) / 4)


def delayed(values: Floats, first: float | Floats) -> Floats:
    """The values delayed by one tick, with `first` at tick 0."""
    result = np.roll(values, 1, axis=0)
    result[0] = first
    return result


def fit_action(
    joint: int, target: Floats, position: Floats | None, actions: Floats
) -> ActionFit | None:
    """The simplest fit to a joint's targets. Without `position`, the targets are velocities."""
    bases = {"velocity" if position is None else "position": np.zeros_like(target)}
    if position is not None:
        bases |= {"relative": position, "incremental": delayed(target, target[0])}
    for kind, base in bases.items():
        blank = ActionFit(joint=joint, output=0, type=kind, action=target, target=target, base=base)
        for fit in _linear_fits(blank, actions):
            if fit.consistent_limits():
                return fit
    return None


def _linear_fits(blank: ActionFit, actions: Floats) -> Iterator[ActionFit]:
    """Fits that hold wherever nothing saturates. `actions` is (ticks, outputs).

    With `y = target - base`, each is a first-order ARX model, fitted by RANSAC:

        y[k] = c + b0 a[k]                   no filter:           scale = b0
        y[k] = c + b0 a[k] + b1 a[k-1]       previous action:     weight = b0 / (b0 + b1)
        y[k] = c + b0 a[k] + b1 y[k-1]       previous filtered:   weight = 1 - b1

    With a filter, `scale = b0 / weight`. The offset is c, or in the last form `c / weight`.
    """
    moved = blank.target - blank.base
    steps = np.abs(blank.target - delayed(blank.target, blank.target[0]))
    rows = unsaturated(blank.target) & unsaturated(moved) & (steps < steps.max() - blank.tolerance)
    rows[: 2 if blank.type == "incremental" else 1] = False
    if not rows.any():
        return
    ones = np.ones(len(moved))
    earlier = delayed(actions, 0.0)
    last = delayed(moved, 0.0)

    def mean_residual(output: int) -> float:
        features = np.column_stack([ones, actions[:, output], earlier[:, output], last])[rows]
        solution = np.linalg.lstsq(features, moved[rows], rcond=None)[0]
        return float(np.abs(features @ solution - moved[rows]).mean())

    for output in sorted(range(actions.shape[1]), key=mean_residual)[:MAX_OUTPUTS_TRIED]:
        action = actions[:, output]
        fit = replace(blank, output=output, action=action)
        forms: list[tuple[str | None, list[Floats]]] = [(None, [])]
        forms += [("action", [earlier[:, output]]), ("filtered", [last])]
        # Where most ticks saturate, RANSAC can fit the limit; small actions saturate least.
        pairs = rows & np.roll(rows, 1)
        small = pairs & (np.abs(action) <= np.quantile(np.abs(action[rows]), 1 / 3))
        for chosen, (form, memory) in itertools.product((rows, pairs, small), forms):
            features = np.column_stack([ones, action, *memory])[chosen]
            solution = ransac(features, moved[chosen], blank.tolerance / 2)
            if solution is None or abs(solution[1]) * np.ptp(action) < 100 * blank.tolerance:
                continue
            offset, own, past = [*solution.tolist(), 0.0][:3]
            weight = own / ((own + past) or np.inf) if form == "action" else 1.0 - past
            if form is None or 1e-3 < weight < 1 - 1e-4:
                offset /= weight if form == "filtered" else 1.0
                yield replace(fit, weight=weight, previous=form, scale=own / weight, offset=offset)
