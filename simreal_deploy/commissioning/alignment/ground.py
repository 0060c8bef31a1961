"""A depth camera's pitch, roll and height, from the plane of the ground that it sees."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.rotations import from_euler, inverse, rotate

TRIALS = 300
MOST_POINTS = 4000
TOLERANCE = 0.015  # of a point's depth; a stereo camera is within about 1% at 1 m
MOST_TILT = np.radians(30)  # from the simulated ground; a plane beyond it is a wall
LEAST_SHARE = 0.3  # of the pixels in which the simulated camera sees ground
LEAST_SPREAD = 0.05  # of the height: a narrower strip does not fix a plane
STEEP = np.radians(60)  # of pitch, beyond which roll about the optical axis hardly tilts the plane


class Plane(NamedTuple):
    """The points p with normal . p + height = 0, in the camera's frame: forward, left and up."""

    normal: Floats
    height: float
    """m from the plane to the camera."""


def fit_plane(points: Floats, expected: Floats) -> tuple[Plane, float] | None:
    """RANSAC among the planes whose normal is near `expected`, then least squares on the inliers.

    `points` is (n, 3), with NaN where nothing was measured. Also gives the fraction of inliers.
    The plane is fitted as 1 / depth = w . ray, in which a stereo camera's noise is even.
    """
    random = np.random.default_rng(0)
    points = random.permutation(points)[:MOST_POINTS]
    count = len(points)
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) < max(LEAST_SHARE * count, 3):
        return None
    closeness = 1 / points[:, 0]
    rays = points * closeness[:, None]
    triples = random.integers(len(points), size=(TRIALS, 3))
    trials = (np.linalg.pinv(rays[triples]) @ closeness[triples][..., None])[..., 0]
    upright = -trials @ expected > np.cos(MOST_TILT) * np.linalg.norm(trials, axis=1)
    agreeing = np.abs(trials @ points.T - 1) < TOLERANCE
    inliers = agreeing[np.argmax(agreeing.sum(axis=1) * upright)]
    if not upright.any():
        return None
    for _ in range(3):
        weights = np.linalg.lstsq(rays[inliers], closeness[inliers], rcond=None)[0]
        inliers = np.abs(points @ weights - 1) < TOLERANCE
    height = 1 / float(np.linalg.norm(weights))
    share = float(inliers.sum() / count)
    if share < LEAST_SHARE or _narrowest(points[inliers]) < LEAST_SPREAD * height:
        return None
    return Plane(-weights * height, height), share


def _narrowest(points: Floats) -> float:
    """m: the standard deviation of points in a plane, in the direction in which it is least."""
    return float(np.sqrt(np.linalg.eigvalsh(np.cov(points.T))[1]))


def tilt_between(simulated: Plane, real: Plane) -> Floats:
    """(3,) rad: roll, pitch and yaw E of the real camera in the simulated one's frame.

        real normal = E^T simulated normal

    A turn about the normal does not show, and so one angle is NaN: the yaw, or for a camera that
    looks steeply down, the roll.
    """
    known = [1, 2] if abs(simulated.normal[0]) > np.sin(STEEP) else [0, 1]

    def angles(free: Floats, other: float = 0.0) -> Floats:
        whole = np.full(3, other)
        whole[known] = free
        return whole

    def gap(free: Floats) -> Floats:
        return np.array(rotate(inverse(from_euler(angles(free))), simulated.normal)) - real.normal

    return angles(least_squares(gap, np.zeros(2)).x, np.nan)
