"""Where a recording may go, and the folders in it."""

import os
import shutil
from pathlib import Path

from simreal_deploy.common.errors import InputError

BUNDLE_FOLDER = "bundle"
STANDBY_FOLDER = "bundles"
ROBOT_FOLDER = "robot"
SIM_FOLDER = "sim"
TWIN_FOLDER = "twin"
EPISODE_FOLDER = "episode"
"""In a fault's recording: a bag of the policy's ticks alone, from the start of their episode."""
OWN_FOLDERS = (BUNDLE_FOLDER, STANDBY_FOLDER, ROBOT_FOLDER, SIM_FOLDER, TWIN_FOLDER, EPISODE_FOLDER)

RESERVE = 16 << 20  # bytes left free, for the bag's index and for the rest of the machine
MIN_ROOM = 2 * RESERVE  # bytes; what it leaves is half a minute of a humanoid


def _nearest(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if path.exists())


def free_bytes(folder: Path) -> int:
    """On the disk where it is, or would be."""
    return shutil.disk_usage(_nearest(folder)).free


def require_writable(folder: Path) -> None:
    """Refuse a folder that can be neither made nor written to."""
    try:
        nearest = _nearest(folder)
    except OSError as error:
        raise _unusable(folder, error) from None
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot be made in {nearest}; record to another folder", file=folder)


def require_free(folder: Path, remedy: str = "name a new folder") -> None:
    """Refuse a place that holds anything, or that cannot be written."""
    try:
        taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
    except OSError as error:
        raise _unusable(folder, error) from None
    if taken:
        raise InputError(f"exists already, and is never overwritten; {remedy}", file=folder)
    require_writable(folder)


def require_room(folder: Path, copies: int, reclaimable: int = 0) -> None:
    """Refuse a disk that a recording would fill at once. `copies` is its bytes before a message."""
    room = free_bytes(folder) + reclaimable
    if room < (needed := copies + MIN_ROOM):
        problem = (
            f"its disk has {room >> 20} MiB free, and a recording needs {needed >> 20} MiB to "
            "begin; make room, or record to another disk"
        )
        raise InputError(problem, file=folder)


def _unusable(folder: Path, error: OSError) -> InputError:
    return InputError(f"cannot be used ({error.strerror}); record to another folder", file=folder)
