"""simreal run, whose flags are generated from `RunOptions`."""

import inspect
import os
from typing import Annotated, Any

import typer

from simreal_deploy.cli.findings import print_assumptions
from simreal_deploy.cli.options import NoConsoleOption, keyword, parameter_for, value_of
from simreal_deploy.common.link import CHILD_ENVIRONMENT
from simreal_deploy.ros.config.option import declarations
from simreal_deploy.ros.config.run_options import RunOptions

_DECLARED = declarations(RunOptions)


def run_command(*, policy: list[str], no_console: bool, **flags: Any) -> None:
    """Run a policy on a robot, through the ROS 2 nodes."""
    os.environ.setdefault("MUJOCO_GL", CHILD_ENVIRONMENT["MUJOCO_GL"])
    from simreal_deploy.ros.stack import Stack
    from simreal_deploy.ros.supervisor import supervise

    values = {name: value_of(_DECLARED[name], given) for name, given in flags.items()}
    stack = Stack(policy=policy[0], also=policy[1:], **values)
    plan = stack.plan()
    print_assumptions(plan.assumptions)
    if not stack.start:
        print("waiting for the services `stand` and then `start`; Ctrl-C ends the run", flush=True)
    raise typer.Exit(supervise(plan, console=not no_console))


def _signature() -> inspect.Signature:
    parameters = {
        name: parameter_for(declaration)
        for name, declaration in _DECLARED.items()
        if declaration.option.flag is not None
    }
    # One repeated flag gives both `policy` and `also`.
    policy = _DECLARED["policy"].option
    text = f"{policy.help} Repeat it for more to switch to."
    repeated = Annotated[list[str], typer.Option(metavar=policy.metavar, help=text)]
    parameters["policy"] = parameters["policy"].replace(annotation=repeated)
    ordered = list(parameters.values())
    after_gamepad = list(parameters).index("gamepad") + 1
    ordered.insert(after_gamepad, keyword("no_console", NoConsoleOption, False))
    return inspect.Signature(ordered)


# typer reads a command's flags from these two attributes.
run_command.__signature__ = _SIGNATURE = _signature()  # type: ignore[attr-defined]
run_command.__annotations__ = {
    name: parameter.annotation for name, parameter in _SIGNATURE.parameters.items()
}
