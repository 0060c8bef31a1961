"""Puts stamps and wall times on the report's time axis."""

from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.stamps import NANOSECONDS, STAMP_BYTES
from simreal_deploy.recording.reading.storage import Records, Times, gather

_SAME_CLOCK = 10 * NANOSECONDS


class TimeAxis:
    """Maps times by a topic that each servo tick publishes. In lockstep, the two clocks diverge."""

    def __init__(self, topic: str | None) -> None:
        self._topic = topic
        self._parts: list[Times] = [np.zeros((3, 0), np.int64)]
        self._stamp = self.published = np.zeros(0, np.int64)
        """Each tick's wall time, ns."""
        self.time: Floats = np.zeros(0)
        """Each tick's place on the axis."""
        self._sequence = 0
        self.lost = 0
        """Ticks whose numbers the recording skips."""

    def take(self, records: Records) -> None:
        """Decoding whole messages a second time would slow the report by a third."""
        channels = [key for key, topic in records.topics.items() if topic.name == self._topic]
        rows = np.flatnonzero(
            np.isin(records.channel, channels) & (records.size >= STAMP_BYTES.stop)
        )
        if not len(rows):
            return
        raw = gather(records.data, records.start[rows], STAMP_BYTES.stop)[:, STAMP_BYTES].copy()
        stamps = raw.view("<i4").astype(np.int64) @ np.array([NANOSECONDS, 1])
        self._parts.append(np.array([stamps, records.publish_time[rows], records.log_time[rows]]))
        numbers = records.sequence[rows]
        steps = np.diff(numbers, prepend=self._sequence or numbers[0])
        self.lost += int((steps[steps > 1] - 1).sum())
        self._sequence = int(numbers[-1])

    def finish(self, origin: int, *, by_arrival: bool) -> None:
        rows = np.hstack(self._parts)
        self._parts = []
        self._stamp, self.published, logged = np.maximum.accumulate(rows, axis=1, out=rows)
        if len(logged):
            by_arrival |= abs(int(self._stamp[0]) - origin) > _SAME_CLOCK
            self.time = ((logged if by_arrival else self._stamp) - origin) / NANOSECONDS

    def at_stamp(self, stamps: Any) -> Floats:
        # Stamps that have been through a float are off by up to 128 ns.
        return self._next_tick(self._stamp, np.asarray(stamps).astype(np.int64) - 1000)

    def at_wall(self, times: Any) -> Floats:
        """A mode is published just before the tick that it begins with."""
        return self._next_tick(self.published, times)

    def _next_tick(self, known: Times, times: Any) -> Floats:
        if not len(known):
            return np.zeros(np.shape(times))
        found: Floats = self.time[np.searchsorted(known, times).clip(max=len(known) - 1)]
        return np.maximum(found, 0.0)
