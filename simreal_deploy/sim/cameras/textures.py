"""Random textures: patterns, after Tobin et al. (2017), or parts of photographs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.opencv import opencv

Texture = NDArray[np.uint8]
"""(side, side, 3) red, green and blue."""

SMALLEST_PART = 0.3  # of a photograph's shorter side


def random_colour(random: np.random.Generator) -> Floats:
    """(3,) from 0 to 1. Half are dulled towards grey, as most real surfaces are."""
    colour = random.random(3)
    saturation = min(1.0, random.uniform(0.0, 2.0))
    return np.asarray(colour.mean() + saturation * (colour - colour.mean()))


def random_texture(
    random: np.random.Generator, side: int, photographs: Sequence[Texture] = ()
) -> Texture:
    """A part of one of the photographs, or with none a pattern."""
    if photographs:
        return _part(random, side, photographs[int(random.integers(len(photographs)))])
    patterns = (_plain, _gradient, _checks, _stripes, _clouds, _clouds, _blots)
    return patterns[random.integers(len(patterns))](random, side)


def _part(random: np.random.Generator, side: int, photograph: Texture) -> Texture:
    rows, columns = photograph.shape[:2]
    size = max(1, round(min(rows, columns) * random.uniform(SMALLEST_PART, 1.0)))
    top = random.integers(rows - size + 1)
    left = random.integers(columns - size + 1)
    cv2 = opencv()
    part = photograph[top : top + size, left : left + size]
    part = cv2.resize(part, (side, side), interpolation=cv2.INTER_AREA)
    return np.ascontiguousarray(np.rot90(part, int(random.integers(4))))


def _blend(random: np.random.Generator, weight: Floats) -> Texture:
    """One random colour where `weight` is 0, and another where it is 1."""
    palette = np.linspace(255 * random_colour(random), 255 * random_colour(random), 256)
    return np.take(palette.astype(np.uint8), (255 * weight).astype(np.uint8), axis=0)


def _ramp(side: int, angle: float) -> Floats:
    """(side, side) the distance from the middle along a direction, in sides."""
    places = np.linspace(-0.5, 0.5, side, dtype=np.float32)
    down = places * np.float32(np.sin(angle))
    across = places * np.float32(np.cos(angle))
    return np.asarray(np.add.outer(down, across))


def _wave(random: np.random.Generator, side: int, turns: Sequence[float]) -> Floats:
    """The product of sine waves of one random period, at these angles to a random direction."""
    angle = random.uniform(0, np.pi)
    frequency = 2 * np.pi * 1.5 * 16 ** random.random()
    waves = [np.sin(frequency * _ramp(side, angle + turn)) for turn in turns]
    return np.asarray(np.prod(waves, axis=0))


def _plain(random: np.random.Generator, side: int) -> Texture:
    return _blend(random, np.zeros((side, side)))


def _gradient(random: np.random.Generator, side: int) -> Texture:
    return _blend(random, np.clip(0.5 + _ramp(side, random.uniform(0, np.pi)), 0, 1))


def _checks(random: np.random.Generator, side: int) -> Texture:
    return _blend(random, (_wave(random, side, [0.0, np.pi / 2]) > 0).astype(float))


def _stripes(random: np.random.Generator, side: int) -> Texture:
    bands = _wave(random, side, [0.0]) > random.uniform(-0.9, 0.9)
    return _blend(random, bands.astype(float))


def _clouds(random: np.random.Generator, side: int) -> Texture:
    """Value noise: random grids of several sizes, enlarged smoothly and summed."""
    cv2 = opencv()
    persistence = random.uniform(0.4, 1.1)
    total = np.zeros((side, side), np.float32)
    for octave in range(5):
        grid = random.standard_normal((3 * 2**octave,) * 2, np.float32)
        total += persistence**octave * cv2.resize(grid, total.shape, interpolation=cv2.INTER_CUBIC)
    return _blend(random, np.clip(0.5 + total * random.uniform(0.2, 0.8) / total.std(), 0, 1))


def _blots(random: np.random.Generator, side: int) -> Texture:
    """Ellipses of many colours and sizes that cover each other: the dead leaves model."""
    texture = _clouds(random, side)
    for _ in range(random.integers(5, 30)):
        axes = side * 0.04 * 12 ** random.random(2)
        box = side * random.random(2), axes, random.uniform(0, 180)
        opencv().ellipse(texture, box, (255 * random_colour(random)).tolist(), -1)
    return texture
