import pytest
from numpy.testing import assert_allclose
from support.dummy import dummy_rig

from simreal_deploy import InputError, MotorCommand, RobotState
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.wiring import Wiring

CALIBRATION = {"shoulder": {"zero": 0.5}, "elbow": {"zero": 1.0, "direction": -1}}


@pytest.fixture
def interface(monkeypatch, tmp_path):
    return dummy_rig(monkeypatch, tmp_path, calibration=CALIBRATION)


def test_readings_get_the_models_zeros_and_directions(interface):
    motors = interface.driver.motors
    state = RobotState.zeros(interface.robot)
    motors.joint_pos = [0.7, 0.7]
    motors.joint_vel = 2.0
    motors.joint_torque = 3.0
    for _ in range(2):
        assert interface.read(state, 0.0)
        assert_allclose(
            [state.joint_pos, state.joint_vel, state.joint_torque], [[0.2, 0.3], [2, -2], [3, -3]]
        )


def test_commands_get_the_motors_and_gains_keep_their_sign(interface):
    command = MotorCommand.zeros(2)
    command.data[:] = [[0.2, 0.3], [2, 2], [3, 3], [4, 4], [5, 5]]
    interface.write(command)
    assert_allclose(
        interface.driver.written[0].data, [[0.7, 0.7], [2, -2], [3, -3], [4, 4], [5, 5]]
    )
    assert_allclose(command.target_pos, [0.2, 0.3])


def test_an_emulator_undoes_what_the_rig_does(interface):
    wiring = Wiring(interface.robot)
    state = RobotState.zeros(interface.robot)
    command = MotorCommand.zeros(2)
    state.joint_pos = [0.2, 0.3]
    command.target_pos = [0.7, 0.7]
    wiring.state_to_motors(state)
    assert_allclose(state.joint_pos, [0.7, 0.7])
    assert_allclose(wiring.command_to_joints(command).target_pos, [0.2, 0.3])
    assert_allclose(wiring.motor_range, [[-1.5, 2.5], [-1, 3]])


def test_the_simulated_robot_ignores_the_calibration(interface, monkeypatch):
    monkeypatch.undo()
    state = RobotState.zeros(interface.robot)
    RobotInterface.of(interface.robot).read(state, 0.0)
    assert_allclose(state.joint_pos, 0)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (DriverConfig("go2", "mujoco", emulate=True), "emulate: the mujoco driver has no emulator"),
        (DriverConfig("go2", "mujoco", mishaps="silent"), "mishap: .*add --emulate"),
        (DriverConfig("go2", "mujoco", model="nowhere.xml"), "model: nowhere.xml does not exist"),
    ],
)
def test_what_does_not_go_together_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        RobotInterface(config)


def test_settings_under_a_misspelt_driver_are_not_passed_over(monkeypatch, tmp_path):
    dummy_rig(monkeypatch, tmp_path, drivers={"elsewhere": {"port": "x"}})
    with pytest.raises(InputError, match=r"drivers\.Dumy: names no driver; .* call it dummy"):
        dummy_rig(monkeypatch, tmp_path, drivers={"Dumy": {"port": "x"}})
