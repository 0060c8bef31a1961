"""The servo loop's clock."""

import time

# A simulator that is later than this does not catch up, lest it outrun the policy.
MAX_CATCH_UP = 0.02  # s


class Pacer:
    """Ticks at absolute deadlines. A simulator's time is its ticks, a real robot's the wall's."""

    def __init__(self, period: float, *, simulated: bool, lockstep: bool = False) -> None:
        self._period = period
        self._simulated = simulated
        self._lockstep = lockstep
        self.restart()
        self.now = 0.0
        """s since the loop began."""
        self.ticks = 0
        self.missed = 0
        """Ticks that began more than a period late."""
        self.worst_lateness = 0.0

    def restart(self) -> None:
        """Before the first tick: it is due now."""
        self.start = self._deadline = time.monotonic()
        # Read once: a stamp must never go back when the system's clock is set.
        self._epoch = 0 if self._lockstep else time.time_ns()

    @property
    def stamp(self) -> int:
        """ns of ROS time."""
        return self._epoch + round(self.now * 1e9)

    @property
    def slack(self) -> float:
        """s until the next tick is due."""
        return self._deadline + self._period - time.monotonic()

    def advance(self, *, wait: bool = True) -> None:
        """Go on to the next tick."""
        self._deadline += self._period
        if wait and (left := self._deadline - time.monotonic()) > 0:
            time.sleep(left)
        woke = time.monotonic()
        late = woke - self._deadline
        if wait and late > self._period:
            self.missed += 1
        if wait and late > self.worst_lateness:
            self.worst_lateness = late
        if not wait or late > (MAX_CATCH_UP if self._simulated else self._period):
            self._deadline = woke
        self.ticks += 1
        self.now = self.ticks * self._period if self._simulated else woke - self.start
