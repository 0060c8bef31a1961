"""Cuts a log into windows as it streams by, and keeps a bounded sample of them."""

from collections import deque
from dataclasses import replace

import numpy as np

from simreal_deploy.analysis.diagnosis import watch
from simreal_deploy.analysis.diagnosis.trouble import Trouble
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.common.arrays import Floats
from simreal_deploy.recording.reading.table import Log
from simreal_deploy.safety.modes import Mode

SPAN = 6.0  # s: a dozen strides. A stretch's last window takes up to half as much again
MOST_SPREAD = 8
MOST_ENDS = 3
FEWEST_ROWS = 10
_UNUSED = ("base_pos", "base_lin_vel", "mode", "segment")


class Sample:
    """Windows spread evenly over the run, and the last ones before it stopped."""

    def __init__(self, max_torque: Floats, max_temperature: Floats) -> None:
        self._max_torque = max_torque
        self._max_temperature = max_temperature
        self._pending: Log | None = None
        self._segment = 0
        self._spread: list[Window] = []
        self._ends: deque[Window] = deque(maxlen=MOST_ENDS)
        self._count = 0
        self._stride = 1
        self._share = 1.0
        self.seconds = 0.0
        """Of running, whether kept or not."""
        self.seen: dict[tuple[str, str | None], Trouble] = {}
        """The first of each kind and joint that the checks of every window found."""

    @property
    def windows(self) -> list[Window]:
        kept = {window.start: window for window in (*self._spread, *self._ends)}
        return [kept[start] for start in sorted(kept)]

    def add(self, log: Log, time: Floats, share: float) -> None:
        """`time` takes the place of the log's. `share` of the torque limits was allowed."""
        self._share = share
        columns = log.columns
        running = columns["mode"] == Mode.RUN.value if "mode" in columns else np.True_
        stretch = np.where(running, columns.get("segment", np.zeros(len(log), int)), np.nan)
        used = {name: values for name, values in columns.items() if name not in _UNUSED}
        log = replace(log, time=time, columns=used)
        cuts = np.flatnonzero(np.diff(np.nan_to_num(stretch, nan=0.5))) + 1
        for start, end in zip([0, *cuts], [*cuts, len(log)], strict=True):
            if stretch[start] != self._segment:
                self.finish()
            if not np.isnan(stretch[start]):
                self._segment = int(stretch[start])
                self._extend(log.rows(slice(start, end)))

    def finish(self) -> None:
        if self._pending:
            self._take(Window(self._pending, last=True))
        self._pending = None

    def _extend(self, log: Log) -> None:
        log = Log.join([self._pending, log]) if self._pending else log
        while log.time[-1] - log.time[0] > 1.5 * SPAN:
            cut = int(np.searchsorted(log.time, log.time[0] + SPAN))
            self._take(Window(log.rows(slice(cut))))
            log = log.rows(slice(cut, None))
        self._pending = log

    def _take(self, window: Window) -> None:
        if len(window.log) < FEWEST_ROWS:
            return
        self.seconds += window.duration
        for trouble in (
            *watch.frozen(window),
            *watch.heat(window, self._max_temperature),
            *watch.saturation(window, self._share * self._max_torque),
            *watch.oscillation(window),
        ):
            self.seen.setdefault((trouble.kind, trouble.joint), trouble)
        due = self._count % self._stride == 0
        self._count = self._count + 1
        if due or window.last:  # a copy, as a view would keep the whole piece alive
            window = Window(window.log.rows(np.arange(len(window.log))), window.last)
        if window.last:
            self._ends.append(window)
        if due:
            self._spread.append(window)
            if len(self._spread) > MOST_SPREAD:
                self._spread = self._spread[::2]
                self._stride = 2 * self._stride
