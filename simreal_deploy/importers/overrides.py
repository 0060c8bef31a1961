"""What a user adds to an export: each field is a flag of `simreal import`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from simreal_deploy.common.errors import InputError, unknown

Pair = tuple[float, float]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """Each replaces an assumption, or supplies what an export leaves out."""

    network: Path | None = None
    trace: Path | None = None
    family: str | None = None
    """A description's file, or the name of one that ships."""
    confirm: bool | None = None
    """The user vouches for a guess."""
    plugin: Sequence[str] | None = None
    prefer: str | None = None
    """`config` or `network`: which is right, where a file and the network's metadata disagree."""
    rate: float | None = None
    joint_order: str | None = None
    """`isaac`, `model`, or names separated by commas."""
    root: str | None = None
    """The body that training took for the base."""
    flip: Sequence[str] | None = None
    """Names or patterns of the joints that training counted the other way."""
    gains: Mapping[str, Pair] | None = None
    """kp and kd, by joint name or pattern."""
    hold: Mapping[str, float] | None = None
    """rad or m, by joint name or pattern."""
    action_order: str | None = None
    """`listed` or `simulator`: the order of an action with `preserve_order`."""
    action_clip: float | None = None
    term: Mapping[str, Mapping[str, Any]] | None = None
    """By the export's label for a term: keys of its entry in policy.yaml."""
    command_range: Mapping[str, Pair] | None = None
    quaternion: str | None = None
    gait_period: float | None = None
    gait_standstill: float | None = None
    scan: tuple[float, float, float] | None = None
    """m: length, width and spacing."""
    scan_offset: float | None = None
    scan_body: str | None = None
    motion: Path | None = None
    motion_fps: float | None = None
    motion_start: float | None = None
    motion_end: float | None = None
    at_end: str | None = None
    anchor: str | None = None
    max_tilt: float | None = None
    dataset: Path | None = None
    """The LeRobot data set that a checkpoint was trained on."""
    lerobot_units: str | None = None

    _taken: set[str] = field(default_factory=set, init=False, compare=False, repr=False)
    _labels: list[str] = field(default_factory=list, init=False, compare=False, repr=False)

    def take(self, name: str) -> Any:
        """A flag's value, or None. Taking it shows that it has a meaning for this export."""
        self._taken.add(name)
        return getattr(self, name)

    def take_term(self, label: str) -> dict[str, Any]:
        self._labels.append(label)
        return dict((self.take("term") or {}).get(label, {}))

    def refuse_unused(self) -> None:
        """A flag that changed nothing would leave its user believing otherwise."""
        for name in (each.name for each in fields(self) if each.init):
            if getattr(self, name) is not None and name not in self._taken:
                raise InputError("does not apply to this export; leave it out", field=flag(name))
        for label in self.term or ():
            if label not in self._labels:
                raise InputError(unknown("label", label, self._labels), field="--term")
