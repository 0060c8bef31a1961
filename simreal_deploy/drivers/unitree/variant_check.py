"""Which of Unitree's robots a state can have come from."""

import numpy as np

from simreal_deploy.common.errors import listed
from simreal_deploy.drivers.unitree.codec import Message
from simreal_deploy.drivers.unitree.variants import VARIANTS, Variant

ARMS_ONLY = 9  # the mode_machine of a G1 without legs


def mismatch(state: Message, variant: Variant) -> str:
    """Why the state is not this variant's, or nothing. It is of the variant's family."""
    if variant.mode_machines and (number := state["mode_machine"]) not in variant.mode_machines:
        return f"its mode_machine is {number}" + (", arms only" if number == ARMS_ONLY else "")
    # An H1-2 may report a G1's mode_machine, and go has none. The slots in use tell them apart.
    motors = state["motor_state"]
    warm = motors["temperature"].reshape(len(motors), -1).any(axis=1)
    alive = set(np.flatnonzero((motors["q"] != 0) | warm).tolist())
    if dead := [each.name for at, each in enumerate(variant.motors) if each and at not in alive]:
        return f"it reports nothing for {listed(dead)}"
    if extra := sorted(alive.difference(variant.slots, variant.undriven_slots)):
        return f"it also has motors in {listed(f'slot {slot}' for slot in extra)}"
    return ""


def remedy(state: Message, stated: Variant) -> str:
    """For a state that is not the stated variant's. Names the shipped robot that fits, if any."""
    for name, variant in VARIANTS.items():
        if variant.go == stated.go and not mismatch(state, variant):
            return f"it looks like the {variant.title}, so use the robot {name}, or a copy of it"
    return (
        "no shipped robot fits it; if you are sure of each motor's slot, state that robot's own "
        "max_torque and max_speed, and set drivers.unitree.trust_variant: true"
    )
