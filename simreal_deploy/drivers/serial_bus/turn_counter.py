"""Keeps a joint's position whole when its servo forgets how many turns it has made."""

import numpy as np

from simreal_deploy.drivers.serial_bus.family import TURN


class TurnCounter:
    """A servo that counts many turns folds its reading into one at each power-up and reboot.

        position = reading - turns * TURN

    `turns` is chosen at the first reading, and again when a reading jumps by over half a turn. It
    puts the position within the joint's travel, and as near as that allows to the last position.
    """

    def __init__(self, low: float, high: float) -> None:
        """The ends of the joint's travel, in counts. They may be infinite."""
        self._low = low
        self._high = high
        self._last: int | None = None
        self._turns = 0

    @property
    def ambiguous(self) -> bool:
        """The travel has places that are a whole turn apart."""
        return self._high - self._low >= TURN

    def surplus(self, reading: int) -> int:
        """Counts, in whole turns, by which this newest reading is ahead of the position."""
        if self._last is None:
            self.settle(reading, near=reading)
        elif abs(reading - self._last) > TURN // 2:
            self.settle(reading, near=self._last - self._turns * TURN)
        self._last = reading
        return self._turns * TURN

    def settle(self, reading: int, near: float) -> None:
        """Choose `turns` for a joint that is thought to be at `near`."""
        turns = round((reading - near) / TURN)
        fewest = np.ceil((reading - self._high) / TURN)
        most = np.floor((reading - self._low) / TURN)
        self._turns = int(min(max(turns, fewest), most)) if fewest <= most else turns
        self._last = reading
