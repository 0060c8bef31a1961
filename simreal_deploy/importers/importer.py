"""Recognises an export, and makes a bundle of it."""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from simreal_deploy.common.errors import InputError, located
from simreal_deploy.importers import mjlab, unitree_deploy
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.export import Export, Overrides
from simreal_deploy.importers.policy_text import policy_text
from simreal_deploy.policy.bundle import CONTRACT_FILE, checksum
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.robot import Robot

# In order of trust: a deploy.yaml says more than the metadata of the network beside it.
FORMATS = (unitree_deploy, mjlab)


class Imported(NamedTuple):
    policy: Policy
    assumptions: list[str]


def import_policy(
    source: Path, robot: Robot, output: Path, overrides: Overrides | None = None
) -> Imported:
    """Write a bundle to `output`, which must be new. On an error, nothing is written."""
    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise InputError("exists already; choose a new folder, or remove it", file=output)
    export = Export(source, overrides or Overrides())
    draft = _read(export, robot)
    with located(draft.origin):
        draft.hold_the_rest(robot)
    try:
        output.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            dir=output.absolute().parent, prefix=".import-"
        ) as scratch:
            _write(draft, robot, Path(scratch, "bundle"))
            Path(scratch, "bundle").rename(output)
    except OSError as error:
        problem = f"cannot be written ({error.strerror}); choose another folder"
        raise InputError(problem, file=output) from None
    return Imported(Policy.load(output, robot), draft.assumptions)


def _read(export: Export, robot: Robot) -> Draft:
    if (trace := export.overrides.trace) is not None:
        from simreal_deploy.importers.inference import infer

        return infer(export.network, trace, robot)
    reader = next((each for each in FORMATS if each.recognises(export)), None)
    if reader is None:
        known = ", ".join(each.NAME for each in FORMATS)
        problem = f"is no export that is known here ({known}); add --trace, or write a policy.yaml"
        raise InputError(problem, file=export.source)
    draft: Draft = reader.read(export, robot)
    return draft


def _write(draft: Draft, robot: Robot, folder: Path) -> None:
    network = draft.network
    files = {"policy.onnx": network.path}
    files |= {name: network.path.parent / name for name in network.side_files}
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
    document = draft.document() | {"sha256": {name: checksum(folder / name) for name in files}}
    (folder / CONTRACT_FILE).write_text(policy_text(document, draft.assumptions), encoding="utf-8")
    try:
        Policy.load(folder, robot)
    except InputError as error:  # blame the user's files, not our scratch copies
        error.file = files.get(Path(str(error.file)).name, draft.origin)
        raise
