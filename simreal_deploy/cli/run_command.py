"""simreal run, whose flags are generated from `RunOptions`."""

import inspect
import os
from typing import Annotated, Any

import typer

from simreal_deploy.cli.findings import print_assumptions
from simreal_deploy.cli.options import NoConsoleOption, keyword, parameter_for, value_of
from simreal_deploy.common.link import CHILD_ENVIRONMENT
from simreal_deploy.ros.config.option import FILE_HELP, declarations
from simreal_deploy.ros.config.run_options import RunOptions

_DECLARED = declarations(RunOptions)


def run_command(
    *, context: typer.Context, params_file: str, no_console: bool, **flags: Any
) -> None:
    """Run a policy on a robot, through the ROS 2 nodes."""
    os.environ.setdefault("MUJOCO_GL", CHILD_ENVIRONMENT["MUJOCO_GL"])
    from simreal_deploy.ros.given_options import plan_run
    from simreal_deploy.ros.supervisor import supervise

    typed = [name for name in flags if _is_typed(context, name)]
    given = {name: value_of(_DECLARED[name], flags[name]) for name in typed}
    if "policy" in given:
        given["policy"], *others = flags["policy"]
        if others:
            given["also"] = others
    stack, plan = plan_run(given, params_file)
    print_assumptions(plan.assumptions)
    if not stack.start:
        print("waiting for the services `stand` and then `start`; Ctrl-C ends the run", flush=True)
    raise typer.Exit(supervise(plan, console=not no_console))


def _is_typed(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _signature() -> inspect.Signature:
    parameters = {
        name: parameter_for(declaration)
        for name, declaration in _DECLARED.items()
        if declaration.option.flag is not None
    }
    # One repeated flag gives both `policy` and `also`.
    policy = _DECLARED["policy"].option
    text = f"{policy.help} Repeat it for more to switch to."
    repeated = Annotated[list[str] | None, typer.Option(metavar=policy.metavar, help=text)]
    parameters["policy"] = parameters["policy"].replace(annotation=repeated, default=None)
    parameters["robot"] = parameters["robot"].replace(default="")  # the file may give both
    ordered = list(parameters.values())
    after_gamepad = list(parameters).index("gamepad") + 1
    ordered.insert(after_gamepad, keyword("no_console", NoConsoleOption, False))
    file = Annotated[str, typer.Option(metavar="FILE", help=FILE_HELP)]
    context = keyword("context", typer.Context, inspect.Parameter.empty)
    return inspect.Signature([context, keyword("params_file", file, ""), *ordered])


# typer reads a command's flags from these two attributes.
run_command.__signature__ = _SIGNATURE = _signature()  # type: ignore[attr-defined]
run_command.__annotations__ = {
    name: parameter.annotation for name, parameter in _SIGNATURE.parameters.items()
}
