"""Finds a fork's settings under other names, or at other levels, than its family's."""

import functools
import re
from typing import Any, Literal

from simreal_deploy.common import schema
from simreal_deploy.common.schema import Section
from simreal_deploy.common.share import share_folder
from simreal_deploy.importers.families.config import Config, lineage, words
from simreal_deploy.importers.families.reading import Reading
from simreal_deploy.importers.families.settings import suits


class Spellings(Section):
    """config/forks.yaml. Its patterns are regular expressions for keys as `words` spells them."""

    format: Literal[1]
    settings: dict[str, list[str]]
    """For the last levels of a key, the likeliest first."""
    labels: dict[str, str]
    """For the entries of a fork's own list of terms."""
    elsewhere: str
    """A level with such a word holds no setting of the policy."""
    harmless: str
    """A key with such a word does not change the controller, unless it also has one of `vital`."""
    vital: str
    usual: list[dict[str, Any]]
    """Sets of values for what a fork does not state."""
    orders: list[list[str]]
    """Of the terms of legged_gym, besides those that a family has."""


@functools.cache
def spellings() -> Spellings:
    return schema.load(Spellings, share_folder() / "config/forks.yaml")


def _has_word(pattern: str, key: str) -> bool:
    return re.search(f"(^|_)({pattern})(_|$)", words(key)) is not None


def unknown_keys(reading: Reading) -> list[str]:
    """Those that are not read, and may change the controller."""
    return [key for key in reading.unread() if not _is_harmless(key)]


def _is_harmless(key: str) -> bool:
    table = spellings()
    outer, _, last = key.rpartition(".")
    if _has_word(table.elsewhere, outer):
        return True
    return _has_word(table.harmless, key) and not _has_word(table.vital, last)


def plain_value(setting: str, value: Any) -> Any:
    """In the form that the setting has, where a fork has another for the same thing."""
    if setting == "term_order":
        return _labels(value)
    if setting == "command_scale" and isinstance(value, list):
        return value[:3]
    if isinstance(value, list) and value and value == value[:1] * len(value):
        return value if len(value) > 1 and suits(setting, value) else value[0]
    return value


def _labels(value: Any) -> list[str] | None:
    """Our labels for a list or table of terms, if all are known."""
    if isinstance(value, dict):
        value = [name for name, term in value.items() if isinstance(term, dict | None)]
    if not isinstance(value, list):
        return None
    patterns = spellings().labels.items()
    labels = []
    for entry in value:
        name = words(str(entry.get("name") if isinstance(entry, dict) else entry))
        labels += [label for label, pattern in patterns if re.fullmatch(pattern, name)][:1]
    return labels if len(labels) == len(value) else None


def loose_keys(config: Config) -> dict[str, str]:
    """The config's key for each setting that it seems to state.

    Among several, the likelier spelling wins, and then the key nearest to the action's scale.
    """
    table = spellings()
    endings = {}
    for key in config.own_keys:
        levels = key.split(".")
        if not _has_word(table.elsewhere, "_".join(levels[:-1])):
            endings[key] = [words("_".join(levels[start:])) for start in range(len(levels))]
    keys: dict[str, str] = {}
    for setting, patterns in table.settings.items():
        anchor = keys.get("action_scale", "")
        for pattern in map(re.compile, patterns):
            found = [
                key
                for key, spelt in endings.items()
                if any(map(pattern.fullmatch, spelt))
                and key not in keys.values()
                and suits(setting, plain_value(setting, config[key]))
            ]
            if found:
                keys[setting] = max(found, key=functools.partial(_nearness, anchor))
                break
    return keys


def _nearness(anchor: str, key: str) -> tuple[int, int]:
    """The levels that two keys share; and a shallow key is nearer than a deep one."""
    return len(set(lineage(anchor)) & set(lineage(key))), -key.count(".")
