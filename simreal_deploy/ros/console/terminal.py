"""The terminal itself: its modes, its input, and a block of lines kept below the log."""

import contextlib
import os
import select
import signal
import sys
import termios
import time
from typing import Any

from simreal_deploy.common.signals import JOB_SIGNALS
from simreal_deploy.ros.console.writer import BackgroundWriter

ASK_STATUS = "\x1b[5n"
_ENTER = "\x1b[?25l\x1b[?2004h"  # no cursor, and pasted text is marked
_CURSOR = "\x1b[?25h"
_LEAVE = _CURSOR + "\x1b[?2004l"
_CLEAR = "\r\x1b[J"
_NO_WRAP = "\x1b[?7l"
_WRAP = "\x1b[?7h"
_IFLAG = 0
_LFLAG = 3
_CC = 6


def is_interactive() -> bool:
    return (
        os.isatty(0) and os.isatty(1) and os.environ.get("TERM", "") not in ("", "dumb", "unknown")
    )


class Terminal:
    """Held only while we are its foreground job; in the background, lines are all that we write.

    The cursor rests at the top of the block, so it is found again however a resize has wrapped it.
    """

    def __init__(self, writer: BackgroundWriter) -> None:
        self._writer = writer
        self._input = sys.stdin.fileno()
        self._found: list[Any] | None = None
        self._ours: list[Any] | None = None
        self._shown = ""
        self.gone = False
        """It hung up while we held it."""
        # A stopped process has no stop key, and does not pass on the nodes' output.
        self._handlers = {number: signal.signal(number, signal.SIG_IGN) for number in JOB_SIGNALS}

    @property
    def held(self) -> bool:
        return self._ours is not None

    def _in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self._input) == os.getpgrp()
        except OSError:  # it is not our controlling terminal, so no shell shares it out
            return True

    def _hold(self) -> None:
        """Again if need be: after SIGSTOP and `fg`, the modes are the shell's."""
        if not self._in_foreground():
            if self.held:
                self._writer.write(_CURSOR)
            self._ours = None
        elif termios.tcgetattr(self._input) != self._ours:
            self._found = self._found or termios.tcgetattr(self._input)
            modes = termios.tcgetattr(self._input)
            modes[_IFLAG] &= ~termios.IXON
            modes[_LFLAG] &= ~(termios.ICANON | termios.ECHO | termios.IEXTEN)
            modes[_CC][termios.VMIN] = 0
            modes[_CC][termios.VTIME] = 0
            modes[_CC][termios.VSUSP] = b"\0"
            self._set(modes)
            self._ours = termios.tcgetattr(self._input)
            self._shown = ""
            self._writer.write(_ENTER)

    def _set(self, modes: list[Any]) -> None:
        termios.tcsetattr(self._input, termios.TCSANOW, modes)  # the others wait for the output
        termios.tcflush(self._input, termios.TCIFLUSH)  # what was typed was meant for another

    def read(self, timeout: float) -> bytes:
        try:
            if not self.gone:
                self._hold()
            if self.held:
                ready = select.select([self._input], [], [], timeout)[0]
                return os.read(self._input, 1 << 16) if ready else b""
        except BlockingIOError:
            pass
        except (OSError, termios.error):
            self.gone = self.gone or self.held
            self._ours = None
        time.sleep(timeout)
        return b""

    def size(self) -> os.terminal_size:
        with contextlib.suppress(OSError):
            if all(size := os.get_terminal_size(self._input)):
                return size
        return os.terminal_size((80, 24))  # a serial line does not know

    def log(self, lines: list[str]) -> None:
        self._writer.write_lines(lines, before=_CLEAR * self.held)
        self._shown = ""

    def show(self, lines: list[str]) -> None:
        """Never queues behind a blocked terminal: a status is only good while it is new."""
        body = "\n".join(f"\x1b[2K{line}" for line in lines)
        back = f"\x1b[{len(lines) - 1}A" if len(lines) > 1 else ""
        frame = f"\r{_NO_WRAP}{body}\x1b[J{_WRAP}\r{back}"
        if self.held and frame != self._shown and self._writer.blocked_for(time.monotonic()) < 0.2:
            self._shown = frame
            self._writer.write(frame)

    def close(self) -> None:
        if self._found and self._in_foreground():
            self._writer.write(_CLEAR + _LEAVE)
            with contextlib.suppress(termios.error):
                self._set(self._found)
        self._ours = None
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
