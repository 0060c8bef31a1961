"""Which servo moves which joint, and how its counts become radians."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.share import user_path
from simreal_deploy.drivers.serial_bus.family import COUNT, TURN, Family
from simreal_deploy.drivers.serial_bus.lerobot import REMEDY, CalibrationEntry, read_calibration
from simreal_deploy.drivers.serial_bus.settings import (
    CALIBRATION_VARIABLE,
    SerialBusSettings,
    Tuning,
)
from simreal_deploy.robot.hands import finger_joints
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.robot_file import merged
from simreal_deploy.robot.wiring import Wiring, require_transmissions


class ServoMapping(NamedTuple):
    """Maps one servo to its joint: `radians = sign * (counts - centre) * COUNT`."""

    joint: str
    id: int
    centre: float
    """The count that is 0 rad."""
    sign: int
    entry: CalibrationEntry | None
    tuning: Tuning
    travel: tuple[float, float]
    """The servo's rad at the joint's end stops, which the robot file's range may stay short of."""
    gripping: bool
    """It moves a finger."""

    def __str__(self) -> str:
        return f"{self.joint} (id {self.id})"

    def radians(self, counts: float) -> float:
        return self.sign * (counts - self.centre) * COUNT

    def counts(self, radians: float) -> float:
        return self.centre + self.sign * radians / COUNT


def _travels(robot: Robot) -> list[tuple[float, float]]:
    """What spans both the model's range and the robot file's, as each servo reads it."""
    model = robot.source.model
    ids = robot.joint_ids
    stops = np.where(model.jnt_limited[ids, None], model.jnt_range[ids], robot.joint_range)
    wiring = Wiring(robot)
    ends = wiring.zero + wiring.direction * wiring.ratio * np.hstack([stops, robot.joint_range]).T
    return list(zip(ends.min(axis=0).tolist(), ends.max(axis=0).tolist(), strict=True))


class BusLayout:
    def __init__(self, robot: Robot, settings: SerialBusSettings, family: Family) -> None:
        require_transmissions(robot)
        self._robot = robot
        self._settings = settings
        self._family = family
        self.assumptions: list[str] = []
        self.calibration: Path | None = None
        if settings.lerobot_calibration:
            self.calibration = robot.path.parent / user_path(settings.lerobot_calibration)
        elif given := os.environ.get(CALIBRATION_VARIABLE):
            self.calibration = user_path(given)
        entries = self._entries()
        with located(field="anchor_low"):
            anchored = [robot.joint_names[robot.index(name)] for name in settings.anchor_low]
            if unbounded := [
                n for n in anchored if np.isinf(robot.joint_range[robot.index(n)]).any()
            ]:
                raise InputError(f"{listed(unbounded)} has no range; state one, or take it out")
        with located(field="full_turn"):
            for name in settings.full_turn:
                robot.index(name)
        travels = _travels(robot)
        fingers = finger_joints(robot)
        self.seats: list[ServoMapping] = []
        """In the robot's joint order."""
        for joint, servo, tuning in zip(
            robot.joint_names, self._ids(entries), self._tunings(), strict=True
        ):
            entry = entries.get(joint)
            centre = (entry.range_min + entry.range_max) / 2 if entry else TURN / 2
            sign = -1 if entry and entry.drive_mode and not family.reverses_itself else 1
            # However far a gripper opens, it must close in the right place.
            if entry and joint in anchored:
                low, high = Wiring(robot).motor_range[robot.index(joint)]
                end = entry.range_min if sign > 0 else entry.range_max
                centre = end + sign * (high - low) / 2 / COUNT
            at = robot.index(joint)
            self.seats.append(
                ServoMapping(
                    joint, servo, centre, sign, entry, tuning, travels[at], bool(fingers[at])
                )
            )
        if flipped := [seat.joint for seat in self.seats if seat.sign < 0]:
            self.assumptions.append(f"drive_mode 1 reverses {listed(flipped)}")

    def _entries(self) -> dict[str, CalibrationEntry]:
        robot = self._robot
        path = self.calibration
        family = self._family
        if path is None:
            self.assumptions.append(
                f"a servo reads zero at count {TURN // 2}; for LeRobot's zeros, name its file in "
                f"`lerobot_calibration` or {CALIBRATION_VARIABLE}"
            )
            return {}
        found = read_calibration(path)
        entries = {robot.file.aliases.get(name, name): entry for name, entry in found.items()}
        if missing := [joint for joint in robot.joint_names if joint not in entries]:
            problem = f"has no {listed(missing)}, only {listed(found) or 'an empty list'}"
            remedy = f"give this robot's file, or map its names under `aliases` in {robot.path}"
            raise InputError(f"{problem}; {remedy}", file=path)
        for name, entry in found.items():
            for key, most in (
                ("homing_offset", family.max_homing_offset),
                ("range_min", family.max_counts),
                ("range_max", family.max_counts),
            ):
                if abs(getattr(entry, key)) > most:
                    problem = f"is beyond the {most} that these servos hold; {REMEDY}"
                    raise InputError(problem, file=path, field=f"{name}.{key}")
        self.assumptions.append(f"a servo reads zero in the middle of its range in {path}")
        if spare := [name for name in entries if name not in robot.joint_names]:
            self.assumptions.append(f"{listed(spare)} in that file: no such joint, so left alone")
        return {joint: entries[joint] for joint in robot.joint_names}

    def _ids(self, entries: dict[str, CalibrationEntry]) -> list[int]:
        robot = self._robot
        ids = {joint: entry.id for joint, entry in entries.items()}
        for name, servo in self._settings.ids.items():
            with located(field="ids"):
                joint = robot.joint_names[robot.index(name)]
            if ids.setdefault(joint, servo) != servo:
                problem = f"is {servo}, but {self.calibration or joint} has {ids[joint]}; keep one"
                raise InputError(problem, field=f"ids.{name}")
        if not ids:
            ids = {joint: at for at, joint in enumerate(robot.motor_order, 1) if joint}
            assumed = ", ".join(f"{joint} {servo}" for joint, servo in ids.items())
            self.assumptions.append(f"the servos' ids are {assumed}; `ids` sets others")
        with located(self.calibration, "id" if entries else "ids"):
            if missing := [joint for joint in robot.joint_names if joint not in ids]:
                raise InputError(f"has none for {listed(missing)}; give every joint its servo's")
            owners: dict[int, str] = {}
            for joint, servo in ids.items():
                if servo > self._family.max_id:
                    raise InputError(f"{joint} has {servo}; use 0 to {self._family.max_id}")
                if owners.setdefault(servo, joint) != joint:
                    raise InputError(
                        f"{owners[servo]} and {joint} share {servo}; give each its own"
                    )
        return [ids[joint] for joint in robot.joint_names]

    def _tunings(self) -> list[Tuning]:
        stated = self._settings.servos
        most = self._family.max_gain
        for pattern, tuning in stated.items():
            for key, value in tuning.model_dump(exclude_none=True).items():
                if value > most:
                    problem = f"is {value}; use at most {most}"
                    raise InputError(problem, field=f"servos.{pattern}.{key}")
        return merged(Tuning(), stated, self._robot.joint_names, "servos")
