"""A colour camera's rotation, from where the robot's outline lies in its image.

Colours and the background differ between simulation and reality, and the outline does not. The
method is directional chamfer matching.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt, map_coordinates
from scipy.optimize import minimize

from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.common.opencv import opencv
from simreal_deploy.robot.camera import Camera, Pixels
from simreal_deploy.robot.rotations import from_euler, inverse, rotate

DIRECTIONS = 8  # of an edge, over half a turn
REACH = 5.0  # pixels, beyond which an edge is no nearer than any other
SEARCH = np.radians(15)  # each way, about each axis
ROLL_STEP = np.radians(3)
COARSE_POINTS = 150
CANDIDATES = 6  # of the search, which are refined
LEAST_POINTS = 60
ON_EDGE = 1.5  # pixels
LEAST_MATCH = 0.5  # of the outline
LEAST_LEAD = 0.2  # of the outline, over the best match elsewhere
CANNY = (30, 70)


class Match(NamedTuple):
    angles: Floats
    """(3,) rad: roll, pitch and yaw of the real camera in the simulated one's frame."""
    share: float
    """Of the outline that then lies on edges of the real image."""


def outline_of(silhouette: Flags) -> Flags:
    """Its pixels that have a neighbour outside. The image's border is no outline."""
    inside = opencv().erode(silhouette.astype(np.uint8), np.ones((3, 3), np.uint8))
    return np.asarray(silhouette & (inside == 0))


def _gradient(image: Pixels) -> tuple[Floats, Floats]:
    """Across and down; for colour, of the channel in which it is steepest."""
    cv2 = opencv()
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 1.0)
    across, down = (np.atleast_3d(cv2.Sobel(smooth, -1, *order)) for order in ((1, 0), (0, 1)))
    steepest = np.hypot(across, down).argmax(axis=2)[..., None]
    across, down = (np.take_along_axis(each, steepest, 2)[..., 0] for each in (across, down))
    return across, down


def _direction(across: Floats, down: Floats) -> Indices:
    return np.asarray(
        np.rint(np.arctan2(down, across) / np.pi * DIRECTIONS).astype(int) % DIRECTIONS
    )


def _distances(image: Pixels) -> Floats:
    """(directions, rows, columns) pixels to the nearest edge of about each direction."""
    across, down = _gradient(image)
    edges = opencv().Canny(across.astype(np.int16), down.astype(np.int16), *CANNY, L2gradient=True)
    direction = _direction(across, down)
    maps = np.full((DIRECTIONS, *edges.shape), REACH)
    for each, distances in enumerate(maps):
        if (alike := (edges > 0) & ((direction - each + 1) % DIRECTIONS <= 2)).any():
            np.minimum(distance_transform_edt(~alike), REACH, out=distances)
    return maps


def match_outline(silhouette: Flags, image: Pixels, camera: Camera) -> Match | None:
    """The rotation E that minimises the mean distance from each E^T ray to an edge like its own.

    None unless much of the outline fits there, and clearly less of it anywhere else.
    """
    rows, columns = np.nonzero(outline_of(silhouette))
    if len(rows) < LEAST_POINTS:
        return None
    across, down = (each[rows, columns] for each in _gradient(255.0 * silhouette))
    directions = _direction(across, down)
    fx, fy, cx, cy = camera.intrinsics
    outward = -0.5 / np.maximum(np.hypot(across, down), 1e-9)  # the edge is half a pixel outside
    left = (cx - columns - outward * across) / fx
    rays = np.array([np.ones(len(rows)), left, (cy - rows - outward * down) / fy])
    maps = _distances(image)

    def distances(angles: Floats, points: slice = slice(None), order: int = 1) -> Floats:
        """(turns, points), for angles (3, turns)."""
        back = [each[:, None] for each in inverse(from_euler(angles))]
        forward, left, up = rotate(back, rays[:, None, points])
        places = np.broadcast_arrays(
            directions[points], cy - fy * up / forward, cx - fx * left / forward
        )
        return np.asarray(map_coordinates(maps, places, order=order, cval=REACH))

    step = 0.6 * REACH / max(fx, fy)
    aims = np.linspace(-SEARCH, SEARCH, min(2 * int(SEARCH / step) + 1, 101))
    rolls = np.arange(-SEARCH, SEARCH + 1e-6, ROLL_STEP)
    few = slice(None, None, -(-len(rows) // COARSE_POINTS))
    planes = [np.array(list(itertools.product([roll], aims, aims))).T for roll in rolls]
    costs = np.concatenate([distances(each, few, 0).mean(axis=1) for each in planes])
    grid = np.hstack(planes)

    matches = []
    for _ in range(CANDIDATES):
        start = grid[:, costs.argmin()]
        costs[np.abs(grid[1:] - start[1:, None]).max(axis=0) < 2.5 * step] = np.inf
        simplex = start + np.vstack([np.zeros(3), np.diag([ROLL_STEP, step, step]) / 2])
        best = minimize(
            lambda angles: distances(angles[:, None]).mean(),
            start,
            method="Nelder-Mead",
            options={"initial_simplex": simplex, "xatol": 2e-4, "fatol": 1e-3},
        ).x
        matches.append(Match(best, float((distances(best[:, None]) < ON_EDGE).mean())))
    best = max(matches, key=lambda match: match.share)
    elsewhere = [m.share for m in matches if np.abs(m.angles - best.angles)[1:].max() > 2 * step]
    if best.share < max(LEAST_MATCH, max(elsewhere, default=0.0) + LEAST_LEAD):
        return None
    return best
