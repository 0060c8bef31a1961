"""A subject's files as one value, for workers that do not share our file system."""

import hashlib
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from simreal_deploy.common.share import user_path
from simreal_deploy.recording.provenance import BUNDLE_FOLDER, ROBOT_FOLDER, keep_bundle, keep_robot
from simreal_deploy.robot.robot import Robot
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources, load_subject

INCOMING_FOLDER = "incoming"
_own = threading.local()  # a worker runs jobs in threads, and what is loaded serves one at a time


@dataclass(frozen=True)
class PackedFiles:
    files: dict[str, bytes]
    """By relative path."""
    plugins: tuple[str, ...]
    digest: str

    @classmethod
    def of(cls, subject: Robot | PolicyUnderTest) -> "PackedFiles":
        with tempfile.TemporaryDirectory(prefix="simreal-") as name:
            folder = Path(name)
            if isinstance(subject, PolicyUnderTest):
                keep_bundle(subject.policy.bundle, folder / BUNDLE_FOLDER)
                if subject.incoming:
                    keep_bundle(subject.incoming.bundle, folder / INCOMING_FOLDER)
            keep_robot(subject if isinstance(subject, Robot) else subject.robot, folder)
            paths = sorted(path for path in folder.rglob("*") if path.is_file())
            files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        plugins = {
            f"plugins/{number}/{path.name}": path.read_bytes()
            for number, path in enumerate(map(user_path, Sources.of(subject).plugins))
        }
        files |= plugins
        digest = hashlib.sha256()
        for place, data in files.items():
            digest.update(place.encode() + hashlib.sha256(data).digest())
        return cls(files, tuple(plugins), digest.hexdigest())

    def unpack(self, folder: Path) -> Sources:
        for place, data in self.files.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            (folder / place).write_bytes(data)
        bundle = folder / BUNDLE_FOLDER
        plugins = tuple(folder / place for place in self.plugins)
        incoming = folder / INCOMING_FOLDER
        return Sources(
            bundle if bundle.exists() else None,
            folder / ROBOT_FOLDER,
            plugins,
            switch_to=incoming if incoming.exists() else None,
        )

    def subject(self) -> Robot | PolicyUnderTest:
        """On a worker. A thread keeps the last one that it loaded, for its next job."""
        if getattr(_own, "digest", None) != self.digest:
            _own.digest = None
            _own.folder = tempfile.TemporaryDirectory(prefix="simreal-")
            _own.subject = load_subject(self.unpack(Path(_own.folder.name)))
            _own.digest = self.digest
        subject: Robot | PolicyUnderTest = _own.subject
        return subject
