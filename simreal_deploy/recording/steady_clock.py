"""Takes the steps out of wall-clock timestamps, such as NTP makes on a computer without an RTC."""

import collections
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

MIN_STEP = 10**6  # ns
MAX_EPOCHS = 8


@dataclass
class _Epoch:
    """The time between two steps. Its ends are in ns of the monotonic clock, and are generous."""

    offset: int
    """ns: wall less monotonic. Slewing changes both clocks alike, so only a step changes it."""
    start: float
    end: float = math.inf


class SteadyClock:
    """Counts on from the wall time of its making, as the servo process's stamps do."""

    def __init__(
        self,
        wall: Callable[[], int] = time.time_ns,
        monotonic: Callable[[], int] = time.monotonic_ns,
    ) -> None:
        self._wall = wall
        self._monotonic = monotonic
        self._checked = monotonic()
        # Of several readings, the largest is the one that was interrupted least.
        self.origin = max(wall() - monotonic() for _ in range(3))
        """ns by which steady time is ahead of the monotonic clock."""
        self._epochs = collections.deque([_Epoch(self.origin, -math.inf)], MAX_EPOCHS)

    def convert(self, timestamp: int) -> int:
        """ns of steady time for a past moment, given in ns of the wall clock as it then stood.

        Another host's clock has not stepped with ours, so its timestamp may fit no epoch. It is
        then taken to be as recent as any epoch allows.
        """
        now = self._look_for_step()
        for epoch in reversed(self._epochs):
            if epoch.start <= timestamp - epoch.offset <= min(epoch.end, now + MIN_STEP):
                return timestamp - epoch.offset + self.origin
        moments = (timestamp - epoch.offset for epoch in self._epochs)
        return min(moments, key=lambda moment: abs(now - moment)) + self.origin

    def _look_for_step(self) -> int:
        """Gives the monotonic time."""
        before = self._monotonic()
        wall = self._wall()
        now = self._monotonic()
        last = self._epochs[-1]
        # The thread may lose the CPU between the readings, so the offset is known within bounds.
        if wall - now - MIN_STEP < last.offset < wall - before + MIN_STEP:
            self._checked = before
        elif now - before > MIN_STEP:
            return self._look_for_step()
        else:
            last.end = now
            self._epochs.append(_Epoch(wall - now, self._checked))
        return now
