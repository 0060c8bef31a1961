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
from simreal_deploy.common.output import OutputError, new_folder, require_new, write_new
from simreal_deploy.importers import mjlab, mjlab_env, rl_sar, unitree_deploy
from simreal_deploy.importers.agreement import Disagreement
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.export import Export
from simreal_deploy.importers.families import reader as families
from simreal_deploy.importers.families.incomplete import Incomplete
from simreal_deploy.importers.finishing import finish
from simreal_deploy.importers.instinct import reader as instinct
from simreal_deploy.importers.isaac_lab import descriptors, env
from simreal_deploy.importers.leapp import reader as leapp
from simreal_deploy.importers.lerobot import reader as lerobot
from simreal_deploy.importers.motion import widen_tilt_limit
from simreal_deploy.importers.overrides import Overrides
from simreal_deploy.importers.policy_text import policy_text
from simreal_deploy.importers.reproduction import (
    is_inferable,
    require_inferable,
    require_reproduced,
)
from simreal_deploy.policy.bundle import CONTRACT_FILE, checksum
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.reference import save_reference
from simreal_deploy.robot.robot import Robot
from simreal_deploy.traces.trace import Trace

# In order of trust. A config says more than the metadata of the network beside it, and is checked
# against that.
FORMATS = (unitree_deploy, leapp, mjlab_env, instinct, env, mjlab, descriptors, rl_sar)
_LACKS = ("is missing", "needs its robot's")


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
    """Write a bundle to `output`, which must be new. An error leaves no bundle."""
    require_new(output, folder=True)
    overrides = dataclasses.replace(overrides or Overrides())  # with no flag taken yet
    with tempfile.TemporaryDirectory(prefix="simreal-import-") as scratch:
        export = Export(source, overrides, Path(scratch), notify)
        try:
            draft = _read(export, robot)
        except Incomplete as error:
            _keep_draft(error, output)
            raise
        draft.overrides = overrides = export.overrides
        draft.assumptions[:0] = export.assumptions
        for what in export.guesses:
            draft.guess(what, "--network")
        if draft.origin == draft.network.path:
            draft.origin = export.network_origin
        with located(draft.origin):
            finish(draft, robot)
            if limit := overrides.take("max_tilt"):
                draft.guard["max_tilt"] = limit
            if draft.guessed and overrides.take("confirm"):
                draft.assume(f"you have checked this guess: {draft.guessed}", "--confirm")
                draft.guessed = ""
            plugins = overrides.take("plugin") or ()
            overrides.refuse_unused()
        with new_folder(output) as folder:
            if not _write(draft, export, robot, folder):
                notify("the network draws at random, so the bundle keeps no reference ticks")
    return Imported(Policy.load(output, robot, plugins=plugins), draft.assumptions)


def _read(export: Export, robot: Robot) -> Draft:
    if (trace := export.overrides.take("trace")) is not None:
        from simreal_deploy.importers.inference import infer

        log = Trace.read(trace, robot)
        if log.shapes and (seeing := _seeing(export, robot, log)):
            return seeing
        require_inferable(log)
        shapes = iter(log.capture.shapes if log.capture else ())
        export.input_shapes = next(shapes, ())
        network = families.network_of(export, robot)
        with located(trace):
            encoders = [export.traced_encoder(name, next(shapes, ())) for name in log.encoders]
        return infer(network, encoders, log, robot, export.overrides)
    if not export.overrides.family and (recognised := _recognise(export)):
        reader, path = recognised
        try:
            with located(path):
                draft: Draft = reader.read(path, export, robot)
        except InputError as error:
            if reader in (mjlab_env, env) and not isinstance(error, Disagreement):
                return mjlab.in_place_of(error, export, robot)
            # Where a runtime's config lacks a key, a fork may have given it another name.
            renamed = reader in (unitree_deploy, rl_sar) and error.problem.startswith(_LACKS)
            if not renamed or (guess := families.walking_guess(path, export, robot)) is None:
                raise
            return guess
        return draft
    if (described := families.read(export, robot)) is None:
        known = ", ".join(each.NAME for each in (*FORMATS, lerobot))
        raise InputError(
            f"is no export that is known here ({known}, or a family's config); add --trace "
            "(`simreal capture` records one), or describe it for --family",
            file=export.source,
        )
    return described


def _seeing(export: Export, robot: Robot, trace: Trace) -> Draft | None:
    """The draft of a policy with a camera, which its files give and the trace is to test."""
    recognised = _recognise(export)
    if recognised is None or recognised[0] not in (instinct, env, mjlab_env):
        return None
    reader, path = recognised
    if reader is instinct:
        instinct.take_hints(path, export, robot, 1 / trace.period)
    try:
        with located(path):
            draft: Draft = reader.read(path, export, robot)
    except InputError:
        if is_inferable(trace):
            return None
        raise
    draft.trace = trace
    return draft if draft.images else None


def _recognise(export: Export) -> tuple[ModuleType, Path] | None:
    """The reader, and the file that it starts from. A file that was given comes first."""
    if checkpoint := lerobot.recognise(export):
        return lerobot, checkpoint
    described = [each for each in FORMATS if each is not mjlab]
    if export.is_yaml:
        for reader in described:
            if reader.fits(export.document(export.source)):
                return reader, export.source
        if families.states_controller(export.source, export):
            return None
    for reader in FORMATS:
        if reader is mjlab and mjlab.recognises(export):
            return reader, export.network.path
        word = leapp.WORD if reader is leapp else ""
        if reader in described and (path := export.describing(reader.PATTERN, reader.fits, word)):
            return reader, path
    return None


def _keep_draft(error: Incomplete, output: Path) -> None:
    """Write the draft of a description beside the output, and have the error say where."""
    path = output.absolute().with_name(f"{output.absolute().name}.family.yaml")
    remedy = "or record a --trace with `simreal capture`"
    if os.path.lexists(path):
        error.problem += f". {path} exists, and is kept; complete it for --family, {remedy}"
        return
    try:
        write_new(path, error.draft)
    except InputError as failure:
        error.problem += f". No draft was written ({failure}), {remedy}"
    else:
        error.problem += f". {path} has what the files state; complete it for --family, {remedy}"


def _write(draft: Draft, export: Export, robot: Robot, folder: Path) -> bool:
    """Whether the bundle has reference ticks."""
    network = draft.network
    plugins = draft.overrides.plugin or ()
    files = draft.bundled_files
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
        if draft.trace:
            require_reproduced(policy, draft.trace)
        widen_tilt_limit(draft, policy)
        write_contract()
        return save_reference(policy)
    except InputError as error:  # name the user's files, not our scratch copies
        if folder in Path(str(error.file)).parents and not isinstance(error, OutputError):
            original = files.get(Path(str(error.file)).name, draft.origin)
            error.file = export.network_origin if original == network.path else original
        if draft.size_hint and "but the network takes" in error.problem:
            error.problem += f"; {draft.size_hint}"
        raise
