"""Cuts a log into windows as it streams by, and keeps a bounded sample of them."""

from collections import deque
from dataclasses import replace

import numpy as np

from simreal_deploy.analysis.diagnosis import signal_checks
from simreal_deploy.analysis.diagnosis.anomalies import Anomaly
from simreal_deploy.analysis.diagnosis.oscillation import Swing, find_swings
from simreal_deploy.analysis.diagnosis.window import Window
from simreal_deploy.common.arrays import Floats
from simreal_deploy.recording.reading.table import Log
from simreal_deploy.recording.segments import split_at_gaps
from simreal_deploy.safety.modes import Mode

WINDOW_DURATION = 6.0  # s: a dozen strides. A segment's last window is up to half as long again
MAX_SPACED_WINDOWS = 8
MAX_FINAL_WINDOWS = 3
MIN_ROWS = 10
_UNUSED = ("base_pos", "base_lin_vel", "mode", "segment")


class WindowSampler:
    """Runs the cheap checks on every window, and keeps a few windows for the costly checks.

    Those are spaced evenly over the run, or are the last before a stop.
    """

    def __init__(self, max_torque: Floats, max_temperature: Floats) -> None:
        self._max_torque = max_torque
        self._max_temperature = max_temperature
        self._pending: Log | None = None
        self._segment = 0
        self._spaced: list[Window] = []
        self._final: deque[Window] = deque(maxlen=MAX_FINAL_WINDOWS)
        self._count = 0
        self._stride = 1
        self._torque_fraction = 1.0
        self.seconds = 0.0
        """The duration of all windows, kept or not."""
        self.anomalies: dict[tuple[str, str | None], Anomaly] = {}
        """The first that the cheap checks found, for each kind and joint."""
        self.swings: dict[str, Swing] = {}
        """Each joint's largest."""

    @property
    def windows(self) -> list[Window]:
        kept = {window.start: window for window in (*self._spaced, *self._final)}
        return [kept[start] for start in sorted(kept)]

    def add(self, log: Log, time: Floats, torque_fraction: float) -> None:
        """`time` replaces the log's own. `torque_fraction` of the torque limits was allowed."""
        self._torque_fraction = torque_fraction
        columns = log.columns
        running = np.ones(len(log), bool)
        if "mode" in columns:
            running = columns["mode"] == Mode.RUN.value
        segments = columns.get("segment", np.zeros(len(log), int))
        used = {name: values for name, values in columns.items() if name not in _UNUSED}
        log = replace(log, time=time, columns=used)
        # The reader has marked the gaps. A shorter pause is a stall, which a check has to see.
        for rows in split_at_gaps(time, running, labels=segments, max_gap=np.inf):
            if rows.start > 0 or segments[0] != self._segment:
                self.finish()
            self._segment = int(segments[rows.start])
            self._extend(log.rows(rows))
        if not running[-1]:
            self.finish()

    def finish(self) -> None:
        """Ends the current segment."""
        if self._pending:
            self._take(Window(self._pending, last=True))
        self._pending = None

    def _extend(self, log: Log) -> None:
        log = Log.join([self._pending, log]) if self._pending else log
        while log.time[-1] - log.time[0] > 1.5 * WINDOW_DURATION:
            cut = int(np.searchsorted(log.time, log.time[0] + WINDOW_DURATION))
            self._take(Window(log.rows(slice(cut))))
            log = log.rows(slice(cut, None))
        self._pending = log

    def _take(self, window: Window) -> None:
        if len(window.log) < MIN_ROWS:
            return
        self.seconds += window.duration
        limp = list(signal_checks.check_response(window))
        for anomaly in (
            *limp,
            # The encoder of a limp joint repeats too, whatever its target does.
            *signal_checks.check_frozen(window.until(limp[0].time) if limp else window),
            *signal_checks.check_heat(window, self._max_temperature),
            *signal_checks.check_saturation(window, self._torque_fraction * self._max_torque),
        ):
            self.anomalies.setdefault((anomaly.kind, anomaly.joint), anomaly)
        for swing in find_swings(window):
            if swing.joint not in self.swings or swing.size > self.swings[swing.joint].size:
                self.swings[swing.joint] = swing
        due = self._count % self._stride == 0
        self._count += 1
        if due or window.last:  # a copy, as a view would keep the whole piece alive
            window = Window(window.log.rows(np.arange(len(window.log))), window.last)
        if window.last:
            self._final.append(window)
        if due:
            self._spaced.append(window)
            if len(self._spaced) > MAX_SPACED_WINDOWS:
                self._spaced = self._spaced[::2]
                self._stride *= 2
