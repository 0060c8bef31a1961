"""Makes a trace from a script that plays a policy in MuJoCo.

1. `script`, `probe`: run it without windows, and record each step and each call of a network.
2. `levers`, `commands`: find what sets its command, and run it again through varied commands.
3. `controls`, `gaps`: recover gains and targets from the controls.
4. `chain`, `signals`: pick the tensors and the readings that the policy saw.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simreal_deploy.capture.chain import Chain
from simreal_deploy.capture.commands import Commander
from simreal_deploy.capture.controls import Controls
from simreal_deploy.capture.gaps import fill_gaps
from simreal_deploy.capture.recording import Recording
from simreal_deploy.capture.script import MIN_TICKS, Plan, Script
from simreal_deploy.capture.signals import observed_signals
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.output import open_new, require_new

UNVARIED_TICKS = 600  # of a run whose command is not varied


class Captured(NamedTuple):
    network: str
    """The policy's file, or else a description."""
    summary: str
    assumptions: list[str]


def capture(
    script: Script,
    output: Path,
    command: Sequence[float] | None = None,
    takes_command: bool = True,
    notify: Callable[[str], None] = print,
) -> Captured:
    """Write a trace to `output`, which must be new. `command` is the script's own, if known."""
    if not output.parent.is_dir():
        raise InputError("cannot be written; choose a folder that exists", file=output)
    require_new(output)
    notify(
        f"this runs `{script}` several times, with your rights; capture only code that you trust"
    )
    with located(script):
        survey = script.run(Plan())
        chain = Chain.of(survey, _driven(survey))
        varied = None
        if takes_command and survey.base_joints:
            varied = Commander(script, survey, chain, notify).vary(command)
        recording = varied.recording if varied else script.run(Plan(UNVARIED_TICKS))
        if recording.ticks < MIN_TICKS:
            raise script.error(f"ran for only {recording.ticks} ticks; let it run a few hundred")
        arrays, notes = _trace(recording)
    if varied:
        arrays["command"] = varied.command
        notes[:0] = varied.assumptions
    elif not recording.base_joints:
        notes.insert(0, "the robot's base is fixed, so no command was looked for")
    arrays["assumptions"] = np.array(notes, dtype=str)
    with open_new(output) as file:
        np.savez_compressed(file, **arrays)
    networks = [*arrays["network"].tolist(), *arrays["encoders"].tolist()]
    names = [Path(network).name for network in networks]
    after = f", after {listed(names[1:])}" if names[1:] else ""
    summary = (
        f"{recording.ticks} ticks at {1 / recording.period:.4g} Hz of {names[0]}{after}: "
        f"{arrays['observation'].shape[1]} observations, {arrays['action'].shape[1]} actions, "
        f"{len(arrays['joint_names'])} joints"
    )
    return Captured(networks[0], summary, notes)


def _driven(recording: Recording) -> Floats:
    """Something that follows the actions. A survey may be too short to show the gains."""
    try:
        return np.nan_to_num(Controls.of(recording).targets)
    except InputError:
        return recording.by_step["ctrl"][np.minimum(recording.first_steps, recording.steps - 1)]


def _trace(recording: Recording) -> tuple[dict[str, Any], list[str]]:
    controls = Controls.of(recording)
    chain = Chain.of(recording, np.nan_to_num(controls.targets))
    observation = chain.observation(recording)
    action = recording.tensors("output")[chain.action]
    if not (np.isfinite(observation).all() and np.isfinite(action).all()):
        raise InputError("its network takes or gives NaN; check that the script's robot walks")
    arrays, notes = observed_signals(recording, controls.joints, observation)
    targets, filled = fill_gaps(controls.targets, arrays["joint_pos"], action, controls.names)
    kp, kd, _ = zip(*controls.laws, strict=True)
    is_wheel = np.array(kp) == 0
    arrays |= {
        "time": recording.period * np.arange(recording.ticks),
        "joint_names": np.array(controls.names),
        "observation": observation,
        "action": action,
        "target_pos": np.where(is_wheel, 0.0, targets),
        "target_vel": np.where(is_wheel, targets, 0.0),
        "kp": np.array(kp),
        "kd": np.array(kd),
        "joint_damping": np.array(controls.damping),
        "network": np.array([chain.action[0]]),
        "encoders": np.array(chain.encoders, dtype=str),
        "input_shapes": np.array([_shapes(recording, network) for network in chain.networks]),
    }
    return arrays, notes + filled


def _shapes(recording: Recording, network: str) -> str:
    """Such as `1x45 1x10x45`."""
    return " ".join("x".join(map(str, shape or [1])) for shape in recording.shapes[network])
