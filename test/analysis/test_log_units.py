"""Logs in other units than rad."""

import numpy as np
import pytest
from typer.testing import CliRunner

from simreal_deploy.cli.main import app
from simreal_deploy.common.errors import InputError

TIME = np.arange(300) / 100
POSITIONS = 0.5 * np.sin(3 * TIME[:, None] + [0, 1])
SPEEDS = 1.5 * np.cos(3 * TIME[:, None] + [0, 1])


def run(tmp_path, command, *words, **changed):
    columns = {"joint_pos": POSITIONS, "joint_vel": SPEEDS, "target_pos": POSITIONS} | changed
    log = tmp_path / "log.npz"
    np.savez(log, time=TIME, joint_names=["shoulder", "elbow"], kp=[30, 30], kd=[1, 1], **columns)
    return CliRunner().invoke(app, [command, str(log), *map(str, words)])


@pytest.mark.parametrize(
    ("command", "output"),
    [("diagnose", ""), ("report", "a.html"), ("identify", "a.yaml"), ("predict", "a.npz")],
)
def test_each_command_refuses_positions_in_degrees(tmp_path, command, output):
    words = ["-o", tmp_path / output] if output else []
    degrees = np.degrees(POSITIONS)
    done = run(tmp_path, command, "--robot", "two_link_arm", *words, joint_pos=degrees)
    assert isinstance(done.exception, InputError)
    assert "log.npz: joint_pos: " in str(done.exception)
    assert "looks like degrees" in str(done.exception)
    assert [each.name for each in tmp_path.iterdir()] == ["log.npz"]


@pytest.mark.parametrize(
    ("signal", "values", "said"),
    [
        ("target_pos", np.degrees(POSITIONS), "looks like degrees"),
        ("joint_vel", np.degrees(SPEEDS), "looks like degrees a second"),
        ("joint_pos", 2048 + 650 * POSITIONS, "check that --robot is the log's robot"),
    ],
)
def test_one_signal_in_degrees_or_in_encoder_counts_is_refused(tmp_path, signal, values, said):
    error = run(tmp_path, "diagnose", "--robot", "two_link_arm", **{signal: values}).exception
    assert f": {signal}: " in str(error)
    assert said in str(error)


def test_a_few_wild_readings_are_not_taken_for_a_unit(tmp_path):
    positions = POSITIONS.copy()
    positions[::50] = 100
    assert run(tmp_path, "diagnose", "--robot", "two_link_arm", joint_pos=positions).exit_code == 0


def test_without_a_robot_a_log_that_may_be_in_degrees_gets_no_finding(tmp_path):
    shaking = np.degrees(POSITIONS) + np.sin(100 * TIME[:, None])
    printed = run(tmp_path, "diagnose", joint_pos=shaking, target_pos=shaking).stdout
    assert "may be in degrees" in printed
    assert "\n1. " not in printed
