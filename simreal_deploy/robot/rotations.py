"""Quaternions, w first. Each function takes four numbers, or four arrays of them."""

import math
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from simreal_deploy.common.arrays import Floats

Scalar = TypeVar("Scalar", float, Floats)

GRAVITY = 9.81  # m/s^2


def gravity_direction(quat: Iterable[Scalar]) -> tuple[Scalar, Scalar, Scalar]:
    """The world's (0, 0, -1), seen from a frame with this orientation."""
    w, x, y, z = quat
    return 2 * (w * y - x * z), -2 * (y * z + w * x), 2 * (x * x + y * y) - 1


def multiply(a: Iterable[Scalar], b: Iterable[Scalar]) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """The rotation `b`, then `a`."""
    aw, ax, ay, az = a
    bw, bx, by, bz = b
    return (
        aw * bw - ax * bx - ay * by - az * bz,
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
    )


def inverse(quat: Iterable[Scalar]) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    w, x, y, z = quat
    return w, -x, -y, -z


def rotate(quat: Iterable[Scalar], vector: Iterable[Scalar]) -> tuple[Scalar, Scalar, Scalar]:
    """A vector of the frame with this orientation, seen from the world."""
    w, x, y, z = quat
    a, b, c = vector
    p = 2 * (y * c - z * b)
    q = 2 * (z * a - x * c)
    r = 2 * (x * b - y * a)
    return a + w * p + y * r - z * q, b + w * q + z * p - x * r, c + w * r + x * q - y * p


def two_columns(quat: Iterable[Scalar]) -> tuple[Scalar, ...]:
    """The first two columns of the rotation's matrix, row by row."""
    w, x, y, z = quat
    return (
        1 - 2 * (y * y + z * z),
        2 * (x * y - w * z),
        2 * (x * y + w * z),
        1 - 2 * (x * x + z * z),
        2 * (x * z - w * y),
        2 * (y * z + w * x),
    )


def heading(quat: Iterable[float]) -> float:
    """rad about the world's z, to where the frame's x points."""
    entries = two_columns(quat)
    return math.atan2(entries[2], entries[0])


def yawed(angle: float) -> tuple[float, float, float, float]:
    return math.cos(angle / 2), 0.0, 0.0, math.sin(angle / 2)


def from_vector(vector: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The turn about a vector by its length."""
    x, y, z = vector
    half = 0.5 * np.sqrt(x * x + y * y + z * z) + 1e-300
    scale = 0.5 * np.sin(half) / half
    return np.cos(half), scale * x, scale * y, scale * z


def from_euler(angles: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Roll about x, then pitch about y, then yaw about z, all of them fixed axes."""
    roll, pitch, yaw = (
        from_vector(np.multiply.outer(unit, angle))
        for unit, angle in zip(np.eye(3), angles, strict=True)
    )
    return multiply(yaw, multiply(pitch, roll))


def to_euler(quat: Iterable[Scalar]) -> tuple[Floats, Floats, Floats]:
    """The inverse of `from_euler`: roll and yaw within pi, and pitch within pi / 2."""
    w, x, y, z = np.asarray(quat)
    roll = np.arctan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    pitch = np.arcsin(np.minimum(np.maximum(2 * (w * y - x * z), -1.0), 1.0))
    return roll, pitch, np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def turn_vector(quat: Iterable[Floats]) -> Floats:
    """(..., 3) along the axis of a turn, the shorter way round; in rad while it is small."""
    w, *axis = quat
    return np.asarray(2.0 * np.sign(w)[..., None] * np.stack(axis, axis=-1))
