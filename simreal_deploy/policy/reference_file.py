"""A network's reference ticks on disk, which expose a runtime that computes different actions."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.npz_file import NpzFile
from simreal_deploy.common.output import open_new
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.policy.stage import Stage

TICKS = 4
LARGE_FILE = 32 << 20  # bytes; such a network may take a second a tick, at each loading
# Of the largest action, or of 1. Processors differ by about 1e-6, and half precision by more.
TOLERANCE = 2e-4


def _test_card(size: int, tick: int) -> Floats:
    """Stands for an image, which the file would be too large to hold. Stored files rely on it."""
    return (np.arange(size) * 37 + 11 * tick) % 101 / 100


def _replay(stage: Stage, inputs: Mapping[str, Floats], ticks: int) -> Floats:
    network = stage.network
    network.reset()
    actions = []
    for tick in range(ticks):
        for name, rows in inputs.items():
            network.inputs[name][:] = rows[tick]
        for name, stack in stage.images.items():
            network.inputs[name][:] = _test_card(stack.size, tick)
        network.advance()
        actions.append(network.action.copy())
    return np.array(actions, dtype=float)


def write_reference(bundle: Bundle, path: Path, stage: Stage, inputs: Mapping[str, Floats]) -> bool:
    """Write the network's actions for these inputs. False if two runs give different ones."""
    large = stage.network.path.stat().st_size > LARGE_FILE
    ticks = 1 if large and not stage.network.spec.state else TICKS
    inputs = {name: rows[:ticks] for name, rows in inputs.items()}
    first, second = (_replay(stage, inputs, ticks) for _ in range(2))
    stage.network.reset()
    if not np.isfinite(first).all():
        problem = "gives actions that are not finite near the default pose; export it again"
        raise InputError(problem, file=bundle.folder / bundle.references[path])
    if not np.allclose(first, second, rtol=0, atol=TOLERANCE / 10):
        return False
    arrays: dict[str, Any] = {f"input.{name}": values for name, values in inputs.items()}
    notes = [_network_id(bundle, path), f"onnxruntime {onnxruntime.__version__}"]
    if not os.access(path.parent, os.W_OK):
        raise InputError("cannot be written; copy the bundle to where it can", file=path)
    with open_new(path) as file:
        np.savez_compressed(file, action=first, made_with=np.array(notes), **arrays)
    return True


def _network_id(bundle: Bundle, path: Path) -> str:
    return bundle.contract.sha256[bundle.references[path]].lower()


def check_reference(bundle: Bundle, path: Path, stage: Stage) -> None:
    """Refuse a network that does not reproduce the file's actions from its inputs."""
    network = stage.network
    file = NpzFile(path)
    remedy = "remove this file, and make it anew with `simreal check --save-reference`"
    made_with = file.names("made_with")
    names = [key.removeprefix("input.") for key in file.keys if key.startswith("input.")]
    if made_with[:1] != [_network_id(bundle, path)] or not set(names) <= set(network.inputs):
        raise file.error("", f"was made for another network; {remedy}")
    wanted = file.numbers("action", None, None)
    if wanted.shape[1] != network.action.size or not wanted.size:
        raise file.error("action", f"does not fit the network's output; {remedy}")
    inputs = {n: file.numbers(f"input.{n}", len(wanted), network.inputs[n].size) for n in names}
    error = np.abs(_replay(stage, inputs, len(wanted)) - wanted).max()
    if not error <= TOLERANCE * max(1.0, np.abs(wanted).max()):
        raise file.error(
            "action",
            f"is off by {error:.2g} with onnxruntime {onnxruntime.__version__} on "
            f"{network.provider}, against {made_with[-1]}; check `network` in policy.yaml, and use "
            f"the cpu provider or that version. To accept the difference, {remedy}",
        )
