# ruff: noqa: E402
"""On real pseudo-terminals."""

import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import needs

needs.module("serial")

from support.hardware.serial_bus import write_robot

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.emulation.emulation import Emulation
from simreal_deploy.drivers.emulation.terminal import PseudoTerminal
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.drivers.serial_bus import port as ports


@pytest.fixture
def port():
    terminal = PseudoTerminal()
    port = ports.Port(terminal.path, 1_000_000)
    port.open()
    yield port
    port.close()
    terminal.close()


def levels(port):
    return {finding.kind: finding.level for finding in port.findings()}


def test_a_second_driver_is_refused(port):
    with pytest.raises(DriverError, match="another program commands"):
        ports.Port(port.path, port.baud).open()


def test_a_program_that_takes_no_lock_is_found(port):
    assert levels(port) == {"commander": "ok", "latency": "ok"}
    script = (
        "import os, sys; os.open(sys.argv[1], os.O_NOCTTY); print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, port.path], **pipes) as other:
        other.stdout.readline()
        finding = port.findings()[0]
    assert finding.level == "failure"
    assert f"process {other.pid}" in finding.text


@pytest.mark.parametrize(("delay", "level"), [(1, "ok"), (16, "warning")])
def test_the_latency_timer_is_reported(port, tmp_path, monkeypatch, delay, level):
    monkeypatch.setattr(ports, "ADAPTERS", tmp_path)
    (tmp_path / Path(port.path).name).mkdir()
    (tmp_path / Path(port.path).name / "latency_timer").write_text(f"{delay}\n")
    assert levels(port)["latency"] == level


def test_a_path_that_is_no_port_is_refused_in_words(tmp_path):
    with pytest.raises(DriverError, match="is not there; plug"):
        ports.Port(str(tmp_path / "tty"), 1_000_000).open()
    (tmp_path / "tty").write_text("")
    with pytest.raises(DriverError, match="is no serial port"):
        ports.Port(str(tmp_path / "tty"), 1_000_000).open()


@pytest.mark.realtime
@pytest.mark.parametrize("name", ["feetech", "dynamixel"])
def test_a_replugged_adapter_is_used_again_only_after_reset(name, tmp_path):
    link = tmp_path / "tty"
    guard = {"guard": {"state_timeout": 5, "servo_timeout": 5}}
    robot = write_robot(name, tmp_path, robot_keys=guard, port=str(link))
    driver = make_driver(name, robot)
    state = RobotState.zeros(robot)
    hold = MotorCommand.zeros(2)
    hold.kp = 30.0
    first = PseudoTerminal()
    second = Emulation(DriverConfig(str(robot.path), name, emulate=True))
    try:
        link.symlink_to(first.path)
        driver.open()
        first.close()
        link.unlink()
        link.symlink_to(second.settings["port"])
        for _ in range(2):
            with pytest.raises(DriverError, match=r"is lost .* call reset"):
                driver.read(state)
            with pytest.raises(DriverError, match="is lost"):
                driver.write(hold)
        assert not second.look().command.kp.any()
        driver.recover()
        second.suffer(drop=0.05, corrupt=0.05)
        deadline = time.monotonic() + 20
        while not second.look().command.kp.all():
            assert time.monotonic() < deadline
            driver.read(state)
            driver.write(hold)
    finally:
        driver.close()
        second.close()
