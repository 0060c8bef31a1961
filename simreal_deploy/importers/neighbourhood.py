"""Looks through the project around a config for a network that is not where the config says."""

import itertools
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PureWindowsPath

from simreal_deploy.importers.file_names import is_named

NETWORK_SUFFIXES = (".onnx", ".pt", ".pth", ".jit", ".ts")
MAX_LEVELS = 5  # above the config
MAX_FOLDERS = 2000  # that are listed in one project
_PROJECT_FILES = (".git", "readme*", "license*", "setup.py", "pyproject.toml", "package.xml")
_INSTALLED = {"site-packages", "node_modules", "__pycache__"}
_PLACEHOLDER = re.compile(r"\$?\{[^}]*\}|\$\w+|%s|<[^>]*>")


def networks_around(folder: Path, written: Sequence[str], hints: Collection[str]) -> list[Path]:
    """The likeliest networks, all equally so, in the nearest project that has any.

    `written` are the config's paths, which may be stale or have placeholders. `hints` are its other
    words, one of which may fill a placeholder. If no name fits, the innermost project's networks
    are all as likely.
    """
    paths = [PureWindowsPath(_PLACEHOLDER.sub("*", each)) for each in written]
    words = {word.lower() for word in itertools.chain(hints, *(path.parts for path in paths))}
    innermost = None
    for project in _projects(folder):
        networks = _networks(project)
        innermost = networks if innermost is None else innermost
        found = [each for each in networks if any(is_named(each, path.name) for path in paths)]
        if found:
            shared = {each: len(words & _words(each.relative_to(project))) for each in found}
            return [each for each in found if shared[each] == max(shared.values())]
    return innermost or []


def _words(path: Path) -> set[str]:
    return {part.lower() for part in (*path.parent.parts, path.stem)}


def _projects(folder: Path) -> Iterator[Path]:
    """The folders at or above this one that look like a project's, up to its repository."""
    folder = folder.resolve()
    for each in [folder, *folder.parents[:MAX_LEVELS]]:
        if each == each.parent or str(each) == os.environ.get("HOME"):
            return
        if any(is_named(path, name) for path in each.glob("*") for name in _PROJECT_FILES):
            yield each
        if any(each.glob(".git")):
            return


def _networks(project: Path) -> list[Path]:
    """None in a project too large to list, since a part of it could hide a rival."""
    found = []
    for count, (folder, inner, names) in enumerate(os.walk(project)):
        if count == MAX_FOLDERS:
            return []
        inner[:] = [name for name in inner if name[0] != "." and name not in _INSTALLED]
        found += [Path(folder, name) for name in names if name.lower().endswith(NETWORK_SUFFIXES)]
    return sorted(path for path in found if not path.name.startswith("._"))
