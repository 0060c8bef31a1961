"""The part of a world that a twin can know and simulate."""

from simreal_deploy.common.distribution import Distribution
from simreal_deploy.common.errors import listed
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.quantity import InTwin
from simreal_deploy.sim.world import Entry, World

ENDLESS = 1e9  # A h


def without(world: World, entry: Entry) -> World:
    nothing = None if entry.axis is None else entry.quantity.default
    return world.replaced(entry, nothing)  # type: ignore[arg-type]


def nominal_world(world: World) -> tuple[World, list[str]]:
    """The twin's world, with each distribution at its centre, and what was assumed for it."""
    stated = list(world.entries())
    notes = []
    kept = {InTwin.KNOWN}
    if world.payload_time:
        notes.append("the twin starts without the payload that the world adds at `payload_time`")
    else:
        kept.add(InTwin.PAYLOAD)
    if any(isinstance(entry.value, Distribution) for entry in stated):
        notes.append("the twin takes each of the world's distributions at its centre")
    if any(entry.group in ("stairs", "boxes") for entry in stated):
        notes.append("the twin's ground has none of the world's stairs or boxes")
    steady = deterministic(world)
    if lost := [name for name in world.objects if name not in steady.objects]:
        notes.append(f"the twin cannot know where these are, and lacks them: {listed(lost)}")
    known = steady.with_entries(e for e in steady.entries() if e.quantity.twin in kept)
    # Late readings look just like late commands, and would make the corrections late too.
    delays = (known.command_delay, known.state_delay)
    delay = sum(each for each in delays if isinstance(each, float))
    fields = dict(known) | {"command_delay": delay or None, "state_delay": None}
    if powered := any(entry.group == "battery" for entry in stated):
        fields["battery"] = known.battery.model_copy(update={"capacity": ENDLESS})
    if powered or any(entry.quantity.twin is InTwin.CUT_OUT for entry in stated):
        notes.append("the twin's motors never cut out, and its battery stays full")
    return world.model_copy(update=fields), notes  # a copy keeps the file's name, for messages
