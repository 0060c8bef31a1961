"""Settings that take one value for all columns, a list of them, or a table by name or pattern."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator, TypeAdapter

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.names import matching, weakest_first
from simreal_deploy.common.schema import Number, Range

UNBOUNDED = (-np.inf, np.inf)


def _one_or_many(one: Any, depth: int) -> PlainValidator:
    """Picks the form by the value's shape, so that an error speaks of that form alone."""
    single = TypeAdapter(one)
    listed = TypeAdapter(list[one])
    table = TypeAdapter(dict[str, one])

    def validate(value: Any) -> Any:
        if isinstance(value, dict):
            return table.validate_python(value)
        inner = value
        levels = 0
        while isinstance(inner, list | tuple):
            inner = inner[0] if inner else None
            levels += 1
        return (listed if levels > depth else single).validate_python(value)

    return PlainValidator(validate)


Pair = tuple[float, float]
Numbers = Annotated[float | list[float] | dict[str, float], _one_or_many(Number, 0)]
Ranges = Annotated[Pair | list[Pair] | dict[str, Pair], _one_or_many(Range, 1)]


def spread(
    value: Numbers | Ranges | None, names: Sequence[str], default: Any, field: str
) -> Floats:
    """One row for each column. Unset columns get `default`: one value, or an array of them."""
    rows = np.array(default if isinstance(default, np.ndarray) else [default] * len(names), float)
    if isinstance(value, dict):
        for pattern in weakest_first(value, names):
            with located(field=field):
                rows[matching(pattern, names, "column")] = value[pattern]
    elif isinstance(value, list) and len(value) != len(names):
        problem = f"has {len(value)} values for {len(names)} columns; give one, or one for each"
        raise InputError(problem, field=field)
    elif value is not None:
        rows[:] = value
    return rows


def numbered(size: int) -> list[str]:
    return [str(column) for column in range(size)]
