"""Compares a config file with the metadata of the network beside it.

A config is edited by hand and copied from run to run, while training itself wrote the metadata.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.importers import mjlab
from simreal_deploy.importers.draft import Draft, Entry, compact
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.labels import usual_term
from simreal_deploy.importers.onnx_metadata import SCALES, Metadata
from simreal_deploy.policy.columns import spread
from simreal_deploy.robot.robot import Robot

# Configs round gains to one decimal and scales to two. Training may shift its pose by 0.01 rad.
_SLACK = {"default": 0.02, "offset": 0.02, "kp": 0.051, "kd": 0.051, "scale": 0.0056}
RELATIVE_SLACK = 0.02


class Disagreement(InputError):
    """A config and its network's metadata differ."""


class StatedTerm(NamedTuple):
    label: str
    scale: Any = None
    history: int = 1


class _Difference(NamedTuple):
    joint: str
    key: str
    config: float
    network: float

    def __str__(self) -> str:
        return f"{self.joint} has {self.key} {self.config:g} against {self.network:g}"


def reconciled(
    draft: Draft,
    terms: Sequence[StatedTerm],
    export: Export,
    robot: Robot,
    *,
    offsets: bool = False,
) -> Draft:
    """The draft, if it agrees with the metadata. Otherwise `--prefer` has to choose.

    With `offsets`, the action's offset has to be training's default pose.
    """
    metadata = Metadata(draft.network.metadata)
    with located(export.network_origin):
        numbers = _joint_differences(draft, metadata) + _action_differences(draft, metadata)
        if offsets and "offset" in _position_group(draft)[0]:
            pose = metadata.by_joint("default_joint_pos", metadata.joint_names)
            numbers += _differing("offset", _of_action(draft, "offset"), pose)
        layout = list(_term_differences(terms, metadata))
    if not numbers and not layout:
        return draft
    what = listed([*layout, *map(str, numbers)], 4)
    preferred = draft.overrides.take("prefer")
    if preferred is None:
        raise Disagreement(
            f"disagrees with the metadata of {export.network_origin.name}: {what}; give "
            "--prefer network for training's values, or --prefer config for this file's"
        )
    if preferred == "network" and layout:
        with located(export.network_origin):
            draft = mjlab.read(draft.network.path, export, robot)
    elif preferred == "network":
        _adopt(draft, numbers)
    draft.assume(f"the {preferred} is right where config and metadata differ: {what}", "--prefer")
    return draft


def _differing(key: str, ours: dict[str, Any], theirs: dict[str, float]) -> list[_Difference]:
    return [
        _Difference(name, key, value, theirs[name])
        for name, value in ours.items()
        if name in theirs
        and value is not None
        and abs(value - theirs[name]) > max(_SLACK[key], RELATIVE_SLACK * abs(theirs[name]))
    ]


def _joint_differences(draft: Draft, metadata: Metadata) -> list[_Difference]:
    names = metadata.joint_names
    gains = metadata.gains(names) or metadata.gains([n for n in names if n in draft.joint_names])
    stated = {
        "default": metadata.by_joint("default_joint_pos", names),
        "kp": {name: pair[0] for name, pair in gains.items()},
        "kd": {name: pair[1] for name, pair in gains.items()},
    }
    return [
        difference
        for key, theirs in stated.items()
        for difference in _differing(key, {j["name"]: j[key] for j in draft.joints}, theirs)
    ]


def _position_group(draft: Draft) -> tuple[Entry, list[str]]:
    """The first action that gives positions, which is the one that the metadata describes."""
    groups = (each for each in draft.action["groups"] if each["type"] == "position")
    group: Entry = next(groups, {})
    return group, (group.get("joints", draft.joint_names) if group else [])


def _of_action(draft: Draft, key: str) -> dict[str, float]:
    group, names = _position_group(draft)
    return dict(zip(names, spread(group.get(key), names, 1.0, key).tolist(), strict=True))


def _action_differences(draft: Draft, metadata: Metadata) -> list[_Difference]:
    """The metadata has the scale, but neither the offset nor the clip."""
    names = _position_group(draft)[1]
    if "action_scale" not in metadata or len(metadata.names("action_scale")) not in (1, len(names)):
        return []
    stated = dict(zip(names, metadata.numbers("action_scale", len(names)), strict=True))
    return _differing("scale", _of_action(draft, "scale"), stated)


def _adopt(draft: Draft, differences: list[_Difference]) -> None:
    joints = {joint["name"]: joint for joint in draft.joints}
    for joint, key, _, value in differences:
        if key in ("scale", "offset"):
            _position_group(draft)[0][key] = _of_action(draft, key) | {joint: value}
        else:
            joints[joint][key] = value


def _term_differences(terms: Sequence[StatedTerm], metadata: Metadata) -> Iterator[str]:
    if "observation_names" not in metadata or not terms:
        return
    labels = metadata.names("observation_names")
    ours = [_meaning(term.label) for term in terms]
    theirs = [_meaning(label) for label in labels]
    if ours != theirs:
        # Two free labels may name one term, so only familiar or reordered ones show a difference.
        if sorted(ours) == sorted(theirs) or all(map(usual_term, ours + theirs)):
            yield f"the terms are {' '.join(t.label for t in terms)} against {' '.join(labels)}"
        return
    if SCALES in metadata:
        for term, scale in zip(terms, metadata.numbers(SCALES, len(labels)), strict=True):
            own = np.ravel(1.0 if term.scale is None else term.scale)
            comparable = 1 in (own.size, np.size(scale)) or own.size == np.size(scale)
            if not comparable or not np.allclose(own, scale, RELATIVE_SLACK, 0.001):
                yield f"{term.label} has scale {compact(own.tolist())} against {scale}"
    if metadata.history_key in metadata:
        lengths = metadata.numbers(metadata.history_key, len(labels))
        for term, length in zip(terms, lengths, strict=True):
            if max(term.history, 1) != np.max([*np.ravel(length), 1]):
                yield f"{term.label} has history {term.history} against {length}"


def _meaning(label: str) -> str:
    term = usual_term(label.replace("motion_command", "command"))
    return "phase" if term == "clock" else term or label
