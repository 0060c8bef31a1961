"""The robot's states as they arrive, less the damaged ones."""

import time

from simreal_deploy.drivers.unitree.bus import POLL, STATE, DdsBus
from simreal_deploy.drivers.unitree.codec import Codec, Message, crc


class StateStream:
    """A CRC of zero means that the sender computes none, unless it has been seen to."""

    def __init__(self, bus: DdsBus, codec: Codec, *, check_crc: bool) -> None:
        self._reader = bus.reader(STATE)
        self._codec = codec
        self._check_crc = check_crc
        self.newest: Message | None = None
        self.unread = False
        """Set by each new state, for the user of `newest` to clear."""
        self.sealed = False
        """A state has come with a correct CRC."""
        self.damaged = 0

    def poll(self) -> Message | None:
        """The newest good state, however old."""
        for sample in self._reader.take():
            message = self._codec.decode(sample.packet)
            if message is not None and self._intact(message):
                self.newest = message
                self.unread = True
            else:
                self.damaged += 1
        return self.newest

    def await_first(self, timeout: float) -> Message | None:
        deadline = time.monotonic() + timeout
        while self.poll() is None and time.monotonic() < deadline:
            time.sleep(POLL)
        return self.newest

    def _intact(self, message: Message) -> bool:
        if not self._check_crc:
            return True
        stated = int(message["crc"])
        if stated == crc(message):
            self.sealed = True
            return True
        return stated == 0 and not self.sealed
