"""Copies the bundle and the robot in use into a recording, where they load as they are."""

import os
import shutil
from pathlib import Path

import yaml

from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.robot.robot import Robot

BUNDLE_FOLDER = "bundle"
ROBOT_FOLDER = "robot"


def keep_bundle(bundle: Bundle, recording: Path) -> None:
    for path in bundle.files:
        _copy(path, recording / BUNDLE_FOLDER / path.relative_to(bundle.folder))


def keep_robot(robot: Robot, recording: Path) -> None:
    folder = recording / ROBOT_FOLDER
    files = [Path(os.path.normpath(path)) for path in robot.source.files]
    root = Path(os.path.commonpath([path.parent for path in files]))
    for path in dict.fromkeys(files):
        _copy(path, folder / "model" / path.relative_to(root))
    content = robot.file.model_dump(mode="python", exclude_unset=True)
    content["model"] = f"model/{files[0].relative_to(root).as_posix()}"
    with (folder / "robot.yaml").open("x", encoding="utf-8") as file:
        yaml.safe_dump(content, file, sort_keys=False, allow_unicode=True)
        file.flush()
        os.fsync(file.fileno())


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as original, target.open("xb") as copy:
        shutil.copyfileobj(original, copy)
        copy.flush()
        os.fsync(copy.fileno())
