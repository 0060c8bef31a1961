# ruff: noqa: E402
"""ROBOTIS's manual: power-up, reboot, and torque-on in mode 3 fold the position into one turn."""

import math

import pytest
from support import needs, robots

needs.module("serial")

from support.hardware.serial_bus import CALIBRATION, Chain, write_robot

from simreal_deploy import Robot
from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.serial_bus.protocol import Register

MODE = Register(11)
TORQUE = Register(64)
GOAL = Register(116, 4, signed=True)
POSITION = Register(132, 4, signed=True)


def extended(folder, zero=0.0, travel=2):
    """An arm in mode 4, whose shoulder's servo reads `zero` where the model has 0."""
    robot = write_robot(
        "dynamixel", folder, robot_keys={"calibration": {"shoulder": {"zero": zero}}}
    )
    robot.source.path.write_text(robots.ARM.replace("-2 2", f"-{travel} {travel}"))
    chain = Chain("dynamixel", Robot.load(robot.path))
    chain.devices[0].set(MODE, 4)
    return chain


def reboot_by_reset(chain, target):
    chain.suffer(fail="shoulder")
    for _ in range(3):
        chain.driver.read(chain.state)
        chain.driver.write(chain.command(target))
        chain.firmware.tick()
    chain.suffer()
    chain.driver.recover()
    chain.run(target, 3)


def test_a_servo_that_woke_a_turn_out_is_read_and_driven_within_its_joints_range(tmp_path):
    chain = extended(tmp_path, zero=3.0)
    chain.pose([0.5, 0])  # 3.5 rad from count 2048 is count 4330
    chain.devices[0].power_on()
    chain.engage().run([3.5, 0], 1)
    assert chain.values(POSITION)[0] == 4330 - 4096
    assert chain.state.joint_pos[0] == pytest.approx(3.5, abs=0.002)
    chain.run([3.0, 0], 2)
    assert chain.values(GOAL)[0] == 4004 - 4096
    assert not [each for each in chain.driver.inspect() if each.kind == "turn"]


@pytest.mark.parametrize(("zero", "travel"), [(3.0, 2), (0.0, 9)])
def test_a_reboot_by_reset_moves_neither_the_reading_nor_the_joint(tmp_path, zero, travel):
    chain = extended(tmp_path, zero, travel)
    chain.pose([3.5 - zero, 0])
    chain.engage().run([3.5, 0], 3)
    assert chain.values(GOAL)[0] == 4330
    reboot_by_reset(chain, [3.5, 0])
    assert (chain.values(GOAL)[0], chain.values(TORQUE)[0]) == (234, 1)
    assert chain.state.joint_pos[0] == pytest.approx(3.5, abs=0.1)


def test_a_takeover_holds_a_joint_of_many_turns_in_the_turn_that_it_is_in(tmp_path):
    chain = extended(tmp_path, travel=9)
    chain.pose([3.5, 0])
    chain.engage().run([3.5, 0], 3)
    reboot_by_reset(chain, [3.5, 0])
    driver = chain.new_driver()
    driver.take_over()
    driver.write(chain.command([3.5, 0]))
    assert chain.values(GOAL)[0] == 234


def test_a_joint_of_many_turns_gets_a_warning(tmp_path):
    chain = extended(tmp_path, travel=math.pi)
    chain.driver.open()
    (finding,) = (each for each in chain.driver.inspect() if each.kind == "turn")
    assert finding.text.startswith("shoulder (id 7): has about a turn of travel")


def test_in_mode_3_no_torque_comes_on_past_the_encoders_end(tmp_path):
    chain = Chain("dynamixel", write_robot("dynamixel", tmp_path, CALIBRATION))
    chain.pose([0, -2.0])  # count 896, with a homing offset of 900
    with pytest.raises(DriverError, match=r"elbow \(id 3\) .*past its encoder's end"):
        chain.engage().run([0, -2.0], 2)
    elbow = chain.devices[1]
    assert not elbow.get(TORQUE)
    chain.pose([0, -2.0])
    elbow.write(64, b"\x01")
    assert elbow.reading() == 896 + 4096
