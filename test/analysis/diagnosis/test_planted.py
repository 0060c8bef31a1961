"""Simulated runs with one thing wrong."""

import copy
import json
import shutil

import numpy as np
import pytest
from support.planted import FAULTS, record_run
from support.rollout_bag import record_fleet
from typer.testing import CliRunner

from simreal_deploy.analysis.diagnosis.diagnose import diagnose
from simreal_deploy.analysis.report.build import build_report
from simreal_deploy.analysis.report.survey import survey_log
from simreal_deploy.cli.main import app
from simreal_deploy.common.schema import parse
from simreal_deploy.recording.reading.log import LogOptions, read_log
from simreal_deploy.robot.robot import Robot
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.world import World


def diagnosed(log, world=None, robot=None):
    survey = survey_log(log, LogOptions(robot=robot and Robot.load(robot)), truth=False)
    return diagnose(survey, world and parse(World, world))


def as_npz(bag, file, *without, **changed):
    log = read_log(bag)
    columns = {key: each for key, each in log.columns.items() if key not in ("mode", *without)}
    np.savez(file, time=log.time, joint_names=log.joint_names, **columns | changed)
    return file


@pytest.mark.parametrize("robot", ["go2", "arm"])
def test_a_healthy_run_has_no_finding_though_its_dynamics_and_link_were_checked(planted, robot):
    result = diagnosed(planted(robot, "healthy")[0])
    assert result.findings == []
    assert set(result.unchecked) <= {"heat", "the policy's inputs"}


@pytest.mark.parametrize(
    ("robot", "kind", "joint", "within"),
    [
        ("go2", "inputs", None, None),
        ("arm", "oscillation", "wrist_flex", None),
        ("go2", "slip", None, 0.05),
        ("go2", "imu_misaligned", None, 0.03),
        ("go2", "imu_drift", None, 0.015),
        ("go2", "encoder_offset", "RL_thigh_joint", 0.05),
        ("go2", "weak_motor", "FR_calf_joint", 0.1),
        ("arm", "jitter", None, None),
        ("arm", "command", None, None),
        ("arm", "saturation", None, None),
        ("arm", "friction", "elbow_flex", None),
        ("arm", "frozen", "elbow_flex", None),
        ("arm", "noise", "wrist_flex", 0.3),
        ("arm", "delay", None, 0.02),
        ("arm", "loss", None, 0.1),
        ("arm", "hot_motor", "shoulder_lift", 0.5),
    ],
)
def test_the_first_finding_is_the_fault_with_its_joint_and_size(
    planted, robot, kind, joint, within
):
    bag, fault = planted(robot, kind, joint)
    first = diagnosed(bag).findings[0]
    assert first.kind == kind
    assert kind in FAULTS[first.layer]
    if fault.joint:
        assert first.joint == fault.joint
    if within:
        assert first.size == pytest.approx(fault.size, abs=within)


@pytest.mark.parametrize(
    ("world", "kind", "size", "time"),
    [
        ({"push_speed": 4, "push_interval": 2}, "shove", 4, 1),
        ({"ground_slope": 0.15}, "slope", 0.15, 0),
    ],
)
def test_a_shove_or_a_slope_is_measured(tmp_path, world, kind, size, time):
    subject = PolicyUnderTest(Sources("go2_walk", "go2"))
    rollout = BatchRollout(subject, parse(World, world), [1003])
    bag = record_fleet(tmp_path / "bag", subject, rollout, np.array([[0.5, 0, 0]]), 1.5)
    first = diagnosed(bag).findings[0]
    assert (first.kind, first.size) == (kind, pytest.approx(size, rel=0.2))
    assert first.time == pytest.approx(time, abs=0.15)


def test_a_frozen_encoder_is_timed(planted):
    bag, fault = planted("arm", "frozen", "elbow_flex")
    assert diagnosed(bag).findings[0].time == pytest.approx(fault.size, abs=0.01)


@pytest.mark.slow
def test_a_fall_comes_last_as_a_consequence(planted):
    findings = diagnosed(planted("go2", "inputs")[0]).content()["findings"]
    assert (findings[-1]["kind"], findings[-1]["consequence"]) == ("fall", True)
    assert not findings[0]["consequence"]


@pytest.mark.slow
def test_a_payload_is_weighed_and_is_no_news_in_a_world_that_has_it(planted):
    bag, fault = planted("go2", "payload")
    (finding,) = diagnosed(bag).findings
    mass = 15.2 * fault.size
    assert (finding.layer, finding.size) == ("simulator", pytest.approx(mass, abs=1.5))
    known = {"bodies": {"base": {"added_mass": {"normal": [mass, 0.5]}}}}
    assert diagnosed(bag, known).findings == []


def test_a_known_offset_weakness_or_delay_is_no_news(planted):
    for kind, key, joint in (
        ("encoder_offset", "encoder_offset", "RL_thigh_joint"),
        ("weak_motor", "strength", "FR_calf_joint"),
    ):
        bag, fault = planted("go2", kind, joint)
        assert diagnosed(bag, {"joints": {joint: {key: fault.size}}}).findings == []
    bag, fault = planted("arm", "delay", None)
    assert diagnosed(bag, {"command_delay": fault.size}).findings == []


