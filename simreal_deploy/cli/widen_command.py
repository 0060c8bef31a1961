"""simreal widen"""

from pathlib import Path
from typing import Annotated

import typer

from simreal_deploy.cli.options import positive


def widen_command(
    world: Annotated[str, typer.Argument(metavar="WORLD", help="A world that `identify` wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new world file.")],
    share: Annotated[
        float,
        typer.Option(max=1, callback=positive, help="Half-width, as a fraction of each estimate."),
    ],
) -> None:
    """Turn a fit's narrow distributions into ranges to train and evaluate on."""
    from simreal_deploy.common.share import find_world, user_path
    from simreal_deploy.pages.output import write_new
    from simreal_deploy.sim.distribution import span
    from simreal_deploy.sim.world import World
    from simreal_deploy.sysid.export.widen import widened, widened_text

    fitted = World.load(find_world(world))
    path = user_path(output)
    entries = widened(fitted, share)
    write_new(path, widened_text(fitted, entries, path))
    width = max(len(entry.label) for entry in entries)
    for entry in entries:
        low, high = span(entry.value)
        print(f"{entry.label:{width}}  {low:g} to {high:g} {entry.quantity.unit}".rstrip())
    if kept := len(list(fitted.entries())) - len(entries):
        print(f"kept {kept} values that are not normal distributions")
    print(f"wrote {path}")
