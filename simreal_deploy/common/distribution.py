"""A value of a world: a number, a distribution, or for a vector a list of those."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, TypeAdapter, model_validator

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.schema import NotNegative, Number, Positive, Section

SIGMAS = 3.0  # where a normal distribution is cut


class Distribution(Section):
    uniform: tuple[Number, Number] | None = None
    log_uniform: tuple[Positive, Positive] | None = None
    normal: tuple[Number, NotNegative] | None = None
    """Mean and standard deviation."""
    choice: list[Number] | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _one_kind(self) -> "Distribution":
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError(f"give one of {', '.join(type(self).model_fields)}")
        low, high = self.span
        if low > high:
            raise ValueError(f"expected [low, high], got {[low, high]}; put the lower one first")
        return self

    @property
    def span(self) -> tuple[float, float]:
        if self.normal:
            mean, deviation = self.normal
            return mean - SIGMAS * deviation, mean + SIGMAS * deviation
        if self.choice:
            return min(self.choice), max(self.choice)
        return self.uniform or self.log_uniform or (0.0, 0.0)

    @property
    def centre(self) -> float:
        if self.choice:
            return sorted(self.choice)[len(self.choice) // 2]
        low, high = self.span
        return math.sqrt(low * high) if self.log_uniform else (low + high) / 2

    @property
    def deviation(self) -> float:
        """The standard deviation. A log-uniform distribution counts as a uniform one."""
        if self.normal:
            return self.normal[1]
        if self.choice:
            return float(np.std(self.choice))
        low, high = self.span
        return (high - low) / math.sqrt(12)

    def draw(self, random: np.random.Generator, count: int) -> Floats:
        low, high = self.span
        if self.normal:
            return np.clip(random.normal(*self.normal, count), low, high)
        if self.choice:
            return np.array(random.choice(self.choice, count), dtype=float)
        if self.log_uniform:
            return np.exp(random.uniform(math.log(low), math.log(high), count))
        return random.uniform(low, high, count)


Scalar = float | Distribution
_NUMBER: TypeAdapter[float] = TypeAdapter(Number)


def _scalar(value: Any) -> Scalar:
    if isinstance(value, dict | Distribution):
        return Distribution.model_validate(value)
    if isinstance(value, list | tuple):
        raise ValueError("expected a number; for a range, write {uniform: [low, high]}")
    return _NUMBER.validate_python(value)


def _vector(value: Any) -> list[Scalar]:
    parts = value if isinstance(value, list | tuple) else [value] * 3
    if len(parts) != 3:
        raise ValueError("expected one value for all axes, or three; a range is {uniform: [a, b]}")
    return [_scalar(part) for part in parts]


# Left to itself, pydantic dumps such a value twice, and warns that a dict is no distribution.
_AS_IT_IS = PlainSerializer(lambda value: value, return_type=Any)
Value = Annotated[Scalar, PlainValidator(_scalar), _AS_IT_IS]
Vector = Annotated[list[Scalar], PlainValidator(_vector), _AS_IT_IS]


def span(value: Scalar) -> tuple[float, float]:
    """The lowest and highest that can be drawn."""
    return value.span if isinstance(value, Distribution) else (value, value)
