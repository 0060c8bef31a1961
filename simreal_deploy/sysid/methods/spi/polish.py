"""Gauss-Newton on the parameters and on every clip's start together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.sysid.core.uncertainty import PRIOR, Linearization
from simreal_deploy.sysid.methods.spi.coordinates import InertialCoordinates
from simreal_deploy.sysid.methods.spi.objective import WalkingObjective, Weights
from simreal_deploy.sysid.methods.spi.sensitivity import (
    Reduced,
    Slopes,
    curvature,
    eliminate_starts,
    slopes,
    start_slopes,
)
from simreal_deploy.sysid.methods.spi.starts import DOUBTS
from simreal_deploy.sysid.optimisers.bounded_step import bounded_step

ROUGH = 0.02  # of the typical clip's cost
FEW_CLIPS = 0.03**-2  # a prior: what a few clips hardly show stays near nominal


class Round(NamedTuple):
    weigh: Callable[[Floats, Floats], Weights]
    prior: float
    steps: int
    averaged: int = 0
    """Further steps. Contact is rough, so they wander about the best fit; their mean is nearer."""

    def replays(self, parameters: int) -> int:
        """Of each clip."""
        return 1 + len(DOUBTS) + parameters + self.steps + self.averaged + bool(self.averaged)


# Far from the fit, a steady gait's misfit repeats, and learned weights would take it for noise.
FAR = Round(Weights.plain, FEW_CLIPS, 4)
NEAR = Round(Weights.crossed, FEW_CLIPS, 4)
CLOSE = Round(Weights.crossed, PRIOR, 4)
FINAL = Round(Weights.crossed, PRIOR, 1, averaged=7)


class Polished(NamedTuple):
    values: Floats
    shifts: Floats
    """(clips, 6) of the starts."""
    local: Linearization
    remainder: Floats
    """The step that would come next, in the parameters' own units."""


def settle_starts(misfit: WalkingObjective, values: Floats, shifts: Floats, rounds: int) -> Floats:
    """The shifts that suit these values best."""
    found = start_slopes(misfit, values, shifts)
    for _ in range(rounds):
        weights = Weights.crossed(found.errors, misfit.floors)
        tried = shifts + _reduced(found, weights, shifts).drift
        errors = misfit.errors(values, tried)[0]
        better = weights.cost(errors) < weights.cost(found.errors)
        shifts = np.where(better[:, None], tried, shifts)
        found = found._replace(errors=np.where(better[:, None, None], errors, found.errors))
    return shifts


def polish(misfit: WalkingObjective, values: Floats, shifts: Floats, how: Round) -> Polished:
    """Takes the slopes once, and makes several steps by them: a step costs one replay."""
    chart = InertialCoordinates(misfit.robot, misfit.space)
    found = slopes(misfit, values, shifts)
    untwist = np.linalg.inv(chart.tangent(values))
    found = found._replace(by_value=np.einsum("qp,cpbk->cqbk", untwist, found.by_value))
    nominal = chart.to_unit(misfit.space.nominal)
    reach = 1.0
    aims = []
    for _ in range(how.steps + how.averaged):
        weights = how.weigh(found.errors, misfit.floors)
        reduced = _reduced(found, weights, shifts)
        shares = chart.to_unit(values)
        tried = chart.from_unit(shares + reach * _step(reduced.local, shares, nominal, how.prior))
        moved = shifts + reach * reduced.drift + reduced.follow @ (chart.to_unit(tried) - shares)
        errors = misfit.errors(tried, moved)[0]
        # One clip's cost jumps when a touchdown moves by a tick, so a small rise means nothing.
        if np.median(weights.cost(errors)) < (1 + ROUGH) * np.median(weights.cost(found.errors)):
            values = tried
            shifts = moved
            found = found._replace(errors=errors)
        else:
            reach /= 2
        aims.append((chart.to_unit(values), shifts))
    if how.averaged:
        shares, shifts = (np.mean(each, axis=0) for each in zip(*aims[how.steps :], strict=True))
        values = chart.from_unit(shares)
        found = found._replace(errors=misfit.errors(values, shifts)[0])
    weights = how.weigh(found.errors, misfit.floors)
    shares = chart.to_unit(values)
    reduced = _reduced(found, weights, shifts)
    tangent = chart.tangent(values)
    firm = reduced.local._replace(information=curvature(found, weights, reduced))
    return Polished(
        values,
        shifts,
        Linearization(tangent @ firm.information @ tangent.T, firm.gradient @ tangent.T, firm.cost),
        chart.from_unit(shares + _step(reduced.local, shares, nominal, how.prior)) - values,
    )


def _reduced(found: Slopes, weights: Weights, shifts: Floats) -> Reduced:
    """Feet sink in by a depth that is not known beforehand, so the usual one is expected."""
    offsets = shifts.copy()
    offsets[:, 0] -= np.median(shifts[:, 0])
    return eliminate_starts(found, weights, offsets)


def _step(local: Linearization, shares: Floats, nominal: Floats, prior: float) -> Floats:
    """Within the bounds. What the data leave open goes back to nominal."""
    bend = local.information.sum(axis=0) + prior * np.eye(len(shares))
    slope = local.gradient.sum(axis=0) + prior * (shares - nominal)
    return bounded_step(bend, slope, -shares, 1.0 - shares)
