"""The base of every family of keys, and the declarations that several of them share."""

import math
from typing import Any

from pydantic import ConfigDict, model_validator

from simreal_deploy.common import schema
from simreal_deploy.common.distribution import Distribution, span
from simreal_deploy.sim.quantity import Quantity


def signed(unit: str, bound: float = math.inf, **traits: Any) -> Quantity:
    return Quantity(unit, 0.0, -bound, bound, **traits)


def factor(**traits: Any) -> Quantity:
    return Quantity("", 1.0, 0.01, 100.0, **traits)


def noise(unit: str, high: float, signal: str, **traits: Any) -> Quantity:
    return Quantity(unit, high=high, random=True, noise_on=signal, **traits)


class Group(schema.Section):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def quantities(cls) -> dict[str, Quantity]:
        fields = cls.model_fields.items()
        return {
            name: m for name, field in fields for m in field.metadata if isinstance(m, Quantity)
        }

    @model_validator(mode="after")
    def _physical(self) -> "Group":
        for name, quantity in self.quantities().items():
            value = getattr(self, name)
            if value is None:
                continue
            for part in value if isinstance(value, list) else [value]:
                # Only the mean of a normal distribution has to fit, as its tails are clipped.
                if isinstance(part, Distribution) and part.normal:
                    low = high = part.normal[0]
                else:
                    low, high = span(part)
                if low < quantity.low or high > quantity.high:
                    worst = low if low < quantity.low else high
                    remedy = f"give a value from {quantity.bounds_text}"
                    raise ValueError(f"{name} is {worst:g}; {remedy}")
        return self
