"""doctor, calibrate and emulate, on an emulated SO-101."""

import json
import signal
import subprocess

import pytest
import yaml
from support import needs
from support.hardware.feetech import write_robot
from support.stack import SIMREAL, WAIT_TIMEOUT, simreal

from simreal_deploy import Robot
from simreal_deploy.commissioning import computer

CALIBRATION = {"shoulder": {"zero": 0.25, "direction": -1}, "elbow": {"zero": -0.5, "direction": 1}}


@pytest.fixture
def words(tmp_path):
    needs.module("serial")
    robot = write_robot(tmp_path, calibration=CALIBRATION, guard={"state_timeout": 0.4})
    return ["--robot", str(robot.path), "--driver", "feetech"]


def findings(run, level):
    found = json.loads(run.stdout)["findings"]
    return {each["kind"]: each["text"] for each in found if each["level"] == level}


@pytest.mark.slow
@pytest.mark.realtime
def test_doctor_passes_a_healthy_robot(words):
    run = simreal("doctor", *words, "--emulate", "--json", "--policy", "two_link_wave")
    assert run.returncode == 0
    assert {"timing", "policy"} <= set(findings(run, "ok") | findings(run, "warning"))
    assert {"limits", "link", "pose", "temperature"} <= set(findings(run, "ok"))
    assert "kernel" in findings(run, "ok") | findings(run, "warning")


@pytest.mark.slow
@pytest.mark.realtime
def test_doctor_fails_a_hot_one(words):
    run = simreal("doctor", *words, "--emulate", "--mishap", "overheat=elbow", "--json")
    assert run.returncode == 1
    assert "elbow is at" in findings(run, "failure")["temperature"]


@pytest.mark.slow
@pytest.mark.realtime
def test_a_run_on_a_hot_robot_ends_before_torque(words, tmp_path):
    needs.module("rclpy")
    hot = ("--emulate", "--mishap", "overheat=elbow")
    run = simreal("run", "--policy", "two_link_wave", *words, *hot, "--start", "--duration", 1)
    assert run.returncode == 1
    assert "the preflight failed, so no torque was put on\n  temperature: elbow" in run.stderr


@pytest.mark.slow
@pytest.mark.realtime
def test_calibrate_finds_the_emulators_wiring_and_overwrites_nothing(words, tmp_path):
    command = [*SIMREAL, "calibrate", *words, "--emulate", "-o", tmp_path / "new.yaml"]
    run = subprocess.run(
        command, input="\n" * 20, text=True, capture_output=True, timeout=WAIT_TIMEOUT
    )
    assert run.returncode == 0, run.stderr
    for name, found in Robot.load(tmp_path / "new.yaml").file.calibration.items():
        assert found.model_dump() == pytest.approx(CALIBRATION[name], abs=0.002)
    assert "exists already" in subprocess.run(command, text=True, capture_output=True).stderr


@pytest.mark.slow
@pytest.mark.realtime
def test_emulate_prints_settings_that_reach_it(words, tmp_path):
    with subprocess.Popen(
        [*SIMREAL, "emulate", *words], stdout=subprocess.PIPE, text=True
    ) as alone:
        try:
            settings = yaml.safe_load("".join(iter(alone.stdout.readline, "\n")))
            path = tmp_path / "robot.yaml"
            path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | settings))
            assert simreal("doctor", *words).returncode == 0
        finally:
            alone.send_signal(signal.SIGINT)
    assert alone.returncode == 0


@pytest.mark.realtime
def test_the_kernel_and_the_governor_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(computer, "TRIAL_TIME", 0.01)
    for name, text in (
        ("sys/kernel/realtime", "1\n"),
        ("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "powersave\n"),
    ):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    levels = {each.kind: each.level for each in computer.inspect_computer(tmp_path)}
    assert (levels["kernel"], levels["cpu"]) == ("ok", "warning")
