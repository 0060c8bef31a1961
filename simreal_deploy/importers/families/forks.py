"""Guesses how to read a fork that no description covers, the nearest family first."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.draft import Entry
from simreal_deploy.importers.families.config import Config, words
from simreal_deploy.importers.families.description import Description, shipped_descriptions
from simreal_deploy.importers.families.joints import table_values
from simreal_deploy.importers.families.orders import JointOrders, Order
from simreal_deploy.importers.families.reading import Reading
from simreal_deploy.importers.families.settings import Settings, references, resolved, suits
from simreal_deploy.importers.families.spellings import loose_keys, plain_value, spellings
from simreal_deploy.robot.robot import Robot

LONGEST_STEP = 0.008  # s. A shorter period is the simulator's or the motors', not the policy's
# Another robot's, or part of a family's own way to list joints.
_NOT_LENT = {"kp", "kd", "default_pose", "joint_names", "policy_joints", "network", "wheels"}
_SHARED = {"kp", "kd", "default_pose", "joint_names"}
_TIMES = {"period", "rate", "decimation"}
_HISTORIES = (
    {"layout": "per_frame", "order": "oldest_first"},
    {"layout": "per_frame", "order": "newest_first"},
    {"layout": "per_term", "order": "oldest_first"},
)


class Guess(NamedTuple):
    distance: float
    """From what the files state. A unit is about one convention that they contradict."""
    group: tuple[int, int]
    """The layout and the joint order. Guesses that share both differ only in details."""
    reading: Reading
    assumptions: list[str]


def nearest_reading(config: Config, families: list[Description]) -> Reading:
    """The family that has most keys in common with the config, and its other settings too."""
    exact = [
        Reading.exact(family, view)
        for family in families
        for view in config.sections(family.section)
    ]
    near = max(exact, key=closeness, default=Reading(families[0], config, {}))
    if len(near.missing_keys) > len(near.keys):  # a key or two in common is chance
        near = Reading(near.description.model_copy(update={"hold": [], "notes": []}), config, {})
    keys = {setting: key for setting, key in near.keys.items() if _suits(near, setting, key)}
    for setting, key in loose_keys(near.config).items():
        if key not in keys.values():
            keys.setdefault(setting, key)
    plain = {setting: plain_value(setting, near.config[key]) for setting, key in keys.items()}
    timing = _timing(plain)
    if not timing:  # such as a decimation of a step that the config lacks
        keys = {setting: key for setting, key in keys.items() if setting not in _TIMES}
    return dataclasses.replace(
        near, keys=keys, guesses={name: plain[name] for name in keys} | timing
    )


def completed(near: Reading, others: list[Config]) -> Reading:
    """With the gains, pose and joints that the config leaves to a file which policies share."""
    for other in [part for each in others for part in _policy_sections(each)] + others:
        found = loose_keys(other)
        if "action_scale" in found or not (_SHARED - set(near.keys)) & set(found) - {"joint_names"}:
            continue
        taken = {name: key for name, key in found.items() if name in _SHARED - set(near.keys)}
        keys = {name: f"{other.path.name}.{key}" for name, key in taken.items()}
        values = {name: other[key] for name, key in taken.items()}
        entries = near.config.entries | {keys[name]: values[name] for name in keys}
        config = dataclasses.replace(near.config, entries=entries)
        near = Reading(near.description, config, near.keys | keys, near.guesses | values)
    return near


def _policy_sections(shared: Config) -> list[Config]:
    """In a file for several controllers, the parts for a learned one."""
    return [
        view
        for view in shared.sections("*")
        if {"rl", "policy"} & set(words(view.section).split("_"))
    ]


def without_pose(near: Reading) -> Reading:
    keys = {name: key for name, key in near.keys.items() if name != "default_pose"}
    values = {name: value for name, value in near.guesses.items() if name != "default_pose"}
    return dataclasses.replace(near, keys=keys, guesses=values)


def closeness(reading: Reading) -> int:
    return len(reading.keys) - len(reading.missing_keys)


def _suits(reading: Reading, setting: str, key: str) -> bool:
    return setting not in Settings.model_fields or suits(setting, reading.config[key])


def _timing(stated: dict[str, Any]) -> dict[str, Any]:
    """Forks give the name `dt` to the policy's period and to the simulator's step alike."""
    periods = [stated.get("period"), 1.0 / stated["rate"] if stated.get("rate") else None]
    known = [period for period in periods if period]
    slow = [period for period in known if period > LONGEST_STEP]
    if slow:
        return {"period": slow[0], "rate": None, "decimation": 1}
    if known and stated.get("decimation"):
        return {"period": known[0], "rate": None, "decimation": stated["decimation"]}
    return {}


def guesses(
    near: Reading,
    families: list[Description],
    robot: Robot,
    count: int,
    given: Order | None,
    root: str | None = None,
) -> list[Guess]:
    """For a network with `count` actions. Few of them will fit the size of its input."""
    stated = {name: value for name, value in near.guesses.items() if value is not None}
    settings = near.settings(stated)
    orders = JointOrders(settings, robot, count, root).guesses(given)
    found = []
    for place, (distance, layout) in enumerate(_layouts(near, families, settings)):
        for rank, (source, joints) in enumerate(orders):
            for extra, reading, assumptions in _details(near, layout, joints, robot):
                order = [] if given else [f"the joints have the order of {source} (--joint-order)"]
                total = distance + min(rank, 2) + 0.1 * rank + extra
                found.append(Guess(total, (place, rank), reading, order + assumptions))
    return sorted(found, key=lambda guess: guess.distance)


def _layouts(
    near: Reading, families: list[Description], settings: Settings
) -> Iterator[tuple[float, Description]]:
    """Each family's terms, and the other orders that forks have, with their distances."""
    has_clock = bool(settings.gait_period or settings.gait_frequency)

    def distance(family: Description) -> float:
        views = near.config.sections(family.section)
        shared = max((closeness(Reading.exact(family, view)) for view in views), default=0)
        used = references([family.terms.get(label) for label in family.labels])
        unused_clock = has_clock and "gait_period" not in used
        return 1.0 - max(shared, 0) / max(len(family.keys), len(near.keys), 1) + unused_clock

    yield from ((distance(family), family) for family in families)
    if len(families) > 1:
        plain = shipped_descriptions()["legged_gym"]
        own = [(-1.0, settings.term_order)] if settings.term_order else []
        for far, order in own + [(1.5, order) for order in spellings().orders]:
            title = f"legged_gym in the order {', '.join(order)}"
            yield far, plain.model_copy(update={"order": order, "title": title})


