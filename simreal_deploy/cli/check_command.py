"""simreal check"""

import importlib.util
import math
from pathlib import Path
from typing import Annotated

import typer

from simreal_deploy.cli.findings import report
from simreal_deploy.cli.options import (
    DriverOption,
    FirstRunOption,
    JsonOption,
    MaxTiltOption,
    ModelOption,
    PluginOption,
    ProviderOption,
    RobotOption,
    SwitchToOption,
)
from simreal_deploy.common.errors import InputError


def check_command(
    bundle: Annotated[str, typer.Argument(help="A bundle's folder, or a shipped name.")],
    robot: RobotOption,
    model: ModelOption = "",
    trace: Annotated[
        Path | None, typer.Option(help="Ticks logged in training, to compare with.")
    ] = None,
    driver: DriverOption = "mujoco",
    first_run: FirstRunOption = 1.0,
    max_tilt: MaxTiltOption = None,
    command: Annotated[str, typer.Option(help="For the rehearsal, such as 0.5,0,0.")] = "",
    duration: Annotated[
        float | None, typer.Option(help="s of rehearsal; 0 for none. Unset: 5, or a whole motion.")
    ] = None,
    switch_to: SwitchToOption = None,
    provider: ProviderOption = "cpu",
    plugin: PluginOption = None,
    save_reference: Annotated[
        bool, typer.Option("--save-reference", help="Add reference ticks to a bundle without.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Look for what would make a policy fail on a robot, without moving one."""
    from simreal_deploy.analysis.check import check
    from simreal_deploy.analysis.rehearsal import rehearsal_notes, world_for
    from simreal_deploy.drivers.robot_interface import RobotInterface
    from simreal_deploy.policy import reference
    from simreal_deploy.policy.policy import Policy
    from simreal_deploy.robot.robot import Robot
    from simreal_deploy.safety.limits import check_first_run
    from simreal_deploy.traces.trace import Trace

    if not 0 <= (duration or 0) < math.inf:
        raise InputError("must be a number of seconds, or 0 for no rehearsal", field="duration")
    check_first_run(first_run)
    loaded = Robot.load(robot, model, max_tilt or 0.0)
    policy = Policy.load(bundle, loaded, provider=provider, plugins=plugin or ())
    incoming = Policy.load(switch_to, loaded, plugins=plugin or ()) if switch_to else None
    logged = Trace.read(trace, loaded) if trace else None
    world = world_for(policy)
    interface = RobotInterface.of(loaded, driver, world if driver == "mujoco" else "", (bundle,))
    if policy.contract.inputs and importlib.util.find_spec("rclpy"):
        from simreal_deploy.ros.messages.topic_inputs import topic_inputs
        from simreal_deploy.ros.policy.clouds import cloud_inputs

        topic_inputs(policy)  # refuses a topic, type or field that the node would
        cloud_inputs(policy)
    assumptions = loaded.assumptions() + interface.assumptions
    if duration != 0:
        assumptions += rehearsal_notes(
            driver, None if interface.simulator else interface.traits, first_run
        )
    if world:
        assumptions.append(f"the policy reads temperatures, so it is simulated in `{world}`")
    if save_reference and not reference.save_reference(policy):
        assumptions.append("the network draws at random, so it can have no reference ticks")
    findings = check(policy, interface, logged, command, duration, first_run, incoming)
    untried = "no failure found, but not rehearsed" if duration == 0 else ""
    raise typer.Exit(report(findings, assumptions, as_json=as_json, untried=untried))
