"""A copy of a robot file with some top-level entries replaced, and its comments kept."""

import copy
import os
from pathlib import Path
from typing import Any

from simreal_deploy.common.share import user_path
from simreal_deploy.common.text_file import read_text
from simreal_deploy.common.yaml_edit import with_entries
from simreal_deploy.robot.robot import Robot

CALIBRATION_KEY = "lerobot_calibration"


def edited_copy(robot: Robot, target: Path, entries: dict[str, Any]) -> str:
    """The text of a copy at `target`, with paths that still lead to the same files from there."""
    named = robot.file.model or ""
    if (target.parent / named).resolve() != robot.source.path.resolve():
        relative = os.path.relpath(robot.source.path.resolve(), target.parent.resolve())
        far = relative.startswith("../../")
        entries = {"model": str(robot.source.path.resolve()) if far else relative, **entries}
    if robot.path.resolve() == robot.source.path.resolve():  # a bare model
        return with_entries("format: 1\n", {"model": named, **entries})
    if target.parent.resolve() != robot.path.parent.resolve():
        entries = _with_absolute_paths(entries, robot)
    return with_entries(read_text(robot.path), entries)


def _with_absolute_paths(entries: dict[str, Any], robot: Robot) -> dict[str, Any]:
    """The entries, with an absolute path for each driver's calibration file."""
    drivers = copy.deepcopy(entries.get("drivers", robot.file.drivers))
    naming = [each for each in drivers.values() if each and each.get(CALIBRATION_KEY)]
    for settings in naming:
        settings[CALIBRATION_KEY] = str(
            robot.path.parent.resolve() / user_path(settings[CALIBRATION_KEY])
        )
    return entries | {"drivers": drivers} if naming else entries
