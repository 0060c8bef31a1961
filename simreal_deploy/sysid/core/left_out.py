"""The effects that a fit leaves out, but which a real robot may well have."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.distribution import Distribution, span
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.world import KEYS, Entry
from simreal_deploy.sysid.core.bounds import in_unit
from simreal_deploy.sysid.core.parameters import Parameter, Space, places_of, select


class Augmented(NamedTuple):
    """A fit's parameters, followed by the effects that it leaves out. Arrays are (parameters,)."""

    space: Space
    fitted: int
    """How many of the parameters are the fit's own."""
    values: Floats
    """The fit's values, and then the nominal ones."""
    tolerance: Floats
    """The prior standard deviation about nominal, in each key's unit; infinite if none is known."""


def augment(robot: Robot, space: Space, values: Floats, words: Sequence[str]) -> Augmented:
    """Add each parameter of these `--fit` words that is neither fitted nor known.

    A number in the base world is known. A distribution there replaces the key's own tolerance.
    """
    draw = Draw(space.base, robot, 1)
    fitted = [parameter.entry for parameter in space.parameters]
    parameters = list(space.parameters)
    # A value is fitted because its model is in doubt. Only a sensor's bias is still near zero.
    tolerances = [
        _tolerance(robot, draw, entry) if entry.quantity.bias_on else math.inf for entry in fitted
    ]
    stated_values = []
    for entry, low, high in select(robot, words, space.base).parameters:
        if _is_fitted(draw, entry, fitted):
            continue
        tolerance = _tolerance(robot, draw, entry)
        if stated := _stated(draw, entry):
            stated_values.append(entry)  # an entry by name would reset its vector's other axes
            tolerance = stated.value.deviation if isinstance(stated.value, Distribution) else 0.0
        if tolerance > 0:
            nominal = span(entry.value)[0]
            parameters.append(Parameter(entry, min(low, nominal), max(high, nominal)))
            tolerances.append(tolerance)
    whole = Space(parameters, space.base.with_entries([*space.base.entries(), *stated_values]))
    values = np.concatenate([values, whole.nominal[len(space) :]])
    return Augmented(whole, len(space), values, np.array(tolerances))


def uncertain_words(keys: Collection[str]) -> list[str]:
    """A `--fit` word for all joints, bodies and axes of each of these keys that has a tolerance."""
    return [key.replace("bodies.", "bodies[.*].") for key in keys if KEYS[key].tolerance]


def _tolerance(robot: Robot, draw: Draw, entry: Entry) -> float:
    size = entry.quantity.tolerance
    return in_unit(robot, size, places_of(draw, entry)) if size else math.inf


def _is_fitted(draw: Draw, entry: Entry, fitted: Sequence[Entry]) -> bool:
    """Whether a fitted parameter stands for this entry, or would be overridden by it."""
    return any(
        other.key != entry.key or other.axis == entry.axis or other.pattern != entry.pattern
        for other in _covering(draw, entry, fitted, (entry.key, entry.quantity.fitted_as))
    )


def _stated(draw: Draw, entry: Entry) -> Entry | None:
    """The base world's entry for this one's place: its last, but a name beats a pattern."""
    covering = _covering(draw, entry, list(draw.world.entries()), (entry.key,))
    found = [other for other in covering if other.axis == entry.axis]
    found.sort(key=lambda other: other.pattern == entry.pattern)
    return found[-1] if found else None


def _covering(
    draw: Draw, entry: Entry, others: Sequence[Entry], keys: Collection[str]
) -> Iterator[Entry]:
    (place,) = places_of(draw, entry)
    return (other for other in others if other.key in keys and place in places_of(draw, other))
