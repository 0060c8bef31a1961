"""A RobStride has a torque limit of its own, which still applies when the guard cannot."""

import struct

import pytest

from simreal_deploy.common.errors import DriverError

LIMIT_TORQUE = 0x700B  # in the vendor's Python_Sample, robstride_dynamics/protocol.py


def own_limit(motor):
    return struct.unpack("<f", struct.pack("<I", motor.registers[LIMIT_TORQUE]))[0]


def test_it_is_set_to_the_robot_files_and_again_after_a_loss_of_power(bench):
    arm = bench()
    assert own_limit(arm.elbow) == 17
    arm.engage().tick()
    assert own_limit(arm.elbow) == 4
    arm.elbow.power_on()
    arm.tick(times=2)
    arm.driver.recover()
    assert arm.elbow.on
    assert own_limit(arm.elbow) == 4


def test_a_motor_that_keeps_a_higher_one_is_never_enabled(bench):
    arm = bench()
    arm.loses = lambda frame: frame.data == struct.pack("<If", LIMIT_TORQUE, 4)
    with pytest.raises(DriverError, match=r"elbow .* keeps a torque limit of 17 N m, not 4"):
        arm.engage()
    assert not arm.elbow.on


def test_a_motor_that_does_not_report_it_is_never_enabled(bench):
    arm = bench()
    arm.loses = lambda frame: frame.data[:2] == struct.pack("<H", LIMIT_TORQUE)
    with pytest.raises(DriverError, match="elbow"):
        arm.engage()
    assert not arm.elbow.on
