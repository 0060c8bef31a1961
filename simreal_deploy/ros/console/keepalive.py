"""Whether anybody can still be at the terminal.

A connection that drops without a word sends no hang-up for minutes, while the keys' velocity would
hold. So the terminal is asked for its status, which it answers by itself.
"""

import math

ASK_PERIOD = 0.25  # s
KEEPALIVE_TIMEOUT = 1.5  # s


class Keepalive:
    def __init__(self) -> None:
        self._asked = -math.inf
        self._waiting = False
        self._answers = False

    def asks(self, now: float, *, moving: bool) -> bool:
        """Whether to ask now: once to learn if it answers at all, and then while it matters."""
        due = moving and not self._waiting and now - self._asked > ASK_PERIOD
        if due or math.isinf(self._asked):
            self._asked = now
            self._waiting = True
            return True
        return False

    def answer(self) -> None:
        self._waiting = False
        self._answers = True

    def hear_key(self, now: float) -> None:
        """Somebody is there, so an answer that is overdue has been lost."""
        self._waiting &= not self.lost(now)

    def expects(self, now: float) -> bool:
        """An answer may be on its way, which the shell should not get."""
        return self._waiting and now - self._asked < (
            KEEPALIVE_TIMEOUT if self._answers else ASK_PERIOD
        )

    def lost(self, now: float) -> bool:
        return self._answers and self._waiting and now - self._asked > KEEPALIVE_TIMEOUT
