"""Turns a fit's narrow distributions into ranges to train on."""

import os
from pathlib import Path
from typing import NamedTuple

from simreal_deploy.common.distribution import SIGMAS, Distribution
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.yaml_file import yaml_text
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.quantity import Size
from simreal_deploy.sim.world import Entry, World
from simreal_deploy.sysid.core.bounds import in_unit
from simreal_deploy.sysid.core.parameters import places_of


class Widened(NamedTuple):
    entry: Entry
    reason: str
    """What set its width, in words."""
    lacks_least_width: bool
    """Its key's least width follows from the robot's size, and no robot was given."""


def widened(world: World, fraction: float, robot: Robot | None = None) -> list[Widened]:
    """The world's estimates, each as a uniform distribution within the key's physical bounds.

    That spans mean +- max(fraction * |mean|, SIGMAS * deviation, the key's least width).
    """
    draw = Draw(world, robot, 1) if robot else None
    entries = []
    for entry in world.entries():
        if not (estimate := _estimate(entry)):
            continue
        mean, deviation = estimate
        size = entry.quantity.least_width or Size(0.0)
        if robot and draw:
            least = in_unit(robot, size, places_of(draw, entry))
        else:
            least = 0.0 if size.scale else size.amount
        widths = {
            "--share": fraction * abs(mean),
            "the fit's uncertainty": SIGMAS * deviation,
            f"the least half-width, {least:.3g}": least,
        }
        reason = max(widths, key=widths.__getitem__)
        low = max(float(f"{mean - widths[reason]:.4g}"), entry.quantity.low)
        high = min(float(f"{mean + widths[reason]:.4g}"), entry.quantity.high)
        wide = entry._replace(value=Distribution(uniform=(low, high)))
        entries.append(Widened(wide, reason, size.scale is not None and robot is None))
    if not entries:
        problem = "has no estimate to widen; give a world that `simreal identify` wrote"
        raise InputError(problem, file=world.path)
    return entries


def _estimate(entry: Entry) -> tuple[float, float] | None:
    """The mean and deviation of a normal distribution, or of a number that has a least width.

    A fit writes a number for what it could not see, such as an axis that it left out. Exported
    as it is, that number would take the place of the trainer's own range.
    """
    if isinstance(entry.value, Distribution):
        return entry.value.normal
    return (entry.value, 0.0) if entry.quantity.least_width else None


def widened_text(world: World, entries: list[Widened], target: Path) -> str:
    """The text for the file `target`: the world, with these entries in place of its own."""
    folder = world.path.parent if world.path else Path()
    if world.networks() and os.path.realpath(target.parent) != os.path.realpath(folder):
        problem = f"would lose the networks that lie beside the world; write it in {folder}"
        raise InputError(problem, file=target)
    content = world.with_entries([*world.entries(), *(each.entry for each in entries)]).content()
    return yaml_text(content, flow=None)
