"""A sliding joint on a rotary motor: 100 rad for a metre, as with a pinion of 10 mm radius."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import needs, robots
from support.dummy import dummy_rig
from support.hardware import can

from simreal_deploy import DriverError, InputError, MotorCommand, RobotState
from simreal_deploy.commissioning.calibration import Calibrator
from simreal_deploy.drivers.preflight import preflight
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.robot.robot_file import Calibration
from simreal_deploy.robot.wiring import Wiring

JOINTS = {"shoulder": can.JOINTS["shoulder"], "elbow": robots.RACK_JOINT}


def rack(folder, **keys):
    return robots.write_robot(folder, robots.RACK, **{"joints": JOINTS, **keys})


@pytest.mark.parametrize("batch", [(), (3,)])
def test_every_quantity_converts_and_the_pd_law_holds_on_both_sides(tmp_path, batch):
    wiring = Wiring(rack(tmp_path, calibration={"elbow": {"zero": 1.0, "direction": -1}}))
    command = MotorCommand.zeros(*batch, 2)
    command.data.T[1] = [0.02, 0.1, 5.0, 4000.0, 50.0]
    state = RobotState(2, batch)
    state.data[..., 1:6:2] = [0.01, 0.05, 30.0]
    force = command.total_torque(state)[..., 1]
    at_motors = wiring.command_to_motors(command)
    wiring.state_to_motors(state)
    assert_allclose(at_motors.data.T[1] - [-1.0, -10.0, -0.05, 0.4, 0.005], 0, atol=1e-12)
    assert_allclose(state.rows[0, 1:6:2], [0.0, -5.0, -0.3])
    assert_allclose(at_motors.total_torque(state)[..., 1], -force / 100)
    assert_allclose(wiring.command_to_joints(at_motors).data, command.data)
    wiring.state_to_joints(state)
    assert_allclose(state.rows[0, 1:6:2], [0.01, 0.05, 30.0])
    assert_allclose(wiring.motor_range[1], [-1.0, 3.0])


@pytest.mark.parametrize(
    ("driver", "library", "settings"),
    [
        ("feetech", "serial", {}),
        ("dynamixel", "serial", {}),
        ("can", "can", can.SETTINGS),
        ("unitree", "cyclonedds", {"variant": "go2"}),
    ],
)
def test_a_slide_on_a_rotary_motor_needs_a_transmission(tmp_path, driver, library, settings):
    needs.module(library)
    joints = {".*": {"max_torque": 5, "max_speed": 1}}
    robot = rack(tmp_path, joints=joints, drivers={driver: settings}, motor_order=list(JOINTS))
    with pytest.raises(InputError, match=r"robot.yaml: joints: .* sliding joint elbow; give each"):
        make_driver(driver, robot)


def test_ros2_control_has_transmissions_of_its_own(tmp_path):
    needs.module("rclpy")
    drivers = {"ros2_control": {"interface": "position", "controller": "arm"}}
    with pytest.raises(InputError, match="would count twice; remove that of elbow"):
        make_driver("ros2_control", rack(tmp_path, drivers=drivers))


@pytest.mark.parametrize("family", ["feetech", "dynamixel"])
def test_a_servo_turns_a_radian_for_ten_millimetres(tmp_path, family):
    needs.module("serial")
    from support.hardware.serial_bus import Chain

    chain = Chain(family, rack(tmp_path, drivers={family: {}})).engage()
    target = Wiring(chain.robot).command_to_motors(chain.command([0.0, 0.01])).target_pos
    chain.run(target, round(0.4 / chain.driver.period))
    assert chain.values(chain.family.goal)[1] == 2048 + 652
    assert chain.state.joint_pos[1] == pytest.approx(1.0, abs=0.05)
    assert chain.machine.simulator.plant.exact.joint_pos[0, 1] == pytest.approx(0.01, abs=5e-4)


def test_the_preflight_finds_a_slide_that_reads_a_centimetre_past_its_stroke(monkeypatch, tmp_path):
    interface = dummy_rig(monkeypatch, tmp_path, robots.RACK, joints=JOINTS)
    interface.driver.motors.joint_pos = [0.0, 3.0]
    (failure,) = [each.text for each in preflight(interface) if each.level == "failure"]
    assert failure.startswith("elbow reads 0.0300, outside [-0.0200, 0.0200]")


def calibrator(monkeypatch, tmp_path, true_ratio):
    interface = dummy_rig(monkeypatch, tmp_path, robots.RACK, joints=JOINTS)

    def ask(text, meant):
        interface.driver.motors.joint_pos = [0.3, 0.7] + meant * [1, -true_ratio]

    return Calibrator(interface, np.array([0.0, 0.005]), ask, print)


def test_calibration_finds_the_zero_in_the_motors_radians(monkeypatch, tmp_path):
    guide = calibrator(monkeypatch, tmp_path, 100)
    assert guide.by_pose([1]) == {"elbow": Calibration(zero=0.7, direction=-1)}
    assert guide.by_stops([1]) == {"elbow": Calibration(zero=0.7, direction=-1)}


def test_the_end_stops_measure_a_wrong_transmission(monkeypatch, tmp_path):
    with pytest.raises(DriverError, match=r"give it `transmission: 62\.5`"):
        calibrator(monkeypatch, tmp_path, 62.5).by_stops([1])
