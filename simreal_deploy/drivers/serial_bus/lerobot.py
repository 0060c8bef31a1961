"""Reads LeRobot's calibration files."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.names import repeated
from simreal_deploy.common.schema import Section, parse
from simreal_deploy.common.text_file import read_text
from simreal_deploy.drivers.serial_bus.settings import Whole

Counts = Annotated[int, pydantic.Field(strict=True, gt=-(1 << 20), lt=1 << 20)]
REMEDY = "make it again with lerobot-calibrate"


class CalibrationEntry(Section):
    model_config = pydantic.ConfigDict(extra="ignore")

    id: Whole
    drive_mode: Literal[0, 1]
    homing_offset: Counts
    """The servo applies it, so the range and every reading include it."""
    range_min: Counts
    range_max: Counts

    @pydantic.model_validator(mode="after")
    def _has_a_range(self) -> "CalibrationEntry":
        if self.range_min >= self.range_max:
            raise ValueError(f"range_min is not below range_max; {REMEDY}, moving every joint")
        return self


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if twice := repeated(key for key, _ in pairs):
        raise InputError(f"{twice!r} is given twice; keep one")
    return dict(pairs)


def read_calibration(path: Path) -> dict[str, CalibrationEntry]:
    """By LeRobot's name for each motor."""
    try:
        with located(path):
            data = json.loads(read_text(path), object_pairs_hook=_mapping)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid JSON ({error}); {REMEDY}", file=path) from None
    if not (isinstance(data, dict) and all(isinstance(each, dict) for each in data.values())):
        problem = f"must give each motor an id, offset and range, as LeRobot now does; {REMEDY}"
        raise InputError(problem, file=path)
    entries = {}
    for name, entry in data.items():
        with located(path, name):
            entries[name] = parse(CalibrationEntry, entry)
    return entries
