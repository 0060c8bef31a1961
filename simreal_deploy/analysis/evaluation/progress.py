"""Shows on stderr how far an evaluation is: a bar on a terminal, and otherwise a few lines."""

import contextlib
import sys
import time
from collections.abc import Iterator

from rich.console import Console
from rich.progress import Progress

from simreal_deploy.analysis.evaluation.rollout import Advance

LINES = 10


@contextlib.contextmanager
def progress(episodes: int) -> Iterator[Advance]:
    if sys.stderr.isatty():
        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("evaluating", total=episodes)
            yield lambda more: bar.advance(task, more)
        return
    start, done, printed = time.monotonic(), 0.0, 0

    def advance(more: float) -> None:
        nonlocal done, printed
        done += more
        if (due := int(LINES * done / episodes + 1e-6)) > printed:
            printed, spent = due, time.monotonic() - start
            print(f"evaluating: {done / episodes:.0%} after {spent:.0f} s", file=sys.stderr)

    yield advance
