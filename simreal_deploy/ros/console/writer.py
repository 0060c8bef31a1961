"""Writing to a terminal that may stop taking output: Ctrl-S, or a connection that has stalled."""

import os
import queue
import select
import signal
import threading
import time

MAX_BACKLOG = 1 << 20  # bytes of log lines
FLUSH_TIMEOUT = 3.0  # s that a blocked terminal may delay our exit


def printable(text: str) -> str:
    """With nothing left in it that a terminal would act on."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text.expandtabs())


class BackgroundWriter:
    """Only a thread of its own ever waits. O_NONBLOCK would be the shell's as well."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._given = self._written = self._skipped = 0
        self._moved = time.monotonic()
        self._thread = threading.Thread(target=self._drain, name="writer", daemon=True)
        self._thread.start()

    @property
    def idle(self) -> bool:
        return self._written == self._given

    def blocked_for(self, now: float) -> float:
        return 0.0 if self.idle else now - self._moved

    def write(self, text: str) -> None:
        if self.idle:
            self._moved = time.monotonic()
        data = text.encode(os.device_encoding(self._descriptor) or "utf-8", "replace")
        self._given += len(data)
        self._queue.put(data)

    def write_lines(self, lines: list[str], before: str = "") -> None:
        """These are counted instead of kept, once too many wait."""
        if self._given - self._written > MAX_BACKLOG:
            self._skipped += len(lines)
            return
        if self._skipped:
            lines = [f"warning: the terminal was blocked, and missed {self._skipped} lines", *lines]
        self._skipped = 0
        self.write(before + "".join(f"{line}\n" for line in lines))

    def _drain(self) -> None:
        # Under `stty tostop`, a background job's write would stop it, with all its nodes.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        while (data := self._queue.get()) is not None:
            while data:
                try:
                    done = os.write(self._descriptor, data)
                except BlockingIOError:
                    select.select([], [self._descriptor], [])
                    continue
                except OSError:  # the terminal has gone
                    done = len(data)
                self._moved = time.monotonic()
                data = data[done:]
                self._written += done

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(FLUSH_TIMEOUT)
