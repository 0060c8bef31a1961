"""Logs that are long, short, odd or not ours."""

import builtins
import io
import os

import numpy as np
import pytest
from support.long_recording import write_long_recording
from support.ros_messages import foreign_bag, joint_state, odometry
from typer.testing import CliRunner

from simreal_deploy.analysis.diagnosis.diagnose import diagnose
from simreal_deploy.analysis.diagnosis.sampler import (
    MAX_FINAL_WINDOWS,
    MAX_SPACED_WINDOWS,
    WindowSampler,
)
from simreal_deploy.analysis.report.build import build_report
from simreal_deploy.analysis.report.survey import survey_log
from simreal_deploy.cli.main import app
from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.reading.bag import Batch
from simreal_deploy.recording.reading.log import Log, LogOptions, read_log
from simreal_deploy.robot.robot import Robot

NAMES = ["shoulder", "elbow"]


def swing(seconds, rate=100):
    time = np.arange(round(seconds * rate)) / rate
    target = 0.5 * np.sin(2 * np.pi * 0.37 * time[:, None] + [0, 1])
    noise = np.random.default_rng(0).normal(0, 1e-4, target.shape)
    return {"time": time, "joint_names": NAMES, "target_pos": target, "joint_pos": target + noise}


def diagnosed(tmp_path, columns, robot=None):
    np.savez(tmp_path / "log.npz", **columns)
    return diagnose(survey_log(tmp_path / "log.npz", LogOptions(robot=robot)))


def test_nothing_under_sim_is_opened_or_decoded(tmp_path, monkeypatch):
    messages = []
    for tick in range(100):
        stamp = 10**18 + tick * 10**7
        state = joint_state(NAMES, [0.01 * tick, 0.0], stamp=stamp)
        truth = odometry([0, 0, 1], [1, 0, 0, 0], [1, 0, 0], [0, 0, 0], stamp=stamp)
        messages += [(topic, stamp, state) for topic in ("/joint_states", "/joint_command/applied")]
        messages.append(("/sim/ground_truth", stamp, truth))
    foreign_bag(bag := tmp_path / "bag", messages)
    (bag / "sim").mkdir()
    (bag / "sim/world.yaml").write_text("format: 1\n")
    touched = []

    def spy(owner, name, argument):
        real = getattr(owner, name)

        def call(*args, **named):
            touched.append(str(args[argument]))
            return real(*args, **named)

        monkeypatch.setattr(owner, name, call)

    for owner in (builtins, io, os, type(bag)):
        spy(owner, "open", 0)
    for name in ("blocks", "messages"):
        spy(Batch, name, 1)
    assert CliRunner().invoke(app, ["diagnose", str(bag)]).exit_code == 0
    assert any(".mcap" in each for each in touched)
    assert not [each for each in touched if "/sim/" in each]
    survey_log(bag, LogOptions())  # the report does plot the truth, and the spies see that
    assert any("/sim/ground_truth" in each for each in touched)


def test_a_long_log_keeps_few_windows_and_still_sees_a_second_in_which_an_encoder_froze(tmp_path):
    columns = swing(1500, rate=50)
    columns["joint_pos"][61_725:61_775, 1] = columns["joint_pos"][61_725, 1]
    result = diagnosed(tmp_path, columns)
    (finding,) = result.findings
    assert (finding.kind, finding.joint, finding.time) == ("frozen", "elbow", 1234.5)
    assert result.seconds == pytest.approx(1500, rel=0.01)
    assert result.examined < 80


def test_only_running_is_sampled_and_each_stop_ends_a_window(tmp_path):
    columns = swing(600)
    sampler = WindowSampler(np.full(2, np.inf), np.full(2, np.inf))
    time = columns["time"]
    modes = np.where(columns["time"] % 30 < 20, "run", "stand")
    kept = {"joint_pos": columns["joint_pos"], "mode": modes}
    log = Log(path=tmp_path, time=time, joint_names=NAMES, columns=kept)
    for start in range(0, len(log), 777):
        piece = log.rows(slice(start, start + 777))
        sampler.add(piece, piece.time, 1.0)
    sampler.finish()
    assert sampler.seconds == pytest.approx(400, abs=1)
    assert len(sampler.windows) <= MAX_SPACED_WINDOWS + MAX_FINAL_WINDOWS
    assert all((window.time % 30 < 20).all() for window in sampler.windows)
    assert (sampler.windows[-1].last, sampler.windows[-1].time[-1]) == (True, pytest.approx(589.99))


def test_a_coarse_encoder_that_rests_against_something_is_not_frozen(tmp_path):
    columns = swing(20)
    step = 2 * np.pi / 4096
    columns["joint_pos"] = np.round(np.minimum(columns["joint_pos"], [0.2, 9]) / step) * step
    assert diagnosed(tmp_path, columns).findings == []


