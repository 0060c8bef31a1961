"""Recognises an export, and makes a bundle of it."""

import dataclasses
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.importers import mjlab, mjlab_env, rl_sar, unitree_deploy, unitree_gym
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.finishing import finish
from simreal_deploy.importers.isaac_lab import descriptors, env
from simreal_deploy.importers.leapp import reader as leapp
from simreal_deploy.importers.motion import widen_tilt_limit
from simreal_deploy.importers.onnx_file import OnnxFile
from simreal_deploy.importers.overrides import Overrides
from simreal_deploy.importers.policy_text import policy_text
from simreal_deploy.policy.bundle import CONTRACT_FILE, checksum
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.reference import save_reference
from simreal_deploy.robot.robot import Robot

# In order of trust. A config says more than the metadata of the network beside it, and is checked
# against that.
FORMATS = (unitree_deploy, leapp, mjlab_env, env, mjlab, descriptors, rl_sar, unitree_gym)


class Imported(NamedTuple):
    policy: Policy
    assumptions: list[str]


def _to_stderr(text: str) -> None:
    print(f"note: {text}", file=sys.stderr, flush=True)


def import_policy(
    source: Path,
    robot: Robot,
    output: Path,
    overrides: Overrides | None = None,
    notify: Callable[[str], None] = _to_stderr,
) -> Imported:
    """Write a bundle to `output`, which must be new. On an error, nothing is written."""
    if os.path.lexists(output) and (not output.is_dir() or any(output.iterdir())):
        raise InputError("exists already; choose a new folder, or remove it", file=output)
    overrides = dataclasses.replace(overrides or Overrides())  # with no flag taken yet
    with tempfile.TemporaryDirectory(prefix="simreal-import-") as scratch:
        export = Export(source, overrides, Path(scratch), notify)
        draft = _read(export, robot)
        draft.overrides = overrides
        draft.assumptions[:0] = export.assumptions
        for what in export.guesses:
            draft.guess(what, "--network")
        if draft.origin == draft.network.path:
            draft.origin = export.network_origin
        with located(draft.origin):
            finish(draft, robot)
            if limit := overrides.take("max_tilt"):
                draft.guard["max_tilt"] = limit
            plugins = overrides.take("plugin") or ()
            overrides.refuse_unused()
        try:
            if not _write(draft, export, robot, Path(scratch, "bundle")):
                notify("the network draws at random, so the bundle keeps no reference ticks")
            _place(Path(scratch, "bundle"), output)
        except OSError as error:
            problem = f"cannot be written ({error.strerror}); choose another folder"
            raise InputError(problem, file=output) from None
    return Imported(Policy.load(output, robot, plugins=plugins), draft.assumptions)


def _read(export: Export, robot: Robot) -> Draft:
    if (trace := export.overrides.take("trace")) is not None:
        from simreal_deploy.importers.inference import infer

        return infer(_traced_network(export), trace, robot)
    reader, path = _recognise(export)
    with located(path):
        draft: Draft = reader.read(path, export, robot)
    return draft


def _recognise(export: Export) -> tuple[ModuleType, Path]:
    """The reader, and the file that it starts from. A file that was given comes first."""
    described = [each for each in FORMATS if each is not mjlab]
    if export.is_yaml:
        for reader in described:
            if reader.fits(export.document(export.source)):
                return reader, export.source
    for reader in FORMATS:
        if reader is mjlab and mjlab.recognises(export):
            return reader, export.network.path
        if reader in described and (path := export.describing(reader.PATTERN, reader.fits)):
            return reader, path
    known = ", ".join(each.NAME for each in FORMATS)
    problem = f"is no export that is known here ({known}); add --trace, or write a policy.yaml"
    raise InputError(problem, file=export.source)


def _traced_network(export: Export) -> OnnxFile:
    """The export's network, even where only its config says where that is."""
    if export.is_yaml and unitree_gym.fits(document := export.document(export.source)):
        with located(export.source):
            return export.named_network(str(document.get("policy_path")), "policy_path", None)
    return export.network


def _write(draft: Draft, export: Export, robot: Robot, folder: Path) -> bool:
    """Whether the bundle has reference ticks."""
    network = draft.network
    plugins = draft.overrides.plugin or ()
    files = {"policy.onnx": network.path, **draft.files}
    files |= {name: network.path.parent / name for name in network.side_files}
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
    sums = {"sha256": {name: checksum(folder / name) for name in files}}

    def write_contract() -> None:
        text = policy_text(draft.document() | sums, draft.assumptions)
        (folder / CONTRACT_FILE).write_text(text, encoding="utf-8")

    try:
        write_contract()
        policy = Policy.load(folder, robot, plugins=plugins)
        widen_tilt_limit(draft, policy)
        write_contract()
        return save_reference(policy)
    except InputError as error:  # name the user's files, not our scratch copies
        if folder in Path(str(error.file)).parents:
            original = files.get(Path(str(error.file)).name, draft.origin)
            error.file = export.network_origin if original == network.path else original
        if draft.size_hint and "but the network takes" in error.problem:
            error.problem += f"; {draft.size_hint}"
        raise


def _place(bundle: Path, output: Path) -> None:
    """By a rename, so that no half-copied bundle is ever seen."""
    parent = output.absolute().parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".import-") as near:
        Path(shutil.move(bundle, near)).rename(output)
