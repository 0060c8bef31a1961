"""What a user points `simreal import` at, and what they add to it."""

import functools
from dataclasses import dataclass
from pathlib import Path

from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.onnx_file import OnnxFile

SEARCH_DEPTH = 5


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """Each replaces an assumption, or supplies what an export leaves out."""

    network: Path | None = None
    trace: Path | None = None
    rate: float | None = None
    gait_period: float | None = None
    gait_standstill: float | None = None


class Export:
    """A folder that a framework wrote, or one file of it."""

    def __init__(self, source: Path, overrides: Overrides) -> None:
        if not source.exists():
            raise InputError("does not exist; give an export's folder or file", file=source)
        self.source, self.overrides = source, overrides
        folder = source if source.is_dir() else source.parent
        # rsl_rl's runs keep the network in exported/ and its settings in params/.
        in_run = folder.absolute().name in ("exported", "params")
        self.root = folder.absolute().parent if in_run else folder

    def find(self, pattern: str) -> list[Path]:
        """Files of the export, by name: the one that was given, or else all that fit."""
        if self.source.is_file() and self.source.match(pattern):
            return [self.source]
        if self.source.is_file():  # its neighbours, but not other exports further down
            places = ["", "exported/", "params/"]
        else:
            places = ["*/" * depth for depth in range(SEARCH_DEPTH)]
        found = (path for place in places for path in self.root.glob(place + pattern))
        return sorted(path for path in found if path.is_file())

    def only(self, pattern: str, remedy: str = "give one of them as the source") -> Path | None:
        found = self.find(pattern)
        if len(found) > 1:
            names = ", ".join(str(path.relative_to(self.root)) for path in found[:8])
            raise InputError(f"holds several exports ({names}); {remedy}", file=self.source)
        return found[0] if found else None

    @functools.cached_property
    def network(self) -> OnnxFile:
        path = self.overrides.network or self.only("*.onnx", "choose one with --network")
        if path is None:
            raise InputError("holds no ONNX file; name one with --network", file=self.source)
        return OnnxFile.read(path)
