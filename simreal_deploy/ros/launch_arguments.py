"""The launch arguments, which leave nothing behind in the launch that includes them.

`launch` has one table of configurations for all files. A declaration would write its default
there, and an include writes its arguments there for good.
"""

import inspect
from typing import Any, NamedTuple

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions

from simreal_deploy.ros.config.option import FILE_HELP, REQUIRED, declarations
from simreal_deploy.ros.config.run_options import RunOptions

FILE = "params_file"
_OPTIONS = declarations(RunOptions)


class _Argument(DeclareLaunchArgument):  # type: ignore[misc]
    """Shows in `--show-args`, but sets no default."""

    def execute(self, context: Any) -> None:
        return None


class _Spent(str):
    """The argument of an earlier include of ours. To others it is the same text as before."""

    __slots__ = ()


class Given(NamedTuple):
    options: dict[str, Any]
    file: str
    """The parameter file, if any."""
    file_is_inherited: bool
    """The including file has a `params_file`, but does not pass it to us: it may be Nav2's."""


def declare(driver: str | None) -> list[Any]:
    """`driver` is the default one; with None, the user has to name it."""
    arguments = [_Argument(FILE, description=FILE_HELP, default_value="")]
    for name, declaration in _OPTIONS.items():
        default = (driver or REQUIRED) if name == "driver" else declaration.default
        description = declaration.description
        if default is REQUIRED:
            description += f" Required, here or in {FILE}."
        arguments.append(_Argument(name, description=description, default_value=_text(default)))
    return arguments


def _text(default: object) -> str:
    if default is REQUIRED:
        return ""
    return str(default).lower() if isinstance(default, bool) else str(default)


def take(context: Any) -> Given:
    """What the user has set for this include."""
    table = context.launch_configurations
    texts = {
        name: table[name]
        for name in (FILE, *_OPTIONS)
        if name in table and not isinstance(table[name], _Spent)
    }
    own = _own_names(context)
    for name in own & texts.keys():
        table[name] = _Spent(table[name])
    file = texts.pop(FILE, "")
    # A wrapper passes on an empty text for a required option that its own user left out.
    kept = {
        name: text
        for name, text in texts.items()
        if text or not (name == "driver" or _OPTIONS[name].default is REQUIRED)
    }
    options = {name: _OPTIONS[name].from_text(text) for name, text in kept.items()}
    return Given(options, file, FILE not in own)


def _own_names(context: Any) -> set[str]:
    """Of the arguments that our include passes, as against those that it inherits.

    `launch` tells an included file nothing of its include. It visits depth first, though, so the
    nearest include on the call stack is ours.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        for value in list(frame.f_locals.values()):
            if isinstance(value, IncludeLaunchDescription):
                names = (normalize_to_list_of_substitutions(n) for n, _ in value.launch_arguments)
                return {perform_substitutions(context, name) for name in names}
    return set()
