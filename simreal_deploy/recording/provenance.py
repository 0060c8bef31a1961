"""Copies the bundle and the robot in use into a recording, where they load as they are."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from simreal_deploy.common.yaml_file import yaml_text
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.recording.folder import BUNDLE_FOLDER as BUNDLE_FOLDER
from simreal_deploy.recording.folder import ROBOT_FOLDER as ROBOT_FOLDER
from simreal_deploy.recording.folder import SIM_FOLDER, STANDBY_FOLDER
from simreal_deploy.recording.folder import TWIN_FOLDER as TWIN_FOLDER
from simreal_deploy.robot.model import ModelFile
from simreal_deploy.robot.robot import Robot
from simreal_deploy.safety.profile import Profile, policy_name
from simreal_deploy.sim.world import World

WORLD_FILE = "world.yaml"

_TAG = re.compile(rb"<(\w+)\s[^<>]*>")
_ABSOLUTE = re.compile(rb"""(\s(?:file\w*|meshdir|texturedir|assetdir)\s*=\s*["'])(/[^"']*)""")


def standby_folder(recording: Path, profile: Profile) -> Path:
    """By token too, as a bundle may be edited and loaded again under its name."""
    return recording / STANDBY_FOLDER / f"{policy_name(profile.name)}_{profile.token:x}"


def source_files(robot: Robot | None, bundles: Iterable[Bundle]) -> list[Path]:
    """The files that a recording has copies of."""
    files = [path for bundle in bundles for path in bundle.files]
    return files + ([robot.path, *robot.source.files.values()] if robot else [])


def copied_bytes(robot: Robot | None, bundles: Iterable[Bundle]) -> int:
    return sum(path.stat().st_size for path in source_files(robot, bundles))


def keep_bundle(bundle: Bundle, folder: Path) -> None:
    for path in bundle.files:
        _write(folder / path.relative_to(bundle.folder), path.read_bytes())


def keep_world(path: Path, recording: Path, folder: str = SIM_FOLDER) -> None:
    """The simulator's goes under sim/, with all else that only a simulator knows."""
    _write(recording / folder / WORLD_FILE, path.read_bytes())
    for name, data in World.load(path).side_files().items():
        _write(recording / folder / name, data)


def keep_robot(robot: Robot, recording: Path) -> None:
    folder = recording / ROBOT_FOLDER
    files = {Path(os.path.normpath(place)): path for place, path in robot.source.files.items()}
    root = Path(os.path.commonpath([place.parent for place in files]))
    for place, path in files.items():
        data = path.read_bytes()
        if path == robot.source.path and robot.source.expanded:  # its packages stay behind
            data = robot.source.expanded
        if not robot.source.is_urdf and path.suffix.lower() in (".xml", ".mjcf"):
            data = _with_relative_paths(data, robot.source)
        _write(folder / "model" / place.relative_to(root), data)
    content = robot.file.model_dump(mode="python", exclude_unset=True, exclude={"xacro_args"})
    content["model"] = f"model/{next(iter(files)).relative_to(root).as_posix()}"
    text = yaml_text(content)
    _write(folder / "robot.yaml", text.encode())


def _with_relative_paths(mjcf: bytes, source: ModelFile) -> bytes:
    """An absolute path would lead from the copy back to the original."""
    meshes = source.spec.meshdir
    textures = source.spec.texturedir
    folders = {b"mesh": meshes, b"hfield": meshes, b"skin": meshes, b"texture": textures}

    def rewritten(tag: re.Match[bytes]) -> bytes:
        start = os.fsencode(source.path.parent / folders.get(tag[1], ""))
        return _ABSOLUTE.sub(lambda found: found[1] + os.path.relpath(found[2], start), tag[0])

    return _TAG.sub(rewritten, mjcf)


def _write(target: Path, data: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
