import mujoco
import numpy as np
import pytest

from simreal_deploy.robot.rotations import gravity_direction


def test_gravity_direction_agrees_with_mujoco():
    quats = np.random.default_rng(0).normal(size=(20, 4))
    quats /= np.linalg.norm(quats, axis=1, keepdims=True)
    matrices = np.zeros((20, 9))
    for matrix, quat in zip(matrices, quats, strict=True):
        mujoco.mju_quat2Mat(matrix, quat)
    assert np.transpose(gravity_direction(quats.T)) == pytest.approx(-matrices[:, 6:])
