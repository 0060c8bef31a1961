"""Decides when the policy is asked, and which of its answers count."""

import collections
import math
import time

from simreal_deploy.safety.guard import COAST_PERIODS
from simreal_deploy.servo.latencies import Latencies

MAX_RECENT = 1000  # states, from which the old ones are forgotten


class Exchange:
    def __init__(self, servo_period: float) -> None:
        self._servo_period = servo_period
        self._period = self._due = 0.0
        self._starts = 0
        self._recent: dict[int, float] = {}
        self._accepted = -math.inf
        self.episode = 0
        self.unanswered: int | None = None
        """The stamp of the last question, until it has its answer."""
        self.answers = self.refused = 0
        self.worst_latency = 0.0
        """s from a state to the tick that applied its answer."""
        self.latencies = Latencies()
        """Of the time from reading a state to writing its answer."""
        self._sent: collections.deque[tuple[int, float]] = collections.deque(maxlen=COAST_PERIODS)
        """Each recent question's stamp, and when its state was read."""
        self._unwritten: float | None = None

    def begin(self, period: float, *, running: bool) -> None:
        """Ask at the next tick. Answers to earlier states no longer count."""
        self._period = period
        self._due = -math.inf
        self._starts += running
        self.episode = self._starts if running else 0
        self._recent.clear()
        self._accepted = -math.inf
        self.unanswered = None

    def tick(self, now: float, stamp: int, read: float) -> bool:
        """Note a state, read at that time of the monotonic clock. Tells if the policy is due."""
        self._recent[stamp] = now
        if now < self._due - self._servo_period / 2:
            return False
        if len(self._recent) > MAX_RECENT:
            self._recent = {key: at for key, at in self._recent.items() if self._is_recent(at, now)}
        on_schedule = now - self._due < self._period
        self._due = (self._due if on_schedule else now) + self._period
        self.unanswered = stamp
        self._sent.append((stamp, read))
        return True

    def _is_recent(self, seen: float, now: float) -> bool:
        return now - seen <= COAST_PERIODS * self._period

    def accept(self, stamp: int, now: float) -> bool:
        """Only an answer to one of our recent states, newer than the last one taken, counts."""
        seen = self._recent.get(stamp, -math.inf)
        if stamp <= self._accepted or not self._is_recent(seen, now):
            self.refused += 1
            return False
        self.worst_latency = max(self.worst_latency, now - seen)
        self._accepted = stamp
        if self.unanswered is not None and stamp >= self.unanswered:
            self.unanswered = None
        self.answers += 1
        self._unwritten = dict(self._sent).get(stamp)
        return True

    def written(self, *, between_ticks: bool = False) -> None:
        """The last answer that counted has gone to the motors."""
        if self._unwritten is not None and self.episode:
            self.latencies.add(latency := time.monotonic() - self._unwritten)
            self.worst_latency = max(self.worst_latency, latency * between_ticks)
        self._unwritten = None
