"""Finds the output that drives one joint, and the law by which it does."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from simreal_deploy.common.arrays import Floats
from simreal_deploy.importers.inference.regression import EXACT, LinearFit, consensus, inside, size
from simreal_deploy.importers.inference.rounding import tidy

RIVALS = 4  # outputs that are tried for a joint, the best correlated first
MAX_BOUNDS = 200  # values that are tried for a clip


class ActionClips(NamedTuple):
    action_low: float = -np.inf
    action_high: float = np.inf
    target_low: float = -np.inf
    target_high: float = np.inf
    step: float = np.inf
    """The most that the target changes in a tick."""


@dataclass(frozen=True, kw_only=True)
class Law:
    """One joint's part of an action group, with the data that it answers to."""

    joint: int
    output: int
    type: str
    action: Floats
    target: Floats
    base: Floats
    """What the type adds: nothing, the measured position or the last target."""
    weight: float = 1.0
    previous: str | None = None
    """Of the filter, if there is one; so too `weight`."""
    scale: float = 1.0
    offset: float = 0.0

    @property
    def tolerance(self) -> float:
        return 2 * EXACT * size(self.target, self.base)

    def filtered(self, limits: ActionClips) -> Floats:
        clipped = np.clip(self.action, limits.action_low, limits.action_high)
        w = self.weight
        taps = ([w], [1.0, w - 1.0]) if self.previous == "filtered" else ([w, 1.0 - w], [1.0])
        return np.asarray(lfilter(*taps, clipped))

    def wanted(self, limits: ActionClips) -> Floats:
        """The targets before their clip and rate limit."""
        return self.offset + self.scale * self.filtered(limits) + self.base

    def errors(self, limits: ActionClips, start: float) -> Floats:
        """Of each tick, given the trace's last target, which before tick 0 is `start`."""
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

    def explanations(self) -> list[ActionClips]:
        """Each set of limits under which the law holds."""
        if (
            self.errors(ActionClips(), self.offset)[self.type == "incremental" :].max()
            <= self.tolerance
        ):
            return [ActionClips()]
        start = self.offset if self.type in ("position", "velocity") else self.target[0]
        steps = np.abs(self.target - delayed(self.target, start))
        near = self.tolerance / 8
        choices = [
            {-np.inf, self._action_bound(-1)},
            {np.inf, self._action_bound(1)},
            {-np.inf, tidy(self.target.min(), near / 4)},
            {np.inf, tidy(self.target.max(), near / 4)},
            {np.inf, tidy(steps[1:].max(), near), tidy(steps.max(), near)},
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
        return tidy(bounds[int(np.argmin(misses))], self.tolerance / abs(own) / 4)


def delayed(values: Floats, first: float | Floats) -> Floats:
    """A tick later."""
    result = np.roll(values, 1, axis=0)
    result[0] = first
    return result


def find_law(joint: int, target: Floats, position: Floats | None, actions: Floats) -> Law | None:
    """The simplest law that gives a joint's targets. Without `position`, they are velocities."""
    bases = {"velocity" if position is None else "position": np.zeros_like(target)}
    if position is not None:
        bases |= {"relative": position, "incremental": delayed(target, target[0])}
    for kind, base in bases.items():
        blank = Law(joint=joint, output=0, type=kind, action=target, target=target, base=base)
        for law in _linear_laws(blank, actions):
            if law.explanations():
                return law
    return None


def _linear_laws(blank: Law, actions: Floats) -> Iterator[Law]:
    """Laws that hold wherever nothing saturates."""
    moved = blank.target - blank.base
    steps = np.abs(blank.target - delayed(blank.target, blank.target[0]))
    rows = inside(blank.target) & inside(moved) & (steps < steps.max() - blank.tolerance)
    rows[: 1 + (blank.type == "incremental")] = False
    if not rows.any():
        return
    ones = np.ones(len(moved))
    earlier = delayed(actions, 0.0)
    last = delayed(moved, 0.0)

    def misfit(output: int) -> float:
        features = np.column_stack([ones, actions[:, output], earlier[:, output], last])[rows]
        solution = np.linalg.lstsq(features, moved[rows], rcond=None)[0]
        return float(np.abs(features @ solution - moved[rows]).mean())

    for output in sorted(range(actions.shape[1]), key=misfit)[:RIVALS]:
        action = actions[:, output]
        law = replace(blank, output=output, action=action)
        forms: list[tuple[str | None, list[Floats]]] = [(None, [])]
        forms += [("action", [earlier[:, output]]), ("filtered", [last])]
        # Where most ticks saturate, they outvote the law; small actions are the least likely to.
        pairs = rows & np.roll(rows, 1)
        calm = pairs & (np.abs(action) <= np.quantile(np.abs(action[rows]), 1 / 3))
        for chosen, (form, memory) in itertools.product((rows, pairs, calm), forms):
            features = np.column_stack([ones, action, *memory])[chosen]
            solution = consensus(features, moved[chosen], blank.tolerance / 2)
            if solution is None or abs(solution[1]) * np.ptp(action) < 100 * blank.tolerance:
                continue
            offset, own, past = [*solution.tolist(), 0.0][:3]
            weight = own / ((own + past) or np.inf) if form == "action" else 1.0 - past
            if form is None or 1e-3 < weight < 1 - 1e-4:
                offset /= weight if form == "filtered" else 1.0
                yield replace(law, weight=weight, previous=form, scale=own / weight, offset=offset)