def _details(
    near: Reading, layout: Description, joints: dict[str, Any], robot: Robot
) -> Iterator[tuple[float, Reading, list[str]]]:
    """Each way to stack frames, with each set of values for what the config does not state."""
    stated = {name: value for name, value in near.guesses.items() if value is not None} | joints
    lent = {name: each for name, each in layout.values.items() if name not in _NOT_LENT}
    if "period" in stated:
        lent = {name: each for name, each in lent.items() if name not in _TIMES}
    in_model = {"kp": "model", "kd": "model", "default_pose": "model"}
    usual = spellings().usual
    fills = [usual[0] | lent | each for each in ({}, *usual[1:])]
    wheels = _wheels(stated, robot)
    options = itertools.product(
        enumerate(_histories(layout)),
        enumerate(fills),
        enumerate(["zero", "omitted"][: 1 + bool(wheels)]),
    )
    for (first, history), (second, fill), (third, positions) in options:
        own = near.description
        description = layout.model_copy(
            update={
                "values": in_model | fill,
                "history": history,
                "needs_joints": [],
                "hold": own.hold if _resolves(near, own.hold) else [],
                "ignore": own.ignore,
                "expect": own.expect,
                "notes": layout.notes if own.title == layout.title else [],
            }
        )
        made = stated | {"wheels": wheels or None, "wheel_positions": positions}
        made["observation_size"] = None  # the network has the say
        reading = Reading(description, near.config, near.keys, made)
        notes = [f"{', '.join(wheels)} are wheels (--family)"] if wheels else []
        yield 0.4 * (first + second + third), reading, notes


def _histories(layout: Description) -> list[Entry | None]:
    """The family's own first. The length is whatever fills the network's input."""
    own = layout.history or {}
    lagged = any(isinstance(term, dict) and "history" in term for term in layout.terms.values())
    if lagged or layout.encoders:
        return [layout.history]
    ways = sorted(_HISTORIES, key=lambda way: way["order"] != own.get("order", "oldest_first"))
    return [way | {"fill": own.get("fill", "zeros")} for way in ways]


def _resolves(near: Reading, holds: list[Any]) -> bool:
    try:
        resolved([hold.model_dump() for hold in holds], near.values, near.config)
    except InputError:
        return False
    return True


def _wheels(stated: dict[str, Any], robot: Robot) -> list[str]:
    """Driven joints that turn without end, and have no stiffness or are called wheels."""
    kp = table_values(stated["kp"], robot) if isinstance(stated.get("kp"), dict) else {}
    return [
        name
        for name in stated["policy_joints"]
        if np.isinf(robot.joint_range[robot.index(name)]).all()
        and (kp.get(name) == 0 or "wheel" in name.lower())
    ]
