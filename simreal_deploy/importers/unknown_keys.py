"""Keys that a fork added to its framework's file. Only the fork's code knows what they do."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from simreal_deploy.common.errors import listed
from simreal_deploy.importers.draft import Draft

# Keys with such a word concern what a program shows, stores or connects to.
_NOT_CONTROL = re.compile(r"(^|_)(topic|debug|log|logging|csv|plot|vis|viz|verbose|comment)(_|$)")
LISTED = 12


def note_unknown_keys(
    draft: Draft, entries: Mapping[str, Any], known: Iterable[str], where: str = ""
) -> None:
    """A key that is null, false, zero or empty is taken to be switched off."""
    known = set(known)
    keys = [
        f"{where}.{key}".lstrip(".")
        for key, value in entries.items()
        if value and key not in known and not _NOT_CONTROL.search(str(key))
    ]
    if keys:
        what = f"keys that are unknown here do not change the controller: {listed(keys, LISTED)}"
        draft.guess(what, "edit policy.yaml")
