"""A subject's files as one value, for workers that do not share our file system."""

import hashlib
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from simreal_deploy.common.share import user_path
from simreal_deploy.recording.provenance import BUNDLE_FOLDER, ROBOT_FOLDER, keep_bundle, keep_robot
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources

Loaded = TypeVar("Loaded")
_own = threading.local()  # a worker runs jobs in threads, and what is loaded serves one at a time


@dataclass(frozen=True)
class PackedFiles:
    files: dict[str, bytes]
    """By relative path."""
    plugins: tuple[str, ...]
    digest: str

    @classmethod
    def of(cls, subject: PolicyUnderTest) -> "PackedFiles":
        def write(folder: Path) -> None:
            keep_bundle(subject.policy.bundle, folder / BUNDLE_FOLDER)
            keep_robot(subject.robot, folder)

        plugins = {
            f"plugins/{number}/{path.name}": path.read_bytes()
            for number, path in enumerate(map(user_path, subject.sources.plugins))
        }
        return cls.pack(write, plugins)

    @classmethod
    def pack(
        cls, write: Callable[[Path], None], plugins: dict[str, bytes] | None = None
    ) -> "PackedFiles":
        """Of what `write` puts into an empty folder."""
        with tempfile.TemporaryDirectory(prefix="simreal-") as name:
            folder = Path(name)
            write(folder)
            paths = sorted(path for path in folder.rglob("*") if path.is_file())
            files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        files |= plugins or {}
        digest = hashlib.sha256()
        for place, data in files.items():
            digest.update(place.encode() + hashlib.sha256(data).digest())
        return cls(files, tuple(plugins or ()), digest.hexdigest())

    def unpack(self, folder: Path) -> Sources:
        for place, data in self.files.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            (folder / place).write_bytes(data)
        plugins = tuple(folder / place for place in self.plugins)
        return Sources(folder / BUNDLE_FOLDER, folder / ROBOT_FOLDER, plugins)

    def opened(self, load: Callable[[Sources], Loaded]) -> Loaded:
        """On a worker: what `load` makes of its files. A thread keeps the last for its next job."""
        if getattr(_own, "key", None) != (key := (self.digest, load)):
            _own.key = None
            _own.folder = tempfile.TemporaryDirectory(prefix="simreal-")
            _own.loaded = load(self.unpack(Path(_own.folder.name)))
            _own.key = key
        loaded: Loaded = _own.loaded
        return loaded
