"""Worker processes on this machine, for an evaluation or a fit."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from simreal_deploy.common.errors import SimrealError

CONTEXT = multiprocessing.get_context("spawn")  # a fork would copy others' threads


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def start_pool(count: int, prepare: Callable[[], None] | None = None) -> ProcessPoolExecutor:
    """Each worker calls `prepare` first, and ends with this process."""
    return ProcessPoolExecutor(count, CONTEXT, _serve_parent, (prepare,))


@contextlib.contextmanager
def deaths_explained() -> Iterator[None]:
    try:
        yield
    except BrokenProcessPool:
        problem = "a worker process died, perhaps for want of memory; lower --workers"
        raise SimrealError(problem) from None


def _serve_parent(prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if prepare:
        prepare()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        with contextlib.suppress(OSError):
            parent.join()
        os._exit(1)
