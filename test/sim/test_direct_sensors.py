import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.robots import ARM, WALKER, write_robot

from simreal_deploy import MotorCommand
from simreal_deploy.sim.direct_sensors import DirectSensors
from simreal_deploy.sim.plant import Plant

IMU = '<site name="imu" euler="0 0 1.5707963267948966"/>'
SKEWED = '<site name="imu" pos="0.1 0.02 -0.03" euler="0.3 -0.2 1"/>'
ON_A_BRACKET = WALKER.replace(IMU, f'<body pos="0.05 0.1 0.2" euler="1 2 0.5">{SKEWED}</body>')
ON_A_LEG = WALKER.replace(IMU, "").replace('<joint name="tail"/>', f'<joint name="tail"/>{SKEWED}')


@pytest.mark.parametrize(
    ("model", "direct"),
    [(ON_A_BRACKET, True), (ON_A_LEG, False), (ARM, True)],
    ids=["imu on a bracket", "imu on a leg", "fixed base"],
)
def test_they_read_what_mujocos_own_do(tmp_path, model, direct):
    robot = write_robot(tmp_path, model, **({} if model is ARM else {"imu": {"site": "imu"}}))
    ours, theirs = Plant(robot, 2, sensors_only=True), Plant(robot, 2)
    assert DirectSensors.fit(robot, ours.model) == direct
    tumbling = np.tile([0, 0, 0.4, 0.8, 0.2, -0.4, 0.4, 1, -2, -3, 2, 1, -4], (2, 1))
    for plant in (ours, theirs):
        plant.begin(robot.resting_pose(), [0, 1], base=tumbling if robot.floating else None)
    command = MotorCommand.zeros(2, len(robot.joint_names))
    command.torque = np.random.default_rng(0).normal(0, 2, command.torque.shape)
    for _ in range(60):
        for plant in (ours, theirs):
            plant.tick(command)
        assert_allclose(ours.exact.data, theirs.exact.data, atol=1e-9)
        assert_allclose(ours.truth, theirs.truth, atol=1e-9)


def test_one_simulation_blows_up_alone(walker):
    plant = Plant(walker, 3, sensors_only=True)
    plant.batch.bind("qfrc_applied")[1] = 1e30
    for _ in range(3):
        plant.tick(MotorCommand.zeros(3, 3))
        assert plant.diverged().tolist() == [False, True, False]
