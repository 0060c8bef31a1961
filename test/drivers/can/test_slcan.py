"""Over real pseudo-terminals."""

import contextlib
import time

import pytest
from support import needs
from support.hardware.can import FD_SETTINGS, write_robot

from simreal_deploy import RobotState
from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.can import slcan
from simreal_deploy.drivers.can.make import CanFrame
from simreal_deploy.drivers.can.settings import DAMIAO, ROBSTRIDE, CanBusSettings
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.emulation.terminal import PseudoTerminal
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.command import MotorCommand

needs.module("can")
needs.module("serial")
import can  # noqa: E402

from simreal_deploy.drivers.can.bus import make_bus  # noqa: E402

FRAMES = [DAMIAO.enable(1), ROBSTRIDE.enable(2), CanFrame(0x201, b"\x01\xab"), CanFrame(0, b"")]


def eventually(condition):
    deadline = time.monotonic() + 20
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return result


@pytest.fixture
def terminal():
    with contextlib.closing(PseudoTerminal()) as terminal:
        yield terminal


@pytest.fixture
def bus(terminal):
    bus = make_bus("legs", CanBusSettings(interface="slcan", channel=terminal.path))
    with contextlib.closing(bus):
        bus.open()
        yield bus
        while terminal.read(0.05):  # python-can waits for its last line to leave
            pass


@pytest.mark.realtime
def test_our_lines_are_python_cans(terminal):
    lines = slcan.Lines()
    with can.Bus(interface="slcan", channel=terminal.path, sleep_after_open=0) as theirs:
        for frame in [*FRAMES, *(frame._replace(fd=True) for frame in FRAMES[:2])]:
            terminal.write(slcan.encode(frame))
            message = theirs.recv(20)
            assert (message.arbitration_id, message.data, message.is_extended_id) == frame[:3]
            assert message.is_fd == message.bitrate_switch == frame.fd
            theirs.send(message)
            assert eventually(
                lambda: [f for f in map(slcan.decode, lines.feed(terminal.read())) if f]
            ) == [frame]


def test_lines_may_come_in_pieces_among_others():
    lines = slcan.Lines()
    stream = b"z\r\rt0112abcd1F00\rt0118AB\rtxyz\r" + slcan.encode(FRAMES[1])
    found = [slcan.decode(line) for byte in stream for line in lines.feed(bytes([byte]))]
    assert [frame for frame in found if frame] == [CanFrame(0x11, b"\xab\xcd"), FRAMES[1]]


@pytest.mark.realtime
def test_a_full_port_is_an_error_and_garbles_no_frame(terminal, bus):
    with pytest.raises(DriverError, match="transmit queue is full"):
        bus.send(FRAMES[1:2] * 10_000)
    stream = b"".join(iter(lambda: terminal.read(0.2), b""))
    bus.send(FRAMES[:1])
    stream += eventually(terminal.read)
    lines = [line for line in slcan.Lines().feed(stream) if len(line) > 2]
    assert set(map(slcan.decode, lines)) == set(FRAMES[:2])


@pytest.mark.realtime
def test_an_adapter_that_refuses_a_frame_is_an_error(terminal, bus):
    bus.send(FRAMES)
    terminal.write(slcan.REFUSED)
    with pytest.raises(DriverError, match="the adapter of legs refuses frames"):
        eventually(bus.receive)


def test_a_port_takes_one_program(terminal, bus):
    second = make_bus("legs", CanBusSettings(interface="slcan", channel=terminal.path))
    with contextlib.closing(second), pytest.raises(DriverError, match="another program has"):
        second.open()


def test_a_missing_port_is_named(tmp_path):
    bus = make_bus("legs", CanBusSettings(interface="slcan", channel=str(tmp_path / "none")))
    with pytest.raises(DriverError, match=r"cannot open slcan .*drivers\.can\.buses\.legs"):
        bus.open()


@pytest.mark.realtime
def test_an_emulated_arm_reaches_its_target_through_a_calibration(tmp_path):
    robot = write_robot(
        tmp_path,
        drivers={"can": FD_SETTINGS},
        guard={"servo_timeout": 10, "state_timeout": 10},
        calibration={"elbow": {"zero": -1.0, "direction": -1}},
    )
    state = RobotState.zeros(robot)
    command = MotorCommand.zeros(2)
    command.target_pos = [0.5, -0.7]
    command.kp = [60, 30]
    command.kd = [2, 0.5]
    with contextlib.closing(
        RobotInterface(DriverConfig(str(robot.path), "can", emulate=True))
    ) as interface:
        interface.open()
        for bus in interface.emulation.settings["buses"].values():
            assert (bus["interface"], bus["channel"][:9]) == ("slcan", "/dev/pts/")
        eventually(lambda: interface.read(state, 0.0))
        interface.driver.engage()

        def arrived():
            interface.write(command)
            return interface.read(state, 0.0) and abs(state.joint_pos - [0.5, -0.7]).max() < 0.05

        eventually(arrived)
        assert interface.emulation.look().command.target_pos == pytest.approx([0.5, -0.7], abs=1e-3)