def test_without_torques_an_arms_delay_shows_in_its_motion_after_sharp_targets(tmp_path):
    subject = PolicyUnderTest(Sources("so101_reach", "so101"))
    policy = subject.policy_for(1)
    step = policy.step

    def stepped(state, command):  # a soft arm's smooth reach alone does not time it
        motors = step(state, command).copy()
        motors.target_pos[:4] += 0.1 * np.sign(np.sin(10 * state.time))
        return motors

    policy.step = stepped
    results = {}
    for kind in ("delay", "healthy"):
        fault = record_run(tmp_path / kind, subject, kind, 1002, 2.0)
        log = as_npz(tmp_path / kind, tmp_path / f"{kind}.npz", "joint_torque")
        results[kind] = diagnosed(log, robot="so101"), fault
    late, fault = results["delay"]
    assert late.findings[0].size == pytest.approx(fault.size, abs=0.02)
    assert "the log has no joint_torque" in late.unchecked.values()
    assert results["healthy"][0].findings == []


def test_gains_in_other_units_are_found_without_a_robot(planted, tmp_path):
    bag = planted("arm", "healthy")[0]
    kp = read_log(bag).columns["kp"] * [1, 2, 1, 1, 1, 1]
    result = diagnosed(as_npz(bag, tmp_path / "log.npz", kp=kp))
    assert [(each.kind, each.joint) for each in result.findings] == [("gain", "shoulder_lift")]
    assert result.findings[0].size == pytest.approx(0.5, abs=0.05)
    assert "it takes the robot's model; give --robot" in result.unchecked.values()


def test_the_command_prints_json_and_passes_over_the_bags_own_world(planted, tmp_path):
    bag = shutil.copytree(planted("go2", "payload")[0], tmp_path / "bag")
    (bag / "sim").mkdir()
    (bag / "sim/world.yaml").write_text("format: 1\nbodies: {base: {added_mass: 6}}\n")
    done = CliRunner().invoke(app, ["diagnose", str(bag), "--json"])
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.exit_code, finding["layer"], finding["kind"]) == (0, "simulator", "payload")
    assert {"evidence", "joint", "time", "advice"} < set(finding)


def test_the_report_leads_with_the_cause_and_lists_what_to_do(planted):
    survey = survey_log(planted("arm", "friction", "elbow_flex")[0], LogOptions())
    page = build_report(survey)
    assert page.findings[0].text.startswith("Likeliest cause, in simulator: elbow_flex has +")
    assert "Move the joint by hand." in page.html()


def test_a_log_without_kd_does_not_read_as_lost_messages(planted, tmp_path):
    log = as_npz(planted("go2", "healthy")[0], tmp_path / "log.npz", "kd")
    result = diagnosed(log, robot="go2")
    assert result.findings == []
    assert "delay, loss and jitter" not in result.unchecked


@pytest.mark.parametrize(
    ("signal", "mistake"),
    [
        ("base_lin_acc", lambda values: values / 9.81),
        ("base_lin_acc", lambda values: values - [0, 0, 9.81]),
        ("base_ang_vel", np.degrees),
        ("base_ang_vel", lambda values: values * [1, -1, -1]),
        ("base_quat", lambda values: np.roll(values, -1, axis=1)),
    ],
)
def test_an_imu_in_other_conventions_is_not_put_down_to_a_joint(planted, tmp_path, signal, mistake):
    bag = planted("go2", "healthy")[0]
    log = as_npz(bag, tmp_path / "log.npz", **{signal: mistake(read_log(bag).columns[signal])})
    findings = diagnosed(log, robot="go2").findings
    assert findings[0].kind == "imu_convention"
    assert not any(each.joint for each in findings)


def walked(folder, world):
    subject = PolicyUnderTest(Sources("go2_walk", "go2"))
    rollout = BatchRollout(subject, parse(World, world), [1004])
    return record_fleet(folder / "bag", subject, rollout, np.array([[0.5, 0, 0]]), 2.0)


@pytest.mark.slow
def test_a_payload_just_over_the_limit_is_found(tmp_path):
    (finding,) = diagnosed(walked(tmp_path, {"bodies": {"base": {"added_mass": 3.1}}})).findings
    assert (finding.kind, finding.size) == ("payload", pytest.approx(3.1, abs=0.5))


@pytest.mark.slow
def test_faults_that_are_all_found_are_not_each_others_alternatives(tmp_path):
    findings = diagnosed(
        walked(tmp_path, {"joints": {".*_calf_joint": {"strength": 0.6}}})
    ).findings
    assert [each.kind for each in findings] == ["weak_motor"] * 4
    assert not any("Nearly as likely" in each.evidence for each in findings)


def test_a_policy_that_cannot_be_checked_does_not_hide_the_next(planted):
    survey = survey_log(planted("arm", "command", None)[0], LogOptions())
    (run,) = survey.events.policies.values()
    first = copy.copy(run)
    first.training = None
    first.why_unknown = "its bundle is gone"
    survey.events.policies = {0: first, 1: run}
    result = diagnose(survey)
    assert result.findings[0].kind == "command"
    assert result.unchecked["the policy's commands"] == "its bundle is gone"
