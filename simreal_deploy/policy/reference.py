"""A few ticks that a bundle keeps, by which a runtime that computes otherwise is noticed."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnxruntime

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.npz_file import NpzFile
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.policy.network import Network
from simreal_deploy.policy.residual import PREFIX
from simreal_deploy.robot.rotations import GRAVITY
from simreal_deploy.robot.state import RobotState

if TYPE_CHECKING:
    from simreal_deploy.policy.policy import Policy

TICKS = 4
WARM = (50.0, 70.0)  # C of the motors; a residual may do nothing for cool ones
# Of the largest action, or of 1. Processors differ by about 1e-6, and half precision by more.
TOLERANCE = 2e-4


def _replay(network: Network, inputs: Mapping[str, Floats], ticks: int) -> Floats:
    network.reset()
    actions = []
    for tick in range(ticks):
        for name, rows in inputs.items():
            network.inputs[name].reshape(-1)[:] = rows[tick]
        network.advance()
        actions.append(network.action.copy())
    return np.array(actions, dtype=float)


def save_reference(policy: "Policy") -> bool:
    """Add reference ticks for each network that has none. False if one draws at random."""
    bundle = policy.bundle
    if all(path.exists() for path in bundle.references):
        raise InputError("exists already; remove it to make it anew", file=bundle.reference)
    rows = _observations(policy)
    saved = []
    for path, network in zip(bundle.references, policy.networks, strict=True):
        if not path.exists():
            prefix = "" if network is policy.network else PREFIX
            inputs = {name: rows[prefix + name] for name in network.inputs if prefix + name in rows}
            saved.append(_save(bundle, path, network, inputs))
    policy.reset()
    return all(saved)


def _observations(policy: "Policy") -> dict[str, Floats]:
    """Of a few ticks near the default pose."""
    random = np.random.default_rng(0)
    state = RobotState.zeros(policy.robot)
    state.inputs = {name: np.zeros(size) for name, size in policy.inputs.items()}
    state.base_lin_acc[2] = GRAVITY
    state.joint_temperature = np.linspace(*WARM, state.joint_pos.size)
    command = np.clip(0.3, *policy.command_range)
    rows: dict[str, list[Floats]] = {name: [] for name in policy.observations}
    policy.reset()
    for _ in range(TICKS):
        shake = random.normal(size=(2, state.joint_pos.size))
        state.joint_pos = policy.stand_command.target_pos + shake[0] / 20
        state.joint_vel = shake[1]
        state.base_ang_vel, state.base_lin_vel = random.normal(0.0, 0.2, (2, 3))
        policy.step(state, command)
        for name, values in policy.network_inputs.items():
            rows[name].append(values.astype(float))
    policy.reset()
    return {name: np.array(values) for name, values in rows.items()}


def _save(bundle: Bundle, path: Path, network: Network, inputs: Mapping[str, Floats]) -> bool:
    first, second = (_replay(network, inputs, TICKS) for _ in range(2))
    network.reset()
    if not np.isfinite(first).all():
        problem = "gives actions that are not finite near the default pose; export it again"
        raise InputError(problem, file=bundle.folder / bundle.references[path])
    if not np.allclose(first, second, rtol=0, atol=TOLERANCE / 10):
        return False
    arrays: dict[str, Any] = {f"input.{name}": values for name, values in inputs.items()}
    notes = [_network_id(bundle, path), f"onnxruntime {onnxruntime.__version__}"]
    try:
        with path.open("xb") as file:
            np.savez_compressed(file, action=first, made_with=np.array(notes), **arrays)
    except OSError as error:
        problem = f"cannot be written ({error.strerror}); copy the bundle to where it can"
        raise InputError(problem, file=path) from None
    return True


def _network_id(bundle: Bundle, path: Path) -> str:
    return bundle.contract.sha256[bundle.references[path]].lower()


def check_reference(bundle: Bundle, path: Path, network: Network) -> None:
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
    error = np.abs(_replay(network, inputs, len(wanted)) - wanted).max()
    if not error <= TOLERANCE * max(1.0, np.abs(wanted).max()):
        raise file.error(
            "action",
            f"is off by {error:.2g} with onnxruntime {onnxruntime.__version__} on "
            f"{network.provider}, against {made_with[-1]}; check `network` in policy.yaml, and use "
            f"the cpu provider or that version. To accept the difference, {remedy}",
        )
