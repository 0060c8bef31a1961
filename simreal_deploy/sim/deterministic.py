"""A world without randomness, for simulations that have to follow one particular robot."""

from simreal_deploy.common.distribution import Distribution
from simreal_deploy.sim.world import Entry, World


def _at_centre(entry: Entry) -> Entry:
    value = entry.value
    return entry._replace(value=value.centre) if isinstance(value, Distribution) else entry


def centred(world: World) -> World:
    """The world with each distribution replaced by its centre."""
    return world.with_entries(map(_at_centre, world.entries()))


def deterministic(world: World) -> World:
    """The centred world, without the keys that are declared random."""
    kept = (entry for entry in world.entries() if not entry.quantity.random)
    return world.with_entries(map(_at_centre, kept))
