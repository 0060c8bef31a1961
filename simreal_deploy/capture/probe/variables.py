"""Finds the script's variables that may hold its command, as a debugger would, and sets them."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import re
import sys
import sysconfig
from types import FrameType, FunctionType, ModuleType
from typing import Any, Iterator, NamedTuple

import numpy as np

MAX_DEPTH = 5
MAX_OBJECTS = 20_000
MAX_SIZE = 16  # values of a command
_COMMAND = re.compile(
    r"cmd|command|joy|pad|vel|speed|twist|yaw|turn|omega|forward|lateral|(\b|_)(v[xy]|wz|[lr][xy])\b"
)
_NOT_COMMAND = re.compile(
    r"scale|max|min|lim|range|gain|step|inc|zone|band|thresh|clip|noise|alpha|smooth_?factor"
    r"|idx|index|num|dim|size|count|mode|dof|joint|qvel|period|time|(?<!yaw_)(?<!turn_)rate$|dt$|factor|coef"
)
_AXIS = re.compile(r"(x|y|z|yaw|vel|speed|rate|cmd|command|turn)$")
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Variable(NamedTuple):
    """One number: from a scope through attributes and keys, and then perhaps at an index."""

    scope: str
    keys: tuple[str, ...]
    place: int | None

    def __str__(self) -> str:
        name = f"{self.scope}:{'.'.join(self.keys)}"
        return name if self.place is None else f"{name}[{self.place}]"


class Variables:
    def __init__(self) -> None:
        self._scopes: dict[str, Any] = {}

    def look(self) -> None:
        """Take the functions that are running now, outermost first, and their modules."""
        frames = []
        frame: FrameType | None = sys._getframe(1)
        while frame:
            module = str(frame.f_globals.get("__name__"))
            if module.partition(".")[0] not in (__package__, "torch", "runpy", "threading"):
                frames.append(frame)
            frame = frame.f_back
        for each in reversed(frames):
            self._scopes.setdefault(str(each.f_globals.get("__name__")), each.f_globals)
            if each.f_code.co_name != "<module>":
                self._scopes[f"{each.f_code.co_name}()"] = each

    def search(self) -> list[Variable]:
        """Breadth first, so that each variable gets its shortest name."""
        found: list[Variable] = []
        seen = {id(scope) for scope in self._scopes.values()}
        queue: collections.deque[tuple[str, tuple[str, ...], Any]] = collections.deque(
            (name, (), scope) for name, scope in self._scopes.items()
        )
        while queue and len(seen) < MAX_OBJECTS:
            scope, keys, owner = queue.popleft()
            for key, value in _members(owner):
                path = (*keys, key)
                is_number = isinstance(value, (int, float, np.floating))
                if not is_number and id(value) in seen:
                    continue
                if _COMMAND.search(".".join(path[-2:]).lower()) and _is_free(path):
                    found += [Variable(scope, path, place) for place in _places(key, value)]
                    seen.add(id(value))
                if not is_number and len(path) < MAX_DEPTH and _may_hold_more(value):
                    seen.add(id(value))
                    queue.append((scope, path, value))
        return found

    def read(self, variable: Variable) -> float:
        """NaN while it does not exist."""
        try:
            value = self._follow(variable.scope, variable.keys)
            return float(value if variable.place is None else _numbers(value)[variable.place])
        except (LookupError, AttributeError, TypeError, ValueError):
            return float("nan")

    def write(self, variable: Variable, number: float) -> None:
        """One that cannot be set has no effect, and so is not taken for the command."""
        with contextlib.suppress(LookupError, AttributeError, TypeError, ValueError, RuntimeError):
            owner = self._follow(variable.scope, variable.keys[:-1])
            key = variable.keys[-1]
            if variable.place is None:
                _set(owner, key, number)
            elif isinstance(values := _get(owner, key), tuple):
                _set(owner, key, (*values[: variable.place], number, *values[variable.place + 1 :]))
            else:
                _numbers(values)[variable.place] = number

    def _follow(self, scope: str, keys: tuple[str, ...]) -> Any:
        value = self._scopes[scope]
        for key in keys:
            value = _get(value, key)
        return value


def _is_free(path: tuple[str, ...]) -> bool:
    """Whether it is no scale, limit or the like, by its name or its owner's."""
    owner = "".join(path[-2:-1]).lower()
    return not _NOT_COMMAND.search(path[-1].lower()) and not re.search("scale|range|lim", owner)


def _places(key: str, value: Any) -> list[int | None]:
    if isinstance(value, (float, np.floating)):
        return [None]
    if type(value) is int:  # as in `vx = 0`
        return [None] if abs(value) <= 1 and _AXIS.search(key.lower()) else []
    if type(value) in (list, tuple):
        is_plain = all(isinstance(each, (int, float, np.floating)) for each in value)
        count = len(value) if is_plain else 0
    elif isinstance(value, np.ndarray):
        base = value if value.base is None else value.base
        is_own = isinstance(base, np.ndarray) and base.base is None  # and no view of the simulation
        count = value.size if is_own and value.dtype.kind == "f" else 0
    elif type(value).__name__ == "Tensor":
        count = value.numel() if value.is_floating_point() else 0
    else:
        count = 0
    return list(range(count)) if count <= MAX_SIZE else []


def _numbers(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return values.flat
    return values if isinstance(values, (list, tuple)) else values.view(-1)


def _may_hold_more(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, ModuleType):
        file = vars(value).get("__file__")
        return isinstance(file, str) and not file.startswith(_LIBRARIES)
    package = str((value if issubclass(kind, type) else kind).__module__).partition(".")[0]
    return kind is not FunctionType and package not in (__package__, "torch", "numpy", "typing")


def _members(owner: Any) -> Iterator[tuple[str, Any]]:
    members: dict[Any, Any] = {}
    if isinstance(owner, FrameType):
        members.update(owner.f_locals)
    elif isinstance(owner, dict):
        members.update(dict.items(owner))
    else:
        for kind in reversed((owner if isinstance(owner, type) else type(owner)).__mro__):
            if kind.__module__ != "builtins":
                members.update(vars(kind))
        with contextlib.suppress(Exception):  # a proxy may raise anything
            members.update(vars(owner))
    return ((k, v) for k, v in members.items() if isinstance(k, str) and not k.startswith("__"))


def _get(owner: Any, key: str) -> Any:
    if isinstance(owner, FrameType):
        return owner.f_locals[key]
    return owner[key] if isinstance(owner, dict) else getattr(owner, key)


def _set(owner: Any, key: str, value: Any) -> None:
    if isinstance(owner, FrameType):
        owner.f_locals[key] = value
        if sys.version_info < (3, 13):  # until then, f_locals is a copy
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(owner), ctypes.c_int(0))
    elif isinstance(owner, dict):
        owner[key] = value
    else:
        setattr(owner, key, value)
