"""Finds the ROS packages and the files that a model names, with or without a sourced workspace."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

PACKAGE = "package://"
NEARBY = 5  # folders, from the model's own upwards, that are searched for a displaced file


def _folders_in(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def package_folders(name: str, folder: Path) -> Iterator[Path]:
    """Where a package may be, for a model in `folder`: by its folder's name, then its manifest."""
    above = [folder, *folder.parents]
    yield from (parent / name for parent in above)
    yield from (prefix / "share" / name for prefix in _folders_in("AMENT_PREFIX_PATH"))
    stated = re.compile(rf"<name>\s*{re.escape(name)}\s*</name>".encode())
    for parent in [*above[:-1][:NEARBY], *_folders_in("ROS_PACKAGE_PATH")]:
        for pattern in ("package.xml", "*/package.xml", "*/*/package.xml"):
            for manifest in sorted(parent.glob(pattern)):
                if os.access(manifest, os.R_OK) and stated.search(manifest.read_bytes()):
                    yield manifest.parent


def stated_places(address: str, folder: Path, mesh_folder: str = "") -> Iterator[Path]:
    """Where an address leads. A copy of the model can take a file along in the first place."""
    if address.startswith((PACKAGE, "model://")):
        package, _, inside = address.partition("://")[2].partition("/")
        yield from (place / inside.lstrip("/") for place in package_folders(package, folder))
    else:
        given = Path(mesh_folder, address.removeprefix("file://"))
        yield folder / given.relative_to(given.anchor)
        yield folder / given
        yield folder / address  # ROS knows nothing of MuJoCo's mesh folder


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - pathlib's raises on a long name or a closed folder


def find_displaced(address: str, folder: Path, mesh_folder: str = "") -> Path | None:
    """The file near `folder` that shares the longest end of its path with `address`, in any case.

    Its package may have been renamed, or the path may be from its author's computer.
    """
    parts = [part for part in re.split(r"[/\\]", address) if part not in ("", ".", "..")]
    above = [folder / mesh_folder, *[folder, *folder.parents][:NEARBY]]
    # A bare name is no evidence from far away: many robots have a base_link.stl.
    beside = [*above[:2], folder / "meshes", folder.parent / "meshes"]
    for start in range(len(parts)):
        for parent in above if start < len(parts) - 1 else beside:
            if found := _in_any_case(parent, parts[start:]):
                return found
    return None


def _in_any_case(place: Path, parts: list[str]) -> Path | None:
    for part in parts:
        try:
            entries = [entry for entry in place.iterdir() if entry.name.lower() == part.lower()]
        except OSError:
            return None
        if not entries:
            return None
        place = place / part if place / part in entries else min(entries)
    return place if is_file(place) else None
