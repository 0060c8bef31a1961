"""Compares what the servos hold with what the files say."""

from collections.abc import Iterator, Sequence

from simreal_deploy.common.errors import listed
from simreal_deploy.common.finding import Finding, failure
from simreal_deploy.drivers.serial_bus.family import COUNT, Family
from simreal_deploy.drivers.serial_bus.motor import FAULT_TEXTS, SerialMotor, ServoFault
from simreal_deploy.drivers.serial_bus.settings import SerialBusSettings
from simreal_deploy.robot.robot import POSE_SLACK, Robot
from simreal_deploy.robot.wiring import Wiring


def identify(
    motors: Sequence[SerialMotor], family: Family, settings: SerialBusSettings
) -> list[Finding]:
    """Whether these are the servos that the files describe, set up as the driver needs."""
    found = _merged([(m, each) for m in motors for each in _mismatches(m, family, settings)])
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
        if words := [word for bit, word in family.errors.items() if motor.error >> bit & 1]:
            found.append(
                (motor, failure("motors", f"reports {', '.join(words)}; remove the cause"))
            )
    return _merged(found)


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
