"""Makes a bundle's reference ticks, by running its policy near the default pose."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.output import together
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.reference_file import TICKS, write_reference
from simreal_deploy.robot.rotations import GRAVITY

WARM = (50.0, 70.0)  # C of the motors; a residual may do nothing for cool ones


def save_reference(policy: Policy) -> bool:
    """Add reference ticks for each network that has none. False if one draws at random."""
    bundle = policy.bundle
    if all(path.exists() for path in bundle.references):
        raise InputError("exists already; remove it to make it anew", file=bundle.reference)
    rows = _observations(policy)
    saved = []
    with together():
        for path, stage in zip(bundle.references, policy.stages, strict=True):
            if not path.exists():
                inputs = {name: rows[stage.prefix + name] for name in stage.inputs}
                saved.append(write_reference(bundle, path, stage, inputs))
    policy.reset()
    return all(saved)


def _observations(policy: Policy) -> dict[str, Floats]:
    """(TICKS, values) for each input of the networks."""
    random = np.random.default_rng(0)
    state = policy.blank_state()
    state.base_lin_acc[2] = GRAVITY
    state.joint_temperature = np.linspace(*WARM, state.joint_pos.size)
    command = np.clip(0.3, *policy.command_range)
    rows: dict[str, list[Floats]] = {name: [] for name in policy.observations}
    policy.reset()
    for _ in range(TICKS):
        noise = random.normal(size=(2, state.joint_pos.size))
        state.joint_pos = policy.stand_command.target_pos + noise[0] / 20
        state.joint_vel = noise[1]
        state.base_ang_vel, state.base_lin_vel = random.normal(0.0, 0.2, (2, 3))
        policy.step(state, command)
        for name, values in policy.network_inputs.items():
            rows[name].append(values.astype(float))
    policy.reset()
    return {name: np.array(values) for name, values in rows.items()}
