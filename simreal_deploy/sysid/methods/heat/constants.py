"""The copper loss and cooling time of one kind of motor, by least squares on its temperatures."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.robot.thermal import ThermalModel
from simreal_deploy.safety.trend import RISE
from simreal_deploy.sim.world import Entry, Quantity
from simreal_deploy.sysid.core.parameters import Parameter, Space
from simreal_deploy.sysid.core.uncertainty import DEVIATIONS, Linearization, assess
from simreal_deploy.sysid.methods.heat.spells import Spell

QUICKEST, SLOWEST = 5.0, 20_000.0  # s of cooling time
BLOCKS = 8  # spans of time, whose errors are taken to be independent
TOLD = 2.0  # the most that the ends of the cooling time's interval may be apart, as a factor
TELLING = 2.0  # the factor by which a loss must shrink the squared error, to be believed
REACH = 1000.0  # times the loss that would explain the rise if nothing cooled


def response(spell: Spell, model: ThermalModel) -> tuple[Floats, Floats]:
    """Mid-step temperatures are `share * start + rest`, as the law is linear. Gives those two."""
    zero = np.zeros(spell.torque.shape)
    rest = model.after(spell.step, zero, spell.torque)
    share = model.after(spell.step, zero + 1.0, spell.torque) - rest
    reach = 1
    while reach < len(rest):  # each pass joins runs of steps, and so doubles their length
        rest[reach:] = rest[reach:] + share[reach:] * rest[:-reach]
        share[reach:] = share[reach:] * share[:-reach]
        reach *= 2
    before = np.vstack([zero[:1] + 1.0, share[:-1]]), np.vstack([zero[:1], rest[:-1]])
    return (share + before[0]) / 2, (rest + before[1]) / 2


def replay(spell: Spell, model: ThermalModel, readings: int | None = None) -> Floats:
    """From the start that best fits each joint's first so many readings, or all of them."""
    share, rest = response(spell, model)
    used = np.isfinite(spell.degrees)
    if readings:
        used &= np.cumsum(used, axis=0) <= readings
    gaps = np.where(used, spell.degrees - rest, 0.0)
    start = (share * gaps).sum(axis=0) / np.maximum((share * share * used).sum(axis=0), 1e-12)
    return np.asarray(share * start + rest)


class Constants(NamedTuple):
    """Each array is the copper loss, then the cooling time."""

    values: Floats
    low: Floats
    high: Floats
    """The ends of the 90% intervals."""
    warmed: bool
    """The load moved the temperature enough to tell the loss."""
    cooled: bool
    """The logs tell the cooling time. If not, it is the nominal one, within its interval."""


def fit_constants(spells: Sequence[Spell], nominal: ThermalModel) -> Constants:
    """One pair for all the joints of these spells, which `nominal` has too."""
    read = np.concatenate([np.isfinite(spell.degrees) for spell in spells])
    degrees = np.concatenate([spell.degrees for spell in spells])
    work = max(
        float((s.step * np.square(s.torque) / nominal.capacity).sum(0).max()) for s in spells
    )
    usual = float(nominal.cooling.mean())
    if not (read.any() and work > 1e-12):
        ends = np.array([[0.0, usual], [0.0, QUICKEST], [math.inf, SLOWEST]])
        return Constants(ends[0], ends[1], ends[2], warmed=False, cooled=False)

    def replayed(rates: Sequence[float] | Floats) -> Floats:
        """Of loss and the inverse of the cooling time, in which the error is near to linear."""
        model = nominal._replace(loss=np.array(rates[0]), cooling=np.array(1 / rates[1]))
        return np.concatenate([replay(spell, model) for spell in spells])

    def errors(rates: Sequence[float] | Floats) -> Floats:
        return np.where(read, replayed(rates) - degrees, 0.0).ravel()

    scale = np.array([max(float(np.ptp(degrees[read])), 1.0) / work, 1 / usual])
    bounds = np.array([[0.0, 1 / SLOWEST], [REACH * scale[0], 1 / QUICKEST]])
    start = np.clip(scale, *bounds)
    found = optimize.least_squares(
        lambda x: errors(x * scale), start / scale, bounds=bounds / scale
    )
    rates = found.x * scale
    reach = DEVIATIONS * _deviation(rates, bounds, found.jac / scale, found.fun, read.ravel())
    (least, slow), (most, quick) = np.clip([rates - reach, rates + reach], *bounds)
    cooled = bool(quick <= TOLD * slow and bounds[0, 1] < slow and quick < bounds[1, 1])
    if not cooled:
        rate = float(np.clip(1 / usual, slow, quick))
        again = optimize.least_squares(
            lambda x: errors([x[0] * scale[0], rate]), found.x[:1], bounds=(0.0, REACH)
        )
        rates = np.array([again.x[0] * scale[0], rate])
    model = nominal._replace(loss=rates[:1], cooling=1 / rates[1:])
    idle = model._replace(loss=np.zeros(1))
    rise = max(float((response(s, model)[1] - response(s, idle)[1]).max()) for s in spells)
    with_loss, without = (np.square(errors([loss, rates[1]])).sum() for loss in (rates[0], 0.0))
    return Constants(
        np.array([rates[0], 1 / rates[1]]),
        np.array([min(least, rates[0]), 1 / quick]),
        np.array([max(most, rates[0]), 1 / slow]),
        warmed=bool(rise >= RISE and without > TELLING * with_loss),
        cooled=cooled,
    )


def _deviation(
    rates: Floats, bounds: Floats, slopes: Floats, errors: Floats, read: Flags
) -> Floats:
    slopes = slopes[read] * (bounds[1] - bounds[0])
    errors = errors[read]
    size = math.ceil(len(errors) / BLOCKS)
    padded = np.zeros((BLOCKS * size, 3))
    padded[: len(errors)] = np.column_stack([slopes, errors])
    blocks = padded.reshape(BLOCKS, size, 3).swapaxes(1, 2)
    space = Space(
        Parameter(Entry("", None, name, None, value, Quantity("")), low, high)
        for name, value, low, high in zip(("loss", "rate"), rates, *bounds, strict=True)
    )
    return assess(space, rates, Linearization.of(blocks[:, :2], blocks[:, 2])).deviation
