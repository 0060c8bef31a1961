"""A framework's config, as keys with dots between their levels."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Config:
    path: Path
    """Its file, or the network if that is all there is."""
    entries: dict[str, Any]
    """Every key at every level, with its value."""
    section: str = ""
    """Where keys are looked for before the top level."""
    other_sections: tuple[str, ...] = ()
    """Those of other policies."""

    @classmethod
    def of(cls, path: Path, document: Mapping[Any, Any]) -> "Config":
        return cls(path, dict(_entries(document, "")))

    def __getitem__(self, key: str) -> Any:
        return self.entries[key]

    def find(self, key: str) -> str | None:
        """The full key, if the config gives it a value."""
        places = (f"{self.section}.{key}", key)
        return next((each for each in places if self.entries.get(each) is not None), None)

    def sections(self, pattern: str | None) -> list["Config"]:
        """The config as seen from each of its parts that fits."""
        if pattern is None:
            return [self]
        parts = [
            key
            for key, value in self.entries.items()
            if isinstance(value, dict)
            and key.count(".") == pattern.count(".")
            and fnmatchcase(key, pattern)
        ]
        return [
            dataclasses.replace(self, section=part, other_sections=tuple(set(parts) - {part}))
            for part in parts
        ]

    @property
    def own_keys(self) -> list[str]:
        """All but those of other policies."""
        return [key for key in self.entries if set(self.other_sections).isdisjoint(lineage(key))]

    def matches(self, key: str, patterns: Iterable[str]) -> bool:
        """Whether a pattern fits the key, or a level above it, as seen from the section."""
        names = lineage(key.removeprefix(f"{self.section}."))
        return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)

    def unread(self, read: Iterable[str]) -> list[str]:
        """The innermost keys that have a value, and are not among or below those read."""
        taken = set(read)
        return [
            key
            for key in self.own_keys
            if self[key] not in (None, [], "")
            and not isinstance(self[key], dict)
            and taken.isdisjoint(lineage(key))
        ]


def _entries(mapping: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in mapping.items():
        yield f"{prefix}{name}", value
        if isinstance(value, dict):
            yield from _entries(value, f"{prefix}{name}.")


def lineage(key: str) -> list[str]:
    """`a.b.c` gives `a`, `a.b` and `a.b.c`."""
    levels = key.split(".")
    return [".".join(levels[: count + 1]) for count in range(len(levels))]


def words(name: str) -> str:
    """In one spelling: `obsScales.DOF-pos` gives `obs_scales_dof_pos`."""
    split = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", name).lower()
    return re.sub(r"[^a-z0-9]+", "_", split).strip("_")
