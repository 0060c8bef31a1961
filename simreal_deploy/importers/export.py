"""What a user points `simreal import` at: its files, and its network."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import Section
from simreal_deploy.common.yaml_file import read_yaml
from simreal_deploy.importers import torchscript
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.importers.overrides import Overrides

SEARCH_DEPTH = 5
LISTED = 8
Document = dict[str, Any]
_RUN_FOLDERS = ("exported", "params", "io_descriptors")  # of one training run, side by side
_TORCH_SUFFIXES = (".pt", ".pth", ".jit", ".ts")
_YAML_SUFFIXES = (".yaml", ".yml")


class ExportSection(Section):
    """A section of a framework's file. Keys that do not concern deployment are ignored."""

    model_config = ConfigDict(extra="ignore")


class Export:
    """A folder that a framework wrote, or one file of it."""

    def __init__(
        self, source: Path, overrides: Overrides, scratch: Path, notify: Callable[[str], None]
    ) -> None:
        if not source.is_file() and not source.is_dir():
            raise InputError("does not exist; give an export's folder or file", file=source)
        self.source = source
        self.overrides = overrides
        self._scratch = scratch
        self._notify = notify
        folder = source if source.is_dir() else source.parent
        self.root = folder.resolve().parent if folder.resolve().name in _RUN_FOLDERS else folder
        self.is_yaml = source.is_file() and source.suffix.lower() in _YAML_SUFFIXES
        self._documents: dict[Path, Document] = {}
        self._network: OnnxFile | None = None
        self.network_origin = source
        """The file that the network came from, which may be TorchScript."""

    def find(self, pattern: str) -> list[Path]:
        """Files of the export, by name: the one that was given, or else all that fit."""
        if self.source.is_file() and self.source.match(pattern):
            return [self.source]
        if self.source.is_file():  # its neighbours, but not other exports further down
            places = ["", *(f"{name}/" for name in _RUN_FOLDERS)]
        else:
            places = ["*/" * depth for depth in range(SEARCH_DEPTH)]
        found = (path for place in places for path in self.root.glob(place + pattern))
        return sorted(path for path in found if path.is_file())

    def one_of(self, found: list[Path], remedy: str) -> Path | None:
        if len(found) > 1:
            names = ", ".join(str(path.relative_to(self.root)) for path in found[:LISTED])
            raise InputError(f"holds several exports ({names}); {remedy}", file=self.source)
        return found[0] if found else None

    def locate(self, written: str) -> Path | None:
        """A file that the export names by its path on another machine, or by part of it."""
        if Path(written).is_absolute() and _is_file(Path(written)):
            return Path(written)
        parts = [part for part in written.replace("\\", "/").split("/") if part.strip(".")]
        folders = [self.root, *self.root.resolve().parents[:SEARCH_DEPTH]]
        for start in range(len(parts)):
            # Further up, a bare name such as policy.pt could be any policy's.
            for folder in folders if start < len(parts) - 1 else folders[:1]:
                if _is_file(path := folder.joinpath(*parts[start:])):
                    return path
        below = (self.root.glob("*/" * depth + "*") for depth in range(1, SEARCH_DEPTH))
        found = [path for path in itertools.chain(*below) if [path.name] == parts[-1:]]
        return found[0] if len(found) == 1 else None

    def document(self, path: Path) -> Document:
        if path not in self._documents:
            self._documents[path] = read_yaml(path, export=True)
        return self._documents[path]

    def describing(self, pattern: str, fits: Callable[[Document], bool]) -> Path | None:
        """The export's one YAML file with such a name and such content."""
        found = (path for path in self.find(pattern) if fits(self.document(path)))
        return self.one_of(list(itertools.islice(found, LISTED)), "give one of them as the source")

    def _given_network(self) -> Path | None:
        is_network = self.source.suffix.lower() in (".onnx", *_TORCH_SUFFIXES)
        given: Path | None = self.overrides.take("network")
        return given or (self.source if is_network and self.source.is_file() else None)

    def _onnx_path(self) -> Path | None:
        return self._given_network() or self.one_of(self.find("*.onnx"), "choose with --network")

    @property
    def metadata(self) -> dict[str, str]:
        """The network's metadata. Reading it converts no TorchScript."""
        path = self._onnx_path()
        return {} if path is None or _is_torch(path) else self.network.metadata

    @property
    def network(self) -> OnnxFile:
        """An ONNX file is preferred, since reading it runs no code."""
        if self._network is not None:
            return self._network
        path = self._onnx_path()
        if path is None:
            saved = [path for suffix in _TORCH_SUFFIXES for path in self.find(f"*{suffix}")]
            scripts = [path for path in saved if torchscript.is_torchscript(path)]
            path = self.one_of(scripts or saved[-1:], "choose with --network")
        if path is None:
            problem = "holds no ONNX or TorchScript file; name one with --network"
            raise InputError(problem, file=self.source)
        return self._load(path, None)

    def named_network(self, written: str, key: str, size: int | None) -> OnnxFile:
        """The network that a config names under `key`, for an observation of `size` values."""
        if (path := self._given_network() or self.locate(written)) is None:
            raise InputError(f"{written} is not with the export; give it as --network", field=key)
        return self._load(path, size)

    def _load(self, path: Path, size: int | None) -> OnnxFile:
        self.network_origin = path
        if _is_torch(path):
            converted = self._scratch / "converted.onnx"
            torchscript.convert(path, converted, size, self._notify)
            path = converted
        self._network = OnnxFile.read(path)
        return self._network


def at_or_above(folder: Path, name: str) -> Path | None:
    """The nearest file of this name, for settings that several policies share."""
    folders = [folder, *folder.resolve().parents[:SEARCH_DEPTH]]
    return next((each / name for each in folders if (each / name).is_file()), None)


def _is_file(path: Path) -> bool:
    """Another machine's path may lead through a folder that cannot be entered here."""
    try:
        return path.is_file()
    except OSError:
        return False


def _is_torch(path: Path) -> bool:
    return path.suffix.lower() in _TORCH_SUFFIXES or torchscript.is_torchscript(path)
