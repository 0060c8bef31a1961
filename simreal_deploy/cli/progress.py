"""Shows on stderr how far a command is."""

import contextlib
import sys
import time
from collections.abc import Iterator

from simreal_deploy.common.progress import Progress, no_progress

LINES = 10


@contextlib.contextmanager
def progress(name: str, *, brief: bool = False) -> Iterator[Progress]:
    """A bar on a terminal. Elsewhere a few lines, or for `brief` work nothing."""
    if not sys.stderr.isatty():
        yield no_progress if brief else _in_lines(name)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    shared = sys.stdout.isatty()
    with Bar(console=console, transient=True, redirect_stdout=shared) as bar:
        task = bar.add_task(name, total=1.0)
        yield lambda fraction, doing="": bar.update(
            task, completed=fraction, description=escape(doing or name)
        )


def _in_lines(name: str) -> Progress:
    start = time.monotonic()
    printed = 0

    def show(fraction: float, doing: str = "") -> None:
        nonlocal printed
        if (due := int(LINES * fraction + 1e-6)) > printed:
            printed = due
            spent = time.monotonic() - start
            text = f"{name}: {fraction:.0%} after {spent:.0f} s" + (f" ({doing})" if doing else "")
            print(text, file=sys.stderr, flush=True)

    return show
