"""Keeps Python's search for garbage from slowing the start and the end of a process of ours."""

import atexit
import gc

USUAL_THRESHOLD = gc.get_threshold()[0]
_RARELY = 20_000  # new objects between collections, which then take a millisecond or two


def collect_rarely() -> None:
    """Imports make many objects and no garbage. Searching them is a fifth of a short process."""
    gc.set_threshold(_RARELY)
    atexit.register(gc.freeze)
