"""The last fit: values that the plant can take, and how far to trust them."""

import functools
from dataclasses import replace

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.sysid.core.replayer import DELAYS
from simreal_deploy.sysid.core.uncertainty import DEVIATIONS, Uncertainty, assess
from simreal_deploy.sysid.methods.least_squares.budget import FEWEST_STEPS, Budget
from simreal_deploy.sysid.methods.least_squares.descent import PRIOR, descend
from simreal_deploy.sysid.methods.least_squares.objective import JointObjective

HARMLESS = 0.02  # of the squared error, which putting back the unexcited may add
_ARRAYS = ("deviation", "unexcited", "correlation")


def finish(
    misfit: JointObjective, exact_slopes: JointObjective, shares: Floats, budget: Budget
) -> tuple[Floats, Uncertainty, list[str]]:
    """The first misfit leads the descent, and the second gives the uncertainty."""
    space = misfit.space
    work = misfit.work
    period = misfit.clips.period
    stepped = functools.partial(budget.show, "all spans")
    spare = budget.steps(1.0, misfit) - round(exact_slopes.replays / misfit.replays)
    steps = max(spare - FEWEST_STEPS, FEWEST_STEPS)
    shares = descend(misfit, shares, steps, stepped=stepped)
    exact = space.from_unit(shares)
    delays = np.isin(space.labels, DELAYS)
    whole = np.clip(
        np.rint(exact / period),
        np.ceil(space.low / period - 1e-9),
        np.floor(space.high / period + 1e-9),
    )
    values = np.where(delays, np.clip(whole * period, space.low, space.high), exact)
    rounding = np.abs(values - exact)
    notes = []
    if rounding.max(initial=0.0) > 0.02 * period:
        rest = np.flatnonzero(~delays)
        shares = descend(misfit, space.to_unit(values), FEWEST_STEPS, rest, stepped)
        values = np.where(delays, values, space.from_unit(shares))
        notes.append(
            f"a delay of {1e3 * exact[delays].sum():.1f} ms fits best; it was rounded to servo "
            f"periods of {1e3 * period:g} ms, and the rest fitted again"
        )
    found = work.remember(functools.partial(_assessed, exact_slopes, values))
    values = np.where(found["unexcited"], space.nominal, values)
    groups = [np.flatnonzero(row).tolist() for row in found["groups"]]
    deviation = np.hypot(found["deviation"], rounding / DEVIATIONS)
    uncertainty = Uncertainty.of(space, values, deviation, found["unexcited"], groups)
    return values, replace(uncertainty, correlation=found["correlation"]), notes


def _assessed(misfit: JointObjective, values: Floats) -> dict[str, object]:
    space = misfit.space
    shares = misfit.space.to_unit(values)
    found = assess(space, values, misfit.linearize(shares)[0], PRIOR)
    # A slope of zero does not prove that nominal would do: a joint may just be stuck here.
    idle = found.unexcited.copy()
    nominal = space.to_unit(space.nominal)
    if (
        idle.any()
        and np.diff(misfit(np.array([shares, np.where(idle, nominal, shares)]))) > HARMLESS
    ):
        places = np.flatnonzero(idle)
        sets = np.tile(shares, (len(places) + 1, 1))
        sets[np.arange(len(places)), places] = nominal[places]
        costs = misfit(sets)
        idle[places] = costs[:-1] - costs[-1] < HARMLESS / len(places)
    members = np.zeros((len(found.groups), len(space)), bool)
    for row, group in zip(members, found.groups, strict=True):
        row[group] = True
    return {name: getattr(found, name) for name in _ARRAYS} | {"unexcited": idle, "groups": members}