def test_a_late_joint_that_friction_holds_at_each_reversal_is_not_frozen(tmp_path):
    time = np.arange(600) / 30
    target = 0.8 * np.sin(2 * time)
    late = np.roll(target, 4)
    position = np.zeros_like(target)
    for row in range(1, len(time)):
        position[row] = np.clip(position[row - 1], late[row] - 0.14, late[row] + 0.14)
    step = 2 * np.pi / 4096
    columns = swing(20, rate=30) | {"time": time, "target_pos": np.c_[target, target]}
    columns["joint_pos"] = np.round(np.c_[position, late] / step) * step
    columns.pop("joint_vel", None)
    assert "frozen" not in [finding.kind for finding in diagnosed(tmp_path, columns).findings]


def test_a_sensor_that_is_slower_than_the_loop_loses_nothing(tmp_path):
    columns = swing(10, rate=500)
    columns["joint_pos"] = columns["joint_pos"][(np.arange(5000) // 1.5 * 1.5).astype(int)]
    assert diagnosed(tmp_path, columns).findings == []


def test_a_loop_that_stalls_is_jitter(tmp_path):
    columns = swing(10, rate=500)
    kept = np.arange(5000) % 100 >= 15
    columns |= {key: columns[key][kept] for key in ("time", "joint_pos", "target_pos")}
    (finding,) = diagnosed(tmp_path, columns).findings
    assert (finding.layer, finding.size) == ("control", pytest.approx(0.16, abs=0.01))


def test_a_short_log_says_what_it_could_not_check(tmp_path):
    robot = Robot.load("two_link_arm")
    columns = swing(0.15) | {"joint_torque": np.ones((15, 2))}
    result = diagnosed(tmp_path, columns, robot)
    assert result.findings == []
    assert result.unchecked["noise"] == "it takes 0.2 s of unbroken running"
    assert "it takes 0.5 s of unbroken running" in result.unchecked.values()


@pytest.mark.parametrize("value", [0.0, 1e300, np.nan])
def test_absurd_values_give_no_traceback(tmp_path, value):
    robot = Robot.load("go2")
    time = np.arange(200) / 200
    wild = np.random.default_rng(0).normal(size=(200, 12))
    columns = {"time": time, "joint_names": robot.joint_names, "joint_pos": wild}
    columns |= dict.fromkeys(("joint_vel", "joint_torque", "kp"), value * wild)
    columns["target_pos"] = np.clip(value * wild, -3, 3)  # far larger ones are refused, as degrees
    columns |= dict.fromkeys(("base_ang_vel", "base_lin_acc"), value * wild[:, :3])
    columns["base_quat"] = np.tile([1.0, 0, 0, 0], (200, 1)) + value * wild[:, :4]
    result = diagnosed(tmp_path, columns, robot)
    assert "noise" in [each.kind for each in result.findings]
    assert "IMU drift" in result.unchecked


def test_a_world_without_a_robot_is_refused(tmp_path):
    write_long_recording(tmp_path / "bag", 1, joints=2)
    done = CliRunner().invoke(app, ["diagnose", str(tmp_path / "bag"), "--world", "realistic"])
    assert isinstance(done.exception, InputError)
    assert str(done.exception) == "--world: needs --robot, as the log has no robot of its own"


def test_no_finding_comes_with_the_number_of_checks_that_were_not_made(tmp_path):
    result = diagnosed(tmp_path, swing(2))
    assert result.coverage() == f"2.0 s of running, with {len(result.unchecked)} checks not made"


def test_a_fault_without_a_recorded_cause_is_not_passed_over(tmp_path):
    np.savez(tmp_path / "log.npz", **swing(2))
    survey = survey_log(tmp_path / "log.npz", LogOptions())
    survey.motion.modes = [(0.0, "run"), (1.5, "fault")]
    assert "stopped the robot at 1.50 s" in diagnose(survey).unchecked["faults"]


def test_the_readers_notes_are_printed_and_in_the_page(tmp_path):
    np.savez(log := tmp_path / "log.npz", **swing(2), colour=np.zeros(200))
    (note,) = read_log(log).assumptions
    assert f"assumed: {note}" in CliRunner().invoke(app, ["diagnose", str(log)]).stdout
    page = tmp_path / "page.html"
    assert note in CliRunner().invoke(app, ["report", str(log), "-o", str(page)]).stdout
    assert note in page.read_text()


def test_a_joints_name_stays_text_in_the_page_and_the_terminal(tmp_path):
    columns = swing(4) | {"joint_names": ["<img src=x>\x1b[2J", "elbow"]}
    columns["joint_pos"][100:300, 0] = columns["joint_pos"][100, 0]
    np.savez(log := tmp_path / "log.npz", **columns)
    printed = CliRunner().invoke(app, ["diagnose", str(log)]).stdout
    assert "frozen, <img src=x>?[2J" in printed
    html = build_report(survey_log(log, LogOptions())).html()
    assert "The position of &lt;img" in html
    assert "<img src=x>" not in html
