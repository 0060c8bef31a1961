"""Finds which columns of an observation are copies of others, of this tick or an earlier one."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.importers.inference.regression import is_constant

Sources = dict[int, tuple[int, int]]
"""For each column that is a copy: of which column, and how many ticks late."""


def varying_sources(observation: Floats) -> Sources:
    """Of the columns that vary. Copies are exact, so their bytes identify them."""
    values = observation.astype(np.float32) + np.float32(0.0)
    varying = np.flatnonzero(~is_constant(observation)).tolist()
    same: dict[bytes, int] = {}
    earlier = {values[:-1, column].tobytes(): column for column in reversed(varying)}
    sources: Sources = {}
    for column in varying:
        first = same.setdefault(values[:, column].tobytes(), column)
        if first != column:
            sources[column] = first, 0
        elif (newer := earlier.get(values[1:, column].tobytes(), column)) != column:
            sources[column] = newer, 1
    return sources


def origin(sources: Sources, column: int) -> tuple[int, int]:
    """The newest column that this one is a copy of, and its age in ticks."""
    age = 0
    for _ in sources:  # a bound, as a periodic signal's copies may form a ring
        if column not in sources:
            break
        column, late = sources[column]
        age += late
    return column, age
