"""The format of a family's description, and where descriptions are found."""

import functools
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from simreal_deploy.common import schema
from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.common.schema import Section
from simreal_deploy.common.share import find_family, share_folder
from simreal_deploy.importers.draft import Entry
from simreal_deploy.importers.families.settings import Settings, references

MAX_ANCESTORS = 8
_MERGED = ("keys", "values", "terms", "expect")


class Hold(Section):
    """Joints that no action drives. Each field may be a `$` reference."""

    joints: Any = None
    """Names. Unset, with `motors`: all listed joints that no action drives."""
    motors: Any = None
    pose: Any = None
    kp: Any = None
    kd: Any = None


class Encoder(Section):
    """A network that runs ahead of the policy."""

    file: str
    """Relative to the policy's network."""
    order: list[str] = Field(min_length=1)
    history: Entry | None = None


class Description(Section):
    format: Literal[1]
    title: str = ""
    extends: str | None = None
    guess: bool = False
    """Its files do not tell it from other families, so it is a guess unless it is named."""
    needs_joints: list[str] = Field(default_factory=list)
    """Some joints of the only robot that its `values` hold for."""
    section: str | None = None
    """A pattern for the part of the config that has the keys, where there is one a policy."""
    keys: dict[str, str | None] = Field(default_factory=dict)
    """The config's key for each setting, with dots between levels; null undoes a parent's."""
    values: dict[str, Any] = Field(default_factory=dict)
    """Settings that only code has. One that is also in `keys` makes its key optional."""
    terms: dict[str, Annotated[Entry | str, Field(union_mode="left_to_right")]] = Field(
        default_factory=dict
    )
    """By label, as in policy.yaml."""
    order: list[str] | None = Field(default=None, min_length=1)
    """The labels that the policy observes. Unset: all of `terms`."""
    history: Entry | None = None
    """As in policy.yaml. Without a length, as many frames as the network takes."""
    encoders: dict[str, Encoder] = Field(default_factory=dict)
    hold: list[Hold] = Field(default_factory=list)
    """A later entry overrides an earlier one."""
    ignore: list[str] = Field(default_factory=list)
    """Patterns of the keys that do not change the controller."""
    expect: dict[str, Any] = Field(default_factory=dict)
    """Patterns of keys, each with the only value for which the description holds."""
    notes: list[str] = Field(default_factory=list)
    """Printed as assumptions."""

    @property
    def labels(self) -> list[str]:
        return self.order or list(self.terms)

    @property
    def required_keys(self) -> list[str]:
        return [key for setting, key in self.keys.items() if key and setting not in self.values]


def load_description(given: str | Path) -> Description:
    """From a path, or the name of one that ships."""
    return _load(find_family(given), 0)


def _load(path: Path, generation: int, wanted: frozenset[str] = frozenset()) -> Description:
    """`wanted` has the settings that its descendants refer to."""
    own = schema.load(Description, path)
    wanted |= references(own.model_dump())
    fields = {name: getattr(own, name) for name in own.model_fields_set}
    fields.setdefault("title", path.stem)
    if own.extends is None:
        _require_used(own, wanted, path)
        return own.model_copy(update=fields)
    if generation == MAX_ANCESTORS:
        raise InputError("leads back to itself; remove it", file=path, field="extends")
    beside = path.parent / own.extends
    try:
        found = find_family(beside if beside.is_file() else own.extends)
    except InputError as error:
        raise InputError(f"{own.extends}: {error.problem}", file=path, field="extends") from None
    parent = _load(found, generation + 1, wanted)
    _require_used(
        own, wanted | references(parent.model_dump()) | {*parent.keys, *parent.values}, path
    )
    for name in _MERGED:
        fields[name] = getattr(parent, name) | getattr(own, name)
    fields["ignore"] = parent.ignore + own.ignore
    return parent.model_copy(update={"guess": False, "needs_joints": []} | fields)


def _require_used(description: Description, used: frozenset[str], path: Path) -> None:
    """A setting that nothing reads is most likely a misspelt one."""
    for field, names in (("keys", description.keys), ("values", description.values)):
        for name in names:
            if name not in used and name not in Settings.model_fields:
                problem = unknown("setting", name, Settings.model_fields)
                raise InputError(f"{problem}; or refer to it as ${name}", file=path, field=field)


@functools.cache
def shipped_descriptions() -> dict[str, Description]:
    files = sorted((share_folder() / "config/families").glob("*.yaml"), key=lambda path: path.stem)
    return {path.stem: _load(path, 0) for path in files}
