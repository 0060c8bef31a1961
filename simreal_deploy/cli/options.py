"""Options that several commands share. Those of a run are generated from their declarations."""

import inspect
import math
from typing import Annotated, Any

import typer

from simreal_deploy.ros.config.option import REQUIRED, Declaration, declarations
from simreal_deploy.ros.config.run_options import RunOptions


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("must be a number above zero")
    return value


def flag(name: str) -> Any:
    """The flag of a run option, for use in `Annotated`."""
    return _flag(declarations(RunOptions)[name])


def _flag(declaration: Declaration) -> Any:
    option = declaration.option
    spelling = option.flag or f"--{declaration.name.replace('_', '-')}"
    if declaration.default is True:
        spelling += f"/--no-{spelling.removeprefix('--')}"

    def check(value: Any) -> Any:
        if option.zero_is_unset:
            positive(value)
        declaration.check(value_of(declaration, value))
        return value

    return typer.Option(spelling, metavar=option.metavar, help=option.help, callback=check)


def parameter_for(declaration: Declaration) -> inspect.Parameter:
    """A run option as the parameter of a typer command."""
    kind = declaration.kind
    default = inspect.Parameter.empty if declaration.default is REQUIRED else declaration.default
    if declaration.option.separator:
        kind = list[str] | None
        default = None
    elif declaration.option.zero_is_unset:
        kind = kind | None
        default = None
    return keyword(declaration.name, Annotated[kind, _flag(declaration)], default)


def keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, annotation=annotation, default=default)


def value_of(declaration: Declaration, given: Any) -> Any:
    """The value of a run option, from what typer made of its flag."""
    if given is None:
        return declaration.default
    return declaration.option.separator.join(given) if declaration.option.separator else given


RobotOption = Annotated[str, flag("robot")]
ModelOption = Annotated[str, flag("model")]
DriverOption = Annotated[str, flag("driver")]
FirstRunOption = Annotated[float, flag("first_run")]
MaxTiltOption = Annotated[float | None, flag("max_tilt")]
EmulateOption = Annotated[bool, flag("emulate")]
MishapOption = Annotated[list[str] | None, flag("mishaps")]
WorldOption = Annotated[str, flag("world")]
NamespaceOption = Annotated[str, flag("namespace")]
HangingOption = Annotated[bool, flag("hanging")]
ProviderOption = Annotated[str, flag("provider")]
PluginOption = Annotated[list[str] | None, flag("plugins")]
NoConsoleOption = Annotated[
    bool, typer.Option("--no-console", help="Plain output and no keys, even in a terminal.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")]
SwitchToOption = Annotated[
    str | None, typer.Option(metavar="BUNDLE", help="Rehearse a switch to this policy.")
]
