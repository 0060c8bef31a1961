"""Compares what the servos hold with what the files say."""

import math
from collections.abc import Iterator, Sequence

from simreal_deploy.common.errors import listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.serial_bus.family import COUNT, TURN, Family
from simreal_deploy.drivers.serial_bus.layout import ServoMapping
from simreal_deploy.drivers.serial_bus.motor import FAULT_TEXTS, SerialMotor, ServoFault
from simreal_deploy.drivers.serial_bus.settings import SerialBusSettings
from simreal_deploy.robot.robot import POSE_SLACK, Robot
from simreal_deploy.robot.wiring import Wiring

WRAP_MARGIN = 200  # counts from the encoder's ends, within which a hand's sweep leaves a sample
NEARLY_A_TURN = math.tau - 1.0  # rad of travel, as of a wrist that its cable stops
SWEEP_TOLERANCE = 0.6  # rad between a recorded range and the model's
STIFFNESS_TOLERANCE = 2.1  # factor; fits to a real SO-101's logs reach twice what its gains give


def identify(
    motors: Sequence[SerialMotor], family: Family, settings: SerialBusSettings, robot: Robot
) -> list[Finding]:
    """Whether these are the servos that the files describe, set up as the driver needs."""
    found = _merged([(m, each) for m in motors for each in _mismatches(m, family, settings)])
    found += _merged([(m, each) for m in motors for each in _sweep(m.seat, settings, robot)])
    found += family.check_chain({str(motor.seat): motor.table for motor in motors})
    kinds = {finding.kind for finding in found}
    if "variant" not in kinds:
        numbers = [motor.table.get(family.model) for motor in motors]
        names = listed(family.models.get(number, f"model {number}") for number in numbers)
        found.append(Finding("ok", "variant", f"{len(motors)} servos in position mode: {names}"))
    if "calibration" not in kinds and all(motor.seat.entry for motor in motors):
        found.append(Finding("ok", "calibration", "the servos hold the file's homing offsets"))
    return found


def examine(motors: Sequence[SerialMotor], family: Family, robot: Robot) -> list[Finding]:
    """Whether they could take torque now, and reach all of their joints' ranges."""
    found = []
    for motor, ends in zip(motors, Wiring(robot).motor_range, strict=True):
        low, high = family.goal_range(motor.table)
        wanted = sorted(motor.seat.counts(end) for end in ends)
        if motor.outside:
            found.append((motor, failure("pose", FAULT_TEXTS[ServoFault.OUTSIDE])))
        if max(low - wanted[0], wanted[1] - high) * COUNT > POSE_SLACK:
            text = "its own position limits end before the joint's range does; goals stop there"
            found.append((motor, Finding("warning", "range", text)))
        if family.forgets_turns(motor.table) and motor.turn_counter.ambiguous:
            text = "has about a turn of travel or more, so it may have woken a whole turn out"
            remedy = f"check that the servo is at {motor.radians:.2f} rad"
            found.append((motor, Finding("warning", "turn", f"{text}; {remedy}")))
        found += [(motor, each) for each in _stiffness(motor, family, robot)]
        if words := [word for bit, word in family.errors.items() if motor.error >> bit & 1]:
            found.append(
                (motor, failure("motors", f"reports {', '.join(words)}; remove the cause"))
            )
    return _merged(found)


def _sweep(seat: ServoMapping, settings: SerialBusSettings, robot: Robot) -> Iterator[Finding]:
    """Zero is taken from LeRobot's range, which must therefore be the joint's whole travel."""
    entry = seat.entry
    at = robot.index(seat.joint)
    travel = seat.travel[1] - seat.travel[0]
    if not entry or math.isinf(travel) or at in map(robot.index, settings.full_turn):
        return
    swept = (entry.range_max - entry.range_min) * COUNT
    unswept = (entry.range_min, entry.range_max) == (0, TURN - 1)
    at_ends = 0 <= entry.range_min < WRAP_MARGIN and TURN - WRAP_MARGIN < entry.range_max < TURN
    anchored = at in map(robot.index, settings.anchor_low)
    text = (
        f"LeRobot's range, {entry.range_min} to {entry.range_max}, is {math.degrees(swept):.0f} "
        f"degrees where the model has {math.degrees(travel):.0f}"
    )
    remedy = "run lerobot-calibrate again, with the joint in the middle of its travel at the start"
    if at_ends and travel < NEARLY_A_TURN:
        if unswept:
            remedy += "; if LeRobot never sweeps this joint, list it under `full_turn`"
        cause = "the sweep crossed the encoder's wrap, and gives no zero"
        yield failure("calibration", f"{text}: {cause}; {remedy}")
    elif abs(swept - travel) > SWEEP_TOLERANCE and not (unswept or anchored):
        cause = "its middle may not be the model's"
        yield Finding("warning", "calibration", f"{text}: {cause}; {remedy}, and sweep it fully")


def _stiffness(motor: SerialMotor, family: Family, robot: Robot) -> Iterator[Finding]:
    """The guard takes `safe_kp` for the servo's stiffness: duty gain * ratio * stall torque."""
    at = robot.index(motor.seat.joint)
    p_gain = motor.seat.tuning.p_gain
    if not p_gain or not (duty := family.duty_gain(motor.table.get(family.model), p_gain)):
        return
    given = duty * Wiring(robot).ratio[at] * robot.model_max_torque[at]
    stated = robot.safe_kp[at]
    if not (stated > 0 and math.isfinite(given)):
        return
    if max(stated / given, given / stated) > STIFFNESS_TOLERANCE:
        text = f"P {p_gain} gives a stiffness of about {given:.1f}, but safe_kp is {stated:g}"
        remedy = "correct safe_kp, on which the guard's torque limit rests"
        yield Finding("warning", "stiffness", f"{text}; {remedy}")


def _mismatches(
    motor: SerialMotor, family: Family, settings: SerialBusSettings
) -> Iterator[Finding]:
    table = motor.table
    entry = motor.seat.entry
    accepted = settings.models or list(family.models)
    if (model := table.get(family.model)) not in accepted:
        remedy = "if it is the right servo and has the same table, list it under `models`"
        yield failure("variant", f"is model {model}, not {listed(map(str, accepted))}; {remedy}")
        return
    if (mode := table.get(family.mode)) not in family.position_modes:
        remedy = f"set mode {family.position_modes[0]} with the vendor's tool"
        yield failure("variant", f"is in operating mode {mode}, not position control; {remedy}")
    offset = table.get(family.homing_offset)
    if entry and offset != entry.homing_offset:
        text = f"holds homing offset {offset}, but the file has {entry.homing_offset}"
        remedy = "give this robot's own file, or have lerobot-calibrate write it to the servos"
        yield failure("calibration", f"{text}; {remedy}")
    elif offset and not entry:
        text = "holds a homing offset; if LeRobot wrote it, name its file in `lerobot_calibration`"
        yield Finding("warning", "calibration", text)
    yield from family.check_settings(
        table, entry.drive_mode if entry else None, settings.return_delay
    )


def _merged(found: Sequence[tuple[SerialMotor, Finding]]) -> list[Finding]:
    """One finding for all the servos of which it is true."""
    seats: dict[Finding, list[str]] = {}
    for motor, finding in found:
        seats.setdefault(finding, []).append(str(motor.seat))
    return [each._replace(text=f"{listed(names)}: {each.text}") for each, names in seats.items()]
