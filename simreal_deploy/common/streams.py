"""Keeps a process from waiting for, or failing on, whoever reads its output."""

import contextlib
import fcntl
import io
import os
import stat
import sys
from collections.abc import Iterator
from typing import Any

PIPE_SIZE = 1 << 20  # bytes: some ten thousand log lines


class _LossyFile(io.FileIO):
    def write(self, data: Any) -> int:
        with contextlib.suppress(OSError):  # the reader has gone
            super().write(data)
        return len(data)


@contextlib.contextmanager
def unblocked_output() -> Iterator[None]:
    """What a pipe, socket or terminal has no room for is lost, in C libraries and children too."""
    with contextlib.ExitStack() as stack:
        for descriptor, stream, redirect in (
            (1, sys.stdout, contextlib.redirect_stdout),
            (2, sys.stderr, contextlib.redirect_stderr),
        ):
            with contextlib.suppress(OSError):  # it is closed
                kind = os.fstat(descriptor).st_mode
                if stream and (stat.S_ISFIFO(kind) or stat.S_ISSOCK(kind) or os.isatty(descriptor)):
                    stream.flush()
                    _unblock(descriptor, stack)
                    file = _LossyFile(descriptor, "w", closefd=False)
                    text = io.TextIOWrapper(
                        file, stream.encoding, "backslashreplace", line_buffering=True
                    )
                    stack.enter_context(redirect(stack.enter_context(text)))
        yield


def _unblock(descriptor: int, undo: contextlib.ExitStack) -> None:
    if not os.get_blocking(descriptor):
        return
    with contextlib.suppress(OSError):
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
    try:  # opened anew, so that O_NONBLOCK is not the shell's as well
        own = os.open(f"/proc/self/fd/{descriptor}", os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:  # a socket, or another user's
        os.set_blocking(descriptor, False)
    else:
        os.dup2(own, descriptor)
        os.close(own)
    undo.callback(os.set_blocking, descriptor, True)
