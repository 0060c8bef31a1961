"""Turns a function of numbers and arrays into machine code, with Numba, which needs no compiler.

A servo tick finds the processor's caches cold, and each call to NumPy then costs microseconds.
With NUMBA_DISABLE_JIT=1 the functions run as the plain Python that they are, as coverage needs.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

Function = TypeVar("Function", bound=Callable[..., Any])


class Array(NamedTuple):
    """The type of an argument. Without `written`, a read-only array will do."""

    dimensions: int
    dtype: DTypeLike = np.float64
    written: bool = False
    contiguous: bool = False
    """Unless set, it may have any strides."""


_BLAS = "scipy.linalg.cython_blas"
_MADE: dict[object, Any] = {}


def compiled(function: Function, *arguments: type | Array) -> Function:
    """For these types of argument alone, so that nothing is ever compiled in mid-run.

    The functions that it calls are compiled too. It takes seconds once; then the code is cached.
    Arithmetic is NumPy's: a division by zero gives inf or NaN.
    """
    if function not in _MADE:
        plain = os.environ.get("NUMBA_DISABLE_JIT") == "1"
        _MADE[function] = (
            np.errstate(all="ignore")(function) if plain else _jit(function, arguments)
        )
    return cast(Function, _MADE[function])


def _jit(function: Callable[..., Any], arguments: tuple[type | Array, ...]) -> Any:
    with _without("coverage"):
        import numba
    import numpy.ma  # noqa: F401 - or Numba imports it at the first call, in a tick

    def kind(argument: type | Array) -> Any:
        if not isinstance(argument, Array):
            return numba.typeof(argument())
        element = numba.from_dtype(np.dtype(argument.dtype))
        layout = "C" if argument.contiguous else "A"
        return numba.types.Array(
            element, argument.dimensions, layout, readonly=not argument.written
        )

    # Numba would notice a change in the function's own file only.
    digest = hashlib.sha256("".join(_sources(function)).encode()).hexdigest()
    function.__qualname__ = f"{function.__name__}_{digest[:12]}"
    build = functools.partial(numba.njit, [tuple(map(kind, arguments))], error_model="numpy")
    with _without(_BLAS):
        try:
            return build(cache=True)(function)
        except Exception:  # no folder may be written, or a power cut has spoilt the cache
            return build()(function)


@contextlib.contextmanager
def _without(module: str) -> Iterator[None]:
    """Hide a module that Numba would import if it could, slowly, and that we never need."""
    modules: dict[str, Any] = sys.modules
    hidden = modules.setdefault(module, None) is None
    try:
        yield
    finally:
        if hidden:
            del modules[module]


def _sources(function: Callable[..., Any]) -> Iterator[str]:
    """The text of the functions that it calls, and the value of each constant that any reads."""
    for name in function.__code__.co_names:
        used = function.__globals__.get(name)
        if inspect.isfunction(used):
            _allow_in_compiled_code(used)
            yield inspect.getsource(used)
            yield from _sources(used)
        elif isinstance(used, int | float | tuple):
            yield repr(used)


@functools.cache
def _allow_in_compiled_code(function: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(error_model="numpy")(function)


def table(shape: tuple[int, ...], dtype: DTypeLike, **fields: object) -> Any:
    """Records for a compiled function. Each field is broadcast over them; any other is zero."""
    records = np.zeros(shape, dtype)
    for name, values in fields.items():
        records[name] = values
    return records


def record(*names: str) -> "np.dtype[np.void]":
    """The type of a record of doubles."""
    return np.dtype([(name, np.float64) for name in names])
