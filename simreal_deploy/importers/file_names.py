"""File names as they were before a browser, a file manager or an issue tracker changed them."""

import fnmatch
import re
from pathlib import Path

# `agent (1)`, `agent(1)`, `agent copy 2`, `agent - Copy`, `agent (copy)`
_COPY_MARK = re.compile(r"( ?\((\d+|(\w+ )?copy( \d+)?)\)|( -)? copy( \d+)?)+(?=\.|$)")
_ENDINGS = {".yml": ".yaml", ".yaml.txt": ".yaml", ".yml.txt": ".yaml"}


def plain_name(path: Path) -> str:
    """In lower case: `Agent (1).YML` gives `agent.yaml`."""
    name = _COPY_MARK.sub("", path.name.lower())
    for ending, usual in _ENDINGS.items():
        if name.endswith(ending):
            return name.removesuffix(ending) + usual
    return name


def copy_mark(path: Path) -> str:
    """What a copy has added to its name, or nothing."""
    found = _COPY_MARK.search(path.name.lower())
    return found[0].strip() if found else ""


def is_named(path: Path, pattern: str) -> bool:
    """macOS writes a `._` file of attributes beside each file that it packs."""
    fits = fnmatch.fnmatchcase(plain_name(path), pattern.lower())
    return fits and not path.name.startswith("._")


def files_named(folder: Path, pattern: str) -> list[Path]:
    """A folder's own files whose plain names fit. It need not exist."""
    return sorted(path for path in folder.glob("*") if is_named(path, pattern) and path.is_file())
