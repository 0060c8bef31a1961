"""Array types that every layer uses."""

from collections.abc import MutableSequence
from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]
Cells = MutableSequence[float]

Element = TypeVar("Element", bound=np.generic)


def frozen(array: NDArray[Element]) -> NDArray[Element]:
    """The same array, made read-only."""
    array.flags.writeable = False
    return array


def every(flags: Flags) -> bool:
    """`flags.all()` for a tick: on one robot's arrays it takes a tenth of the time."""
    return 0 not in flags.tobytes()


def some(flags: Flags) -> bool:
    """`flags.any()` for a tick, which is as much faster as `every`."""
    return 1 in flags.tobytes()


def cells(array: NDArray[Element]) -> Cells:
    """A flat array's values as plain floats, in place.

    Inference empties the processor's caches, so each kind of NumPy call around it costs
    microseconds. For a few values, this is several times faster. With a batch as its second axis,
    the array itself serves: each value is then a row, and the same arithmetic holds.
    """
    return cast(Cells, array.data if array.ndim == 1 else array)
