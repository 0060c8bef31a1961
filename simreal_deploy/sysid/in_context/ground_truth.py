"""Gives simulated robots the parameters that an estimator has to find."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.analysis.twin.nominal import without
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.distribution import Distribution
from simreal_deploy.common.names import matching
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.draw import Draw, Seed
from simreal_deploy.sim.mechanics import apply_mechanics
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import Entry, World
from simreal_deploy.sysid.core.parameters import Space


def places_of(entry: Entry, draw: Draw) -> list[int]:
    """The joints or bodies that an entry is about; [0] for any other."""
    names = draw.names.get(entry.group, [])
    if entry.pattern is None or (entry.pattern == "base" and "base" not in names):
        return [0]
    return matching(entry.pattern, names)


class GroundTruth:
    """A world of ranges in which the estimated parameters can be set at any time.

    A value that joints share is their mean, and they scatter around it as the world says.
    An added mass is all that its body has beyond the model's, as nothing tells the two apart.
    """

    def __init__(self, robot: Robot, ranges: World, space: Space) -> None:
        self._robot = robot
        self._space = space
        for entry in ranges.entries():
            ranges = without(ranges, entry) if entry.key == "payload_time" else ranges
        self._ranges = ranges
        draw = Draw(ranges, robot, 1)
        self._parts: list[tuple[int, int, Entry]] = []
        for at, (entry, low, high) in enumerate(space.parameters):
            names = draw.names.get(entry.group)
            for place in places_of(entry, draw):
                pattern = names[place] or "base" if names else None
                value = Distribution(uniform=(low, high))
                self._parts.append((at, place, entry._replace(pattern=pattern, value=value)))
        entries = [*ranges.entries(), *(entry for *_, entry in self._parts)]
        self.world = ranges.with_entries(entries)

    def world_values(self, seeds: Sequence[Seed]) -> Floats:
        """(simulations, parameters) as the ranges draw them; NaN where they give no range."""
        drawn = self._drawn(seeds)
        values = np.full((len(seeds), len(self._space)), np.nan)
        entries = self._ranges.entries()
        ranged = {(each.key, each.axis) for each in entries if isinstance(each.value, Distribution)}
        for at, (entry, *_) in enumerate(self._space.parameters):
            own = _values(entry, drawn)[:, places_of(entry, drawn)].mean(axis=1)
            if (entry.key, entry.axis) in ranged:
                values[:, at] = own
        return values

    def apply(self, plant: Plant, seeds: Sequence[Seed], values: Floats) -> None:
        """Put (simulations, parameters) values into a running plant."""
        ids = np.arange(len(seeds))
        drawn = self._drawn(seeds)
        masses = self._robot.source.model.body_mass[drawn.body_ids]
        for at, place, entry in self._parts:
            own = _values(entry, drawn)
            shared = places_of(self._space.parameters[at].entry, drawn)
            with np.errstate(invalid="ignore"):  # unstated, it may be infinite
                value = values[:, at] + np.nan_to_num(own[:, place] - own[:, shared].mean(axis=1))
            if entry.key == "bodies.added_mass":
                value -= masses[place] * (drawn["bodies.mass_scale"][:, place] - 1.0)
            limits = entry.quantity.low, entry.quantity.high
            plant.draw.pinned[entry.label] = np.clip(value, *limits)
        plant.draw.redraw(ids, seeds)
        apply_mechanics(self._robot, plant.batch, plant.draw, ids)

    def _drawn(self, seeds: Sequence[Seed]) -> Draw:
        drawn = Draw(self._ranges, self._robot, len(seeds))
        drawn.redraw(np.arange(len(seeds)), seeds)
        return drawn


def _values(entry: Entry, draw: Draw) -> Floats:
    """(simulations, places)."""
    values = draw[entry.key] if entry.axis is None else draw[entry.key][..., entry.axis]
    return values.reshape(len(values), -1)
