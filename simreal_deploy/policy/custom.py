"""Users' own terms. Their code comes from an installed package or a named file, never a bundle."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, SimrealError, unknown
from simreal_deploy.common.python_file import failure_text, run_file
from simreal_deploy.common.share import user_path
from simreal_deploy.policy.columns import numbered
from simreal_deploy.policy.signals import Columns, Signals, Source
from simreal_deploy.policy.term import Term
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import SIGNALS, RobotState

GROUP = "simreal_deploy.terms"

Result = TypeVar("Result")


class CustomTerm(ABC):
    """Made with the term's `params` as keywords. `robot` and `period` are set before that."""

    name: str
    """What a policy.yaml calls it."""
    size: int
    needs: Iterable[str] = ()
    """The fields of `RobotState` that it reads. A driver without one of them is refused."""
    inputs: Mapping[str, int] = {}
    """The size of each entry of `RobotState.inputs` that it reads."""
    robot: Robot
    period: float
    """s between ticks."""

    def reset(self) -> None:  # noqa: B027 - optional
        """The next call is tick 0."""

    @abstractmethod
    def __call__(self, state: RobotState, command: Floats, last_action: Floats) -> ArrayLike:
        """This tick's `size` values."""


def load_plugins(files: Iterable[str | Path]) -> dict[str, type[CustomTerm]]:
    """Run these Python files, and give the terms that they define."""
    found: dict[str, type[CustomTerm]] = {}
    for path in (user_path(file).absolute() for file in files):
        module = run_file(path, "plugin")
        kinds = [kind for kind in vars(module).values() if _is_term(kind) and "name" in vars(kind)]
        if not kinds:
            raise InputError("defines no subclass of CustomTerm with a `name`; add one", file=path)
        for kind in kinds:
            if found.setdefault(kind.name, kind) is not kind:
                raise InputError(f"defines {kind.name!r} a second time; keep one", file=path)
    return found


def _is_term(kind: object) -> bool:
    return inspect.isclass(kind) and issubclass(kind, CustomTerm)


class Custom(Term):
    name: str
    params: dict[str, Any] = Field(default_factory=dict)

    def signal(self, signals: Signals) -> Columns:
        try:
            kind = self._kind(signals.plugins)
            term = kind.__new__(kind)
            term.robot = signals.robot
            term.period = 1.0 / signals.contract.rate
            kind.__init__(term, **self.params)
            size = int(term.size)
        except InputError:
            raise
        except Exception as error:
            problem = f"{self.name} cannot be made ({failure_text(error)})"
            raise InputError(f"{problem}; check its `params` and code") from None
        if isinstance(term.needs, str) or not isinstance(term.inputs, Mapping):
            raise InputError(f"{self.name}: make `needs` a list, and `inputs` a dict of sizes")
        for name in term.needs:
            if name not in SIGNALS:
                raise InputError(f"{self.name}.needs: {unknown('signal', name, SIGNALS)}")
            signals.measured(name)
        for name, count in term.inputs.items():
            signals.need_input(name, count)
        index = signals.computed(id(self), size, lambda out: _Call(self.name, term, signals, out))
        return Columns(index, numbered(size))

    def _kind(self, plugins: Mapping[str, type[CustomTerm]]) -> type[CustomTerm]:
        if self.name in plugins:
            return plugins[self.name]
        installed = {point.name: point for point in entry_points(group=GROUP)}
        if self.name not in installed:
            problem = unknown("custom term", self.name, [*plugins, *installed])
            raise InputError(f"{problem}; or give its file with --plugin", field="name")
        kind: type[CustomTerm] = installed[self.name].load()
        if not _is_term(kind):
            raise InputError(f"{installed[self.name].value} must be a subclass of CustomTerm")
        return kind


class _Call(Source):
    def __init__(self, name: str, term: CustomTerm, signals: Signals, out: Floats) -> None:
        self._name = name
        self._term = term
        self._out = out
        self._state = RobotState.zeros(signals.robot)
        self._views = signals.command.view(), signals.view("action", signals.action_size)
        for view in self._views:
            view.flags.writeable = False

    def reset(self) -> None:
        self._guarded(self._term.reset)

    def update(self, state: RobotState) -> None:
        own = self._state  # a copy, which the term may spoil
        own.data = state.data
        own.time = state.time
        own.inputs = {name: np.array(values) for name, values in state.inputs.items()}
        values = self._guarded(lambda: np.asarray(self._term(own, *self._views), dtype=float))
        if values.size != self._out.size:
            problem = f"gave {values.size} values, but its size is {self._out.size}"
            raise SimrealError(f"the term {self._name} {problem}; make them agree")
        self._out[...] = values.ravel()

    def _guarded(self, call: Callable[[], Result]) -> Result:
        try:
            return call()
        except Exception as error:
            raise SimrealError(f"the term {self._name} failed: {failure_text(error)}") from error
