"""Both ends of the wire, each against frames from the vendors' own code."""

import json

import numpy as np
import pytest
from support.hardware.can import write_robot

from simreal_deploy.drivers.can import damiao, robstride
from simreal_deploy.drivers.can.emulated_motors import EmulatedDamiao, EmulatedRobStride
from simreal_deploy.drivers.can.fit import fit
from simreal_deploy.drivers.can.make import CanFrame, CommandFrame, MotorRegister, Ranges
from simreal_deploy.drivers.can.settings import DAMIAO, ROBSTRIDE, MotorAddress
from simreal_deploy.drivers.emulation.machine import Machine
from simreal_deploy.sim.world import World

MAKES = pytest.mark.parametrize("make", [DAMIAO, ROBSTRIDE], ids=lambda make: make.name)
COMMANDS = ("mit", "operation_control")


@pytest.fixture
def machine(tmp_path):
    return Machine(write_robot(tmp_path), World.load(""), 0)


def load(shared, make):
    return json.loads((shared / f"reference/wire/can_{make.name}.json").read_text())


def vectors(shared, make, *names):
    found = [each for each in load(shared, make)["vectors"] if each["name"] in names]
    assert found
    return found


def frame(vector, make):
    return CanFrame(vector["can_id"], bytes.fromhex(vector["data_hex"]), make is ROBSTRIDE)


def ranges(vector):
    if "max" in vector:
        return Ranges(*(vector["max"][key] for key in ("p", "v", "t", "kp", "kd")))
    return Ranges(*vector.get("p_v_t_max", (12.5, 30, 10)), 500, 5)


def column(vector):
    return [vector["input"][key] for key in ("q", "dq", "tau", "kp", "kd")]


def emulated(machine, make, stated):
    kind = EmulatedDamiao if make is DAMIAO else EmulatedRobStride
    return kind(machine, MotorAddress("shoulder", "bus", make, 1, stated._asdict()))


def words(frame):
    return np.array([*robstride.split(frame), *np.frombuffer(frame.data, ">u2")], int)


@MAKES
def test_the_driver_encodes_commands_as_the_vendor_does(shared, make):
    for vector in vectors(shared, make, *COMMANDS):
        pairs = zip(make.scales(ranges(vector)), column(vector), strict=True)
        ours = make.command(1, tuple(scale.code(value) for scale, value in pairs))
        if make is DAMIAO:
            assert ours == frame(vector, make)
        else:  # the sample's top code is 0xFFFE, and the manual's 0xFFFF
            assert np.abs(words(ours) - words(frame(vector, make))).max() <= 1


@MAKES
def test_the_emulator_decodes_the_vendors_commands(shared, machine, make):
    for vector in vectors(shared, make, *COMMANDS):
        motor = emulated(machine, make, ranges(vector))
        motor.hear(frame(vector, make))
        scales = make.scales(ranges(vector))
        for scale, got, sent in zip(scales, motor.command, column(vector), strict=True):
            assert got == pytest.approx(np.clip(sent, scale.low, scale.high), abs=2 * scale.step)


@MAKES
def test_the_driver_decodes_feedback_as_the_vendor_does(shared, make):
    for vector in vectors(shared, make, "feedback"):
        motor, feedback = make.parse(frame(vector, make), {1})
        assert motor == 1
        scales = make.scales(ranges(vector))
        decoded = vector["decoded"]
        for scale, code, key in zip(scales, feedback.codes, ("q", "dq", "tau"), strict=False):
            slack = 1e-5 if make is DAMIAO else 1.01 * scale.step
            assert scale.value(code) == pytest.approx(decoded[key], abs=slack)
        assert (feedback.temperature, feedback.on, feedback.fault) == {
            "118a": (32, True, 0),
            "0100": (25, False, 0),
            "a1ff": (100, False, 0xA),
            "8a3c": (32, True, 0),
            "0000": (85, False, 0x4),
        }[vector["data_hex"][:4]]


