"""simreal widen"""

from pathlib import Path
from typing import Annotated

import typer

from simreal_deploy.cli.options import ModelOption, RobotOption, positive
from simreal_deploy.common.errors import listed


def widen_command(
    world: Annotated[str, typer.Argument(metavar="WORLD", help="A world that `identify` wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new world file.")],
    share: Annotated[
        float,
        typer.Option(max=1, callback=positive, help="Half-width, as a fraction of each estimate."),
    ],
    robot: RobotOption = "",
    model: ModelOption = "",
) -> None:
    """Turn a fit's narrow distributions into ranges to train and evaluate on."""
    from simreal_deploy.common.distribution import span
    from simreal_deploy.common.share import find_world, user_path
    from simreal_deploy.pages.output import write_new
    from simreal_deploy.pages.text import aligned
    from simreal_deploy.robot.robot import Robot
    from simreal_deploy.sim.world import World
    from simreal_deploy.sysid.export.widen import widened, widened_text

    fitted = World.load(find_world(world))
    path = user_path(output)
    entries = widened(fitted, share, Robot.load(robot, model) if robot else None)
    write_new(path, widened_text(fitted, entries, path))
    rows = [("parameter", "range", "unit", "set by")]
    for entry, reason, _ in entries:
        low, high = span(entry.value)
        rows.append((entry.label, f"{low:g} to {high:g}", entry.quantity.unit, reason))
    print("\n".join(aligned(rows)))
    if unsized := dict.fromkeys(each.entry.key for each in entries if each.lacks_least_width):
        print(f"least widths that follow from the robot's size need --robot: {listed(unsized)}")
    if kept := len(list(fitted.entries())) - len(entries):
        print(f"kept {kept} values as they were")
    print(f"wrote {path}")
