"""The robot as Isaac Lab had it: its joints' names and order, and patterns over them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.common.names import matching
from simreal_deploy.common.schema import parse
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.export import ExportSection
from simreal_deploy.importers.isaac_lab.config import Entity
from simreal_deploy.policy.columns import Numbers, Ranges, spread
from simreal_deploy.robot.robot import Robot

# Converters to USD and to MJCF disagree on this ending.
_SUFFIX = "_joint"
_SPELLINGS: dict[str, Callable[[str], str]] = {
    "": str,
    f"without the ending `{_SUFFIX}`": lambda name: name.removesuffix(_SUFFIX),
    f"with the ending `{_SUFFIX}`": lambda name: name.removesuffix(_SUFFIX) + _SUFFIX,
}


class _Numbers(ExportSection):
    values: Numbers | None


class _Ranges(ExportSection):
    values: Ranges | None


def spelling(
    draft: Draft, robot: Robot, patterns: Sequence[str], joints: Sequence[str] = ()
) -> dict[str, str]:
    """Training's name for each of these joints, or the robot's, so that every pattern finds one."""
    aliased = {own: alias for alias, own in robot.file.aliases.items()}
    refusals = []
    spellings = dict(_SPELLINGS)
    words = {each.partition("_")[0] for each in patterns if each != ".*"}
    if len(words) == 1 and (word := words.pop()).isalnum():  # Isaac's panda_joint1 is joint1
        spellings[f"with the prefix `{word}_`"] = lambda name: f"{word}_{name}"
    for (how, spell), aliases in itertools.product(spellings.items(), (aliased, {})):
        names = {own: aliases.get(own) or spell(own) for own in joints or robot.joint_names}
        misses = []
        for pattern in patterns:
            try:
                matching(pattern, list(names.values()))
            except InputError as error:
                misses.append(error.problem)
        if not misses:
            if how:
                what = f"training's joints are the robot's {how}"
                draft.assume(what, "aliases in the robot file")
            return names
        refusals.append(misses)
    raise InputError(f"{min(refusals, key=len)[0]}; or map it under `aliases` in {robot.path}")


@dataclass(kw_only=True)
class Articulation:
    asset: str
    """Its key in the scene."""
    names: dict[str, str]
    """Training's name for each joint, by the robot's, in training's order."""
    limits: dict[str, Sequence[float]] | None
    """Training's soft limits, as far as they can be known."""
    unpowered: list[str] = field(default_factory=list)
    """Joints in no actuator group, whose targets never reach the simulator."""
    default_pos: dict[str, float] = field(default_factory=dict)
    default_vel: dict[str, float] = field(default_factory=dict)

    def find(self, patterns: Sequence[str] | str, preserve_order: bool = False) -> list[str]:
        """In training's order, or with `preserve_order` pattern by pattern."""
        own = list(self.names)
        theirs = list(self.names.values())
        listed = [patterns] if isinstance(patterns, str) else patterns
        places = list(dict.fromkeys(at for each in listed for at in matching(each, theirs)))
        return [own[at] for at in (places if preserve_order else sorted(places))]

    def chosen(self, entity: Entity | None) -> list[str]:
        own = list(self.names)
        if entity is None:
            return own
        self.check_asset(entity.name)
        if entity.joint_names is not None:
            return self.find(entity.joint_names, entity.preserve_order)
        ids = slice(None) if entity.joint_ids is None else entity.joint_ids
        try:
            return own[ids] if isinstance(ids, slice) else [own[at] for at in np.ravel(ids)]
        except (IndexError, TypeError, ValueError):
            raise InputError(f"must be indices below {len(own)}", field="joint_ids") from None

    def check_asset(self, name: str) -> None:
        if name != self.asset:
            problem = f"concerns {name!r}, not the robot {self.asset!r}; write its policy.yaml"
            raise InputError(problem)

    def values(self, setting: Any, joints: Sequence[str], default: Any, key: str) -> Floats:
        """A number or a range for each joint, as `default` is, from any form of a setting."""
        with located(field=key):
            try:
                value = parse(_Ranges if np.ndim(default) else _Numbers, {"values": setting}).values  # type: ignore[attr-defined]
            except InputError as error:
                error.field = error.field.removeprefix("values").lstrip(".")
                raise
        return spread(value, [self.names[name] for name in joints], default, key)

    def centre_and_half_range(self, draft: Draft, joints: Sequence[str]) -> tuple[Floats, Floats]:
        if self.limits is None:
            raise InputError("needs training's soft joint limits; import the env.yaml")
        limits = np.array([self.limits[name] for name in joints])
        if not np.isfinite(limits).all():
            raise InputError("needs the joints' limits; set joints.range in the robot file")
        draft.assume("training had the robot's joint limits", "joints.range in the robot file")
        return limits.mean(axis=1), (limits[:, 1] - limits[:, 0]) / 2
