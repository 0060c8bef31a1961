"""Reads an export by the description that covers it, or else by the nearest that fits."""

import math
from pathlib import Path

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.families import forks, search
from simreal_deploy.importers.families.build import build
from simreal_deploy.importers.families.choice import WALKS, choose, walking_error
from simreal_deploy.importers.families.config import Config
from simreal_deploy.importers.families.description import (
    Description,
    load_description,
    shipped_descriptions,
)
from simreal_deploy.importers.families.incomplete import incomplete
from simreal_deploy.importers.families.marking import (
    mark_as_guess,
    mark_unknown_keys,
    note_unused_scales,
)
from simreal_deploy.importers.families.reading import Misfit, Reading
from simreal_deploy.importers.families.spellings import loose_keys, unknown_keys
from simreal_deploy.importers.joint_order import given_order
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.robot.robot import Robot

LEAST_SETTINGS = 2  # of `_CORE`, which make a file a policy's config
_CORE = {"kp", "kd", "default_pose", "action_scale", "joint_vel_scale", "ang_vel_scale"}


def read(export: Export, robot: Robot) -> Draft | None:
    """None if nothing but a network is there, and no family's conventions make it walk."""
    named = export.overrides.take("family")
    families = [load_description(named)] if named else list(shipped_descriptions().values())
    config = _config(export, families, robot)
    if named:
        return _read_named(families[0], config, export, robot, named)
    covering = [
        reading
        for family in families
        if not family.guess and (reading := _covering(family, config, export))
    ]
    covering.sort(key=lambda each: (len(unknown_keys(each)), -len(each.keys)))
    with located(config.path):
        if not config.entries and not (export.given_network() or export.has_network()):
            return None
        known = None
        for reading in covering:
            if not unknown_keys(reading) and (known := _built(reading, export, robot)):
                break
        if known and not walking_error(known, robot) > WALKS:
            return known
        # A fork may change the code and keep the keys, which shows if only another reading walks.
        return _guess(config, families, export, robot, must_walk=known is not None) or known


def states_controller(path: Path, export: Export) -> bool:
    return _is_controller(loose_keys(Config.of(path, export.document(path))))


def _is_controller(keys: dict[str, str]) -> bool:
    return len(_CORE & set(keys)) >= LEAST_SETTINGS


def walking_guess(path: Path, export: Export, robot: Robot) -> Draft | None:
    """A guess at this config, if one makes the robot walk."""
    config = Config.of(path, export.document(path))
    try:
        return _guess(config, list(shipped_descriptions().values()), export, robot, must_walk=True)
    except InputError:
        return None


def network_of(export: Export, robot: Robot) -> OnnxFile:
    """The export's network, even where only its config says where that is."""
    if not export.is_yaml or export.given_network():
        return export.network
    families = list(shipped_descriptions().values())
    near = forks.nearest_reading(_config(export, families, robot), families)
    with located(near.config.path):
        return _network(near, export)


def _config(export: Export, families: list[Description], robot: Robot) -> Config:
    """The one that states a controller; among several, the one for this network and robot."""
    files = search.config_files(export)
    readings = [forks.nearest_reading(config, families) for config in files]
    given = files and files[0].path == export.source
    own = len(families) == 1
    found = [
        each
        for each in readings
        if _is_controller(each.keys)
        or (own and (given or (families[0].keys and not each.missing_keys)))
    ]
    if not found:
        return search.metadata_config(export)
    network = export.given_network()

    def names_network(reading: Reading) -> bool:
        path = search.named_network(reading, export)
        return path is not None and (network is None or path.resolve() == network.resolve())

    def suits_robot(reading: Reading) -> bool:
        pose = reading.guesses.get("default_pose")
        return not isinstance(pose, list) or len(pose) == len(robot.joint_names)

    def names_robot(reading: Reading) -> bool:
        return reading.config.path.stem.lower() == robot.path.stem.lower()

    for test in (names_network, suits_robot, names_robot):
        found = list(filter(test, found)) or found
    networks = {search.named_network(each, export) for each in found}
    if len(networks) == 1 and all(networks):
        # One policy's configs for a simulator and for hardware. The latter says more.
        fullest = max(found, key=lambda each: len(each.keys))
        if others := [str(each.config.path) for each in found if each is not fullest]:
            text = f"{fullest.config.path} is meant, and not {listed(others)}"
            _assume(export, f"{text} (give one of them as the source)")
        return fullest.config
    path = export.one_of([each.config.path for each in found], "give one of them as the source")
    return next(each.config for each in found if each.config.path == path)


def _assume(export: Export, text: str) -> None:
    if text not in export.assumptions:
        export.assumptions.append(text)


