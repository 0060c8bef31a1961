"""The numbers here are from Unitree's manuals and from dumps of real robots."""

import struct

import numpy as np
import pytest

from simreal_deploy import RobotState
from simreal_deploy.drivers.unitree.health import Faults
from simreal_deploy.drivers.unitree.motor_map import MotorMap
from simreal_deploy.drivers.unitree.packets import StateFields
from simreal_deploy.drivers.unitree.variants import VARIANTS


class Robot:
    """Healthy until its `state` is changed. It sends 500 states a second, in simulated time."""

    def __init__(self, name, *, commanded=True):
        variant = VARIANTS[name]
        self.faults = Faults(variant)
        self.state = variant.state.blank()
        self.motors = self.state["motor_state"]
        self.motors["mode"][variant.slots] = 1
        if variant.go:
            self.motors["reserve"][variant.slots] = 0, 523
            self.motors["lost"][variant.slots] = 5
            self.state["bit_flag"] = 0x24
        self.now = 0.0
        if commanded:
            self.faults.begin_commanding(self.now)

    def codes(self, seconds, step=0.002):
        """By slot, each fault that has shown in that time."""
        seen = {}
        for _ in range(round(seconds / step)):
            self.now += step
            codes = self.faults.update(self.state, self.now)
            seen |= {slot: int(codes[slot]) for slot in np.flatnonzero(codes)}
        return seen


@pytest.mark.parametrize("name", ["go2", "h1"])
def test_what_healthy_go_robots_report_is_no_fault(name):
    robot = Robot(name)
    for flags in (0x01, 0x04, 0x05, 0x20, 0x24, 0x25):
        robot.state["bit_flag"] = flags
        robot.motors["lost"][:9] += 3
        robot.motors["reserve"][:9, 1] += 20
        assert robot.codes(0.06) == {}
        assert not robot.faults.board
        assert not robot.faults.counting


@pytest.mark.parametrize("name", ["go2", "h1"])
@pytest.mark.parametrize("bit", [0x01, 0x04, 0x80])
def test_a_go_motors_error_flags_are_its_code(name, bit):
    robot = Robot(name)
    robot.motors["reserve"][4, 0] = bit
    assert robot.codes(0.002) == {4: bit}


@pytest.mark.parametrize(("bit", "words"), [(0x80, "motor's"), (0x40, "MCU"), (0x02, "current")])
def test_a_board_fault_counts_once_it_lasts(bit, words):
    robot = Robot("go2")
    robot.state["bit_flag"] = 0x24 | bit
    robot.codes(0.01)
    assert not robot.faults.board
    assert robot.faults.counting
    robot.codes(0.04)
    assert words in robot.faults.board
    robot.state["bit_flag"] = 0x24
    robot.codes(0.002)
    assert not robot.faults.board


def test_a_motor_timeout_is_put_down_to_the_motor_that_loses_packets():
    robot = Robot("h1")
    robot.state["bit_flag"] = 0xA4
    for _ in range(40):
        robot.motors["lost"][19] += 1
        codes = robot.codes(0.002)
        assert not robot.faults.board
    assert codes == {19: 0x80000000}


@pytest.mark.parametrize("mode", [0, 1])
def test_a_g1_that_has_had_no_command_is_healthy(mode):
    robot = Robot("g1", commanded=False)
    robot.motors["motorstate"][:29] = 0x40000000
    robot.motors["mode"][:12] = mode
    assert robot.codes(20, step=0.1) == {}
    robot.faults.begin_commanding(robot.now)
    robot.motors["motorstate"][:29] = 0x40040000
    assert robot.codes(3, step=0.02) == {}
    assert robot.faults.waking.sum() == 29
    robot.motors["motorstate"] = 0
    robot.motors["mode"][:29] = 1
    assert robot.codes(10, step=0.1) == {}
    assert not robot.faults.waking.any()


@pytest.mark.parametrize("flags", [0x40000000, 0x40040000, 0x40000])
def test_a_g1_motor_that_stops_hearing_us_is_a_fault_once_that_lasts(flags):
    robot = Robot("g1")
    robot.codes(6, step=0.5)
    robot.motors["motorstate"][3] = flags
    assert robot.codes(0.4, step=0.02) == {}
    assert robot.faults.counting
    assert robot.codes(0.2, step=0.02) == {3: flags}


@pytest.mark.parametrize("commanded", [False, True])
@pytest.mark.parametrize("flags", [0, 0x40000])
def test_a_g1_motor_that_is_off_is_a_fault(flags, commanded):
    robot = Robot("g1", commanded=commanded)
    robot.motors["mode"][3] = 0
    robot.motors["motorstate"][3] = flags
    assert robot.codes(0.01) == {}
    assert robot.codes(0.02) == {3: 0x10000000 | flags}


@pytest.mark.parametrize("flags", [0x1, 0x200, 0x80000000, 0x40000001])
def test_a_g1s_other_errors_count_at_once(flags):
    robot = Robot("g1", commanded=False)
    robot.motors["motorstate"][3] = flags
    assert robot.codes(0.002) == {3: flags}


@pytest.mark.parametrize("name", ["go2", "g1"])
def test_all_motors_off_is_a_fault_only_if_they_were_on_under_our_commands(name):
    simulator = Robot(name)
    simulator.motors["mode"] = 0
    assert simulator.codes(0.04) == {}
    robot = Robot(name)
    robot.codes(0.002)
    robot.motors["mode"] = 0
    assert len(robot.codes(0.04)) == len(VARIANTS[name].slots)


def test_a_change_of_go_flags_is_noticed_at_the_vendors_offsets(robot_of):
    robot = robot_of("go2")
    variant = VARIANTS["go2"]
    fields = StateFields(variant, MotorMap(robot, variant))
    packet = bytearray(variant.state.encode(variant.state.blank()))

    def noticed(offset):
        struct.pack_into("B", packet, offset, 0x02)
        return fields.read(bytes(packet), RobotState.zeros(robot))

    fifth_motor = 80 + 4 * 48
    assert noticed(fifth_motor + 40)  # reserve[0]
    assert noticed(1144)  # bit_flag
    assert not noticed(fifth_motor + 44)  # the link rate
