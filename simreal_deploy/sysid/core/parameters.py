"""The values of a world that a fit may change, and the worlds that they make."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.distribution import Distribution, Scalar
from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.common.names import matching
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.world import KEYS, Entry, World, is_vector
from simreal_deploy.sysid.core.bounds import search_range

_WORD = re.compile(
    r"(?:(?P<group>[a-z]+)(?:\[(?P<pattern>.+)\])?\.)??(?P<name>[a-z_]+)(?:\.(?P<axis>[xyz]))?"
    r"(?P<shared>:shared)?(?:=(?P<low>[^:]+):(?P<high>[^:]+))?"
)


class Parameter(NamedTuple):
    entry: Entry
    """Its value is the nominal one, from which a search starts."""
    low: float
    high: float

    @property
    def label(self) -> str:
        return self.entry.label


class Space:
    """The box of parameters that a fit searches. `base` holds whatever is not fitted.

    `low`, `high` and `nominal` are (parameters,), each in its key's unit.
    """

    def __init__(self, parameters: Iterable[Parameter], base: World | None = None) -> None:
        self.parameters = list({each.label: each for each in parameters}.values())
        self.base = base or World()
        self.labels = [each.label for each in self.parameters]
        self.low, self.high = np.reshape([each[1:] for each in self.parameters], (-1, 2)).T
        nominal = np.array([each.entry.value for each in self.parameters], dtype=float)
        self.nominal: Floats = np.clip(nominal, self.low, self.high)

    def __len__(self) -> int:
        return len(self.parameters)

    def to_unit(self, values: Floats) -> Floats:
        """(..., parameters) as fractions of their ranges: u = (value - low) / (high - low)."""
        return np.asarray((values - self.low) / (self.high - self.low))

    def from_unit(self, fractions: Floats) -> Floats:
        return np.asarray(self.low + fractions * (self.high - self.low))

    def world(self, values: Iterable[Scalar]) -> World:
        pairs = zip(self.parameters, values, strict=True)
        entries = [*self.base.entries(), *(p.entry._replace(value=v) for p, v in pairs)]
        return self.base.with_entries(entries)

    def widest(self) -> World:
        """A world for a plant that can take any of the values; `pin` then gives them."""
        ranges = (Distribution(uniform=pair) for pair in zip(self.low, self.high, strict=True))
        return Space(self.parameters, deterministic(self.base)).world(ranges)

    def pin(self, draw: Draw, values: Floats) -> None:
        """`values` is (simulations, parameters). They hold from the plant's next `begin`."""
        draw.pinned = dict(zip(self.labels, values.T, strict=True))


def select(robot: Robot, words: Sequence[str], base: World | None = None) -> Space:
    """The parameters that `--fit` words name. Each joint, body and axis has its own, unless shared.

    Examples are `command_delay`, `joints.friction`, `joints[.*calf].strength:shared` and
    `bodies[base].com_offset.x=-0.1:0.1`.
    """
    base = base or World()
    draw = Draw(deterministic(base), robot, 1)
    draw.redraw(np.zeros(1, np.intp), [0])
    with located(field="--fit"):
        return Space([each for word in words for each in _parameters(robot, draw, word)], base)


def key_of(word: str) -> str:
    """The world's key in a `--fit` word, such as `joints.friction`."""
    with located(field="--fit"):
        return _parsed(word)[1]


def _parsed(word: str) -> tuple[re.Match[str], str]:
    parts = _WORD.fullmatch(word.strip())
    if not parts:
        raise InputError(f"{word!r} is not like joints[PATTERN].friction=LOW:HIGH; write it so")
    group = parts["group"] or ""
    name = parts["name"]
    key = f"{group}.{name}".lstrip(".")
    if key not in KEYS:
        raise InputError(unknown("parameter", key, KEYS))
    if reason := KEYS[key].not_fitted_because:
        raise InputError(f"{key} cannot be fitted, as {reason}; state it in a --world")
    return parts, key


def _parameters(robot: Robot, draw: Draw, word: str) -> Iterable[Parameter]:
    parts, key = _parsed(word)
    group = parts["group"] or ""
    name = parts["name"]
    if (parts["axis"] and not is_vector(key)) or (parts["pattern"] and group not in draw.names):
        raise InputError(f"{key} has no such parts as in {word!r}; write {key}")
    quantity = KEYS[key]
    axes = ["xyz".index(axis) for axis in parts["axis"] or "xyz"] if is_vector(key) else [None]
    for pattern, places in _targets(draw, group, parts["pattern"], shared=bool(parts["shared"])):
        for axis in axes:
            stated = draw[key][0] if axis is None else draw[key][0][..., axis]
            values = np.atleast_1d(stated)[places]
            nominal, low, high = search_range(robot, key, places, values)
            if parts["low"]:
                low, high = _stated_range(word, parts["low"], parts["high"])
            low, high = max(low, quantity.low), min(high, quantity.high)
            if not -math.inf < low < high < math.inf:
                limits = f"from {quantity.low:g} to {quantity.high:g}"
                raise InputError(f"{key} needs a range to search, {limits}; write {key}=LOW:HIGH")
            yield Parameter(Entry(group, pattern, name, axis, nominal, quantity), low, high)


def places_of(draw: Draw, entry: Entry) -> list[int]:
    """The joints or bodies that an entry covers, and [0] for an entry of any other group."""
    return _targets(draw, entry.group, entry.pattern, shared=True)[0][1]


def _targets(
    draw: Draw, group: str, pattern: str | None, *, shared: bool
) -> list[tuple[str | None, list[int]]]:
    """Without a pattern: every joint, or the root body."""
    if group not in draw.names:
        return [(None, [0])]
    names = draw.names[group]
    if group == "bodies" and (pattern is None or (pattern == "base" and "base" not in names)):
        return [(names[0] or "base", [0])]
    places = matching(pattern or ".*", names, "body" if group == "bodies" else "joint")
    if shared:
        return [(pattern or ".*", places)]
    return [(names[place], [place]) for place in places if names[place]]


def _stated_range(word: str, *ends: str) -> tuple[float, float]:
    try:
        return float(ends[0]), float(ends[1])
    except ValueError:
        raise InputError(f"{word!r} needs two numbers after its =, as in =0:1.5") from None
