"""Min-max decimation: reduces a signal of any length to a size for a page, and keeps spikes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Floats, Singles

MOST_POINTS = 8192
BEFORE = 5.0  # s before a mark from which every sample is kept
AFTER = 1.0  # s after it
MOST_WINDOWS = 20  # beyond this, the first half and the last half are kept


@dataclass(frozen=True, eq=False)
class Curves:
    """Columns on one time base. A point is one sample, or the range of several."""

    time: Floats
    low: Singles
    """(points, columns), like `high`."""
    high: Singles
    step: float = 0.0
    """The time that a point covers outside the windows, s. 0 if each sample is a point."""

    @classmethod
    def of(cls, time: Floats, values: NDArray[Any], marks: Iterable[float] = ()) -> "Curves":
        thinner = Thinner()
        order = np.argsort(time, kind="stable")
        thinner.add(time[order], values[order], marks)
        return thinner.finish()

    def peak(self, start: float = -np.inf, end: float = np.inf) -> Singles:
        """Each column's largest magnitude; 0 where it has no value."""
        rows = (self.time >= start) & (self.time <= end)
        sizes = np.fmax(-self.low[rows], self.high[rows])
        peaks: Singles = np.fmax.reduce(sizes, axis=0, initial=0.0)
        return peaks


@dataclass
class _Window:
    start: float
    """A sample at just this time is not in it."""
    end: float
    taken: float
    """The time up to which it has its samples."""
    parts: list[tuple[Floats, Singles]] = field(default_factory=list)


class Thinner:
    """Takes samples in order, in constant memory. Keeps all around each mark, and at the end."""

    def __init__(self) -> None:
        self._step = 0.0
        self._first = self._last = self._recent_time = np.zeros(0)
        self._low = self._high = self._recent = np.zeros((0, 1), np.float32)
        self._windows: list[_Window] = []

    def add(self, time: Floats, values: NDArray[Any], marks: Iterable[float] = ()) -> None:
        """`values` are (samples,) or (samples, columns). `marks` rise, and lie among them."""
        with np.errstate(over="ignore"):
            rows = (values[:, None] if values.ndim == 1 else values).astype(np.float32)
        rows[np.isinf(rows)] = np.nan
        if not len(self._first):
            self._low = self._high = self._recent = rows[:0]
        if len(time):
            self._keep(time, rows, marks)
            self._thin(time, rows)

    def finish(self) -> Curves:
        if not self._step:
            return Curves(self._first, self._low, self._high)
        self._keep(self._recent_time[:0], self._recent[:0], [self._recent_time[-1]], last=True)
        time = (self._first + self._last) / 2
        kept = np.ones(len(self._first), bool)
        parts = [part for window in self._windows for part in window.parts]
        for start, end in self._intervals():
            kept &= (self._first <= start) | (self._last > end)
            # A point that a window cuts stands beside it, not among its samples.
            cut = (time > start) & (time <= end)
            time[cut] = np.where(self._first <= start, self._first, self._last)[cut]
        time = np.concatenate([time[kept], *(times for times, _ in parts)])
        order = np.argsort(time, kind="stable")
        low, high = (
            np.concatenate([bound[kept], *(rows for _, rows in parts)])[order]
            for bound in (self._low, self._high)
        )
        return Curves(time[order], low, high, self._step)

    def _intervals(self) -> list[tuple[float, float]]:
        """The windows, with those that touch as one."""
        intervals: list[tuple[float, float]] = []
        for window in self._windows:
            touches = intervals and intervals[-1][1] >= window.start
            intervals.append((intervals.pop()[0] if touches else window.start, window.end))
        return intervals

    def _keep(
        self, time: Floats, rows: Singles, marks: Iterable[float], *, last: bool = False
    ) -> None:
        time = np.concatenate([self._recent_time, time])
        rows = np.vstack([self._recent, rows])
        for mark in marks:
            before = self._windows[-1].end if self._windows else -np.inf
            if len(self._windows) >= MOST_WINDOWS and not last:
                del self._windows[MOST_WINDOWS // 2]
            opening = max(mark - BEFORE, before)
            self._windows.append(_Window(opening, max(mark + AFTER, opening), opening))
        for window in self._windows:
            start, end = np.searchsorted(time, [window.taken, window.end], side="right")
            if start < end:
                window.parts.append((time[start:end].copy(), rows[start:end].copy()))
                window.taken = time[end - 1]
        start = np.searchsorted(time, time[-1] - BEFORE)
        self._recent_time = time[start:].copy()
        self._recent = rows[start:].copy()

    def _thin(self, time: Floats, rows: Singles) -> None:
        # The last point may be unfinished, and the others change only when the step does.
        old = max(len(self._first) - 1, 0)
        self._first, self._last = (np.concatenate([e, time]) for e in (self._first, self._last))
        self._low = np.vstack([self._low, rows])
        self._high = np.vstack([self._high, rows])
        span = self._last[-1] - self._first[0]
        if not self._step and len(self._first) <= MOST_POINTS:
            return
        if span >= MOST_POINTS * self._step:
            self._step = 2.0 ** np.ceil(np.log2(max(span, 1e-6) / MOST_POINTS))
            old = 0
        slots = np.floor(self._first[old:] / self._step)
        starts = np.flatnonzero(np.diff(slots, prepend=-np.inf))

        def merged(values: Any, pick: np.ufunc) -> Any:
            return np.concatenate([values[:old], pick.reduceat(values[old:], starts)])

        self._first = merged(self._first, np.fmin)
        self._last = merged(self._last, np.fmax)
        self._low = merged(self._low, np.fmin)
        self._high = merged(self._high, np.fmax)
