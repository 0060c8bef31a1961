"""OpenCV, loaded when the first image needs it."""

import functools
import importlib
from typing import Any


@functools.cache
def opencv() -> Any:
    """The module `cv2`, on one thread: its pool would spin, at the caller's real-time priority."""
    cv2 = importlib.import_module("cv2")
    cv2.setNumThreads(0)
    return cv2
