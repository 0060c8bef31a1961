"""Finds the least misfit within the bounds: a coarse scan, then damped Gauss-Newton steps."""

import functools
from collections.abc import Callable

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.uncertainty import Linearization
from simreal_deploy.sysid.methods.least_squares.objective import TRIALS, JointObjective
from simreal_deploy.sysid.optimisers.bounded_step import bounded_step

PRIOR = 0.01  # to leave nominal by a whole range, a parameter must take this share off the misfit
SETTLED = 2e-3  # a step that takes a smaller share off is the last
DAMPINGS = np.geomspace(0.03, 30.0, TRIALS)  # tried at once, around the last that did best
SCANNED = np.array([0.03, 0.08, 0.2, 0.5])  # shares of a range


def cost(misfit: JointObjective, shares: Floats) -> Floats:
    return misfit(shares) + _leaning(misfit, shares)


def _leaning(misfit: JointObjective, shares: Floats) -> Floats:
    nominal = misfit.space.to_unit(misfit.space.nominal)
    return np.asarray(PRIOR * np.square(shares - nominal).sum(axis=-1))


def scan(misfit: JointObjective, shares: Floats, free: Indices) -> Floats:
    """Tries each kind of parameter across its range, for all joints at once.

    Slopes cannot lead to a limit that does not bind yet, nor far from a wrong gain or delay.
    """
    for places in _kinds(misfit.space, free):
        sets = np.tile(shares, (len(SCANNED) + 1, 1))
        sets[1:, places] = SCANNED[:, None]
        shares = misfit.work.remember(functools.partial(_best, misfit, sets))["shares"]
    return shares


def _kinds(space: Space, free: Indices) -> list[list[int]]:
    kinds: dict[str, list[int]] = {}
    for place in free.tolist():
        if space.low[place] >= 0:  # a signed one starts in the middle, and has a slope there
            kinds.setdefault(space.parameters[place].entry.key, []).append(place)
    return list(kinds.values())


def _best(misfit: JointObjective, sets: Floats) -> dict[str, Floats]:
    return {"shares": sets[np.argmin(cost(misfit, sets))]}


def descend(
    misfit: JointObjective,
    shares: Floats,
    steps: int,
    free: Indices | None = None,
    stepped: Callable[[], None] = lambda: None,
) -> Floats:
    """At most so many steps, each of which lowers the cost."""
    free = np.arange(len(shares)) if free is None else free
    damping = 1.0
    failures = 0
    for _ in range(steps if free.size else 0):
        found = misfit.work.remember(functools.partial(_step, misfit, shares, free, damping))
        stepped()
        shares = found["shares"]
        damping = float(found["damping"])
        failures = failures + 1 if found["gain"] < SETTLED else 0
        if failures > 1 or (failures and found["hope"] < SETTLED):
            break
    return shares


def quadratic(space: Space, local: Linearization, shares: Floats) -> tuple[Floats, Floats]:
    """Half the cost's curvature and half its slope."""
    slope = local.gradient.sum(axis=0) + PRIOR * (shares - space.to_unit(space.nominal))
    return local.information.sum(axis=0) + PRIOR * np.eye(len(space)), slope


def best_move(curvature: Floats, slope: Floats, here: Floats, damping: float) -> Floats:
    """To the lowest point of a damped quadratic, within the bounds."""
    damped = curvature + (damping + 1e-12 * np.trace(curvature)) * np.eye(len(here))
    move = bounded_step(damped, slope, -here, 1.0 - here)
    return np.asarray(np.clip(here + move, 0.0, 1.0) - here)


def _step(
    misfit: JointObjective, shares: Floats, free: Indices, damping: float
) -> dict[str, object]:
    local, now = misfit.linearize(shares, free)
    curvature, slope = quadratic(misfit.space, local, shares)
    curvature = curvature[np.ix_(free, free)]
    slope = slope[free]
    dampings = damping * DAMPINGS
    sets = np.tile(shares, (TRIALS, 1))
    sets[:, free] += [best_move(curvature, slope, shares[free], each) for each in dampings]
    gains = now + _leaning(misfit, shares) - cost(misfit, sets)
    boldest = (sets[0] - shares)[free]
    best = int(np.argmax(gains))
    helps = gains[best] > 0
    return {
        "shares": sets[best] if helps else shares,
        "damping": np.clip(dampings[best] if helps else 10 * dampings[-1], 10 * PRIOR, 1e9),
        "gain": gains[best],
        "hope": -boldest @ (2.0 * slope + curvature @ boldest),
    }
