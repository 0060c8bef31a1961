"""Users' own terms. Their code comes from an installed package or a named file, never a bundle."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from importlib.metadata import entry_points
from pathlib import Path

from numpy.typing import ArrayLike

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.python_file import run_file
from simreal_deploy.common.share import user_path
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState

GROUP = "simreal_deploy.terms"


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


def find_term(name: str, plugins: Mapping[str, type[CustomTerm]]) -> type[CustomTerm]:
    """The term of this name among the plugins, or else among the installed entry points."""
    if name in plugins:
        return plugins[name]
    installed = {point.name: point for point in entry_points(group=GROUP)}
    if name not in installed:
        problem = unknown("custom term", name, [*plugins, *installed])
        raise InputError(f"{problem}; or give its file with --plugin", field="name")
    kind: type[CustomTerm] = installed[name].load()
    if not _is_term(kind):
        raise InputError(f"{installed[name].value} must be a subclass of CustomTerm")
    return kind


def _is_term(kind: object) -> bool:
    return inspect.isclass(kind) and issubclass(kind, CustomTerm)
