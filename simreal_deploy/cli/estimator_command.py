"""simreal estimator"""

from pathlib import Path
from typing import Annotated

import typer

from simreal_deploy.cli.findings import print_assumptions
from simreal_deploy.cli.likely_world import likely_world, world_option
from simreal_deploy.cli.options import PluginOption, RobotOption
from simreal_deploy.cli.progress import progress
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.common.share import user_path

TELLING = 0.7  # of the error of the best fixed guess, below which an estimate says something


def estimator_command(
    robot: RobotOption,
    policy: Annotated[str, typer.Option(metavar="BUNDLE", help="The one that will be running.")],
    fit: Annotated[
        list[str],
        typer.Option(metavar="WORD", help="What to estimate, such as bodies.added_mass=-0.5:5."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder.")],
    world: Annotated[str, world_option("What else may differ.")] = "",
    episodes: Annotated[
        int, typer.Option(min=6, max=100_000, help="Simulated runs of 8 s to learn from.")
    ] = 576,
    seed: Annotated[int, typer.Option(min=0, help="Draws the worlds and the network.")] = 0,
    plugin: PluginOption = None,
) -> None:
    """Train, in simulation, a network with which the twin estimates parameters as it runs."""
    from simreal_deploy.analysis.evaluation.commands import Commands
    from simreal_deploy.pages.output import require_new
    from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
    from simreal_deploy.sysid.core.parameters import select
    from simreal_deploy.sysid.in_context.training import require_trainable, train, write_estimator

    require_new(output := user_path(output))
    ranges, notes = likely_world(world)
    subject = PolicyUnderTest(Sources(policy, robot, tuple(plugin or ())))
    space = select(subject.robot, fit)
    require_trainable(space)
    notes += subject.fit(ranges).notes + Commands(subject.policy).notes
    for each in space.parameters:
        notes.append(
            f"{each.label} is from {each.low:g} to {each.high:g} {each.entry.quantity.unit}"
        )
        if each.entry.key == "bodies.added_mass":
            notes[-1] += ", and is all that the body has beyond the model's mass"
    print_assumptions([note.strip() for note in notes])
    try:
        with progress("training") as show:
            file, network = train(subject, ranges, space, episodes, seed, show)
    except KeyboardInterrupt:
        raise SimrealError("the training was interrupted, and nothing was written") from None
    write_estimator(output, file, network)
    print("RMS error in held-out worlds:")
    for each in space.parameters:
        found = file.parameters[each.label]
        unit = f" {each.entry.quantity.unit}".rstrip()
        blind = found.error > TELLING * min(found.nominal_error, (each.high - each.low) / 12**0.5)
        print(
            f"  {each.label}: {found.error:g}{unit}; the model's own value, {found.nominal_error:g}"
            + "; it is hardly told, so give more --episodes or leave it out" * blind
        )
    print(f"wrote {output}")
