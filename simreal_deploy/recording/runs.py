"""A folder of numbered, time-stamped recordings, whose oldest are deleted to keep it under a cap.

The number gives the order, since a robot's clock may be wrong or repeat at boot. A recording is
ours only while its marker file has the folder's own name, so a renamed or copied one is left alone.
Its writer holds a lock on the marker, which the kernel frees however the writer ends.
"""

import contextlib
import fcntl
import itertools
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.folder import OWN_FOLDERS, free_bytes

MARKER = ".simreal_run"
KEEP_FREE = 128 << 20  # bytes of the disk, for the rest of the machine
FILES = 8  # into which a run that fills the cap is split, so that it loses an eighth at a time
MAX_STEP = 16 << 20  # bytes that are written between two looks at the folder
_NAME = re.compile(r"(\d{6,})_\d{4}-\d\d-\d\dT\d\d-\d\d-\d\dZ")


def _numbered(parent: Path) -> list[tuple[int, Path]]:
    """All that is named as a run, oldest first."""
    found = ((_NAME.fullmatch(path.name), path) for path in parent.iterdir())
    return sorted((int(match[1]), path) for match, path in found if match)


def _is_ours(folder: Path) -> bool:
    try:
        return not folder.is_symlink() and (folder / MARKER).read_bytes() == folder.name.encode()
    except OSError:
        return False


def _is_finished(folder: Path) -> bool:
    try:
        with (folder / MARKER).open("rb") as marker:
            fcntl.flock(marker, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _own_entries(folder: Path) -> list[Path]:
    """What a recorder puts there. A user's notes or report beside it are not among them."""
    own = re.compile(rf"{folder.name}_\d+\.mcap|metadata\.yaml(\.part)?")
    return [
        path
        for path in folder.iterdir()
        if (own.fullmatch(path.name) or path.name in OWN_FOLDERS) and not path.is_symlink()
    ]


def _size(folder: Path) -> int:
    """Bytes. Another run may be deleting some meanwhile."""
    total = 0
    with contextlib.suppress(OSError):
        for entry in _own_entries(folder):
            for path in entry.rglob("*") if entry.is_dir() else [entry]:
                with contextlib.suppress(OSError):
                    total += path.lstat().st_size
    return total


def _delete(folder: Path) -> None:
    """The marker goes last, so that a later run finishes what a power cut has interrupted."""
    with contextlib.suppress(OSError):
        for entry in _own_entries(folder):
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        (folder / MARKER).unlink()
        folder.rmdir()


def _runs(parent: Path) -> Iterator[Path]:
    return (path for _, path in _numbered(parent) if _is_ours(path))


def reclaimable(parent: Path) -> int:
    """Bytes that deleting all finished runs would free."""
    return sum(map(_size, filter(_is_finished, _runs(parent)))) if parent.is_dir() else 0


class Run:
    """A new recording's folder in `parent`. Nothing deletes it until `close`."""

    def __init__(self, parent: Path, cap: int, keep_free: int = KEEP_FREE) -> None:
        """`cap` is in bytes, for all runs there. They also leave `keep_free` bytes of disk."""
        self._parent = parent
        self._cap = cap
        self._keep_free = keep_free
        self._sizes: dict[Path, int] = {}
        """Of finished runs, which no longer change."""
        self._step = min(cap // 32, MAX_STEP)
        self._allowance = 0
        try:
            parent.mkdir(parents=True, exist_ok=True)
            self.folder = self._new_folder()
            self._marker = (self.folder / MARKER).open("xb", buffering=0)
            fcntl.flock(self._marker, fcntl.LOCK_EX)
            self._marker.write(self.folder.name.encode())
            os.fsync(self._marker.fileno())
        except OSError as error:
            problem = f"cannot be written ({error.strerror}); record to another folder"
            raise InputError(problem, file=parent) from None

    @classmethod
    def begin(cls, parent: Path, cap: int, needed: int, keep_free: int = KEEP_FREE) -> "Run":
        """With room for `needed` bytes, even on a disk that has none for a new folder."""
        with contextlib.suppress(OSError):  # making the folder then says what is wrong
            for folder in filter(_is_finished, _runs(parent)):
                if free_bytes(parent) >= needed:
                    break
                _delete(folder)
        run = cls(parent, cap, keep_free)
        run.make_room(needed)
        return run

    def _new_folder(self) -> Path:
        last = max((number for number, _ in _numbered(self._parent)), default=0)
        stamp = time.strftime("%Y-%m-%dT%H-%M-%SZ", time.gmtime())
        for number in itertools.count(last + 1):
            folder = self._parent / f"{number:06d}_{stamp}"
            with contextlib.suppress(FileExistsError):  # another run has been quicker
                folder.mkdir()
                break
        return folder

    @property
    def file_bytes(self) -> int:
        """The size at which a file should end, since only whole files can be deleted."""
        return min(self._cap, free_bytes(self._parent) + reclaimable(self._parent)) // FILES

    def make_room(self, incoming: int, drop_own: Callable[[], int] = lambda: 0) -> None:
        """Before so many bytes are written, delete finished runs, and then this one's beginning.

        `drop_own` deletes this run's oldest file and gives its size, or 0 if none is left.
        """
        self._allowance -= incoming
        if self._allowance > 0:
            return
        self._allowance = self._step
        runs = list(_runs(self._parent))
        self._sizes = {
            folder: self._sizes.get(folder) or _size(folder)
            for folder in filter(_is_finished, runs)
        }
        live = {folder: _size(folder) for folder in runs if folder not in self._sizes}
        wanted = incoming + self._step * (len(live) + 1)  # each writes a step unseen; and an index
        over_cap = sum(self._sizes.values()) + sum(live.values()) + wanted - self._cap
        over_disk = self._keep_free + wanted - free_bytes(self._parent)
        freed = 0
        for folder, size in self._sizes.items():
            if freed >= max(over_cap, over_disk):
                return
            _delete(folder)
            freed += size - _size(folder)
        # Of runs that write at once, one that has less than its share leaves this to the others.
        over_share = live.get(self.folder, 0) + wanted - self._cap // max(len(live), 1)
        excess = max(min(over_cap - freed, over_share), over_disk - freed)
        while excess > 0 and (size := drop_own()):
            excess -= size

    def settle(self) -> None:
        """Restore the cap after a writer that could not tell its size beforehand."""
        self._allowance = 0
        self.make_room(0)

    def close(self) -> None:
        self._marker.close()
