"""A copy of a robot file with some top-level entries replaced, and its comments kept."""

import copy
import math
import os
from pathlib import Path
from typing import Any

import yaml

from simreal_deploy.common.share import user_path
from simreal_deploy.common.yaml_file import read_text, read_yaml
from simreal_deploy.robot.robot import Robot

SIDE_FILE = "lerobot_calibration"


def edited_copy(robot: Robot, target: Path, entries: dict[str, Any]) -> str:
    """The text for `target`, whose `model` leads to the one in use from there."""
    named = robot.file.model or ""
    if (target.parent / named).resolve() != robot.source.path.resolve():
        relative = os.path.relpath(robot.source.path.resolve(), target.parent.resolve())
        far = relative.startswith("../../")
        entries = {"model": str(robot.source.path.resolve()) if far else relative, **entries}
    if robot.path.resolve() == robot.source.path.resolve():
        return _dump({"format": 1, "model": named, **entries})
    if target.parent.resolve() != robot.path.parent.resolve():
        entries = _anchored(entries, robot)
    text = read_text(robot.path).replace("\r\n", "\n").rstrip("\n") + "\n"
    try:
        edited = _replace(text, entries)
        if yaml.safe_load(edited) == yaml.safe_load(text) | entries:
            return edited
    except yaml.YAMLError:
        pass
    return _dump(read_yaml(robot.path) | entries)  # a layout that lines cannot be cut from


def _anchored(entries: dict[str, Any], robot: Robot) -> dict[str, Any]:
    """With the file that a driver names beside the robot file named from anywhere."""
    drivers = copy.deepcopy(entries.get("drivers", robot.file.drivers))
    naming = [each for each in drivers.values() if each and each.get(SIDE_FILE)]
    for settings in naming:
        settings[SIDE_FILE] = str(robot.path.parent.resolve() / user_path(settings[SIDE_FILE]))
    return entries | {"drivers": drivers} if naming else entries


def _dump(content: dict[str, Any]) -> str:
    nested = any(isinstance(value, dict) for value in content.values())
    style = None if nested else False
    return yaml.safe_dump(
        content, sort_keys=False, allow_unicode=True, default_flow_style=style, width=math.inf
    )


def _replace(text: str, entries: dict[str, Any]) -> str:
    lines = text.splitlines(keepends=True)
    left = dict(entries)
    root: Any = yaml.compose(text, yaml.SafeLoader)
    keys = [key for key, _ in root.value]
    starts = [key.start_mark.line for key in keys]
    for key, start, end in reversed(
        list(zip(keys, starts, [*starts[1:], len(lines)], strict=True))
    ):
        if key.value in left:
            while lines[end - 1].startswith(("#", "\n")):  # these belong to the next entry
                end -= 1
            lines[start:end] = [_dump({key.value: left.pop(key.value)})]
    return "".join(lines) + (_dump(left) if left else "")