def _covering(family: Description, config: Config, export: Export) -> Reading | None:
    """If the config has all the family's keys; of several sections, that of the network."""
    readings = [Reading.exact(family, view) for view in config.sections(family.section)]
    complete = [each for each in readings if not each.missing_keys]
    given = export.given_network()
    present = [
        each
        for each in complete
        if (path := search.named_network(each, export)) and (not given or path.name == given.name)
    ]
    if family.values.get("network") and "network" not in family.keys:
        complete = present  # the network's place is all that tells its conventions
    if len(chosen := present or complete) > 1:
        others = listed(each.config.section for each in chosen[1:])
        _assume(export, f"{chosen[0].config.section} is meant, and not {others} (--network)")
    return chosen[0] if chosen else None


def _network(reading: Reading, export: Export) -> OnnxFile:
    size = reading.values.get("observation_size")
    written = reading.values.get("network")
    path = export.given_network() or search.named_network(reading, export)
    if path is None and reading.config.entries and not export.has_network():
        path = search.stray_network(reading, export)
    if path is None and "network" in reading.keys:
        network = export.network
        text = f"{written} is not with the export, and {export.network_origin} takes its place"
        _assume(export, f"{text} (--network)")
        return network
    return export.load(path, size if isinstance(size, int) else None) if path else export.network


def _built(reading: Reading, export: Export, robot: Robot) -> Draft | None:
    stated = "network" in reading.keys and not export.given_network()
    if stated and search.named_network(reading, export) is None:
        return None  # any other network is a guess
    try:
        return build(reading, _network(reading, export), export, robot)
    except Misfit:
        return None


def _read_named(
    family: Description, config: Config, export: Export, robot: Robot, named: str
) -> Draft:
    reading = _covering(family, config, export)
    views = config.sections(family.section)
    if reading is None and views and not Reading.exact(family, views[0]).missing_keys:
        reading = Reading.exact(family, views[0])
    if reading is None:
        with located(config.path):
            draft = _guess(config, [family], export, robot)
        if draft is None:
            problem = (
                f"has no config with the keys of {family.title} ({listed(family.required_keys)})"
            )
            raise InputError(f"{problem}; give that file as the source", file=export.source)
        return draft
    with located(config.path):
        network = _network(reading, export)
    try:
        draft = build(reading, network, export, robot)
    except InputError as error:
        in_config = error.field.partition("[")[0] in config.entries
        error.file = error.file or (config.path if in_config else named)
        raise
    note_unused_scales(draft, reading)
    return mark_unknown_keys(draft, reading)


def _guess(
    config: Config,
    families: list[Description],
    export: Export,
    robot: Robot,
    *,
    must_walk: bool = False,
) -> Draft | None:
    near = forks.nearest_reading(config, families)
    if section := _covering(near.description, config, export):
        near = forks.nearest_reading(
            section.config, [near.description.model_copy(update={"section": None})]
        )
    network = _network(near, export)
    count = network.outputs[network.action_output]
    blank = Draft(source="", origin=config.path, network=network, overrides=export.overrides)
    given = given_order(blank, robot, count)
    bare = not _is_controller(near.keys)
    root = export.overrides.root
    if bare:  # only the families whose code and model hold every number
        whole = [each for each in families if not each.required_keys]
        whole.sort(key=lambda each: not each.needs_joints)  # one for this very robot comes first
        readings = [Reading(each, config, {}) for each in whole]
        options = [forks.Guess(0.0, (place, 0), each, []) for place, each in enumerate(readings)]
    else:
        if not {"kp", "kd", "default_pose"} <= set(near.keys):
            near = forks.completed(near, search.shared_configs(config.path, export))
        options = forks.guesses(near, families, robot, count, given, root)
    choice = choose(options, network, export, robot)
    if choice and math.isnan(choice.error) and "default_pose" in near.keys:
        # A pose that the robot cannot take may be left over from another robot's config.
        shared = forks.completed(
            forks.without_pose(near), search.shared_configs(config.path, export)
        )
        if shared.guesses.get("default_pose") not in (None, near.guesses["default_pose"]):
            other = choose(
                forks.guesses(shared, families, robot, count, given, root), network, export, robot
            )
            choice = other if other and other.error <= WALKS else choice
    walks = choice is not None and choice.error <= WALKS
    if (must_walk or bare) and not walks:
        return None
    if choice is None or (choice.error > WALKS and not {"kp", "default_pose"} <= set(near.keys)):
        raise incomplete(near, config, network, robot)
    return mark_as_guess(build(choice.guess.reading, network, export, robot), choice)
