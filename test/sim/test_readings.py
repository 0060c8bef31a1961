import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from support.worlds import BRICK, WHEEL, plant_in, run


def turns(log):
    return Rotation.from_quat(np.roll(log.base_quat, -1, axis=1))


@pytest.mark.parametrize(
    ("world", "signal", "mean", "deviation"),
    [
        (
            {"joints": {"axle": {"position_noise": 0.01, "encoder_offset": 0.1}}},
            "joint_pos",
            0.1,
            0.01,
        ),
        ({"joints": {"axle": {"velocity_noise": 0.2}}}, "joint_vel", 0, 0.2),
        ({"joints": {"axle": {"torque_noise": 0.3}}}, "joint_torque", 0, 0.3),
        ({"imu": {"gyro_noise": 0.1, "gyro_bias": [0.5, 0, 0]}}, "base_ang_vel", 0.5, 0.1),
        ({"imu": {"accel_noise": [0.4, 0, 0], "accel_bias": -1}}, "base_lin_acc", -1, 0.4),
        ({"imu": {"velocity_noise": 0.05}}, "base_lin_vel", 0, 0.05),
    ],
)
def test_noise_and_bias(tmp_path, world, signal, mean, deviation):
    values = getattr(run(plant_in(tmp_path, WHEEL, **world), 3), signal)[:, 0]
    assert values.mean() == pytest.approx(mean, abs=deviation / 10)
    assert values.std() == pytest.approx(deviation, rel=0.06)
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 0.1


def test_an_encoder_counts_in_steps(tmp_path):
    log = run(
        plant_in(tmp_path, WHEEL, joints={"axle": {"encoder_resolution": 0.5}}), 0.5, torque=1
    )
    assert set(log.joint_pos[:, 0]) == {0, 0.5, 1.0, 1.5}


def test_a_misaligned_imu_is_turned_as_a_whole(tmp_path):
    error = Rotation.from_euler("xyz", [0.1, 0.2, 0.3])
    log = run(plant_in(tmp_path, BRICK, imu={"rotation_error": [0.1, 0.2, 0.3]}), 0.5)
    assert (turns(log)[-1] * error.inv()).magnitude() < 1e-6
    assert_allclose(log.base_lin_acc[-1], error.inv().apply([0, 0, 9.81]), atol=1e-3)


def test_the_orientation_drifts_and_wobbles(tmp_path):
    imu = {"drift": [0, 0, 0.1], "orientation_noise": [0.02, 0, 0]}
    vectors = turns(run(plant_in(tmp_path, WHEEL, imu=imu), 3)).as_rotvec()
    assert math.isclose(vectors[-1, 2], 0.3)
    assert vectors[:, 0].std() == pytest.approx(0.02, rel=0.06)
