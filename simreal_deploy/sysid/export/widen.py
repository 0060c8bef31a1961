"""Turns a fit's narrow distributions into ranges to train on."""

import os
from pathlib import Path

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.yaml_file import yaml_text
from simreal_deploy.sim.distribution import SIGMAS, Distribution
from simreal_deploy.sim.world import Entry, World


def widened(world: World, fraction: float) -> list[Entry]:
    """The world's normal distributions, each as a uniform one within the key's physical bounds.

    That spans mean +- max(fraction * |mean|, SIGMAS * deviation).
    """
    entries = []
    for entry in world.entries():
        if isinstance(entry.value, Distribution) and entry.value.normal:
            mean, deviation = entry.value.normal
            half_width = max(fraction * abs(mean), SIGMAS * deviation)
            low = max(float(f"{mean - half_width:.4g}"), entry.quantity.low)
            high = min(float(f"{mean + half_width:.4g}"), entry.quantity.high)
            entries.append(entry._replace(value=Distribution(uniform=(low, high))))
    if not entries:
        problem = (
            "has no normal distribution to widen; give a world that was fitted without --plain"
        )
        raise InputError(problem, file=world.path)
    return entries


def widened_text(world: World, entries: list[Entry], target: Path) -> str:
    """The text for the file `target`: the world, with these entries in place of its own."""
    folder = world.path.parent if world.path else Path()
    if world.networks() and os.path.realpath(target.parent) != os.path.realpath(folder):
        problem = f"would lose the networks that lie beside the world; write it in {folder}"
        raise InputError(problem, file=target)
    content = world.with_entries([*world.entries(), *entries]).content()
    return yaml_text(content, flow=None)