@MAKES
def test_the_emulator_encodes_feedback_that_the_vendor_reads_alike(shared, machine, make):
    for vector in vectors(shared, make, "feedback"):
        theirs = frame(vector, make)
        state = machine.state
        decoded = vector["decoded"]
        _, feedback = make.parse(theirs, {1})
        motor = emulated(machine, make, ranges(vector))
        motor.on = feedback.on
        motor.fault = feedback.fault
        motor.offset = 0.0
        state.joint_pos = decoded["q"]
        state.joint_vel = decoded["dq"]
        state.joint_torque = decoded["tau"]
        state.joint_temperature = feedback.temperature
        ours = motor.hear(make.poll(1, 0))
        assert ours.id == theirs.id
        if make is DAMIAO:  # the emulator has one temperature for driver and coil
            assert ours.data == theirs.data[:6] + 2 * theirs.data[7:]
        else:
            assert np.abs(words(ours) - words(theirs)).max() <= 1


def test_what_damiaos_encoder_wraps_is_clamped(shared):
    scales = DAMIAO.scales(Ranges(12.5, 30, 10, 500, 5))
    torque, damping = load(shared, DAMIAO)["do_not_reproduce"]
    assert fit(column(torque), 0, 0, scales, 10).codes[2] == 0xFFF
    assert fit(column(damping), 0, 0, scales, 10).codes[4] == 0xFFF


def test_damiaos_requests(shared, machine):
    named = {each["name"]: frame(each, DAMIAO) for each in load(shared, DAMIAO)["vectors"]}
    assert DAMIAO.enable(1) == named["enable"]
    assert DAMIAO.poll(1, 0) == named["refresh_status"]
    assert DAMIAO.set_timeout(1, 2000) == named["write_register"]
    motor = emulated(machine, DAMIAO, Ranges(12.5, 45, 54, 500, 5))
    reads = vectors(shared, DAMIAO, "read_register")
    expected = {MotorRegister.POSITION: 12.5, MotorRegister.SPEED: 45, MotorRegister.TORQUE: 54}
    for vector, answer in zip(reads, expected.items(), strict=True):
        assert DAMIAO.read(1, answer[0]) == frame(vector, DAMIAO)
        assert DAMIAO.parse(motor.hear(frame(vector, DAMIAO)), {1}) == (1, answer)
    assert motor.hear(named["write_register"]).data == named["write_register"].data
    assert motor.setting(MotorRegister.TIMEOUT) == 2000
    assert motor.hear(named["enable"]).data[0] == 0x11
    assert motor.hear(named["disable"]).data[0] == 0x01
    machine.state.joint_pos = 1.0
    assert motor.hear(named["set_zero"]).data[1:3] == b"\x80\x00"
    for name in ("enable", "disable", "set_zero", "write_register", "mit"):
        assert DAMIAO.parse(named[name], {1}) == (1, CommandFrame())
    assert DAMIAO.parse(named["refresh_status"], {1}) is None
    assert named["set_zero"].data == damiao.SPECIAL + bytes([damiao.SET_ZERO])


def test_robstrides_requests(shared, machine):
    named = {each["name"]: frame(each, ROBSTRIDE) for each in load(shared, ROBSTRIDE)["vectors"]}
    assert ROBSTRIDE.enable(1) == named["enable"]
    assert ROBSTRIDE.clear(1) == named["disable"]._replace(data=b"\x01" + bytes(7))
    assert ROBSTRIDE.set_timeout(1, 2000) == named["can_timeout_2000"]
    motor = emulated(machine, ROBSTRIDE, Ranges(12.57, 44, 17, 500, 5))
    motor.registers[0x7005] = 2
    motor.hear(named["run_mode_0"])
    motor.hear(named["can_timeout_2000"])
    for answer in ((MotorRegister.MODE, 0), (MotorRegister.TIMEOUT, 2000)):
        assert ROBSTRIDE.parse(motor.hear(ROBSTRIDE.read(1, answer[0])), {1}) == (1, answer)
    assert motor.hear(named["enable"]).id == 0x028001FF
    assert motor.hear(named["disable"]).id == 0x020001FF
    assert motor.hear(named["get_id"]).id == 0x000001FE
    for name in ("enable", "disable", "run_mode_0", "operation_control"):
        assert ROBSTRIDE.parse(named[name], {1}) == (1, CommandFrame())
    assert ROBSTRIDE.parse(named["get_id"], {1}) is None
