"""simreal explore"""

import math
from pathlib import Path
from typing import Annotated

import typer

from simreal_deploy.cli.findings import print_assumptions
from simreal_deploy.cli.joint_options import per_joint, per_joint_table
from simreal_deploy.cli.likely_world import likely_world, world_option
from simreal_deploy.cli.options import DriverOption, PluginOption, RobotOption, positive
from simreal_deploy.cli.progress import progress
from simreal_deploy.cli.worker_options import open_executor
from simreal_deploy.common.errors import InputError, SimrealError, listed
from simreal_deploy.common.share import user_path

HOLD = 0.2  # s


def explore_command(
    robot: RobotOption,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A new CSV file; without --policy, a new bundle.")
    ],
    policy: Annotated[
        str, typer.Option(metavar="BUNDLE", help="Whose commands to choose. Unset: an excitation.")
    ] = "",
    world: Annotated[str, world_option("What the robot may be like.")] = "",
    fit: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="What `identify` will be told to fit.")
    ] = None,
    aim: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="Those that matter. Unset: all.")
    ] = None,
    duration: Annotated[float, typer.Option(min=6, max=600, callback=positive, help="s.")] = 20.0,
    hold: Annotated[
        float | None,
        typer.Option(max=2, callback=positive, help=f"Fewest s of a command. Unset: {HOLD}."),
    ] = None,
    joints: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Those that an excitation moves.")
    ] = None,
    amplitude: Annotated[list[str] | None, per_joint("An excitation's, at most.")] = None,
    centre: Annotated[list[str] | None, per_joint("An excitation's pose.")] = None,
    kp: Annotated[list[str] | None, per_joint("An excitation's stiffness.")] = None,
    kd: Annotated[list[str] | None, per_joint("An excitation's damping.")] = None,
    share: Annotated[
        float | None, typer.Option(help="An excitation's, of the speed and torque limits.")
    ] = None,
    driver: DriverOption = "mujoco",
    draws: Annotated[int, typer.Option(min=1, max=1000, help="Worlds to check it in.")] = 16,
    effort: Annotated[
        float, typer.Option(max=100, callback=positive, help="Scales how many moves are tried.")
    ] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="Draws the moves and the worlds.")] = 0,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes on this machine. Unset: one a core.")
    ] = None,
    plugin: PluginOption = None,
) -> None:
    """Choose a policy's commands, or an excitation, to tell `identify` as much as possible."""
    import numpy as np

    from simreal_deploy.common.schema import parse
    from simreal_deploy.drivers.robot_interface import RobotInterface
    from simreal_deploy.pages.output import require_new
    from simreal_deploy.robot.robot import Robot
    from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
    from simreal_deploy.sysid.core.fit_context import FitContext
    from simreal_deploy.sysid.core.parameters import select
    from simreal_deploy.sysid.core.replayer import tick_period
    from simreal_deploy.sysid.experiments.excite.settings import ExcitationSettings
    from simreal_deploy.sysid.experiments.explore.design import Aim
    from simreal_deploy.sysid.experiments.explore.excited import Excited
    from simreal_deploy.sysid.experiments.explore.explore import ROUNDS, SearchSettings, explore
    from simreal_deploy.sysid.experiments.explore.format import summary
    from simreal_deploy.sysid.experiments.explore.information import (
        JointInformation,
        WalkingInformation,
        central_world,
    )
    from simreal_deploy.sysid.experiments.explore.space import MOVE_TIME, ExperimentSpace
    from simreal_deploy.sysid.experiments.explore.steered import Steered

    require_new(output := user_path(output))
    tables = {"amplitude": amplitude, "centre": centre, "kp": kp, "kd": kd}
    given = {name: per_joint_table(words) for name, words in tables.items() if words}
    moved = {**given, "joints": joints or None, "share": share}
    moved = {name: value for name, value in moved.items() if value is not None}
    others = [*moved, *(["driver"] if driver != "mujoco" else [])]
    if (
        misplaced := others
        if policy
        else (["hold"] if hold else []) + (["plugin"] if plugin else [])
    ):
        problem = f"has no effect {'with' if policy else 'without'} --policy; leave it out"
        raise InputError(problem, field=f"--{misplaced[0]}")
    worlds, notes = likely_world(world)
    subject = PolicyUnderTest(Sources(policy, robot, tuple(plugin or ()))) if policy else None
    loaded = subject.robot if subject else Robot.load(robot)
    kind = WalkingInformation if policy and loaded.floating else JointInformation
    words = fit or kind.usual_words(loaded)
    slots = round(duration / MOVE_TIME)
    space = select(loaded, words, central_world(worlds, loaded))
    central = space.world(space.nominal.tolist())
    if subject:
        notes += subject.fit(worlds).notes
        course: ExperimentSpace = Steered(subject, worlds, central, hold or HOLD)
    else:
        notes += loaded.assumptions()
        traits = None if driver == "mujoco" else RobotInterface.of(loaded, driver).traits
        course = Excited(loaded, worlds, central, parse(ExcitationSettings, moved), traits)
    try:
        aimed = select(loaded, aim, space.base).labels if aim else space.labels
    except InputError as error:
        raise InputError(error.problem, field="--aim") from None
    if unfitted := [label for label in aimed if label not in space.labels]:
        raise InputError(f"{listed(unfitted)} is not fitted; give it to --fit too", field="--aim")
    notes += [f"`identify` will fit {listed(words, 20)}; see --fit"] if not fit else []
    if slots * MOVE_TIME != duration:
        notes.append(f"it lasts {slots * MOVE_TIME:g} s, in moves of {MOVE_TIME:g} s")
    print_assumptions([*notes, *course.notes])
    target = Aim(np.isin(space.labels, aimed))
    plan = SearchSettings(slots, draws, math.ceil(ROUNDS * effort), seed)
    try:
        with open_executor(workers) as executor, progress("exploring") as show:
            work = FitContext(loaded, executor=executor)
            found = explore(
                course, kind(loaded, work, space, slots * MOVE_TIME), target, plan, show
            )
    except KeyboardInterrupt:
        raise SimrealError("the search was interrupted, and nothing was written") from None
    print(summary(found, space, target, course.usual_name, tick_period(loaded)))
    print(course.write(found.motion, output))
