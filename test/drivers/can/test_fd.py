"""CAN FD as OpenArm sets it up: 1 Mbit/s, with data at 5 Mbit/s."""

import pytest
from support.hardware.can import FD_SETTINGS

from simreal_deploy import DriverError, InputError, MotorCommand
from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.can.settings import DAMIAO, CanBusSettings, cycle_time, shortest_period
from simreal_deploy.drivers.can.socketcan import link_findings

OPENARM = CanBusSettings(data_bitrate=5_000_000, damiao={f"j{n}": n for n in range(1, 9)})


def link(bitrate=1_000_000, data_bitrate=5_000_000, **keys):
    """As `ip -details -json link show` prints it."""
    timings = {"bittiming": {"bitrate": bitrate}, "data_bittiming": {"bitrate": data_bitrate}}
    return {"flags": ["UP"], "mtu": 72, "txqlen": 10, "linkinfo": {"info_data": timings}} | keys


def test_a_bus_with_a_data_bitrate_sends_fd_frames_and_no_other_does(bench):
    arm = bench(drivers={"can": FD_SETTINGS}).engage()
    command = MotorCommand.zeros(2)
    command.kp[:] = 20
    assert arm.tick(command, times=3)
    assert arm.shoulder.command[3] == pytest.approx(20, abs=0.13)
    assert {(frame.extended, frame.fd) for frame in arm.sent} == {(False, True), (True, False)}
    arm.wires["upper"].put(DAMIAO.enable(1)._replace(fd=True))
    with pytest.raises(DriverError, match="another program commands"):
        arm.driver.read(arm.state)


def test_eight_motors_reach_500_hz_only_with_fd():
    assert cycle_time(OPENARM) == pytest.approx(16 * (34e-6 + 113 * 0.2e-6))
    assert shortest_period(OPENARM) == pytest.approx(0.0015)
    assert shortest_period(CanBusSettings(damiao=OPENARM.damiao)) == pytest.approx(0.003)


@pytest.mark.parametrize(
    ("found", "level", "words"),
    [
        (link(), "ok", "fits 1000000 bit/s with CAN FD data at 5000000"),
        (link(linkinfo={"info_kind": "vcan"}), "ok", "is up"),
        (link(flags=[]), "failure", "is down"),
        (link(mtu=16, data_bitrate=0), "failure", "bitrate 1000000 dbitrate 5000000 fd on"),
        (link(bitrate=500_000), "failure", "a bitrate of 500000, not 1000000"),
        (link(data_bitrate=2_000_000), "failure", "a data_bitrate of 2000000, not 5000000"),
        (link(data_bitrate=8_000_000), "warning", "a data_bitrate of 8000000"),
        (link(txqlen=4), "warning", "queues 4 frames, but each tick sends 8"),
        ({}, "warning", "was not checked"),
    ],
)
def test_the_interface_is_compared_with_the_robot_file(found, level, words):
    (finding,) = link_findings("can0", OPENARM, found)
    assert finding.level == level
    assert words in finding.text


def test_nothing_is_sent_on_an_interface_without_fd(bench):
    arm = bench(drivers={"can": FD_SETTINGS})
    arm.link["mtu"] = 16
    with pytest.raises(DriverError, match="absent_upper is not set up for CAN FD"):
        arm.driver.open()
    assert not arm.sent


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"robstride": {"a": 1}}, "put them on a bus without data_bitrate"),
        ({"data_bitrate": 500_000}, "under the bitrate"),
        ({"interface": "slcan", "data_bitrate": 4_000_000}, "use 2000000 or 5000000"),
    ],
)
def test_a_bus_that_cannot_be_fd_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        parse(CanBusSettings, {"data_bitrate": 5_000_000} | keys)
