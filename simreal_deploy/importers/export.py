"""What a user points `simreal import` at: its files, and its network."""

import functools
import glob
import itertools
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import ConfigDict

from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.schema import Section
from simreal_deploy.common.text_file import read_text
from simreal_deploy.common.yaml_file import read_yaml
from simreal_deploy.importers import checkpoint, torchscript
from simreal_deploy.importers.file_names import copy_mark, files_named, is_named, plain_name
from simreal_deploy.importers.neighbourhood import networks_around
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.importers.overrides import Overrides

SEARCH_DEPTH = 5
LISTED = 8
Document = dict[str, Any]
_RUN_FOLDERS = ("exported", "params", "io_descriptors")  # of one training run, side by side
_TORCH_SUFFIXES = (".pt", ".pth", ".jit", ".ts")
_USUAL_STEMS = ("policy", "deploy", "env", "agent", "config", "io_descriptors")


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
        self.scratch = scratch
        """A folder for converted networks, until the bundle is written."""
        self._notify = notify
        self.root = run_of(source if source.is_dir() else source.parent)
        self.is_yaml = source.is_file() and is_named(source, "*.yaml")
        self._documents: dict[Path, Document] = {}
        self._network: OnnxFile | None = None
        self.input_shapes: torchscript.Shapes = ()
        """Of the network's inputs, where a capture has seen them."""
        self.network_origin = source
        """The file that the network came from, which may be TorchScript."""
        self.assumptions: list[str] = []
        """Each choice among several files."""
        self.guesses: list[str] = []
        """What was taken on trust in building the network."""

    @functools.cached_property
    def _files(self) -> list[Path]:
        if self.source.is_file():  # its neighbours, but not other exports further down
            folders = [self.root, *(self.root / name for name in _RUN_FOLDERS)]
            return sorted(path for folder in folders for path in files_named(folder, "*"))
        found = []
        for folder, inner, names in os.walk(self.root, followlinks=True):
            deepest = len(Path(folder).relative_to(self.root).parts) == SEARCH_DEPTH - 1
            inner[:] = [] if deepest else [name for name in inner if not name.startswith(".")]
            found += [Path(folder, name) for name in names]
        return sorted(found)

    def find(self, pattern: str) -> list[Path]:
        """Files of the export, by their plain names: the one that was given, or all that fit."""
        if self.source.is_file() and is_named(self.source, pattern):
            return [self.source]
        return [path for path in self._files if is_named(path, pattern) and path.is_file()]

    def one_of(self, found: list[Path], remedy: str) -> Path | None:
        """The only file, or the one that the framework's own runtime would load.

        That is the one with the usual name, in the outermost run. Runs side by side are refused.
        """
        if len(found) < 2:
            return found[0] if found else None
        runs = {path: run_of(path.parent).resolve() for path in found}
        outermost = Path(os.path.commonpath(list(runs.values())))
        near = [path for path in found if runs[path] == outermost]
        stems = (*_USUAL_STEMS, outermost.name.lower())  # mjlab names a network after its run
        usual = [path for path in near if Path(plain_name(path)).stem in stems]
        if len(usual) > 1 and self.source.is_file():  # `env (1).yaml` goes with `policy (1).onnx`
            usual = [path for path in usual if copy_mark(path) == copy_mark(self.source)]
        if len(usual) > 1 and len({plain_name(path) for path in usual}) > 1:
            usual = [path for path in usual if plain_name(path).startswith("policy.")]
        chosen = usual or near
        if len(chosen) != 1:
            names = listed(map(self._short, found), LISTED)
            raise InputError(f"holds several exports ({names}); {remedy}", file=self.source)
        others = listed(self._short(path) for path in found if path != chosen[0])
        text = f"{self._short(chosen[0])} is meant, and not {others} ({remedy})"
        if text not in self.assumptions:
            self.assumptions.append(text)
        return chosen[0]

    def _short(self, path: Path) -> str:
        return os.path.relpath(path, self.root)

    def beside(self, origin: Path, *names: str) -> Path | None:
        """The file of the same run as `origin` that has the first of these names that any has."""
        folders = dict.fromkeys([origin.parent, run_of(origin.parent) / "params"])
        for name, folder in itertools.product(names, folders):
            found = [path for path in files_named(folder, name) if path.name != origin.name]
            paired = [path for path in found if copy_mark(path) == copy_mark(origin)]
            if found:
                return self.one_of(paired or found, "move the others away")
        return None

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
        if not found and parts:
            found = [path for path in self._files if plain_name(path) == parts[-1].lower()]
        return found[0] if len(found) == 1 else None

    def document(self, path: Path) -> Document:
        if path not in self._documents:
            self._documents[path] = read_yaml(path, export=True)
        return self._documents[path]

    def describing(
        self, pattern: str, fits: Callable[[Document], bool], word: str = ""
    ) -> Path | None:
        """The export's one YAML file with such a name and such content.

        A file without the `word` is not even parsed, for a format whose files have any name.
        """
        found = []
        unreadable = None
        for path in (each for each in self.find(pattern) if _mentions(each, word)):
            try:
                found += [path] if fits(self.document(path)) else []
            except InputError as error:  # a broken neighbour matters only if it may be the export
                if Path(plain_name(path)).stem in _USUAL_STEMS:
                    raise
                unreadable = unreadable or error
        if unreadable and not found:
            raise unreadable
        return self.one_of(found, "give one of them as the source")

    def given_network(self) -> Path | None:
        is_network = self.source.suffix.lower() in (".onnx", *_TORCH_SUFFIXES)
        given: Path | None = self.overrides.take("network")
        return given or (self.source if is_network and self.source.is_file() else None)

    def _onnx_path(self) -> Path | None:
        return self.given_network() or self.one_of(self.find("*.onnx"), "choose with --network")

    @property
    def metadata(self) -> dict[str, str]:
        """The network's metadata. Reading it converts no TorchScript."""
        try:
            path = self._onnx_path()
        except InputError:  # a config may yet name one of them
            if any(OnnxFile.read(each).metadata for each in self.find("*.onnx")[:LISTED]):
                raise
            return {}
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
            path = self.one_of(scripts, "choose with --network") or self._last_checkpoint(saved)
        if path is None:
            problem = "holds no ONNX file, TorchScript file or checkpoint; name one with --network"
            raise InputError(problem, file=self.source)
        return self.load(path, None)

    def _last_checkpoint(self, saved: list[Path]) -> Path | None:
        """The one of the highest iteration, as a framework's own `play` takes it."""
        latest = {path.parent: path for path in sorted(saved, key=checkpoint.iteration)}
        found = [
            path
            for path in saved
            if checkpoint.iteration(path) == checkpoint.iteration(latest[path.parent])
        ]
        path = self.one_of(found, "choose with --network")
        if path and len(found) < len(saved):
            self.assumptions.append(f"the last checkpoint, {path.name}, is meant (--network)")
        return path

    def named_network(self, written: str, key: str, size: int | None) -> OnnxFile:
        """The network that a config names under `key`, for an observation of `size` values."""
        path = self.given_network() or self.locate(written) or self.stray_network([written], key)
        return self.load(path, size)

    def stray_network(self, written: Sequence[str], key: str, hints: Collection[str] = ()) -> Path:
        """A guess at the network, from the project around an export that lacks it."""
        found = networks_around(self.root, written, [self.source.stem, *hints])
        lack = f"{listed(written)} is not with the export" if written else "no network is named"
        if len(found) != 1:
            nearby = f" (nearby: {listed(map(str, found), LISTED)})" if found else ""
            raise InputError(f"{lack}; give it as --network{nearby}", field=key)
        if (text := f"{lack}, and {found[0]} is the network") not in self.guesses:
            self.guesses.append(text)
        return found[0]

    def traced_encoder(self, written: str, shapes: torchscript.Shapes) -> OnnxFile:
        """A network that a trace names. One beside the policy's file is preferred."""
        beside = self.network_origin.parent / PureWindowsPath(written).name
        if (path := beside if _is_file(beside) else self.locate(written)) is None:
            problem = f"{written} ran ahead of the policy, and is not here; save it as {beside}"
            raise InputError(problem, field="encoders")
        return self.further_network(path, shapes)

    def has_network(self) -> bool:
        return any(self.find(f"*{suffix}") for suffix in (".onnx", *_TORCH_SUFFIXES))

    def further_network(self, path: Path, shapes: torchscript.Shapes = ()) -> OnnxFile:
        """One that runs beside the policy's, such as an encoder."""
        if not _is_torch(path):
            return OnnxFile.read(path)
        converted = self.scratch / f"further_{path.stem}.onnx"
        if not converted.exists():
            torchscript.convert(path, converted, None, self._notify, shapes)
        return OnnxFile.read(converted)

    def load(self, path: Path, size: int | None) -> OnnxFile:
        """Take this file as the policy's network."""
        if self._network is not None and path == self.network_origin:
            return self._network
        self.network_origin = path
        if _is_torch(path):
            converted = self.scratch / "converted.onnx"
            if path.is_file() and not torchscript.is_torchscript(path):
                agent = self.beside(path, "agent.yaml") or self.one_of(
                    self.find("*agent*.yaml"), "move the others away"
                )
                self.guesses += checkpoint.convert(
                    path, self.document(agent) if agent else {}, converted
                )
            else:
                torchscript.convert(path, converted, size, self._notify, self.input_shapes)
            path = converted
        self._network = OnnxFile.read(self._with_its_weights(path))
        return self._network

    def _with_its_weights(self, path: Path) -> Path:
        """A graph names its side file as it was first written, so a renamed pair is restored."""
        name = f"{plain_name(path)}.data"
        found = files_named(path.parent, glob.escape(name))
        paired = [each for each in found if copy_mark(each) == copy_mark(path)]
        weights = self.one_of(paired or found, "move the others away")
        if weights is None or not copy_mark(weights):
            return path
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        shutil.copyfile(weights, folder / name)
        return Path(shutil.copyfile(path, folder / plain_name(path)))

    def converted(self, path: Path, inputs: torchscript.Ports, outputs: list[str]) -> OnnxFile:
        """A TorchScript function of several tensors, whose names and shapes the export states."""
        output = Path(tempfile.mkdtemp(dir=self.scratch), f"{path.stem}.onnx")
        torchscript.convert_function(path, output, inputs, outputs, self._notify)
        return OnnxFile.read(output, whole=False)


def run_of(folder: Path) -> Path:
    """The folder of the training run that this one is, or is a part of."""
    return folder.resolve().parent if folder.resolve().name in _RUN_FOLDERS else folder


def at_or_above(folder: Path, name: str) -> Path | None:
    """The nearest file of this name, for settings that several policies share."""
    folders = [folder, *folder.resolve().parents[:SEARCH_DEPTH]]
    for each in folders:
        if _is_file(each / name):
            return each / name
        if len(renamed := files_named(each, name)) == 1:
            return renamed[0]
    return None


def _mentions(path: Path, word: str) -> bool:
    try:
        return not word or word in read_text(path)
    except InputError:
        return False


def _is_file(path: Path) -> bool:
    """Another machine's path may lead through a folder that cannot be entered here."""
    try:
        return path.is_file()
    except OSError:
        return False


def _is_torch(path: Path) -> bool:
    return path.suffix.lower() in _TORCH_SUFFIXES or torchscript.is_torchscript(path)
