"""Shows on stderr how far a command is."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Protocol

LINES = 10


class Show(Protocol):
    def __call__(self, share: float, doing: str = "", /) -> None:
        """Tell it the share that is done, and perhaps what is being done."""


@contextlib.contextmanager
def progress(name: str, *, brief: bool = False) -> Iterator[Show]:
    """A bar on a terminal. Elsewhere a few lines, or for `brief` work nothing."""
    if not sys.stderr.isatty():
        yield (lambda share, doing="": None) if brief else _in_lines(name)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    shared = sys.stdout.isatty()
    with Progress(console=console, transient=True, redirect_stdout=shared) as bar:
        task = bar.add_task(name, total=1.0)
        yield lambda share, doing="": bar.update(
            task, completed=share, description=escape(doing or name)
        )


def _in_lines(name: str) -> Show:
    start = time.monotonic()
    printed = 0

    def show(share: float, doing: str = "") -> None:
        nonlocal printed
        if (due := int(LINES * share + 1e-6)) > printed:
            printed = due
            spent = time.monotonic() - start
            text = f"{name}: {share:.0%} after {spent:.0f} s" + (f" ({doing})" if doing else "")
            print(text, file=sys.stderr, flush=True)

    return show
