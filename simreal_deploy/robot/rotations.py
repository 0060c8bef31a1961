"""Quaternions, w first. Each function takes four numbers, or four arrays of them."""

from collections.abc import Iterable
from typing import TypeVar

from simreal_deploy.common.arrays import Floats

Scalar = TypeVar("Scalar", float, Floats)


def gravity_direction(quat: Iterable[Scalar]) -> tuple[Scalar, Scalar, Scalar]:
    """The world's (0, 0, -1), seen from a frame with this orientation."""
    w, x, y, z = quat
    return 2 * (w * y - x * z), -2 * (y * z + w * x), 2 * (x * x + y * y) - 1
