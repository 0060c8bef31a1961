"""Finds an export's config, and the network that it names."""

import contextlib
import json
from pathlib import Path
from typing import Any

from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.families.config import Config
from simreal_deploy.importers.families.reading import Reading
from simreal_deploy.importers.file_names import files_named, is_named, plain_name
from simreal_deploy.importers.neighbourhood import NETWORK_SUFFIXES

MAX_CONFIGS = 200  # that are read in one folder
_EXPORTED_SUFFIXES = (".onnx", ".pt", ".jit")


def config_files(export: Export) -> list[Config]:
    """The file that was given, or else every YAML and JSON file that can be read."""
    source = export.source
    if export.is_yaml or (source.is_file() and is_named(source, "*.json")):
        return [Config.of(source, export.document(source))]
    paths = export.find("*.yaml") + export.find("*.json")
    if len(paths) == 1:
        export.document(paths[0])  # if the only config is broken, that is the error
    return _readable(paths, export)


def shared_configs(path: Path, export: Export) -> list[Config]:
    """The YAML files beside a config, and those in the folder above."""
    folders = path.resolve().parents[:2]
    return _readable([each for folder in folders for each in files_named(folder, "*.yaml")], export)


def _readable(paths: list[Path], export: Export) -> list[Config]:
    configs = []
    for path in paths[:MAX_CONFIGS]:
        with contextlib.suppress(InputError):  # most such files are no policy's
            document = export.document(path)
            if "format" not in document or {"terms", "extends"}.isdisjoint(document):
                configs.append(Config.of(path, document))  # and not one of our descriptions
    return configs


def metadata_config(export: Export) -> Config:
    """The network's metadata as a config, which may be empty."""
    document = {key: _decoded(text) for key, text in export.metadata.items()}
    return Config.of(export.network_origin, document)


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def named_network(reading: Reading, export: Export) -> Path | None:
    """The file that the config names, or that the description has a pattern for, if it is here."""
    written = reading.values.get("network")
    if not isinstance(written, str):
        return None
    if "network" not in reading.keys:
        given = export.given_network()
        found = [given] if given else sorted(reading.config.path.parent.glob(written))
        return next((path for path in found if path.absolute().match(written)), None)
    folder = reading.config.path.parent
    name = written.replace("\\", "/").rpartition("/")[2]
    if name and (folder / written).is_file():
        return folder / written
    if path := export.locate(written):
        return path
    # Runtimes add a folder of their own, and some load a conversion of the file that is here.
    stem = name.rpartition(".")[0].lower() or name.lower()
    nearby = [path for pattern in ("*", "*/*") for path in folder.resolve().parent.glob(pattern)]
    for suffix in (Path(name).suffix.lower(), *_EXPORTED_SUFFIXES):
        found = [path for path in nearby if plain_name(path) == stem + suffix and path.is_file()]
        if suffix in _EXPORTED_SUFFIXES and len(found) == 1:
            return found[0]
    return None


def stray_network(reading: Reading, export: Export) -> Path:
    """By the config's key for it, or else by any of its values that is a network's name."""
    config = reading.config
    texts = [config[key] for key in config.own_keys if isinstance(config[key], str)]
    key = reading.keys.get("network", "")
    named = [text for text in texts if text.lower().endswith(NETWORK_SUFFIXES)]
    return export.stray_network([str(config[key])] if key else named, key, texts)
