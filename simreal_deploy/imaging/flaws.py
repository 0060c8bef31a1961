"""What one frame shows by itself: that it is blank, or that its depths have the wrong unit."""

from typing import NamedTuple

import numpy as np

from simreal_deploy.robot.camera import Pixels

GRID = 32  # a frame is judged by 32 to 63 of its pixels each way
MAX_HOLES = 0.9  # a real camera measures nothing in the sky, which may be most of its image
# m. A scene in mm has nothing nearer than the first, and one in km nothing beyond the second.
TOO_FAR = 40.0
TOO_NEAR = 0.015
BLACK = 12  # of 255; a covered sensor's noise stays below
WHITE = 250
OUTLIERS = 0.002  # of the pixels, which may be dead or hot


class Flaw(NamedTuple):
    kind: str
    text: str
    """What is wrong, and the remedy."""


def thinned(frame: Pixels) -> Pixels:
    return frame[:: max(frame.shape[0] // GRID, 1), :: max(frame.shape[1] // GRID, 1)]


def find_flaw(frame: Pixels) -> Flaw | None:
    """Give it the region that the steps keep."""
    pixels = thinned(frame)
    return _depth_flaw(pixels) if frame.ndim == 2 else _colour_flaw(pixels)


def _depth_flaw(depth: Pixels) -> Flaw | None:
    """No hit is a measurement: a camera may well face open space."""
    measured = depth[depth > 0]
    if measured.size < (1 - MAX_HOLES) * depth.size:
        return Flaw(
            "blank",
            f"it is blank, with no depth in over {MAX_HOLES:.0%} of its pixels; uncover the lens, "
            "and check that the scene is within the camera's range",
        )
    hits = measured[measured < np.inf]
    if hits.size < (1 - MAX_HOLES) * depth.size:
        return None
    if np.count_nonzero(hits > TOO_FAR) > MAX_HOLES * hits.size:
        return Flaw(
            "scale",
            f"its depths are about {np.median(hits):.0f} m, so they seem to be in mm; publish "
            "32FC1 in m, or give the camera `depth_unit: 0.001` in the robot file",
        )
    if np.count_nonzero(hits < TOO_NEAR) > MAX_HOLES * hits.size:
        return Flaw(
            "scale",
            f"its depths are about {1e3 * np.median(hits):.2g} mm, so m seem to be read as mm; "
            "publish 16UC1 in mm or 32FC1 in m, or give its `depth_unit` in the robot file",
        )
    return None


def _colour_flaw(pixels: Pixels) -> Flaw | None:
    """Any other plain colour may be a wall or a floor."""
    red, green, blue = pixels.reshape(-1, 3).T
    allowed = OUTLIERS * red.size
    if np.count_nonzero(np.maximum(red, blue) > BLACK) <= allowed:
        if np.count_nonzero(green > BLACK) <= allowed:
            return Flaw("blank", "it is black; uncover the lens, and check light and exposure")
        if green.min() == green.max():  # YUV of zeros
            return Flaw("blank", "it is plain green, as an empty buffer is; restart the camera")
    if np.count_nonzero(pixels.min(axis=-1) < WHITE) <= allowed:
        return Flaw("blank", "it is white; shorten the exposure")
    return None
