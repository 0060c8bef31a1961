"""A world without its chance, for simulations that have to follow one particular robot."""

from simreal_deploy.sim.distribution import Distribution
from simreal_deploy.sim.world import Entry, World

# Each run draws these anew, so no replay or twin can follow them.
_BY_CHANCE = (
    "_jitter",
    "_loss",
    "_noise",
    "push_speed",
    "push_interval",
    "ground_roughness",
    "payload_time",
)


def by_chance(entry: Entry) -> bool:
    return entry.name.endswith(_BY_CHANCE) and entry.name != "copper_loss"


def _at_centre(entry: Entry) -> Entry:
    value = entry.value
    return entry._replace(value=value.centre) if isinstance(value, Distribution) else entry


def centred(world: World) -> World:
    """With each distribution at its centre."""
    return world.with_entries(map(_at_centre, world.entries()))


def deterministic(world: World) -> World:
    """Centred, and with nothing left to chance."""
    return world.with_entries(_at_centre(each) for each in world.entries() if not by_chance(each))
