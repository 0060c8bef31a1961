"""Stands between the nodes and a terminal, so that none of them ever waits for it."""

import contextlib
import fcntl
import os

from simreal_deploy.common.streams import PIPE_SIZE
from simreal_deploy.ros.console.writer import printable

MAX_LINE = 1 << 14


class Relay:
    def __init__(self) -> None:
        # Should we freeze, and the pipe fill, a node loses its line instead of its deadline.
        self._ours, self.theirs = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        with contextlib.suppress(OSError):
            fcntl.fcntl(self._ours, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
        self._rest = b""

    def lines(self, *, last: bool = False) -> list[str]:
        """Those that are complete, as plain text. Only a few at a time: the keys must not wait."""
        with contextlib.suppress(BlockingIOError):
            self._rest += os.read(self._ours, PIPE_SIZE if last else MAX_LINE)
        *lines, self._rest = self._rest.split(b"\n")
        if self._rest and (last or len(self._rest) > MAX_LINE):
            lines = [*lines, self._rest]
            self._rest = b""
        return [printable(line.decode(errors="replace").rstrip()) for line in lines]

    def close(self) -> None:
        os.close(self._ours)
        os.close(self.theirs)
