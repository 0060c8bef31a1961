"""The CAN driver's part of the preflight."""

import math
from collections.abc import Iterator, Sequence

from simreal_deploy.common.errors import listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.can.make import MotorRegister, Ranges
from simreal_deploy.drivers.can.motor import CanMotor
from simreal_deploy.drivers.can.settings import beyond_ranges
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.wiring import Wiring

SAME_RANGE = 1e-3  # relative; 12.57 passes for 4 pi, and 12.5 does not


def silence(motors: Sequence[CanMotor]) -> str:
    which = listed(str(motor.place) for motor in motors)
    return f"no answer from {which}; check power, cable and id"


def wrong_mode(motor: CanMotor) -> str:
    mode = motor.registers.get(MotorRegister.MODE, motor.make.mit_mode)
    mit = motor.make.mit_mode
    remedy = f"set MIT mode ({mit}) with the vendor's tool"
    return f"{motor.place} is in mode {mode:g}; {remedy}" if mode != mit else ""


def inspect_motors(robot: Robot, motors: Sequence[CanMotor]) -> list[Finding]:
    findings = []
    if silent := [motor for motor in motors if not motor.replies]:
        also = "that its firmware has a timeout, and that a CAN FD motor's bus has `data_bitrate`"
        findings.append(failure("motors", f"{silence(silent)}, {also}"))
    for motor in motors:
        if problem := wrong_mode(motor):
            findings.append(failure("mode", problem))
        if motor.fault:
            text = f"{motor.place} reports {motor.make.describe(motor.fault)}"
            findings.append(failure("motors", f"{text}; remove the cause"))
        if motor.ranges:
            findings += _ranges(robot, motor, motor.ranges)
    findings += _reply_ids(motors)
    if running := [motor.place.joint for motor in motors if motor.on]:
        text = f"already on: {listed(running)}; the safe state will replace the last command"
        findings.append(Finding("warning", "motors", text))
    failed = {finding.kind for finding in findings}
    passed = {
        "mode": "every motor is in MIT mode",
        "ranges": "every joint's limits fit its motor's ranges",
    }
    fine = [Finding("ok", kind, text) for kind, text in passed.items() if kind not in failed]
    return findings if silent else fine + findings


def _ranges(robot: Robot, motor: CanMotor, ranges: Ranges) -> Iterator[Finding]:
    place = motor.place
    own = ranges._asdict()
    if not all(0 < value < math.inf for value in ranges):
        yield failure("ranges", f"{place} has {ranges}; set them with the vendor's tool")
        return
    for key, stated in place.stated.items():
        if not math.isclose(stated, own[key], rel_tol=SAME_RANGE):
            text = f"{place} has a {key} range of {own[key]:g}, but the robot file says {stated:g}"
            yield failure("ranges", f"{text}; check the motor, or correct drivers.can.ranges")
    if problem := beyond_ranges(robot, place.joint, own):
        yield failure("ranges", problem)
    yield from _lost_gains(robot, motor, ranges)
    farthest = max(abs(end + motor.offset) for end in motor.travel)
    if math.isinf(farthest):
        text = f"{place} turns freely, but reads only +-{ranges.position:g} rad; give it no kp"
        yield Finding("warning", "ranges", text)
    elif farthest > ranges.position:
        text = f"{place} can travel to {farthest:.2f} rad, but reads only +-{ranges.position:g}"
        yield failure("ranges", f"{text}; narrow the joint's range, or move the motor's zero")
    elif motor.make.wakes_within_a_turn and not motor.turn_is_certain:
        text = f"{place} has about a turn of travel or more, so it may wake up a full turn out"
        yield Finding("warning", "ranges", f"{text}; check that it is at {motor.pos:.2f} rad")


def _lost_gains(robot: Robot, motor: CanMotor, ranges: Ranges) -> Iterator[Finding]:
    """Behind a large transmission, a gain of the safe state can round down to none at all."""
    joint = motor.place.joint
    at = robot.index(joint)
    ratio = Wiring(robot).ratio[at]
    *_, of_kp, of_kd = motor.make.scales(ranges)
    for key, gain, scale in (("safe_kp", robot.safe_kp, of_kp), ("safe_kd", robot.safe_kd, of_kd)):
        if 0 < gain[at] < (least := scale.step * ratio**2):
            text = f"{key} of {joint} is {gain[at]:g}, which its motor's frames round to zero"
            yield failure("ranges", f"{text}; raise it over {least:.4g} under `joints`")


def _reply_ids(motors: Sequence[CanMotor]) -> Iterator[Finding]:
    seen: dict[tuple[str, float], CanMotor] = {}
    for motor in motors:
        if (reply_id := motor.registers.get(MotorRegister.REPLY_ID)) is None:
            continue
        if (other := seen.setdefault((motor.place.bus, reply_id), motor)) is not motor:
            text = f"{other.place} and {motor.place} both reply on {int(reply_id):#x}"
            remedy = "give each a master id of its own, such as its id + 0x10"
            yield Finding("warning", "ids", f"{text}, where their frames can collide; {remedy}")
