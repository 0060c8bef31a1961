"""A pseudo-terminal that stands in for a serial port."""

import contextlib
import os
import select
import tty


class PseudoTerminal:
    def __init__(self) -> None:
        # Their end stays open here too, or ours would fail whenever no driver has it open.
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        os.set_blocking(self._ours, False)
        self.path = os.ttyname(self._theirs)

    def fileno(self) -> int:
        return self._ours

    def read(self, timeout: float = 0.0) -> bytes:
        ready, _, _ = select.select([self._ours], [], [], timeout)
        return os.read(self._ours, 1 << 16) if ready else b""

    def write(self, data: bytes) -> None:
        """What nobody reads is lost, as on a wire."""
        with contextlib.suppress(BlockingIOError):
            os.write(self._ours, data)

    def close(self) -> None:
        os.close(self._ours)
        os.close(self._theirs)
