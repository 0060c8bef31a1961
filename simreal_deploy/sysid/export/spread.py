"""A world's value, in the forms that trainers can draw."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from simreal_deploy.common.distribution import Distribution
from simreal_deploy.sim.world import Entry

Kind = Literal["uniform", "log_uniform", "gaussian"]
SAFE_SIGMAS = 5.0  # trainers cut no tails, and thousands of robots each draw dozens of values
_HALF_WIDTH = math.sqrt(3.0)  # of a uniform distribution, in standard deviations


class Spread(NamedTuple):
    kind: Kind
    first: float
    second: float
    """Low and high, but for `gaussian` the mean and the standard deviation."""
    reshaped: frozenset[str] = frozenset()
    """The world's keys whose distributions it only resembles."""
    keys: frozenset[str] = frozenset()
    """The world's keys that it draws."""

    @classmethod
    def at(cls, value: float) -> "Spread":
        return cls("uniform", value, value)

    @classmethod
    def of(cls, entry: Entry) -> "Spread":
        value = entry.value
        keys = frozenset([entry.key])
        quantity = entry.quantity
        if not isinstance(value, Distribution):
            return cls.at(value)
        low, high = value.span
        if low == high:
            return cls.at(low)
        if not value.normal:
            kind: Kind = "log_uniform" if value.log_uniform else "uniform"
            return cls(kind, low, high, keys if value.choice else frozenset(), keys)
        mean, deviation = value.normal
        found = cls("gaussian", mean, deviation, keys=keys)
        if min(mean - quantity.low, quantity.high - mean) >= SAFE_SIGMAS * deviation:
            return found
        low, high = found.ends
        return cls("uniform", max(low, quantity.low), min(high, quantity.high), keys, keys)

    @property
    def fixed(self) -> bool:
        return self.ends[0] == self.ends[1]

    @property
    def centre(self) -> float:
        if self.kind == "log_uniform":
            return math.sqrt(self.first * self.second)
        return self.first if self.kind == "gaussian" else (self.first + self.second) / 2

    @property
    def ends(self) -> tuple[float, float]:
        """For `gaussian`, those of the uniform distribution with its mean and deviation."""
        if self.kind != "gaussian":
            return self.first, self.second
        return self.first - _HALF_WIDTH * self.second, self.first + _HALF_WIDTH * self.second

    def to(self, kind: Kind) -> "Spread":
        """A number can take any kind; a distribution can only become `uniform`."""
        if kind == self.kind:
            return self
        if self.fixed:
            return Spread(kind, self.centre, 0.0 if kind == "gaussian" else self.centre)
        return Spread("uniform", *self.ends, self.keys, self.keys)

    def scaled(self, factor: float) -> "Spread":
        """By a factor above zero."""
        return self._replace(first=self.first * factor, second=self.second * factor)


def alike(spreads: Sequence[Spread], allowed: Sequence[Kind]) -> list[Spread]:
    """All of one kind, for a term that takes one `distribution` for several values."""
    kinds = {each.kind for each in spreads if not each.fixed}
    kind = kinds.pop() if len(kinds) == 1 and kinds <= set(allowed) else "uniform"
    if kind == "log_uniform" and min(each.first for each in spreads) <= 0:
        kind = "uniform"
    return [each.to(kind) for each in spreads]


def through(law: Callable[..., float], *inputs: Spread) -> Spread:
    """Propagate distributions through a function f that is monotonic in each input.

    Gaussians give a gaussian, to first order: variance = sum_i (df/dx_i)^2 variance_i. Any other
    mixture keeps its lowest and highest value, which lie at corners of the inputs' box.
    """
    centres = [each.centre for each in inputs]
    middle = law(*centres)
    drawn = [at for at, each in enumerate(inputs) if not each.fixed]
    corners = [law(*corner) for corner in itertools.product(*(set(each.ends) for each in inputs))]
    low, high = min(corners), max(corners)
    if low == high:
        return Spread.at(middle)
    keys = frozenset().union(*(each.keys for each in inputs))
    kinds = {inputs[at].kind for at in drawn}
    kind: Kind = "uniform"
    if kinds == {"log_uniform"} and low > 0 and math.isclose(middle, math.sqrt(low * high)):
        kind = "log_uniform"
    found = Spread(kind, low, high)
    exact = len(drawn) == 1 and math.isclose(middle, found.centre, abs_tol=1e-9 * (high - low))
    if kinds == {"gaussian"}:
        swings = [
            np.diff([law(*centres[:at], end, *centres[at + 1 :]) for end in inputs[at].ends])
            for at in drawn
        ]
        found = Spread("gaussian", middle, float(np.linalg.norm(swings)) / (2 * _HALF_WIDTH))
    reshaped = frozenset().union(*(each.reshaped for each in inputs)) if exact else keys
    return found._replace(reshaped=reshaped, keys=keys)


def product(*inputs: Spread) -> Spread:
    return through(lambda *values: math.prod(values), *inputs)
