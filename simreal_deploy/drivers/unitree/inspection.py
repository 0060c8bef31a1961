"""Whether the robot that answers is the one that the robot file describes."""

import numpy as np

from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.unitree.bus import STATE, DdsBus, StateStream
from simreal_deploy.drivers.unitree.codec import Message
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.variants import OTHER_G1S, Variant


def why_no_state(bus: DdsBus, feed: StateStream, variant: Variant) -> Finding:
    if feed.damaged:
        remedy = "fix the link or, if its firmware fills that in some other way, set check_crc"
        return failure("crc", f"all {feed.damaged} states had a wrong CRC; {remedy}: false")
    if others := sorted(bus.published_types(STATE) - {variant.state.name}):
        text = f"the robot sends {others[0]}, which the {variant.title} does not"
        return failure("variant", f"{text}; use the robot file of the robot that is connected")
    return failure("variant", f"not checked: nothing has come on {STATE}")


def variant_finding(state: Message, motors: MotorMap, *, trusted: bool) -> Finding:
    title = motors.variant.title
    mismatch = _mismatch(state, motors)
    if not mismatch:
        number = "" if motors.variant.go else f", with mode_machine {int(state['mode_machine'])}"
        return Finding("ok", "variant", f"the robot has the motors of the {title}{number}")
    text = f"this does not look like the {title}: {mismatch}"
    if trusted:
        return Finding("warning", "variant", text)
    remedy = "use that robot's file or, if you are sure, set drivers.unitree.trust_variant: true"
    return failure("variant", f"{text}; {remedy}")


def _mismatch(state: Message, motors: MotorMap) -> str:
    variant = motors.variant
    if (
        variant.mode_machines
        and (number := int(state["mode_machine"])) not in variant.mode_machines
    ):
        return f"its mode_machine is {number}, {OTHER_G1S.get(number, 'which is not known')}"
    # Two robots share each family of messages, and only the slots in use tell them apart.
    slots = state["motor_state"]
    alive = (slots["q"] != 0) | slots["temperature"].reshape(len(slots), -1).any(axis=1)
    if (dead := np.setdiff1d(variant.slots, np.flatnonzero(alive))).size:
        return f"it reports nothing for {motors.listed(dead)}"
    beyond = len(variant.motors)
    if (extra := beyond + np.flatnonzero(alive[beyond:])).size:
        return f"it also has motors in {motors.listed(extra)}"
    return ""


def crc_finding(feed: StateStream) -> Finding:
    if not feed.sealed:
        text = "not checked: the robot leaves it at zero, or drivers.unitree.check_crc is false"
        return Finding("warning", "crc", text)
    if feed.damaged:
        return Finding("warning", "crc", f"{feed.damaged} states were damaged; check the cable")
    return Finding("ok", "crc", "every state had a correct CRC")


def battery_finding(percent: float, minimum: float) -> Finding:
    if percent < minimum:
        return Finding("warning", "battery", f"at {percent:.0f}%, so `start` is refused; charge it")
    return Finding("ok", "battery", f"at {percent:.0f}%")
