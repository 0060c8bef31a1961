"""A world without randomness, for simulations that have to follow one particular robot."""

from simreal_deploy.common.distribution import Distribution
from simreal_deploy.robot.objects import ObjectSpec
from simreal_deploy.sim.world import Entry, World


def _at_centre(entry: Entry) -> Entry:
    value = entry.value
    return entry._replace(value=value.centre) if isinstance(value, Distribution) else entry


def centred(world: World) -> World:
    """The world with each distribution replaced by its centre."""
    return world.with_entries(map(_at_centre, world.entries()))


def deterministic(world: World) -> World:
    """The centred world, without the keys that are declared random.

    Of its objects, only those stay whose place is known at all times.
    """
    kept = (entry for entry in world.entries() if not entry.quantity.random)
    known = {name: each for name, each in world.objects.items() if _stays_put(each)}
    return world.model_copy(update={"objects": known}).with_entries(map(_at_centre, kept))


def _stays_put(each: ObjectSpec) -> bool:
    drawn = any(isinstance(part, Distribution) for part in (*(each.pos or ()), *each.rpy))
    return each.fixed and not drawn and not each.problem()
