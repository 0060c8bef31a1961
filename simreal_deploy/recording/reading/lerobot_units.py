"""Turns the positions in a LeRobot data set, which does not state their unit, into a model's."""

import math

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.dynamixel.table import X
from simreal_deploy.drivers.feetech.table import STS
from simreal_deploy.drivers.serial_bus.family import TURN
from simreal_deploy.drivers.serial_bus.layout import BusLayout, ServoMapping
from simreal_deploy.drivers.serial_bus.settings import (
    CALIBRATION_VARIABLE,
    DynamixelSettings,
    SerialBusSettings,
)
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.wiring import Wiring

FORMER_PREFIX = "main_"  # of motors' names under LeRobot's former calibration
_BUSES = {"feetech": (SerialBusSettings, STS), "dynamixel": (DynamixelSettings, X)}
_BOUNDS = {"deg": (-math.inf, math.inf), "percent": (-100, 100), "gripper": (0, 100)}
_CALIBRATE = f"give --robot, and the arm's calibration file in {CALIBRATION_VARIABLE}"


class LerobotUnits:
    """Each joint's position is `offset + scale * value`.

    LeRobot makes a value of a servo's counts c, whose calibrated range is from a to b:

        deg       (c - (a + b) / 2) * 360 / 4095
        percent   200 f - 100, with f = (c - a) / (b - a), or 1 - f for a reversed Feetech
        gripper   100 f, in either case

    The counts then become the model's position just as they do in the driver.
    """

    def __init__(
        self,
        names: list[str],
        unit: str,
        robot: Robot | None,
        notes: list[str],
        *,
        joints: list[str] | None = None,
        model_ranges: bool = False,
    ) -> None:
        """`joints` are the robot's for LeRobot's `names`, where its `aliases` do not say.

        With `model_ranges`, the model's ranges stand in where there is no calibration file.
        """
        self.offset = np.zeros(len(names))
        self.scale = np.ones(len(names))
        """NaN for a joint that cannot be converted."""
        self.bounds = np.tile((-np.inf, np.inf), (len(names), 1))
        """(joints, 2) that LeRobot keeps each value within, when it reads and when it writes."""
        self.calibrated = False
        if unit == "rad":
            return
        former = any(name.startswith(FORMER_PREFIX) for name in names)
        seats = _calibrated_seats(robot, notes) if robot and not former else {}
        self.calibrated = bool(seats)
        if former:
            notes.append(
                f"names with {FORMER_PREFIX} are of LeRobot's former calibration, whose zeros and "
                "directions are not the model's; map them in a robot's `aliases` and `calibration`"
            )
        if unit == "percent" and not seats and not model_ranges:
            raise InputError(f"has positions in percent of each servo's range; {_CALIBRATE}")
        aliases = robot.file.aliases if robot else {}
        for at, name in enumerate(names):
            joint = joints[at] if joints else aliases.get(name, name)
            kind = "gripper" if is_gripper(name) else unit
            self.bounds[at] = _BOUNDS[kind]
            self.offset[at], self.scale[at] = _line(seats.get(joint), kind)
            if robot and joint in robot.joint_names:
                wiring = Wiring(robot)
                place = robot.index(joint)
                if model_ranges and np.isnan(self.scale[at]):
                    self.offset[at], self.scale[at] = _line_over(wiring.motor_range[place], kind)
                ratio = wiring.direction[place] * wiring.ratio[place]
                self.offset[at] = (self.offset[at] - wiring.zero[place]) / ratio
                self.scale[at] /= ratio
        if lost := [name for name, scale in zip(names, self.scale, strict=True) if np.isnan(scale)]:
            remedy = "" if former or seats else f"; {_CALIBRATE}"
            notes.append(f"{listed(lost)}: left out, being in percent of an unknown range{remedy}")
        if not seats and not former:
            notes.append("zero is the middle of each servo's range, and no servo is reversed")
        if robot and robot.file.calibration:
            notes.append(f"the calibration in {robot.path} applies to the data set")


class AmbiguousUnit(InputError):
    """The positions fit both degrees and percent."""


def unit_of(names: list[str], largest: Floats, given: str | None, notes: list[str]) -> str:
    """The `given` unit if the positions allow it, or else the one that they show.

    `largest` is each joint's greatest magnitude in the data set.
    """
    if given == "percent" and largest.max() > 100:
        problem = f"is percent, but {names[largest.argmax()]} reaches {largest.max():.4g}"
        raise InputError(f"{problem}; give deg", field="--lerobot-units")
    if given:
        return given
    grippers = np.array([is_gripper(name) for name in names])
    arm = largest if grippers.all() else largest[np.logical_not(grippers)]
    if largest.max() <= math.tau:
        unit, reason = "rad", "none passes a full turn"
    elif 100 < arm.max() <= 360:
        unit, reason = "deg", "some pass 100"
    elif arm.max() == 100:
        unit, reason = "percent", "some stop at exactly 100"
    elif arm.max() > 360:
        raise InputError(
            f"has positions up to {arm.max():.4g}, which are no angles in any unit of LeRobot's; "
            "if they are after all, give --lerobot-units"
        )
    else:
        raise AmbiguousUnit(
            f"does not state its unit, and positions up to {arm.max():.4g} could be degrees or "
            "percent of each range; give --lerobot-units deg if it was recorded with use_degrees, "
            "or else percent"
        )
    notes.append(f"positions are in {unit}, as {reason}; --lerobot-units sets another unit")
    return unit


def is_gripper(name: str) -> bool:
    return "gripper" in name.lower()


def _calibrated_seats(robot: Robot, notes: list[str]) -> dict[str, ServoMapping]:
    """By joint. Empty without LeRobot's calibration file."""
    for driver, (kind, family) in _BUSES.items():
        if driver in robot.file.drivers:
            with located(robot.path, f"drivers.{driver}"):
                layout = BusLayout(robot, parse(kind, dict(robot.file.drivers[driver])), family)
            if layout.calibration:
                notes.append(f"the data set was recorded with the calibration {layout.calibration}")
                return {seat.joint: seat for seat in layout.seats}
    return {}


def _line(seat: ServoMapping | None, unit: str) -> tuple[float, float]:
    """The servo's rad at a value of 0, and for each further 1."""
    if seat is None or seat.entry is None:
        return 0.0, math.radians(1) if unit == "deg" else math.nan
    low, high = seat.entry.range_min, seat.entry.range_max
    start = (low + high) / 2
    if unit == "deg":
        step = (TURN - 1) / 360
    elif unit == "percent":
        step = seat.sign * (high - low) / 200
    else:
        start = low if seat.sign > 0 else high
        step = seat.sign * (high - low) / 100
    return seat.radians(start), seat.radians(start + step) - seat.radians(start)


def _line_over(travel: Floats, unit: str) -> tuple[float, float]:
    """The same in percent, for a servo whose calibrated range is this one, in rad."""
    low, high = travel.tolist()
    if not math.isfinite(high - low):
        return 0.0, math.nan
    return (low, (high - low) / 100) if unit == "gripper" else (0.0, (high - low) / 200)
