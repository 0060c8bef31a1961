"""The world that a command draws robots from, when it prepares for one that is not yet known."""

from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from simreal_deploy.sim.world import World

USUAL_WORLD = "realistic"


def world_option(text: str) -> Any:
    return typer.Option("--world", metavar="WORLD", help=f"{text} Unset: {USUAL_WORLD}.")


def likely_world(given: str) -> tuple["World", list[str]]:
    """The given world or the usual one, and what was assumed."""
    from simreal_deploy.sim.world import World

    notes = (
        [f"the robot is like a draw of the world {USUAL_WORLD}; see --world"] if not given else []
    )
    return World.load(given or USUAL_WORLD), notes
