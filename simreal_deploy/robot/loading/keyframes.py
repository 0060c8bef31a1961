"""Carries a model's keyframes over a change of its joints."""

import mujoco
import numpy as np

_FIELDS = ("qpos", "qvel", "act", "ctrl")


def clear(spec: mujoco.MjSpec) -> None:
    """Before the change. The keys keep their names and places."""
    for key in spec.keys:
        for field in _FIELDS:
            setattr(key, field, [])


def restore(spec: mujoco.MjSpec, before: mujoco.MjModel, after: mujoco.MjModel) -> None:
    """Give each named joint its former position, in `spec` and in `after`."""
    starts = np.append(before.jnt_qposadr, before.nq)
    for joint in range(before.njnt):
        new = mujoco.mj_name2id(after, mujoco.mjtObj.mjOBJ_JOINT, before.joint(joint).name)
        if new >= 0:
            values = before.key_qpos[:, starts[joint] : starts[joint + 1]]
            after.key_qpos[:, after.jnt_qposadr[new] :][:, : values.shape[1]] = values
    for key, qpos in zip(spec.keys, after.key_qpos, strict=False):
        key.qpos = qpos
