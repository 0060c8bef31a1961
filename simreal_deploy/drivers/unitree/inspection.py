"""Whether the robot that answers is the one that the robot file describes."""

from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.unitree import variant_check
from simreal_deploy.drivers.unitree.bus import STATE, DdsBus, StateStream
from simreal_deploy.drivers.unitree.codec import Message
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.variants import Variant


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
    mismatch = variant_check.mismatch(state, motors.variant)
    if not mismatch:
        number = "" if motors.variant.go else f", with mode_machine {int(state['mode_machine'])}"
        return Finding("ok", "variant", f"the robot has the motors of the {title}{number}")
    remedy = variant_check.remedy(state, motors.variant)
    text = f"this does not look like the {title}: {mismatch}; {remedy}"
    return Finding("warning", "variant", text) if trusted else failure("variant", text)


def crc_finding(feed: StateStream) -> Finding:
    if not feed.sealed:
        text = "not checked: the robot leaves it at zero, or drivers.unitree.check_crc is false"
        return Finding("warning", "crc", text)
    if feed.damaged:
        return Finding("warning", "crc", f"{feed.damaged} states were damaged; check the cable")
    return Finding("ok", "crc", "every state had a correct CRC")


def remote_finding(state: Message) -> Finding:
    if state["wireless_remote"].any():
        return Finding("ok", "remote", "it is on")
    text = "it is off, so its stop button does nothing; switch it on before the robot stands"
    return Finding("warning", "remote", text)


def battery_finding(percent: float, minimum: float, *, alarm: bool) -> Finding:
    if alarm:
        return failure("battery", "it reports an alarm; switch the robot off, and change it")
    if percent < minimum:
        return Finding("warning", "battery", f"at {percent:.0f}%, so `start` is refused; charge it")
    return Finding("ok", "battery", f"at {percent:.0f}%")
