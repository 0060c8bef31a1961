"""Builds one input of the network from the signals."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats, Singles, cells
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.policy.columns import UNBOUNDED, numbered, spread
from simreal_deploy.policy.contract import History, ObservationSpec
from simreal_deploy.policy.signals import Signals
from simreal_deploy.policy.term import Term


class Column(NamedTuple):
    """What one value of an observation is."""

    term: int
    """The term's place in the list."""
    name: str
    age: int
    """Ticks."""


class Observation:
    """One input of the network: (size,), or (size, robots) for a batch.

        frame[k] = clip(scale * (signal[k] + offset))
        input[k] = clip((stack(frame[k - age] for each age) - mean) / std)

    Indices are computed at load time, so a tick is a gather, a few array operations and a copy.
    """

    def __init__(self, spec: ObservationSpec, signals: Signals) -> None:
        self.spec = spec
        self._signals = signals.values
        parts = []
        self.term_columns = []
        for place, term in enumerate(spec.terms):
            with located(field=f"terms[{place}]"):
                index, names, origin = term.columns(signals)
                parts.append((index, *_arithmetic(term, list(names), origin)))
            self.term_columns.append(list(names))
        self._index, offset, scale, bounds = map(np.concatenate, zip(*parts, strict=True))
        self._offset = signals.for_all(offset) if offset.any() else None
        self._scale = signals.for_all(scale) if (scale != 1).any() else None
        self.term_bounds: Floats = bounds
        """(values of a frame, 2): the terms' clips, after their scales."""
        self._bounds = (
            tuple(signals.for_all(bounds.T.copy())) if np.isfinite(bounds).any() else None
        )
        width = self._index.size

        self.columns, gather = self._stack()
        self.size = len(self.columns)
        depth = max(column.age for column in self.columns) + 1
        self._gather = np.array(gather) if gather != list(range(width)) else None
        self._past = np.zeros((depth * width, *signals.batch), np.float32)  # the newest frame first
        self._newest = self._past[:width]
        self._recent = cells(self._past[:-width])
        self._older = cells(self._past[width:])
        self._unfilled = True

        self.normal: tuple[Singles, Singles] | None = None
        """Mean and standard deviation."""
        if spec.mean is not None or spec.std is not None:
            mean = spread(spec.mean, numbered(self.size), 0.0, "mean").astype(np.float32)
            std = spread(spec.std, numbered(self.size), 1.0, "std").astype(np.float32)
            if (std <= 0).any():
                raise InputError("must be above zero; add training's epsilon", field="std")
            self.normal = mean, std
        self._normal = self.normal and [signals.for_all(each) for each in self.normal]
        self._clip = spec.clip and [
            signals.for_all(np.full(self.size, end, np.float32)) for end in spec.clip
        ]

    def _stack(self) -> tuple[list[Column], list[int]]:
        """The observation's columns, and where each is among the kept frames."""
        history = self.spec.history
        terms = self.spec.terms
        ages = [_ages(history, term) for term in terms]
        slots = [(place, slot) for place in range(len(terms)) for slot in range(len(ages[place]))]
        if history.layout == "per_frame":
            if len({len(each) for each in ages}) > 1:
                problem = "`per_frame` needs one length for all; remove `history` from the terms"
                raise InputError(problem, field="history.layout")
            slots.sort(key=lambda pair: pair[1])
        starts = np.cumsum([0, *map(len, self.term_columns)]).tolist()
        columns = []
        gather = []
        for place, slot in slots:
            age = ages[place][slot]
            for column, name in enumerate(self.term_columns[place]):
                columns.append(Column(place, name, age))
                gather.append(age * starts[-1] + starts[place] + column)
        return columns, gather

    def sizes(self) -> str:
        """Each term with its number of columns, for messages."""
        counts = np.bincount([column.term for column in self.columns])
        return " + ".join(f"{n} {t.term}" for t, n in zip(self.spec.terms, counts, strict=True))

    def reset(self) -> None:
        self._past[:] = 0.0
        self._unfilled = self.spec.history.fill == "first"

    def write(self, out: Singles) -> None:
        """Take this tick's frame, and write the observation."""
        frame = self._signals[self._index]
        if self._offset is not None:
            frame += self._offset
        if self._scale is not None:
            frame *= self._scale
        if self._bounds is not None:
            np.maximum(frame, self._bounds[0], out=frame)
            np.minimum(frame, self._bounds[1], out=frame)
        if self._gather is None:
            out[...] = frame
        else:
            if self._unfilled:
                self._past.reshape(-1, *frame.shape)[:] = frame
                self._unfilled = False
            self._older[:] = self._recent
            self._newest[...] = frame
            out[...] = self._past[self._gather]
        if self._normal is not None:
            out -= self._normal[0]
            out /= self._normal[1]
        if self._clip is not None:
            np.maximum(out, self._clip[0], out=out)
            np.minimum(out, self._clip[1], out=out)


def _ages(history: History, term: Term) -> list[int]:
    if term.history is None and history.ages:
        return [age + term.lag for age in history.ages]
    ages = list(range(term.lag, term.lag + (term.history or history.length)))
    return ages if history.order == "newest_first" else ages[::-1]


def _arithmetic(
    term: Term, names: list[str], origin: Floats | float
) -> tuple[Floats, Floats, Floats]:
    """Offset, scale and bounds, in the order of use: a clip before the scale becomes one after."""
    scale = spread(term.scale, names, 1.0, "scale")
    bounds = spread(term.clip, names, UNBOUNDED, "clip")
    if not term.clip_after_scale:
        bounds = np.sort(bounds * np.where(scale == 0, 1.0, scale)[:, None], axis=1)
        bounds[scale == 0] = UNBOUNDED
    return spread(term.offset, names, 0.0, "offset") - origin, scale, bounds
