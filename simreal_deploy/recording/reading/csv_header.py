"""What the header of a CSV log says: `time`, `joint_pos.NAME [deg]`, `base_quat.w` and so on."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from simreal_deploy.common.errors import InputError, listed, unknown
from simreal_deploy.common.names import repeated
from simreal_deploy.recording.reading.table import AXES, COLUMNS, PER_JOINT

_DEGREE = math.pi / 180
_ANGLES = {"rad": 1.0, "mrad": 1e-3, "deg": _DEGREE, "°": _DEGREE}
_LENGTHS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
_SPINS = {f"{unit}/s": scale for unit, scale in _ANGLES.items()} | {"rpm": math.tau / 60}
_SPEEDS = {f"{unit}/s": scale for unit, scale in _LENGTHS.items()}
_EFFORTS = {"Nm": 1.0, "N": 1.0, "mNm": 1e-3}
UNITS = {
    "time": {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9},
    **dict.fromkeys(("joint_pos", "target_pos"), _ANGLES | _LENGTHS),
    **dict.fromkeys(("joint_vel", "target_vel"), _SPINS | _SPEEDS),
    **dict.fromkeys(("joint_torque", "torque"), _EFFORTS),
    "joint_temperature": {"C": 1.0, "°C": 1.0, "degC": 1.0},
    "kp": {"Nm/rad": 1.0, "N/m": 1.0},
    "kd": {"Nms/rad": 1.0, "Nm/(rad/s)": 1.0, "Ns/m": 1.0},
    "base_ang_vel": _SPINS,
    "base_lin_acc": {"m/s^2": 1.0, "m/s2": 1.0, "m/s²": 1.0, "g": 9.80665},
    "base_lin_vel": _SPEEDS,
    "base_pos": _LENGTHS,
    "command": {"m": 1.0, "m/s": 1.0, "rad": 1.0, "rad/s": 1.0},
}
_FOR_ALL_JOINTS = ("kp", "kd", "torque_enable")
_UNIT = re.compile(r"(.*?)(\s*)(?:\[([^\[]*)\]|\((.*)\))")
_TIMES = ("t", "timestamp", "__time")


class Heading(NamedTuple):
    text: str
    key: str
    """`time`, one of a log's columns, or something else."""
    part: str
    """A joint, an axis or an index."""
    unit: str

    @classmethod
    def parse(cls, text: str) -> "Heading":
        name = " ".join(text.split())
        unit = ""
        if found := _UNIT.fullmatch(name):
            inside = found[3] or found[4] or ""
            if found[2] or not inside.isdecimal():  # in `joint_pos.arm[0]`, it is the joint's name
                name = found[1]
                unit = inside
        key, _, part = name.partition(".")
        key = re.sub(r"[ -]", "_", key.strip().lower())
        return cls(text, "time" if key in _TIMES else key, part.strip(), unit)

    @property
    def scale(self) -> float:
        """To SI."""
        unit = re.sub(r"[\s*·.]", "", self.unit)
        known = UNITS.get(self.key, {})
        scales = {name.lower(): scale for name, scale in known.items()} | {"": 1.0, "-": 1.0}
        if unit.lower() not in scales:
            raise InputError(unknown("unit", self.unit, known), field=self.text)
        return scales[unit.lower()]


class CsvHeader:
    def __init__(self, cells: Sequence[str]) -> None:
        self.headings = [Heading.parse(cell) for cell in cells]
        used = [
            (place, each)
            for place, each in enumerate(self.headings)
            if each.key in COLUMNS or each[1:3] == ("time", "")
        ]
        if twice := repeated(".".join(filter(None, each[1:3])) for _, each in used):
            raise InputError("heads two columns; keep one", field=twice)
        self.joint_names = [each.part for _, each in used if each.key == "joint_pos"]
        self.places: dict[str, list[int | None]] = {}
        """For `time` and each column, the cell of each of its parts."""
        self.notes: list[str] = []
        for key in ("time", *COLUMNS):
            if parts := {each.part: place for place, each in used if each.key == key}:
                self.places[key] = self._places(key, parts)
        self.used = [place for place, _ in used]
        if others := [cell for place, cell in enumerate(cells) if cell and place not in self.used]:
            self.notes.append(f"ignored, as no log has such columns: {listed(others, 20)}")

    @staticmethod
    def is_one(cells: Sequence[str]) -> bool:
        headings = [Heading.parse(cell) for cell in cells]
        timed = any(each[1:3] == ("time", "") for each in headings)
        return timed and any(each.key == "joint_pos" and each.part for each in headings)

    def take_units(self, cells: Sequence[str]) -> bool:
        """Whether this row, the first below the header, gives the units."""
        units = [re.sub(r"^\[(.*)\]$|^\((.*)\)$", r"\1\2", cell) for cell in cells]
        units += [""] * (len(self.headings) - len(units))
        if units[self.places["time"][0] or 0] not in (*UNITS["time"], "-"):
            return False
        for place in self.used:
            heading = self.headings[place]
            self.headings[place] = given = heading._replace(
                unit=units[place].strip("-") or heading.unit
            )
            if heading.unit and heading.scale != given.scale:
                raise InputError(f"has {given.unit!r} below it; keep one unit", field=heading.text)
        return True

    def _places(self, key: str, parts: dict[str, int]) -> list[int | None]:
        if key == "command" or (key in _FOR_ALL_JOINTS and list(parts) == [""]):
            order = sorted(parts, key=int) if all(map(str.isdecimal, parts)) else list(parts)
            return [
                parts[part] for part in order * (1 if key == "command" else len(self.joint_names))
            ]
        if key not in PER_JOINT:
            parts = {part.lower(): place for part, place in parts.items()}
        wanted = self.joint_names if key in PER_JOINT else list(AXES.get(key, [""]))
        for part, place in parts.items():
            if part not in wanted or (key in PER_JOINT and not part):
                problem = unknown(
                    "column",
                    self.headings[place].text,
                    (f"{key}.{each}".rstrip(".") for each in wanted),
                )
                raise InputError(
                    problem + ("; each joint needs a joint_pos" if key in PER_JOINT else "")
                )
        if missing := [f"{key}.{part}" for part in wanted if part not in parts]:
            if key in AXES or key == "torque_enable":
                raise InputError("is missing; add it, or remove the others", field=missing[0])
            self.notes.append(f"there is no {listed(missing)}")
        return [parts.get(part) for part in wanted]
