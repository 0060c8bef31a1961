"""Where everything in a simulation is at one moment, as one vector that a process can be sent."""

import mujoco
import numpy as np
from mujoco.batch import Batch

from simreal_deploy.common.arrays import Floats


def snapshot_size(model: mujoco.MjModel) -> int:
    return int(model.nq + 7 * model.nmocap)


def snapshots(batch: Batch) -> Floats:
    """(simulations, size): `qpos`, `mocap_pos` and `mocap_quat`, end to end."""
    parts = (batch.qpos, batch.mocap_pos, batch.mocap_quat)
    return np.hstack([np.reshape(part, (batch.nsim, -1)) for part in parts])


def restore(model: mujoco.MjModel, data: mujoco.MjData, snapshot: Floats) -> None:
    """Put every body and shape where it was."""
    quats = model.nq + 3 * model.nmocap
    data.qpos[:] = snapshot[: model.nq]
    data.mocap_pos[:] = snapshot[model.nq : quats].reshape(-1, 3)
    data.mocap_quat[:] = snapshot[quats:].reshape(-1, 4)
    mujoco.mj_kinematics(model, data)
